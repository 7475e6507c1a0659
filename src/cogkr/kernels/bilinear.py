"""Fused passes over complex vectors, which hold their real parts and then their imaginary parts.

32 divides every width.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from cogkr.kernels.forms import precomputed
from cogkr.kernels.jit import kernel
from cogkr.kernels.simd import LANES, load, sqrt, store, total, zeros


def rows_of(vectors: torch.Tensor) -> np.ndarray:
    """The vectors as one float32 matrix, which kernels take."""
    return vectors.detach().float().contiguous().view(-1, vectors.shape[-1]).numpy()


@kernel
def _multiply(left: np.ndarray, right: np.ndarray, sign: np.float32, out: np.ndarray) -> None:
    half = out.shape[1] // 2
    for row in range(len(out)):
        for re in range(0, half, LANES):
            a, b = load(left, row, re), load(left, row, re + half) * sign
            c, d = load(right, row, re), load(right, row, re + half)
            store(out, row, re, a * c - b * d)
            store(out, row, re + half, a * d + b * c)


def _product(left: torch.Tensor, right: torch.Tensor, conjugate: bool) -> torch.Tensor:
    out = torch.empty(left.shape)
    _multiply(rows_of(left), rows_of(right), np.float32(1 - 2 * conjugate), rows_of(out))
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: torch.Tensor, right: torch.Tensor, conjugate: bool) -> torch.Tensor:
        ctx.save_for_backward(left, right)
        ctx.conjugate = conjugate
        return _product(left, right, conjugate)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        left, right = ctx.saved_tensors
        d_left = _product(grad, right, True) if ctx.conjugate else _product(right, grad, True)
        return d_left, _product(left, grad, not ctx.conjugate), None


def complex_product(left: torch.Tensor, right: torch.Tensor, conjugate: bool = False) -> torch.Tensor:
    """`left * right`, or `conj(left) * right`."""
    if left.is_cpu:
        return _Product.apply(*torch.broadcast_tensors(left, right), conjugate)
    (a, b), (c, d) = left.chunk(2, -1), right.chunk(2, -1)
    b = -b if conjugate else b
    return torch.cat([a * c - b * d, a * d + b * c], -1)


def squared_sizes(vectors: torch.Tensor, paired: bool) -> torch.Tensor:
    """Of each real number, or of each complex one if `paired`."""
    return vectors.square().unflatten(-1, (2, -1)).sum(-2) if paired else vectors.square()


@kernel
def _penalty(vectors: np.ndarray, paired: bool, n3: np.float32, l2: np.float32, grads: np.ndarray) -> float:
    half, sums = vectors.shape[1] // 2, zeros()
    for row in range(len(vectors)):
        for re in range(0, half, LANES):
            a, b = load(vectors, row, re), load(vectors, row, re + half)
            if paired:
                on_a = on_b = sqrt(a * a + b * b) * n3
            else:
                on_a, on_b = sqrt(a * a) * n3, sqrt(b * b) * n3
            sums += (on_a + l2) * a * a + (on_b + l2) * b * b
            store(grads, row, re, (on_a * 3 + 2 * l2) * a)
            store(grads, row, re + half, (on_b * 3 + 2 * l2) * b)
    return total(sums)


def penalty(vectors: torch.Tensor, paired: bool, n3: float, l2: float) -> torch.Tensor:
    """`sum(n3 |x|^3 + l2 |x|^2)` over real numbers, or complex ones if `paired`."""
    if not vectors.is_cpu:
        squares = squared_sizes(vectors, paired)
        return (n3 * squares.pow(1.5) + l2 * squares).sum()
    grads = torch.empty(vectors.shape)
    value = _penalty(rows_of(vectors), paired, np.float32(n3), np.float32(l2), rows_of(grads))
    return precomputed(value, (grads.numpy(),), vectors)
