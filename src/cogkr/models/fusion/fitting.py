"""Fits the mixer on validation facts, which no member has seen."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from cogkr.blocks.gradient import GradientStage
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.ranking import batch_size
from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import Graph, directed
from cogkr.models.fusion.mixer import Mixer, Opinions

SHORTLIST = 64
_MAX_QUERIES = 40_000
_BATCH = 512
_UPDATES = 4  # for each step
_LEARNING_RATE = 0.05
_SETTLING_STEPS = 60
# The precision of a normal prior on each weight's log, which keeps a rare relation near the shared weights.
_PRECISION = {"by_relation": 20.0, "by_trait": 10.0, "shared": 2.0}


class _Shortlists(NamedTuple):
    """The validation queries whose shortlist holds their answer."""

    scores: np.ndarray  # [queries, members, shortlist]
    linked: np.ndarray
    traits: np.ndarray
    relations: np.ndarray
    filtered: np.ndarray  # bool [queries, shortlist]: another true answer
    answers: np.ndarray  # places in the shortlist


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
        self.size = batch_size(data.graph, model.dense)
        self.max_steps = -(-len(self.waiting) // self.size) + _SETTLING_STEPS
        self.lists = _Shortlists(*np.empty((len(_Shortlists._fields), 0)))
        self.asked = 0

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        triples, self.waiting = np.split(self.waiting, [self.size])
        if len(triples):
            self._add(triples[np.argsort(triples[:, 1], kind="stable")])
        loss = 0.0
        for _ in range(_UPDATES if len(self.lists.answers) else 0):
            loss, _ = super().step(rng, progress)
        return loss, len(triples)

    def _add(self, triples: np.ndarray) -> None:
        heads, relations, answers = triples.T
        opinions = self.opinions(self.data.graph, Query.of(heads, relations))
        fused = self.start.combine(opinions)
        rows, places = self.data.known.answers(heads, relations)
        others = self.data.known.edges.target[places]
        fused[opinions.cells(rows[others != answers[rows]], others[others != answers[rows]])] = -np.inf
        values, best = (part.numpy() for part in torch.from_numpy(fused).topk(min(SHORTLIST, fused.shape[1])))
        rows, columns = opinions.cells(np.arange(len(answers)), answers)
        found, place = (best[rows] == columns[:, None]).nonzero()
        found = rows[found]
        scores, linked = opinions.scores[:, found[:, None], best[found]], opinions.linked[found[:, None], best[found]]
        new = (
            scores.swapaxes(0, 1),
            linked,
            opinions.traits[found],
            opinions.relations[found],
            np.isinf(values[found]),
            place,
        )
        self.lists = _Shortlists(*(map(np.concatenate, zip(self.lists, new, strict=True)) if self.asked else new))
        self.asked += len(triples)

    def _fused(self, chosen: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores of some shortlists, and the place of the answer in each."""
        scores, linked, traits, relations, filtered, answers = (part[chosen] for part in self.lists)
        fused = self.mixer.terms(Opinions(scores.swapaxes(0, 1), linked, traits, relations)).sum(0)
        return fused.masked_fill(torch.from_numpy(filtered), -1e9), torch.from_numpy(answers)

    @torch.no_grad()
    def finish(self) -> float | None:
        """The fused MRR on the queries that it was fitted on. An answer outside its shortlist counts as 0."""
        if not len(self.lists.answers):
            return None
        fused, answers = self._fused(np.arange(len(self.lists.answers)))
        own = fused.gather(1, answers[:, None])
        return float((2 / ((fused > own).sum(1) + (fused >= own).sum(1) + 1)).sum() / self.asked)

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        count = len(self.lists.answers)
        loss = torch.nn.functional.cross_entropy(*self._fused(rng.integers(count, size=_BATCH)))
        for key, precision in _PRECISION.items():
            moved = getattr(self.mixer, key) - getattr(self.start, key).detach()
            loss = loss + precision / 2 / count * moved.square().sum()
        return loss, _BATCH
