"""GAKE."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cogkr.blocks.candidates import Candidates, Own, Shared
from cogkr.blocks.embedder import Contrasting, Embedder, EmbedderConfig
from cogkr.blocks.gradient import Embedding
from cogkr.blocks.losses import Rivals, contrast
from cogkr.core.bounds import check_bounds
from cogkr.core.stage import Stage, TrainingSet
from cogkr.kernels.paths import random_walks

_THINNING = 4  # one fact in so many also gives a path context and an edge context


@dataclass(frozen=True)
class GAKEConfig(EmbedderConfig):
    path_context: float = 0.3  # weights, where the neighbour context has 1
    edge_context: float = 0.1
    hops: int = 2  # of a path context
    edges: int = 8  # of an edge context
    attention: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, path_context=(0, 100), edge_context=(0, 100), hops=(1, 16), edges=(1, 256))


class GAKE(Embedder):
    """Feng et al. 2016, "GAKE: Graph Aware Knowledge Embedding".

    An entity or a relation is predicted from a context: the mean of the members' vectors, weighted by the softmax of
    an attention number that each member has. A query is the neighbour context (head, relation) of its answer.
    A row of either table is [its vector in a context, its vector as what is predicted, its attention number].
    """

    name = "gake"
    Config = GAKEConfig
    scale, widest, n3 = 0.05, 256, 0.5

    def sizes(self, width: int) -> tuple[int, int]:
        return 2 * width + 1, 2 * width + 1

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Training(self, data)]

    def context(self, members: Tensor) -> Tensor:
        """Of rows [..., members, floats]."""
        weights = (members[..., -1:] * self.config.attention).softmax(-2)
        return (members[..., : self.width] * weights).sum(-2)

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return self.context(torch.stack([head, relation.expand_as(head)], -2))

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        return tails.map(lambda tail: tail[..., self.width : -1]).dot(asked)

    def regularised(self, head: Tensor, relation: Tensor, asked: Tensor, tail: Tensor) -> list[Tensor]:
        return [head[..., : self.width].contiguous(), tail[..., self.width : -1].contiguous()]


class _Training(Contrasting):
    """The inherited loss is that of the entities' neighbour contexts."""

    model: GAKE

    def _predicting(self, table: Embedding, subjects: np.ndarray, members: Tensor, rivals: Rivals) -> Tensor:
        asked = self.model.context(members)[None]
        own, others = (
            self.model.match(asked, asked, tails)[0]
            for tails in (Own(table(subjects)[None]), Shared(table(rivals.ids)))
        )
        return contrast(own.flatten(), others, subjects, rivals, self.model.config.loss, self.model.config.margin)

    def loss_of(self, triples: np.ndarray, rivals: Rivals, rng: np.random.Generator) -> Tensor:
        model, config, edges = self.model, self.model.config, self.data.graph.edges
        sample = triples.reshape(-1, 3)[::_THINNING]
        relations, entities = sample[:, 1].copy(), sample[:, 2].copy()

        def rows(table: Embedding, ids: np.ndarray) -> Tensor:
            return table(ids.astype(np.int64).ravel()).unflatten(0, ids.shape)

        # A walk out of the entity is read backwards, as a path into it.
        walks = random_walks(edges, entities, rng.random((len(sample), config.hops)))
        path = torch.cat(
            [rows(model.entities, edges.target[walks]), rows(model.relations, edges.relation[walks] ^ 1)], 1
        )
        around = random_walks(edges, entities.repeat(config.edges), rng.random((len(sample) * config.edges, 1)))
        incident = rows(model.relations, edges.relation[around].reshape(len(sample), -1) ^ 1)
        kinds = Rivals.of(np.arange(2 * model.num_relations))
        by_edges = self._predicting(model.entities, entities, incident, rivals)
        by_edges = by_edges + self._predicting(model.relations, relations, rows(model.entities, sample[:, ::2]), kinds)
        by_paths = self._predicting(model.entities, entities, path, rivals)
        contexts = config.path_context * by_paths + config.edge_context * by_edges
        return super().loss_of(triples, rivals, rng) + _THINNING * contexts
