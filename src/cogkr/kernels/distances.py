"""Distances from every query to every candidate, with nothing of the shape queries x candidates x width."""

from __future__ import annotations

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
import torch

from cogkr.kernels.bilinear import rows_of, squared_sizes
from cogkr.kernels.forms import in_blocks
from cogkr.kernels.jit import kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.simd import LANES, add_to, if_positive, load, maximum, sqrt, total, zeros

TINY = np.float32(1e-12)
"""Under a square root, it keeps the gradient at zero finite."""
_TILE = 8  # candidates that stay in the first-level cache while the queries pass


@kernel
def _forward(queries: np.ndarray, table: np.ndarray, first: int, last: int, paired: bool, out: np.ndarray) -> None:
    half = table.shape[1] // 2
    for start in range(first, last, _TILE):
        for row in range(len(queries)):
            for other in range(start, min(start + _TILE, last)):
                sums = zeros()
                for re in range(0, half, LANES):
                    a = load(queries, row, re) - load(table, other, re)
                    b = load(queries, row, re + half) - load(table, other, re + half)
                    sums += sqrt(a * a + b * b + TINY) if paired else maximum(a, 0 - a) + maximum(b, 0 - b)
                out[row, other] = total(sums)


@kernel
def _backward(
    queries: np.ndarray, table: np.ndarray, grad: np.ndarray, paired: bool, d_queries: np.ndarray, d_table: np.ndarray
) -> None:
    half = table.shape[1] // 2
    for start in range(0, len(table), _TILE):
        for row in range(len(queries)):
            for re in range(0, half, LANES):
                x, y, d_x, d_y = load(queries, row, re), load(queries, row, re + half), zeros(), zeros()
                for other in range(start, min(start + _TILE, len(table))):
                    a, b, g = load(table, other, re) - x, load(table, other, re + half) - y, grad[row, other]
                    if paired:
                        scale = g / sqrt(a * a + b * b + TINY)
                        a, b = a * scale, b * scale
                    else:
                        a, b = if_positive(a, g, -g), if_positive(b, g, -g)
                    d_x, d_y = d_x - a, d_y - b
                    add_to(d_table, other, re, a)
                    add_to(d_table, other, re + half, b)
                add_to(d_queries, row, re, d_x)
                add_to(d_queries, row, re + half, d_y)


class _Manhattan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: torch.Tensor, table: torch.Tensor, paired: bool) -> torch.Tensor:
        ctx.inputs = rows, others, _ = rows_of(queries), rows_of(table), paired
        out = torch.empty(*queries.shape[:-1], len(table))
        cells = rows_of(out)
        in_parallel(lambda part: _forward(rows, others, part.start, part.stop, paired, cells), len(table))
        return out

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (rows, others, paired), cells = ctx.inputs, rows_of(grad)
        d_rows = torch.zeros(*grad.shape[:-1], rows.shape[1])

        def d_table(part: slice) -> torch.Tensor:
            mine = torch.zeros(others.shape)
            _backward(rows[part], others, cells[part], paired, rows_of(d_rows)[part], mine.numpy())
            return mine

        return d_rows, reduce(iadd, in_parallel(d_table, len(rows))), None


def l1_norm(gaps: torch.Tensor, paired: bool) -> torch.Tensor:
    """The sum of the sizes of real numbers, or of complex ones if `paired`: [..., width] to [...]."""
    return ((squared_sizes(gaps, paired) + float(TINY)).sqrt() if paired else gaps.abs()).sum(-1)


def manhattan(queries: torch.Tensor, table: torch.Tensor, paired: bool) -> torch.Tensor:
    """`sum |query - candidate|` over real numbers, or complex ones if `paired`: [..., width] to [..., candidates].

    32 divides the width.
    """
    if table.is_cpu:
        return _Manhattan.apply(queries, table, paired)

    def distances(block: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return l1_norm(rows - block[:, None], paired)

    every = torch.arange(len(table), device=table.device)
    out = in_blocks(distances, queries.numel(), (table, every), (queries.flatten(0, -2), None))
    return out.T.contiguous().unflatten(0, queries.shape[:-1])


class _Euclidean(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx: Any, queries: torch.Tensor, table: torch.Tensor, squared: bool) -> torch.Tensor:
        queries, table = queries.float(), table.float()
        out = ((-2 * queries) @ table.mT).float()
        out.add_(_squares(queries)[..., None]).add_(_squares(table)[..., None, :])
        if not squared:
            out.clamp_(min=1e-4).sqrt_()
        ctx.save_for_backward(queries, table, None if squared else out)
        return out

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        queries, table, lengths = ctx.saved_tensors
        pull = 2 * grad if lengths is None else grad / lengths
        d_queries = queries * pull.sum(-1, keepdim=True) - pull @ table
        return d_queries, table * pull.sum(-2)[..., None] - pull.mT @ queries, None


def _squares(vectors: torch.Tensor) -> torch.Tensor:
    return torch.linalg.vector_norm(vectors, dim=-1).square_()


def euclidean(queries: torch.Tensor, table: torch.Tensor, squared: bool) -> torch.Tensor:
    """`|query - candidate|` by one matrix product. `table` is [candidates, width], or one such for each group."""
    if table.dim() == 3:
        return _Euclidean.apply(queries, table, squared)
    return _Euclidean.apply(queries.flatten(0, -2), table, squared).unflatten(0, queries.shape[:-1])
