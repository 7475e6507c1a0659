"""What the two forms of a kernel are built from.

A kernel that reads weights has a fused form for the CPU, and a plain torch form for tensors on any other device.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

BLOCK_FLOATS = 1 << 26
"""The size of one temporary of a plain form: enough to keep a GPU busy, and small beside its memory."""


def put(array: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """As a tensor on `device`, without waiting for the work that is queued there. On the CPU it shares the memory."""
    if isinstance(array, Tensor):
        return array.to(device)
    return torch.from_numpy(array).to(device, non_blocking=True)


def host(tensor: Tensor) -> np.ndarray:
    """As an array, once the tensor's device has caught up. On the CPU it shares the memory."""
    return tensor.detach().cpu().numpy()


class Fused(torch.autograd.Function):
    """A fused form with its backward pass. For one query autograd's bookkeeping would cost more than the work."""

    @classmethod
    def run(cls, *inputs: Any) -> Tensor:
        return cls.apply(*inputs) if torch.is_grad_enabled() else cls.forward(SimpleNamespace(), *inputs)


class _Precomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: float, grads: tuple[np.ndarray, ...], *tensors: Tensor) -> Tensor:
        ctx.grads = grads
        return torch.tensor(value, dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        grads = map(torch.from_numpy, ctx.grads)
        return None, None, *(grads if scale == 1 else (grad.mul_(scale) for grad in grads))


def precomputed(value: float, grads: tuple[np.ndarray, ...], *tensors: Tensor) -> Tensor:
    """A value whose gradients with respect to `tensors` a fused form has worked out already."""
    return _Precomputed.apply(value, grads, *tensors)


def _block(tables: tuple[Tensor, ...], picks: tuple[Tensor | None, ...]) -> list[Tensor]:
    return [table if rows is None else table.index_select(0, rows) for table, rows in zip(tables, picks, strict=True)]


class _InBlocks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Tensor], blocks: list[tuple], *tables: Tensor) -> Tensor:
        ctx.function, ctx.blocks = function, blocks
        ctx.save_for_backward(*tables)
        return torch.cat([function(*_block(tables, picks)) for picks in blocks])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        tables = tuple(table.detach() for table in ctx.saved_tensors)
        sums = [torch.zeros_like(table) for table in tables]
        for picks, pull in zip(ctx.blocks, grad.split([len(picks[0]) for picks in ctx.blocks]), strict=True):
            with torch.enable_grad():
                inputs = [part.detach().requires_grad_() for part in _block(tables, picks)]
                parts = torch.autograd.grad((ctx.function(*inputs) * pull).sum(), inputs)
            for whole, rows, part in zip(sums, picks, parts, strict=True):
                whole.add_(part) if rows is None else whole.index_add_(0, rows, part)
        return None, None, *sums


def in_blocks(function: Callable[..., Tensor], floats: int, *inputs: tuple[Tensor, Tensor | None]) -> Tensor:
    """`function(*(table[rows] for table, rows in inputs))`, for a function that treats each row alone.

    It takes a block of rows at a time, at `floats` for each, and so does the backward pass, which recomputes them.
    A table after the first may have None for its rows, and is then given whole.
    """
    tables, picks = zip(*inputs, strict=True)
    size = max(BLOCK_FLOATS // max(floats, 1), 1)
    starts = range(0, max(len(picks[0]), 1), size)
    blocks = [tuple(None if rows is None else rows[start : start + size] for rows in picks) for start in starts]
    return _InBlocks.apply(function, blocks, *tables)
