"""Optimiser updates that touch only the rows that have a gradient. Gradients of a repeated row add up."""

from __future__ import annotations

import numba
import numpy as np

from cogkr.kernels.jit import inner, threaded

_EPSILON = np.float32(1e-8)


@inner
def _update_row(
    group: int, rows: tuple, grads: np.ndarray, table: np.ndarray, moments: np.ndarray, rates: np.ndarray
) -> None:
    ids, order, starts = rows
    first = order[starts[group]]
    grad, weights, square = grads[first], table[ids[first]], moments[0, ids[first]]
    for other in range(starts[group] + 1, starts[group + 1]):
        repeat = grads[order[other]]
        for i in range(len(grad)):
            grad[i] += repeat[i]
    step = rates[0]
    if len(moments) == 1:
        for i in range(len(grad)):
            square[i] += grad[i] * grad[i]
            weights[i] -= step * grad[i] / (np.sqrt(square[i]) + _EPSILON)
        return
    mean, shrink, l2, beta1, beta2 = moments[1, ids[first]], rates[1], rates[2], rates[3], rates[4]
    for i in range(len(grad)):
        g = grad[i] + l2 * weights[i]
        mean[i] = g + beta1 * (mean[i] - g)
        square[i] = g * g + beta2 * (square[i] - g * g)
        weights[i] = shrink * weights[i] - step * mean[i] / (np.sqrt(square[i]) + _EPSILON)


@threaded
def _update(rows: tuple, grads: np.ndarray, table: np.ndarray, moments: np.ndarray, rates: np.ndarray) -> None:
    for group in numba.prange(len(rows[2]) - 1):
        _update_row(np.int64(group), rows, grads, table, moments, rates)


def _grouped(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.sort(ids << 32 | np.arange(len(ids)))
    return ids, order & 0xFFFFFFFF, np.flatnonzero(np.diff(order >> 32, prepend=-1, append=-1))


def adam_rows(ids: np.ndarray, grads: np.ndarray, weights: np.ndarray, moments: np.ndarray, rates: np.ndarray) -> None:
    """One Adam step on rows `ids` of `weights`. `grads` is overwritten.

    `moments` is [2, *weights.shape]; `rates` is float32 (step size, decoupled shrink factor, L2, beta1, beta2).
    """
    _update(_grouped(ids), grads, weights, moments, rates)


def adagrad_rows(ids: np.ndarray, grads: np.ndarray, weights: np.ndarray, squares: np.ndarray, rate: float) -> None:
    """One Adagrad step on rows `ids` of `weights`. `grads` is overwritten."""
    _update(_grouped(ids), grads, weights, squares[None], np.array([rate], np.float32))
