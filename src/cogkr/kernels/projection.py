"""A matrix product for ragged batches, whose backward pass skips the rows that have no gradient."""

from __future__ import annotations

from typing import Any

import torch


def _padded(rows: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """`rows` as `dtype`. bfloat16 products are compiled for each shape, so those get zero rows up to a round count."""
    if dtype == torch.float32:
        return rows
    unit = 1 << max(5, len(rows).bit_length() - 4)
    padded = torch.empty(-(-len(rows) // unit) * unit, rows.shape[1], dtype=dtype)
    padded[: len(rows)] = rows
    padded[len(rows) :] = 0
    return padded


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, weight: torch.Tensor, dtype: torch.dtype, floor: float) -> torch.Tensor:
        ctx.rows, ctx.weight, ctx.floor = _padded(rows.detach(), dtype), weight.detach().to(dtype), floor
        return (ctx.rows @ ctx.weight)[: len(rows)].float()

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        live = (~(torch.linalg.vector_norm(grad, dim=1) <= ctx.floor)).nonzero().squeeze(1)
        rows, live_grad = (_padded(part.index_select(0, live), ctx.weight.dtype) for part in (ctx.rows, grad))
        d_rows = torch.zeros(len(grad), rows.shape[1])
        d_rows.numpy()[live.numpy()] = (live_grad @ ctx.weight.T)[: len(live)].float().numpy()
        return d_rows, (rows.T @ live_grad).float(), None, None


def project(rows: torch.Tensor, weight: torch.Tensor, dtype: torch.dtype, floor: float) -> torch.Tensor:
    """`rows @ weight` in float32, multiplied in `dtype`. A row whose gradient's norm is within `floor` passes none."""
    return _Project.apply(rows, weight, dtype, floor)
