"""Operations on flat arrays that `offsets` cut into rows of any length."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from cogkr.kernels.forms import in_blocks, put
from cogkr.kernels.jit import kernel
from cogkr.kernels.segments import group_log_softmax
from cogkr.kernels.simd import LANES, add_to, load, total, zeros


@kernel
def _number(offsets: np.ndarray, entities: np.ndarray, place: np.ndarray, slots: np.ndarray, firsts: np.ndarray) -> int:
    """`place` may start with any contents: an entry counts only if the slot that it names points back at it."""
    count = 0
    for row in range(len(offsets) - 1):
        start = count
        for i in range(offsets[row], offsets[row + 1]):
            slot = place[entities[i]]
            if not (start <= slot < count and entities[firsts[slot]] == entities[i]):
                slot = place[entities[i]] = count
                firsts[count] = i
                count += 1
            slots[i] = slot
    return count


def number_distinct(rows: np.ndarray | None, entities: np.ndarray, num_entities: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct (row, entity) pairs as they first come: each one's number, and each number's first place.

    `rows` is sorted. None puts everything in one row.
    """
    cuts = np.empty(0, np.int64) if rows is None else np.flatnonzero(rows[1:] != rows[:-1]) + 1
    slots, firsts = np.empty((2, len(entities)), np.int64)
    offsets = np.concatenate([[0], cuts, [len(entities)]])
    return slots, firsts[: _number(offsets, entities, np.empty(num_entities, np.int64), slots, firsts)]


@kernel
def _mark_best(offsets: np.ndarray, values: np.ndarray, best: np.ndarray, kept: np.ndarray) -> None:
    most = len(best) - 1
    for row in range(len(offsets) - 1):
        if offsets[row + 1] - offsets[row] <= most:
            for i in range(offsets[row], offsets[row + 1]):
                kept[i] = True
            continue
        count = 0
        for i in range(offsets[row], offsets[row + 1]):
            at = count
            while at > 0 and values[best[at - 1]] < values[i]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = i
            count = min(count + 1, most)
        for at in range(count):
            kept[best[at]] = True


def best_in_rows(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest values in each of the sorted `rows`, in order. Ties go to the earlier one."""
    offsets = np.searchsorted(rows, np.arange(rows[-1] + 2 if len(rows) else 1))
    kept = np.zeros(len(rows), np.bool_)
    _mark_best(offsets, np.ascontiguousarray(values, np.float32), np.empty(count + 1, np.int64), kept)
    return np.flatnonzero(kept)


@kernel
def _log_softmax(offsets: np.ndarray, values: np.ndarray, out: np.ndarray, backward: bool) -> None:
    """Forwards, `values` are logits. Backwards they are the result, and `out` turns from its gradient into theirs."""
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        top, mass = np.float32(-1e30), np.float32(0)
        if backward:
            for i in range(start, stop):
                mass += out[i]
            for i in range(start, stop):
                out[i] -= mass * np.exp(values[i])
            continue
        for i in range(start, stop):
            top = max(top, values[i])
        for i in range(start, stop):
            mass += np.exp(values[i] - top)
        top += np.log(mass)
        for i in range(start, stop):
            out[i] = values[i] - top


class _LogSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offsets: np.ndarray, logits: torch.Tensor) -> torch.Tensor:
        ctx.offsets, ctx.result = offsets, np.empty(len(logits), np.float32)
        _log_softmax(offsets, logits.detach().contiguous().numpy(), ctx.result, False)
        return torch.from_numpy(ctx.result)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[None, torch.Tensor]:
        out = grad.numpy().copy()
        _log_softmax(ctx.offsets, ctx.result, out, True)
        return None, torch.from_numpy(out)


def log_softmax(offsets: np.ndarray, logits: torch.Tensor) -> torch.Tensor:
    """Within each row."""
    if logits.is_cpu:
        return _LogSoftmax.apply(offsets, logits)
    rows = torch.repeat_interleave(put(np.diff(offsets), logits.device), output_size=len(logits))
    return group_log_softmax(logits, rows, len(offsets) - 1)


@kernel
def _dots(pairs: tuple, tables: tuple, dots: np.ndarray, grads: tuple, backward: bool) -> None:
    """A run of equal pairs is worked out once."""
    (lefts, rights), (left, right), (d_left, d_right) = pairs, tables, grads
    start = 0
    while start < len(dots):
        i, j, stop = lefts[start], rights[start], start + 1
        while stop < len(dots) and lefts[stop] == i and rights[stop] == j:
            stop += 1
        if backward:
            pull = np.float32(0)
            for at in range(start, stop):
                pull += dots[at]
            for column in range(0, left.shape[1] if pull != 0 else 0, LANES):
                add_to(d_left, i, column, load(right, j, column) * pull)
                add_to(d_right, j, column, load(left, i, column) * pull)
        else:
            products = zeros()
            for column in range(0, left.shape[1], LANES):
                products += load(left, i, column) * load(right, j, column)
            for at in range(start, stop):
                dots[at] = total(products)
        start = stop


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pairs: tuple, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        ctx.pairs, ctx.tables = pairs, tuple(part.detach().contiguous().numpy() for part in (left, right))
        dots = np.empty(len(pairs[0]), np.float32)
        _dots(pairs, ctx.tables, dots, ctx.tables, False)
        return torch.from_numpy(dots)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        grads = tuple(np.zeros_like(part) for part in ctx.tables)
        _dots(ctx.pairs, ctx.tables, grad.contiguous().numpy(), grads, True)
        return None, *map(torch.from_numpy, grads)


def paired_dots(left: torch.Tensor, lefts: np.ndarray, right: torch.Tensor, rights: np.ndarray) -> torch.Tensor:
    """`(left[lefts] * right[rights]).sum(1)`, with nothing of the size pairs x width. `LANES` divides the width."""
    if left.is_cpu:
        return _Dots.apply((lefts, rights), left, right)
    sides = ((table, put(rows, left.device)) for table, rows in ((left, lefts), (right, rights)))
    return in_blocks(lambda first, second: (first * second).sum(1), left.shape[1], *sides)
