"""A sampled softmax and its gradient, in one visit to each row."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from cogkr.kernels.forms import host, precomputed, put
from cogkr.kernels.jit import inner, kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.simd import LANES, exp, largest, load, maximum, store, total, zeros

ABSENT = -1e30
"""A logit that takes no part in a softmax."""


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


def sampled_softmax(own: Tensor, others: Tensor, bias: np.ndarray, absent: tuple[np.ndarray, np.ndarray]) -> Tensor:
    """The summed cross-entropy of each row's `own` logit against `others + bias`, less those at the places `absent`.

    `others` may be overwritten. 16 divides its width.
    """
    if not own.is_cpu:
        rivals = without(others + put(bias, own.device), absent)
        return (own.logaddexp(rivals.logsumexp(1)) - own).sum()
    logits, chances = host(others), host(own).copy()
    logits[absent] = ABSENT
    in_parallel(lambda part: _rows(logits[part], chances[part], bias[None]), len(own))
    return precomputed(-float(chances.sum()), (np.expm1(chances), logits), own, others)


def without(logits: Tensor, places: tuple[np.ndarray, np.ndarray]) -> Tensor:
    """Sets `logits` to `ABSENT` at these (rows, columns)."""
    return logits.index_put_(tuple(put(part, logits.device) for part in places), logits.new_full((), ABSENT))
