"""TransR with a translation for each cluster of a relation's pairs."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cogkr.blocks.candidates import Candidates
from cogkr.blocks.embedder import Contrasting
from cogkr.core.bounds import check_bounds
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph.graph import Graph, directed
from cogkr.kernels.forms import host
from cogkr.models.embedding.translation import ProjectionConfig, TransR

_PAIRS = 2000  # of a relation, to cluster


@dataclass(frozen=True)
class CTransRConfig(ProjectionConfig):
    clusters: int = 4
    tie: float = 0.1  # how hard a cluster's vector is held to its relation's

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, clusters=(1, 64), tie=(0, 100))


class CTransR(TransR):
    """Scores `-|P(head) + r_c - P(tail)|^2 - tie |r_c - r|^2` for the pair's nearest cluster c. Lin et al. 2015.

    A relation holds TransR's floats, then each `r_c - r`.
    """

    name = "ctransr"
    Config = CTransRConfig
    clustered: Tensor

    def __init__(self, config: CTransRConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.register_buffer("clustered", torch.zeros(1, dtype=torch.bool))

    def sizes(self, width: int) -> tuple[int, int]:
        return width, super().sizes(width)[1] + self.config.clusters * width

    def shifts(self, relation: Tensor) -> Tensor:
        return relation[..., -self.config.clusters * self.width :].unflatten(-1, (-1, self.width))

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        if not self.clustered:
            return super().match(asked, relation, tails)
        projected = self.projected(relation, tails)
        costs = [
            projected.l2(asked + shift, squared=True) + self.config.tie * shift.square().sum(-1, keepdim=True)
            for shift in self.shifts(relation).unbind(-2)
        ]
        return -torch.stack(costs).min(0).values

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_BeforeClusters(self, data), Contrasting(self, data)]

    @torch.no_grad()
    def cluster(self, graph: Graph, seed: int) -> None:
        """k-means over what each relation's translation leaves of its pairs' offsets."""
        from scipy.cluster.vq import kmeans2

        offsets, by_relation = graph.by_relation
        for kind, relation in enumerate(self.relations.weight[:, None, None]):
            facts = graph.facts[by_relation[offsets[kind // 2] : offsets[kind // 2 + 1]][:_PAIRS]]
            if len(facts) < 2 * self.config.clusters:
                continue
            heads, _, tails = directed(facts.astype(np.int64), "head" if kind & 1 else "tail").T
            ends = self.project(self.entities(tails)[None], relation[..., self.width :])
            gaps = host(ends - self.ask(self.entities(heads)[None], relation))[0]
            with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its starting point
                centres, _ = kmeans2(gaps, self.config.clusters, minit="points", seed=np.random.default_rng(seed))
            self.shifts(relation).copy_(torch.from_numpy(centres))
        self.clustered[:] = True


class _BeforeClusters(Contrasting):
    name = "transr"
    model: CTransR

    def finish(self) -> None:
        if not self.model.clustered:
            self.model.cluster(self.data.graph, self.data.seed)
