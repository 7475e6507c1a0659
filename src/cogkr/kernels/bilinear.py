"""Fused passes over complex vectors, which hold their real parts and then their imaginary parts."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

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
    """`left * right`, or `conj(left) * right`. 32 divides the width."""
    return _Product.apply(*torch.broadcast_tensors(left, right), conjugate)


@kernel
def _cubes(vectors: np.ndarray, paired: bool, weight: np.float32, grads: np.ndarray) -> float:
    half, cubes = vectors.shape[1] // 2, zeros()
    for row in range(len(vectors)):
        for re in range(0, half, LANES):
            a, b = load(vectors, row, re), load(vectors, row, re + half)
            if paired:
                size_a = size_b = sqrt(a * a + b * b)
            else:
                size_a, size_b = sqrt(a * a), sqrt(b * b)
            cubes += size_a * a * a + size_b * b * b
            store(grads, row, re, size_a * a * (3 * weight))
            store(grads, row, re + half, size_b * b * (3 * weight))
    return weight * total(cubes)


def cubed_norm(vectors: torch.Tensor, paired: bool, weight: float) -> tuple[float, np.ndarray]:
    """`weight * sum(|x|^3)` over real numbers, or complex ones if `paired`, and its gradient. 32 divides the width."""
    grads = torch.empty(vectors.shape)
    return _cubes(rows_of(vectors), paired, np.float32(weight), rows_of(grads)), grads.numpy()
