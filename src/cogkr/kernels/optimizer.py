"""Optimiser updates that touch only the rows that have a gradient."""

from __future__ import annotations

import numba
import numpy as np

from cogkr.kernels.jit import inner, threaded

_EPSILON = np.float32(1e-8)


@inner
def _adam_row(weights: np.ndarray, grad: np.ndarray, mean: np.ndarray, square: np.ndarray, rates: np.ndarray) -> None:
    step, shrink, l2, beta1, beta2 = rates[0], rates[1], rates[2], rates[3], rates[4]
    for i in range(len(weights)):
        g = grad[i] + l2 * weights[i]
        mean[i] = g + beta1 * (mean[i] - g)
        square[i] = g * g + beta2 * (square[i] - g * g)
        weights[i] = shrink * weights[i] - step * mean[i] / (np.sqrt(square[i]) + _EPSILON)


@inner
def _adam_group(
    group: int, rows: tuple, grads: np.ndarray, weights: np.ndarray, moments: np.ndarray, rates: np.ndarray
) -> None:
    ids, order, starts = rows
    first = order[starts[group]]
    for other in range(starts[group] + 1, starts[group + 1]):
        for i in range(grads.shape[1]):
            grads[first, i] += grads[order[other], i]
    row = ids[first]
    _adam_row(weights[row], grads[first], moments[0, row], moments[1, row], rates)


@threaded
def _adam(rows: tuple, grads: np.ndarray, weights: np.ndarray, moments: np.ndarray, rates: np.ndarray) -> None:
    for group in numba.prange(len(rows[2]) - 1):
        _adam_group(np.int64(group), rows, grads, weights, moments, rates)


def adam_rows(ids: np.ndarray, grads: np.ndarray, weights: np.ndarray, moments: np.ndarray, rates: np.ndarray) -> None:
    """One Adam step on rows `ids` of `weights`. Gradients of a repeated id add up, and `grads` is overwritten.

    `moments` is [2, *weights.shape]; `rates` is float32 (step size, decoupled shrink factor, L2, beta1, beta2).
    """
    order = np.sort(ids << 32 | np.arange(len(ids)))
    starts = np.flatnonzero(np.diff(order >> 32, prepend=-1, append=-1))
    _adam((ids, order & 0xFFFFFFFF, starts), grads, weights, moments, rates)
