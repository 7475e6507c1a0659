"""Optimiser updates that touch only the rows that have a gradient. Gradients of a repeated row add up."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from cogkr.kernels.forms import put
from cogkr.kernels.jit import inner, kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.segments import group_sums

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


def _fused(ids: np.ndarray, grads: Tensor, table: Tensor, moments: Tensor, rates: Sequence[float]) -> None:
    order = np.sort(ids << 32 | np.arange(len(ids)))
    starts = np.flatnonzero(np.diff(order >> 32, prepend=-1, append=-1))
    arrays = (grads.numpy(), table.numpy(), moments.numpy(), np.array(rates, np.float32))
    arguments = ((ids, order & 0xFFFFFFFF, starts), *arrays)
    in_parallel(
        lambda part: _update_rows(part.start, part.stop, *arguments), len(starts) - 1, _PART // table.shape[1] + 1
    )


def _plain(grads: Tensor, table: Tensor, moments: Tensor, rates: Sequence[float]) -> None:
    """On every row."""
    if len(moments) == 1:
        table.addcdiv_(grads, moments[0].addcmul_(grads, grads).sqrt().add_(float(_EPSILON)), value=-rates[0])
        return
    (square, mean), (step, shrink, l2, beta1, beta2, scale) = moments, rates
    grads = grads.mul(scale).add_(table, alpha=l2)
    mean.lerp_(grads, 1 - beta1)
    square.lerp_(grads.square_(), 1 - beta2)
    table.mul_(shrink).addcdiv_(mean, square.sqrt().add_(float(_EPSILON)), value=-step)


def _update(ids: np.ndarray | None, grads: Tensor, table: Tensor, moments: Tensor, rates: Sequence[float]) -> None:
    if table.is_cpu:
        _fused(np.arange(len(table)) if ids is None else ids, grads, table, moments, rates)
    elif ids is None:
        _plain(grads, table, moments, rates)
    else:
        rows, which = put(ids, table.device).unique(return_inverse=True)
        weights, kept = table.index_select(0, rows), moments.index_select(1, rows)
        _plain(group_sums(grads, which, len(rows)), weights, kept, rates)
        table.index_copy_(0, rows, weights)
        moments.index_copy_(1, rows, kept)


def adam_rows(ids: np.ndarray | None, grads: Tensor, weights: Tensor, moments: Tensor, rates: Sequence[float]) -> None:
    """One Adam step on rows `ids` of `weights`, or on all of them. `grads` may be overwritten.

    `moments` is [2, *weights.shape]; `rates` is (step size, shrink factor, L2, beta1, beta2, gradient scale).
    """
    _update(ids, grads, weights, moments, rates)


def adagrad_rows(ids: np.ndarray | None, grads: Tensor, weights: Tensor, squares: Tensor, rate: float) -> None:
    """One Adagrad step on rows `ids` of `weights`, or on all of them. `grads` may be overwritten."""
    _update(ids, grads, weights, squares[None], [rate])
