"""Fits the mixer on validation facts, which no member has seen."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from cogkr.blocks.gradient import GradientStage
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.ranking import batch_size
from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import Graph, directed
from cogkr.models.fusion.mixer import Mixer, Opinions

_SHORTLIST = 64
_MAX_QUERIES = 40_000
_BATCH = 512
_UPDATES = 4  # for each step
_LEARNING_RATE = 0.05
_SETTLING_STEPS = 60
# The precision of a normal prior on each weight's log, which keeps a rare relation near the shared weights.
_PRECISION = {"by_relation": 20.0, "by_trait": 10.0, "shared": 2.0}


class Fitting(GradientStage):
    """Each step scores one more batch of validation queries, and then improves the fit to all those scored so far.

    The loss is a softmax over each query's shortlist, which the starting weights choose without seeing the answer.
    """

    name = "fusion"
    validated = False

    def __init__(
        self, model: Model, mixer: Mixer, opinions: Callable[[Graph, Query], Opinions], data: TrainingSet
    ) -> None:
        super().__init__(model, data, _LEARNING_RATE, trained=mixer)
        self.mixer, self.opinions, self.start = mixer, opinions, Mixer(data.graph.num_relations)
        self.waiting = np.random.default_rng(data.seed).permutation(directed(data.valid))[:_MAX_QUERIES]
        self.max_steps = -(-len(self.waiting) // batch_size(data.graph)) + _SETTLING_STEPS
        self.lists: list[tuple[np.ndarray, ...]] = []

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        triples, self.waiting = np.split(self.waiting, [batch_size(self.data.graph)])
        if len(triples):
            self._add(triples[np.argsort(triples[:, 1], kind="stable")])
        if not len(self.answers):
            return 0.0, 0
        losses = [super(Fitting, self).step(rng, progress)[0] for _ in range(_UPDATES)]
        return losses[-1], 0

    def _add(self, triples: np.ndarray) -> None:
        heads, relations, answers = triples.T
        opinions = self.opinions(self.data.graph, Query.of(heads, relations))
        fused = self.start.combine(opinions)
        rows, places = self.data.known.answers(heads, relations)
        others = self.data.known.edges.target[places]
        fused[rows[others != answers[rows]], others[others != answers[rows]]] = -np.inf
        values, best = (part.numpy() for part in torch.from_numpy(fused).topk(min(_SHORTLIST, fused.shape[1])))
        found, place = (best == answers[:, None]).nonzero()
        scores, linked = opinions.scores[:, found[:, None], best[found]], opinions.linked[found[:, None], best[found]]
        self.lists.append(
            (
                scores.swapaxes(0, 1),
                linked,
                opinions.traits[found],
                opinions.relations[found],
                np.isinf(values[found]),
                place,
            )
        )
        self.lists = [tuple(map(np.concatenate, zip(*self.lists, strict=True)))]
        self.answers = self.lists[0][-1]

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        chosen = rng.integers(len(self.answers), size=_BATCH)
        scores, linked, traits, relations, filtered, answers = (part[chosen] for part in self.lists[0])
        fused = self.mixer.terms(Opinions(scores.swapaxes(0, 1), linked, traits, relations)).sum(0)
        loss = torch.nn.functional.cross_entropy(
            fused.masked_fill(torch.from_numpy(filtered), -1e9), torch.from_numpy(answers)
        )
        for key, precision in _PRECISION.items():
            moved = getattr(self.mixer, key) - getattr(self.start, key).detach()
            loss = loss + precision / 2 / len(self.answers) * moved.square().sum()
        return loss, _BATCH
