"""A sampled softmax and its gradient, in one visit to each row."""

from __future__ import annotations

import numpy as np

from cogkr.kernels.jit import inner, kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.simd import LANES, exp, largest, load, maximum, store, total, zeros


@inner
def _row(row: int, logits: np.ndarray, own: np.float32, bias: np.ndarray) -> float:
    tops, mass = zeros() + own, zeros()
    for column in range(0, logits.shape[1], LANES):
        tops = maximum(tops, load(logits, row, column) + load(bias, 0, column))
    top = largest(tops)
    for column in range(0, logits.shape[1], LANES):
        part = exp(maximum(load(logits, row, column) + load(bias, 0, column) - top, -40))
        store(logits, row, column, part)
        mass += part
    whole = total(mass) + np.exp(own - top)
    for column in range(0, logits.shape[1], LANES):
        store(logits, row, column, load(logits, row, column) * (1 / whole))
    return own - top - np.log(whole)


@kernel
def _rows(logits: np.ndarray, own: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(own)):
        own[row] = _row(row, logits, own[row], bias)


def softmax_gradient(logits: np.ndarray, own: np.ndarray, bias: np.ndarray) -> tuple[float, np.ndarray]:
    """The summed cross-entropy of each row's `own` logit against `logits + bias`, and the gradient of `own`.

    `logits` is overwritten with its gradient. 16 divides its width.
    """
    chances = own.copy()
    in_parallel(lambda part: _rows(logits[part], chances[part], bias[None]), len(own))
    return -float(chances.sum()), np.expm1(chances)
