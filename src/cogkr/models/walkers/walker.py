"""What the walkers share: their settings, and how the ends of walks become scores and explanations."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cogkr.blocks.search import path_explanation, reached_scores, reflexive_relations
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model, named_vectors
from cogkr.core.query import Query
from cogkr.core.scores import Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.ragged import number_distinct
from cogkr.models.walkers.policy import LSTMPolicy
from cogkr.models.walkers.walk import Endings, Walk

_ROWS = 64  # scored at once


@dataclass(frozen=True)
class PolicyConfig:
    """Of training any policy."""

    hops: int = 3
    neighbours: int = 64  # edges of one relation that an entity offers
    hidden: int = 64
    batch_size: int = 256
    rollouts: int = 32  # for each query
    learning_rate: float = 5e-3
    weight_decay: float = 0.01
    entity_l2: float = 1e-3
    epochs: float = 100.0  # at most

    def __post_init__(self) -> None:
        check_bounds(
            self, hops=(1, 6), neighbours=(1, 4096), hidden=(1, 2048), batch_size=(1, 4096), rollouts=(2, 1024)
        )
        check_bounds(self, learning_rate=(1e-8, 1), weight_decay=(0, 100), entity_l2=(0, 100), epochs=(0.01, 1e4))


@dataclass(frozen=True)
class WalkerConfig(PolicyConfig):
    relation_width: int = 32
    entity_width: int = 32  # 0 for no entity vectors

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, relation_width=(1, 2048), entity_width=(0, 2048))


class Walker(Model):
    """An answer scores the logarithm of the summed weight of the walks that end at it."""

    reflexive: torch.Tensor

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.policy = LSTMPolicy(num_entities, num_relations, config.relation_width, config.entity_width, config.hidden)
        self.register_buffer("reflexive", torch.zeros(2 * num_relations, dtype=torch.bool))

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        """A sparse graph teaches each entity's vector too little. In a dense one a query costs more."""
        return {"entity_width": 0} if data.sparse else {"batch_size": 64}

    def batch_floats(self, graph: Graph) -> float:
        """An LSTM's gates and states for each walk. Those that begin alike share them."""
        walks = self.config.batch_size * min(self.config.rollouts, 2 * len(graph) / graph.num_entities)
        return 8 * walks * (self.config.hops - 1) * self.config.hidden

    @abstractmethod
    def learning(self, data: TrainingSet) -> list[Stage]: ...

    @abstractmethod
    def search(self, walk: Walk) -> tuple[Endings, np.ndarray]:
        """The walks that answer, and their weights."""

    def stages(self, data: TrainingSet) -> list[Stage]:
        self.reflexive.copy_(reflexive_relations(data.graph))
        return self.learning(data)

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        entities = self.policy.entities
        return named_vectors(entities.weight if entities else None, self.policy.relations[:-1])

    def walk(self, graph: Graph, query: Query, goals: np.ndarray | None = None) -> Walk:
        """The policy is never told the goals."""
        self.check(graph, query)
        barred = np.where(self.reflexive.numpy()[query.relations], -1, query.heads)
        return Walk(self.policy, graph, query, self.config.hops, self.config.neighbours, barred, None)

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        parts = []
        for start, part in query.in_parts(_ROWS):
            walks, weights = self.search(self.walk(graph, part))
            order = np.argsort(walks.rows, kind="stable")
            rows, ends = walks.rows[order], walks.ends[order]
            slots, firsts = number_distinct(rows, ends, graph.num_entities)
            parts.append((rows[firsts] + start, ends[firsts], np.log(np.bincount(slots, weights[order]) + 1e-38)))
        return reached_scores(graph, query, parts)

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """The walks that end at the answer, each with its exact share of the score."""
        walks, weights = self.search(self.walk(graph, query))
        return path_explanation(walks.steps(walks.ends == answer)[:, 1], weights[walks.ends == answer])
