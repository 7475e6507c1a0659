"""CogKR for relations that are known only by examples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import leaky_relu

from cogkr.blocks.examples import MAX_EXAMPLES, example_pairs, mean_neighbours
from cogkr.core.bounds import check_bounds
from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.segments import group_means
from cogkr.models.cognitive.cogkr import CogKR, CogKRConfig


@dataclass(frozen=True)
class OneShotConfig(CogKRConfig):
    hops: int = 3
    edges_per_step: int = 16
    batch_size: int = 128
    context: int = 50  # neighbours that describe an example's entity
    examples: int = 1  # at most, in a training episode

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, context=(1, 4096), examples=(1, MAX_EXAMPLES))


class OneShotCogKR(CogKR):
    """Section 5.2 of the CogKR paper: Equation 8 makes the query relation's vector from an example pair.

    `w_e = leaky_relu(Ws v_e + Wc mean([v_r, v_neighbour]))`, and the vector is `leaky_relu(Wr [w_head, w_tail])`,
    averaged over the examples. The search never follows an edge of the relation that it is asked for.
    """

    name = "cogkr-oneshot"
    Config = OneShotConfig
    by_example = True

    def __init__(self, config: OneShotConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.describe = torch.nn.Linear(3 * config.embedding, config.embedding)  # Ws and Wc side by side
        self.relate = torch.nn.Linear(2 * config.embedding, config.embedding)

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        return {key: value for key, value in super().defaults(data, seconds).items() if key in ("embedding", "l2")}

    def asked(self, graph: Graph, query: Query, rng: np.random.Generator | None) -> torch.Tensor:
        rows, pairs = example_pairs(graph, query, rng, self.config.examples)
        ends, vectors = pairs.ravel(), (self.entities, self.relations)
        around = mean_neighbours(graph, query, rows.repeat(2), ends, self.config.context, vectors)
        described = leaky_relu(self.describe(torch.cat([self.entities(ends), around], 1)))
        related = leaky_relu(self.relate(described.view(len(pairs), 2 * self.config.embedding)))
        return group_means(related, rows, len(query))
