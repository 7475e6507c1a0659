"""The passes around ComplEx's matrix products. A vector holds its real parts, then its imaginary parts."""

from __future__ import annotations

import numpy as np
import torch

from cogkr.graph.graph import among
from cogkr.kernels.jit import inner, kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.simd import LANES, add_to, exp, largest, load, maximum, sqrt, store, total, zeros

_LOWEST = np.float32(-1e30)


@kernel
def _products(triples: np.ndarray, entities: np.ndarray, relations: np.ndarray, out: np.ndarray) -> None:
    half, size = entities.shape[1] // 2, len(triples)
    for row in range(size):
        h, r, t = triples[row, 0], triples[row, 1], triples[row, 2]
        for re in range(0, half, LANES):
            im = re + half
            a, b = load(entities, h, re), load(entities, h, im)
            store(out, row, re, a * load(relations, r, re) - b * load(relations, r, im))
            store(out, row, im, a * load(relations, r, im) + b * load(relations, r, re))
            store(out, size + row, re, a * load(entities, t, re) + b * load(entities, t, im))
            store(out, size + row, im, a * load(entities, t, im) - b * load(entities, t, re))


def complex_products(triples: np.ndarray, entities: torch.Tensor, relations: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """`head * relation`, whose dot product with a tail is the score, and `conj(head) * tail`, with a relation."""
    out = torch.empty(2 * len(triples), entities.shape[1])
    _products(triples, entities.numpy(), relations.numpy(), out.numpy())
    return out.chunk(2)


@kernel
def _gradients(triples: np.ndarray, entities: np.ndarray, relations: np.ndarray, n3: float, grads: tuple) -> None:
    d_asked, d_paired, d_relations, d_tails = grads
    half = entities.shape[1] // 2
    for row in range(len(triples)):
        h, r, t = triples[row, 0], triples[row, 1], triples[row, 2]
        for re in range(0, half, LANES):
            im = re + half
            a, b = load(entities, h, re), load(entities, h, im)
            c, d = load(relations, r, re), load(relations, r, im)
            e, f = load(entities, t, re), load(entities, t, im)
            u, v = load(d_asked, row, re), load(d_asked, row, im)
            x, y = load(d_paired, row, re), load(d_paired, row, im)
            on_head, on_relation, on_tail = sqrt(a * a + b * b) * n3, sqrt(c * c + d * d) * n3, sqrt(e * e + f * f) * n3
            store(d_asked, row, re, u * c + v * d + x * e + y * f + on_head * a)
            store(d_asked, row, im, v * c - u * d + x * f - y * e + on_head * b)
            add_to(d_relations, row, re, u * a + v * b + on_relation * c)
            add_to(d_relations, row, im, v * a - u * b + on_relation * d)
            add_to(d_tails, row, re, x * a - y * b + on_tail * e)
            add_to(d_tails, row, im, x * b + y * a + on_tail * f)


def complex_gradients(
    triples: np.ndarray, entities: torch.Tensor, relations: torch.Tensor, n3: float, *grads: torch.Tensor
) -> torch.Tensor:
    """Back through `complex_products`, adding the gradient of `n3 * |x|^3` for each factor.

    `grads` are those of the two products, then those of the relations and tails, which are added to. Returns the
    heads' gradient, in the memory of the first.
    """
    _gradients(triples, entities.numpy(), relations.numpy(), 3.0 * n3, tuple(grad.numpy() for grad in grads))
    return grads[0]


@inner
def _softmax_row(row: int, logits: np.ndarray, own: np.float32, count: int, skip: int, weight: np.float32) -> float:
    logits[row, count:] = _LOWEST
    if skip >= 0:
        logits[row, skip] = _LOWEST
    tops, mass = zeros() + own, zeros()
    for column in range(0, logits.shape[1], LANES):
        tops = maximum(tops, load(logits, row, column))
    top = largest(tops)
    for column in range(0, logits.shape[1], LANES):
        part = exp(maximum(load(logits, row, column) - top, -40)) * weight
        store(logits, row, column, part)
        mass += part
    whole = total(mass) + np.exp(own - top)
    for column in range(0, logits.shape[1], LANES):
        store(logits, row, column, load(logits, row, column) * (1 / whole))
    return own - top - np.log(whole)


@kernel
def _softmax(logits: np.ndarray, own: np.ndarray, skip: np.ndarray, count: int, weight: np.float32) -> None:
    for row in range(len(own)):
        own[row] = _softmax_row(row, logits, own[row], count, skip[row], weight)


def softmax_gradient(
    logits: torch.Tensor, own: torch.Tensor, answers: np.ndarray, rivals: np.ndarray, population: int
) -> tuple[float, torch.Tensor]:
    """Cross-entropy of each row's `own` logit against sorted `rivals`, a uniform sample of a `population`.

    `logits` has a column for each rival, then padding up to whole vectors; it is overwritten with its gradient.
    Returns the mean loss, and the gradient [rows, 1] of `own`.
    """
    skip = np.where(among(answers, rivals), np.searchsorted(rivals, answers), -1)
    arrays, weight = (logits.numpy(), own.numpy(), skip), np.float32(population / len(rivals))
    in_parallel(lambda part: _softmax(*(array[part] for array in arrays), len(rivals), weight), len(own))
    return -own.mean().item(), own.expm1()[:, None]
