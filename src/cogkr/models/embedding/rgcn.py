"""A relational graph convolution under a DistMult decoder."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from cogkr.blocks.embedder import Contrasting, Embedder, EmbedderConfig
from cogkr.core.bounds import check_bounds
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph.graph import Graph, ragged_range, row_offsets
from cogkr.kernels.bags import sum_bags
from cogkr.kernels.forms import put
from cogkr.kernels.segments import take


@dataclass(frozen=True)
class RGCNConfig(EmbedderConfig):
    optimizer: str = "adam"
    bases: int = 4
    neighbours: int = 16  # that an entity samples in training
    dropout: float = 0.2  # of an entity's own vector

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, bases=(1, 64), neighbours=(1, 4096), dropout=(0, 0.9))


class RGCN(Embedder):
    """DistMult over `x W + mean over edges (x_neighbour W_r)`, with `W_r = sum_b a_rb V_b`. Schlichtkrull et al. 2018.

    `x` is the ReLU of an entity's own vector. A new entity has none, and is made of its neighbours alone.
    """

    name = "rgcn"
    Config = RGCNConfig
    scale, widest, n3, rates = 0.3, 128, 0.5, (0.01, 0.01)

    def __init__(self, config: RGCNConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.coefficients = nn.Parameter(torch.randn(2 * num_relations, config.bases))
        self.layer = nn.Linear((config.bases + 1) * self.width, self.width)

    def knows(self, entities: np.ndarray) -> np.ndarray:
        return np.ones(len(entities), bool)

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Training(self, data)]

    def encode(self, graph: Graph, entities: np.ndarray, query: Query | None = None) -> Tensor:
        edges, config = graph.shuffled_edges, self.config
        first, last = edges.offsets[entities], edges.offsets[entities + 1]
        if self.training:  # a random run of the shuffled edges
            first = first + (torch.rand(len(first)).numpy() * (last - first - config.neighbours).clip(0)).astype(int)
            last = np.minimum(last, first + config.neighbours)
        rows, places = ragged_range(first, last)
        if query is not None:
            visible = ~query.hides(rows, edges.fact[places])
            rows, places = rows[visible], places[visible]
        offsets = row_offsets(rows, len(entities))
        neighbours, items = np.unique(edges.target[places], return_inverse=True)
        shares = put(1 / np.diff(offsets)[rows].astype(np.float32), self.device)
        weights = take(self.coefficients, edges.relation[places]).T * shares
        starts = (offsets[:-1] + len(rows) * np.arange(config.bases)[:, None]).ravel()
        bags = np.append(starts, weights.numel()), np.tile(items, config.bases), weights.flatten()
        gathered = sum_bags(bags, self.entities(neighbours.astype(np.int64)).relu()).chunk(config.bases)
        own = nn.functional.dropout1d(self.entities(entities).relu(), config.dropout, self.training)
        return self.layer(torch.cat([own, *gathered], 1)).float()

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return head * relation

    def score(self, graph: Graph, query: Query) -> Scores:
        """Hiding a fact changes the vectors of its two ends, so those are scored again."""
        scores = super().score(graph, query).dense()
        if len(query.hidden):
            rows, ends = np.tile(query.hidden_rows, 2), graph.facts[query.hidden, ::2].T.ravel()
            again = query.take(rows)
            scores[rows, ends] = self.score_triples(graph, np.column_stack([again.heads, again.relations, ends]), again)
        return DenseScores(scores)


class _Training(Contrasting):
    def hiding(self, triples: np.ndarray) -> Query:
        return self.data.query(triples, self.data.graph)
