"""Losses that set a fact's score above those of rivals that its batch shares, and the ways to draw the rivals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from cogkr.graph.graph import Graph, among, distinct
from cogkr.kernels.simd import LANES
from cogkr.kernels.softmax import ABSENT, sampled_softmax, without

LOSSES = ("softmax", "margin", "adversarial", "pointwise")
SAMPLERS = ("uniform", "degree")
_UNIFORM_SHARE = 0.4  # of the degree sampler's draws, so that an entity with few edges is a rival too


class Rivals(NamedTuple):
    """`ids[:size]` are sorted and distinct. Padding follows, as kernels take whole vectors."""

    ids: np.ndarray
    size: int
    bias: np.ndarray  # float32: minus the log of each one's chance of being drawn

    @staticmethod
    def of(ids: np.ndarray, chances: np.ndarray | float = 1.0, multiple: int = LANES) -> Rivals:
        padded = np.pad(ids, (0, -len(ids) % multiple))
        bias = np.full(len(padded), ABSENT, np.float32)
        bias[: len(ids)] = -np.log(chances)
        return Rivals(padded, len(ids), bias)

    @staticmethod
    def drawn(rng: np.random.Generator, graph: Graph, count: int, sampler: str) -> Rivals:
        """About `count` entities, or all of them if there are no more."""
        entities = graph.num_entities
        if sampler == "uniform" or count >= entities:
            ids = np.sort(rng.choice(entities, min(count, entities), replace=False))
            return Rivals.of(ids, len(ids) / entities)
        popular = graph.edges.target[rng.integers(2 * len(graph), size=count)]
        ids = distinct(np.where(rng.random(count) < _UNIFORM_SHARE, rng.integers(entities, size=count), popular))
        each = _UNIFORM_SHARE / entities + (1 - _UNIFORM_SHARE) * graph.degree[ids] / (2 * len(graph))
        return Rivals.of(ids, -np.expm1(count * np.log1p(-each)), 4 * LANES)  # few shapes, as each is compiled for


def contrast(
    own: Tensor, others: Tensor, answers: np.ndarray, rivals: Rivals, loss: str = "softmax", margin: float = 0.0
) -> Tensor:
    """The summed loss of scores `own` [rows] against `others` [rows, rivals], which may be overwritten.

    A row's answer is no rival to itself. The softmax is corrected for the sampling, so it stands for all entities.
    """
    rows = np.flatnonzero(among(answers, rivals.ids[: rivals.size]))
    clashes = rows, np.searchsorted(rivals.ids[: rivals.size], answers[rows])
    if loss == "softmax":
        return sampled_softmax(own, others, rivals.bias, clashes)
    logits = others.detach().clone() if loss == "adversarial" else torch.zeros_like(others)
    logits[:, rivals.size :] = ABSENT
    weights = without(logits, clashes).softmax(1)
    if loss == "margin":
        return (weights * (margin - own[:, None] + others).relu()).sum()
    return softplus(-margin - own).sum() + (weights * softplus(margin + others)).sum()
