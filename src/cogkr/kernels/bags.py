"""A sparse matrix times a narrow dense one: weighted sums of a few vectors each."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from cogkr.kernels.jit import kernel
from cogkr.kernels.simd import LANES, add_to, load, store, zeros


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


class _SumBags(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, bags: tuple, vectors: torch.Tensor) -> torch.Tensor:
        ctx.bags, ctx.shape = bags, vectors.shape
        sums = torch.empty(len(bags[0]) - 1, vectors.shape[1])
        _product(bags, vectors.detach().numpy(), sums.numpy(), False)
        return sums

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[None, torch.Tensor]:
        d_vectors = torch.zeros(ctx.shape)
        _product(ctx.bags, d_vectors.numpy(), grad.contiguous().numpy(), True)
        return None, d_vectors


def sum_bags(bags: tuple[np.ndarray, np.ndarray, np.ndarray], vectors: torch.Tensor) -> torch.Tensor:
    """`embedding_bag` with a far quicker backward pass. `bags` is (offsets, items, weights); 32 divides the width."""
    return _SumBags.apply(bags, vectors)
