"""A matrix product for ragged batches, whose backward pass skips the rows that have no gradient."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from cogkr.kernels.jit import kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.simd import LANES, load, store, zeros

# MKL uses 512-bit vectors only on Intel's processors. This kernel needs the registers that come with them.
_OWN_PRODUCT = torch.backends.cpu.get_cpu_capability() == "AVX512"
_ROWS = 8


@kernel
def _product(x: np.ndarray, strips: np.ndarray, out: np.ndarray) -> None:
    """`out = x @ weight` for `_ROWS` rows or more, where `strips[i]` holds the weight's i-th vector of columns."""
    for start in range(0, len(x), _ROWS):
        i = min(start, len(x) - _ROWS)
        block, result = x[i:], out[i:]
        for column in range(len(strips)):
            strip = strips[column]
            a = b = c = d = e = f = g = h = zeros()
            for k in range(len(strip)):
                w = load(strip, k, 0)
                a, b, c, d = a + w * block[0, k], b + w * block[1, k], c + w * block[2, k], d + w * block[3, k]
                e, f, g, h = e + w * block[4, k], f + w * block[5, k], g + w * block[6, k], h + w * block[7, k]
            for row, sums in enumerate((a, b, c, d, e, f, g, h)):
                store(result, row, column * LANES, sums)


def _multiply(rows: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    if not _OWN_PRODUCT or rows.dtype != torch.float32 or rows.shape[0] < 256 or weight.shape[1] % LANES:
        return rows @ weight
    strips = weight.reshape(len(weight), -1, LANES).transpose(0, 1).contiguous().numpy()
    x, out = rows.contiguous().numpy(), torch.empty(len(rows), weight.shape[1])
    bounds = np.linspace(0, len(rows), len(rows) // 256 + 1).astype(int)
    parts = list(map(slice, bounds, bounds[1:]))
    in_parallel(lambda one: _product(x[parts[one.start]], strips, out.numpy()[parts[one.start]]), len(parts), 1)
    return out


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
        return _multiply(ctx.rows, ctx.weight)[: len(rows)].float()

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        live = (~(torch.linalg.vector_norm(grad, dim=1) <= ctx.floor)).nonzero().squeeze(1)
        rows, live_grad = (_padded(part.index_select(0, live), ctx.weight.dtype) for part in (ctx.rows, grad))
        d_rows = torch.zeros(len(grad), rows.shape[1])
        d_rows.numpy()[live.numpy()] = (live_grad @ ctx.weight.T)[: len(live)].float().numpy()
        return d_rows, (rows.T @ live_grad).float(), None, None


def project(rows: torch.Tensor, weight: torch.Tensor, dtype: torch.dtype, floor: float) -> torch.Tensor:
    """`rows @ weight` in float32. A CPU trains in `dtype`, and drops a row's gradient of norm `floor` or less."""
    if not rows.is_cpu:
        return rows @ weight
    return _Project.apply(rows, weight, dtype, floor) if torch.is_grad_enabled() else _multiply(rows, weight)
