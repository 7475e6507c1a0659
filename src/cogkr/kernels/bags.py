"""A sparse matrix times a narrow dense one: weighted sums of a few vectors each."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from cogkr.kernels.forms import put
from cogkr.kernels.jit import kernel
from cogkr.kernels.simd import LANES, add_to, load, store, total, zeros


@kernel
def _product(bags: tuple, vectors: np.ndarray, sums: np.ndarray, backward: bool) -> None:
    offsets, items, weights = bags
    for bag in range(len(sums)):
        for column in range(0, sums.shape[1], 2 * LANES):
            if backward:
                low, high = load(sums, bag, column), load(sums, bag, column + LANES)
                for i in range(offsets[bag], offsets[bag + 1]):
                    add_to(vectors, items[i], column, low * weights[i])
                    add_to(vectors, items[i], column + LANES, high * weights[i])
            else:
                low, high = zeros(), zeros()
                for i in range(offsets[bag], offsets[bag + 1]):
                    low += load(vectors, items[i], column) * weights[i]
                    high += load(vectors, items[i], column + LANES) * weights[i]
                store(sums, bag, column, low)
                store(sums, bag, column + LANES, high)


@kernel
def _dots(offsets: np.ndarray, items: np.ndarray, vectors: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    for bag in range(len(sums)):
        for i in range(offsets[bag], offsets[bag + 1]):
            products = zeros()
            for column in range(0, sums.shape[1], LANES):
                products += load(sums, bag, column) * load(vectors, items[i], column)
            out[i] = total(products)


class _SumBags(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lists: tuple, weights: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
        ctx.bags, ctx.vectors = (*lists, weights.detach().numpy()), vectors.detach().numpy()
        sums = torch.empty(len(lists[0]) - 1, vectors.shape[1])
        _product(ctx.bags, ctx.vectors, sums.numpy(), False)
        return sums

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[None, torch.Tensor | None, torch.Tensor]:
        (offsets, items, _), d_sums = ctx.bags, grad.contiguous().numpy()
        d_weights, d_vectors = None, torch.zeros(ctx.vectors.shape)
        _product(ctx.bags, d_vectors.numpy(), d_sums, True)
        if ctx.needs_input_grad[1]:
            d_weights = torch.empty(len(items))
            _dots(offsets, items, ctx.vectors, d_sums, d_weights.numpy())
        return None, d_weights, d_vectors


def sum_bags(bags: tuple[np.ndarray, np.ndarray, np.ndarray | torch.Tensor], vectors: torch.Tensor) -> torch.Tensor:
    """`embedding_bag`, far quicker backwards on a CPU. `bags` is (offsets, items, weights); 32 divides the width."""
    if vectors.is_cpu:
        return _SumBags.apply(bags[:2], torch.as_tensor(bags[2]), vectors)
    offsets, items, weights = (put(part, vectors.device) for part in bags)
    return embedding_bag(items.long(), vectors, offsets[:-1], mode="sum", per_sample_weights=weights)
