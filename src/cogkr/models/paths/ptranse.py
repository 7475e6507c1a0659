"""PTransE."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cogkr.blocks.candidates import Own, Shared
from cogkr.blocks.embedder import Contrasting
from cogkr.blocks.losses import Rivals, contrast
from cogkr.blocks.search import group_rows, links, path_explanation
from cogkr.core.bounds import check_bounds, check_choices
from cogkr.core.explanation import Explanation
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.forms import host, put
from cogkr.kernels.paths import NONE, Links
from cogkr.kernels.ragged import best_in_rows
from cogkr.kernels.segments import take
from cogkr.models import method

_TransE: Any = method("transe")
_TransEConfig: Any = _TransE.Config
_FAN, _FOUND = 32, 64  # of the search between a pair
_ROWS = 32  # re-ranked at once


@dataclass(frozen=True)
class PTransEConfig(_TransEConfig):
    hops: int = 2
    composition: str = "add"
    reliability: float = 0.01  # a path needs more resource than this
    path_loss: float = 0.05
    path_weight: float = 3.0  # in a score
    shortlist: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, hops=(1, 4), reliability=(0, 1), path_loss=(0, 100), path_weight=(0, 1000))
        check_bounds(self, shortlist=(1, 65536))
        check_choices(self, composition=("add", "multiply", "rnn"))


class PTransE(_TransE):
    """Lin et al. 2015, "Modeling Relation Paths for Representation Learning of Knowledge Bases".

    TransE, in which the composed vector p of a path between a fact's ends must also lie near its relation's. The best
    answers of TransE gain `path_weight * sum_p sqrt(R(p)) P(r | p)`. R is the resource that flows along the path, and
    P the softmax over relations of `-|p - r|`, times a learned sharpness.
    """

    name = "ptranse"
    Config = PTransEConfig

    def __init__(self, config: PTransEConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.sharpness = torch.nn.Parameter(torch.ones(1))  # so that the path loss need not stretch the vectors
        if config.composition == "rnn":  # it starts near addition
            self.recurrence = torch.nn.Parameter(torch.eye(self.width).repeat(2, 1))

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Training(self, data)]

    def compose(self, paths: np.ndarray) -> Tensor:
        """The vectors of padded paths of relations."""
        path, *steps = (self.relations(column.clip(0).astype(np.int64)) for column in paths.T)
        for step, column in zip(steps, paths.T[1:], strict=True):
            if self.config.composition == "rnn":
                longer = (torch.cat([path, step], 1) @ self.recurrence).float().tanh()
            else:
                longer = path + step if self.config.composition == "add" else path * step
            path = torch.where(put(column[:, None] == NONE, path.device), path, longer)
        return path

    def reliable(self, graph: Graph, query: Query, ends: np.ndarray, rows: np.ndarray | None = None) -> Links:
        """One way along each path of relations between each pair, with the resource of all its ways."""
        found = links(graph, query, ends, self.config.hops, _FAN, _FOUND, rows)
        groups, firsts = group_rows(found.pair, found.relations)
        resource = np.bincount(groups, found.resource, len(firsts))[groups].astype(np.float32)
        kept = np.sort(firsts[resource[firsts] > self.config.reliability])
        return Links(*(column[kept] for column in found._replace(resource=resource)))

    def _gains(self, found: Links, relations: np.ndarray) -> np.ndarray:
        """What each path adds to its pair's score, for the relation asked about it."""
        if not len(relations):
            return np.empty(0)
        groups, firsts = group_rows(found.relations)
        closeness = -Shared(self.relations.weight).distance(
            self.compose(found.relations[firsts])[None], self.config.norm
        )
        chances = take((self.sharpness * closeness[0]).softmax(1).flatten(), groups * closeness.shape[2] + relations)
        return self.config.path_weight * np.sqrt(found.resource) * host(chances)

    def _shortlist(self, graph: Graph, query: Query, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best (rows, entities) by `scores`. Stored answers would only crowd it."""
        rivals = scores.copy()
        rivals[query.known(graph)] = -np.inf
        best = torch.from_numpy(rivals).topk(min(self.config.shortlist, graph.num_entities), sorted=False)
        rows, places = np.nonzero(best.values.numpy() > -np.inf)
        return rows, best.indices.numpy()[rows, places]

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        scores = super().score(graph, query).dense()
        for start, part in query.in_parts(_ROWS):
            rows, ends = self._shortlist(graph, part, scores[start : start + _ROWS])
            found = self.reliable(graph, part, ends, rows)
            gains = self._gains(found, part.relations[rows[found.pair]])
            scores[start + rows, ends] += np.bincount(found.pair, gains, len(rows)).astype(np.float32)
        return DenseScores(scores)

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """The paths that raised the answer, by their shares of that gain. If none did, paths found afterwards."""
        if answer in self._shortlist(graph, query, super().score(graph, query).dense())[1]:
            found = self.reliable(graph, query, np.array([answer]))
            if (reasons := path_explanation(found.facts, self._gains(found, query.relations[found.pair]))).evidence:
                return reasons
        return super().explain(graph, query, answer)


class _Training(Contrasting):
    """TransE's loss, and for each fact that of telling its relation from one of its paths, drawn by resource."""

    model: PTransE

    def loss_of(self, triples: np.ndarray, rivals: Rivals, rng: np.random.Generator) -> Tensor:
        model, graph, facts = self.model, self.data.graph, triples.reshape(-1, 3)
        loss, found = (
            super().loss_of(triples, rivals, rng),
            model.reliable(graph, self.data.query(facts, graph), facts[:, 2]),
        )
        drawn = best_in_rows(found.pair, found.resource / rng.standard_exponential(len(found.pair)), 1)
        if not len(drawn):
            return loss
        paths, relations = model.compose(found.relations[drawn])[None], facts[found.pair[drawn], 1]
        kinds = Rivals.of(np.arange(2 * model.num_relations))
        own = -Own(model.relations(relations)[None]).distance(paths, model.config.norm).flatten()
        others = -Shared(model.relations(kinds.ids)).distance(paths, model.config.norm)[0]
        return loss + model.config.path_loss * contrast(
            model.sharpness * own, model.sharpness * others, relations, kinds
        )
