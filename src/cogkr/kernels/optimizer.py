"""Optimiser updates that touch only the rows that have a gradient. Gradients of a repeated row add up."""

from __future__ import annotations

import numpy as np

from cogkr.kernels.jit import inner, kernel
from cogkr.kernels.parallel import in_parallel

_EPSILON = np.float32(1e-8)
_PART = 1 << 17  # floats that are worth a thread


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
    scale = rates[5]
    for i in range(len(grad)):
        g = scale * grad[i] + l2 * weights[i]
        mean[i] = g + beta1 * (mean[i] - g)
        square[i] = g * g + beta2 * (square[i] - g * g)
        weights[i] = shrink * weights[i] - step * mean[i] / (np.sqrt(square[i]) + _EPSILON)


@kernel
def _update_rows(
    first: int, last: int, rows: tuple, grads: np.ndarray, table: np.ndarray, moments: np.ndarray, rates: np.ndarray
) -> None:
    for group in range(first, last):
        _update_row(group, rows, grads, table, moments, rates)


def _update(ids: np.ndarray, grads: np.ndarray, table: np.ndarray, moments: np.ndarray, rates: np.ndarray) -> None:
    order = np.sort(ids << 32 | np.arange(len(ids)))
    starts = np.flatnonzero(np.diff(order >> 32, prepend=-1, append=-1))
    arguments = ((ids, order & 0xFFFFFFFF, starts), grads, table, moments, rates)
    in_parallel(
        lambda part: _update_rows(part.start, part.stop, *arguments), len(starts) - 1, _PART // table.shape[1] + 1
    )


def adam_rows(ids: np.ndarray, grads: np.ndarray, weights: np.ndarray, moments: np.ndarray, rates: np.ndarray) -> None:
    """One Adam step on rows `ids` of `weights`. `grads` is overwritten.

    `moments` is [2, *weights.shape]; `rates` is float32 (step size, shrink factor, L2, beta1, beta2, gradient scale).
    """
    _update(ids, grads, weights, moments, rates)


def adagrad_rows(ids: np.ndarray, grads: np.ndarray, weights: np.ndarray, squares: np.ndarray, rate: float) -> None:
    """One Adagrad step on rows `ids` of `weights`. `grads` is overwritten."""
    _update(ids, grads, weights, squares[None], np.array([rate], np.float32))
