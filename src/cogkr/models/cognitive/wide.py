"""The default model's reasoner: a cognitive graph that trades the width of a state for the breadth of the search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cogkr.blocks.flow import trace
from cogkr.blocks.gradient import GradientStage
from cogkr.blocks.search import UNREACHED
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores, SparseScores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.kernels import workspace as layout
from cogkr.kernels.bags import sum_bags
from cogkr.kernels.segments import take
from cogkr.kernels.simd import WIDE
from cogkr.kernels.workspace import Budget
from cogkr.models.cognitive.fused import FusedSearch
from cogkr.models.cognitive.sweep import PlainSearch

FLOORS = (1 / 64, 1e-3)
"""See `Budget`. They leave few nodes in need of a CPU's backward pass. A device takes the exact gradient."""
_MIN_PERIOD, _FACTS_A_STEP = 4, 1000  # rebuilding a graph this often costs a few percent of training
_AMPLE_SECONDS = 900
_TINY = 512  # entities
_MAX_RELATIONS = 20_000  # each costs about 40 kB in training, and a little in every query
_LARGE, _UNLEARNABLE = 100_000, 2_000_000  # facts; past the second there are too many to learn by heart
_HUGE = 300_000  # entities, past which a query cannot afford to touch each
_CODE, _PROFILE = 32, 64  # the widths of a query relation's code, and of the profile network's hidden layer


@dataclass(frozen=True)
class WideConfig:
    hops: int = 4
    nodes: int = 64  # that a step expands
    edges: int = 4000  # that a step pushes along
    candidates: int = 128  # that pull messages in a last step
    neighbours: int = 128  # that each of those looks at
    widen: float = 1.0  # multiplies those four outside training
    batch_size: int = 32
    learning_rate: float = 7e-3
    weight_decay: float = 0.1
    dropout: float = 0.1  # the share of facts left out of the graph while it is searched in training
    epochs: float = 30.0  # at most
    shortlist: bool = False  # profiles are coarse, and entities that the search does not reach tie

    def __post_init__(self) -> None:
        check_bounds(self, hops=(1, 16), nodes=(1, 1e5), edges=(1, 1e6), candidates=(0, 4096), neighbours=(1, 4096))
        check_bounds(self, widen=(1, 16), batch_size=(1, 4096), learning_rate=(1e-8, 1), weight_decay=(0, 100))
        check_bounds(self, dropout=(0, 0.9), epochs=(0.001, 1e4))


class Wide(Model):
    """Message passing from the head over a subgraph that the model itself chooses. It has no entity embeddings.

    Each step expands the nodes with the highest gates. An edge carries `sigmoid(gate) * state * relation vector`; a
    node sums what it receives, and adds `relu(rms_norm(W1 (sum + state) + W2 sum / log degree + profile))` to its
    state. In a last step the leading candidates pull messages from all their reached neighbours. An entity scores
    `profile . query`, plus a small network of its state if it was reached. Every vector named here is a linear
    function of the query relation's code. It follows CogKR, NBFNet (Zhu et al. 2021) and A*Net (Zhu et al. 2023).
    """

    name = "reasoner"
    Config = WideConfig

    def __init__(self, config: WideConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        if num_relations > _MAX_RELATIONS:
            raise CogKRError(
                f"{num_relations:,} relations are past this model's limit of {_MAX_RELATIONS:,}; "
                "if that count is a surprise, check the columns with `cogkr inspect`"
            )
        self.dense = not config.shortlist
        steps, relations = config.hops + bool(config.candidates), 2 * num_relations
        own = layout.STEPS + layout.PER_STEP * steps
        shared = torch.zeros(own + relations, WIDE)
        shared[layout.START] = 1
        shared[[layout.SCORER_OUT, layout.LINEAR]] = 0.02 * torch.randn(2, WIDE)
        for row in (layout.GAIN, layout.PROFILE):
            shared[layout.STEPS + row : own : layout.PER_STEP] = 1
        spread = torch.full((own + relations, 1), 0.05)
        spread[layout.START], spread[own:], spread[layout.LINEAR] = 0.5, 0.3, 0.01
        self.codes = torch.nn.Parameter(torch.randn(relations, _CODE))
        self.shared = torch.nn.Parameter(shared)
        self.decoder = torch.nn.Parameter((torch.randn(_CODE, *shared.shape) * spread).flatten(1))
        self.relations = torch.nn.Parameter(0.3 * torch.randn(steps, relations, WIDE))
        self.matrices = torch.nn.Parameter(torch.randn(2 * steps + 1, WIDE, WIDE) / (2 * WIDE) ** 0.5)
        self.profile_in = torch.nn.Parameter(0.2 * torch.randn(relations, _PROFILE))
        self.profile_bias = torch.nn.Parameter(torch.zeros(_PROFILE))
        self.profile_out = torch.nn.Parameter(0.5 * torch.randn(_PROFILE, WIDE) / _PROFILE**0.5)

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        """Deep in a sparse graph, and complete in a tiny one. More time buys a wider search."""
        graph, growth = data.graph, float(np.clip(np.sqrt(seconds / _AMPLE_SECONDS), 1, 3))
        if data.sparse:
            search = {"hops": 6, "nodes": int(250 * growth), "edges": int(1500 * growth), "widen": 2.0}
        elif graph.num_entities <= _TINY:
            search = {"hops": 3, "nodes": _TINY, "edges": int(20_000 * growth), "neighbours": _TINY}
        else:
            search = {"nodes": int(64 * growth), "edges": int(4000 * growth)}
        usual = 0.02 if data.sparse else 0.1 if len(graph) < _LARGE or graph.num_entities <= _TINY else 0.05
        # A relation with few facts is soon overfitted.
        scarcity = min(1.2 * (graph.num_relations / len(graph)) ** 0.5, 0.3)
        dropout = round(max(usual, scarcity), 3) if len(graph) < _UNLEARNABLE else 0.0
        return search | {"dropout": dropout, "shortlist": graph.num_entities > _HUGE}

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Training(self, data)]

    def query_matrices(self, relations: np.ndarray) -> torch.Tensor:
        """Everything that depends on the query relation: [relations, rows, WIDE], laid out as `workspace` says."""
        codes = take(self.codes, relations) / _CODE**0.5
        return torch.addmm(self.shared.view(1, -1), codes, self.decoder).view(len(relations), -1, WIDE)

    def encode_profiles(self, bags: tuple) -> torch.Tensor:
        """Of `Profiles.bags`."""
        return (sum_bags(bags, self.profile_in) + self.profile_bias).relu_() @ self.profile_out

    def search(self, graph: Graph, query: Query, learning: bool = False) -> FusedSearch | PlainSearch:
        config, widen = self.config, 1.0 if learning else self.config.widen
        limits = [int(limit * widen) for limit in (config.nodes, config.edges, config.candidates, config.neighbours)]
        form = FusedSearch if self.codes.is_cpu else PlainSearch
        return form(self, graph, query, Budget._make([config.hops, *limits, *FLOORS]))

    def loss(self, graph: Graph, query: Query, answers: np.ndarray, offsets: np.ndarray) -> torch.Tensor:
        return self.search(graph, query, learning=True).loss(answers, offsets) / len(query)

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        return DenseScores(self.search(graph, query).dense()) if self.dense else self.listed(graph, query)

    @torch.no_grad()
    def listed(self, graph: Graph, query: Query, wanted: SparseScores | None = None) -> SparseScores:
        """The scores of the entities that the search reaches, and of those that `wanted` lists."""
        more = wanted.rows << 32 | wanted.entities if wanted else np.empty(0, np.int64)
        (nodes, values), shape = self.search(graph, query).listed(more), (len(query), graph.num_entities)
        return SparseScores(nodes >> 32, nodes & 0xFFFFFFFF, values.clip(UNREACHED + 1), UNREACHED, shape)

    def searched(self, graph: Graph, query: Query) -> tuple[np.ndarray, np.ndarray]:
        reached = self.listed(graph, query)
        return reached.rows, reached.entities

    @torch.no_grad()
    def followed(self, graph: Graph, query: Query) -> np.ndarray:
        """The facts of the cognitive graph of a query of one row."""
        return np.unique(self.search(graph, query).followed())

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """Paths weighted by relevance: what each message added to the answer's score, in the search that made it."""
        evidence, subgraph = trace(self.search(graph, query).relevance(answer), int(query.heads[0]), answer)
        return Explanation("reasoning" if evidence else "prior", evidence, subgraph)


class _Training(GradientStage):
    name = "reasoner"
    model: Wide

    def __init__(self, model: Wide, data: TrainingSet) -> None:
        super().__init__(model, data, model.config.learning_rate, model.config.weight_decay)
        self.max_steps = max(300, int(model.config.epochs * data.epoch) // model.config.batch_size)
        self._draw, self._graph = -1, data.graph

    def _thinned(self) -> Graph:
        """The graph less a random share of its facts, drawn anew now and then.

        On a fixed graph the model can learn each entity's degree by heart, and spot the one that lacks a fact.
        """
        graph, share = self.data.graph, self.model.config.dropout
        draw = self.updates // (_MIN_PERIOD + len(graph) // _FACTS_A_STEP)
        if share and draw != self._draw:
            dropped = np.random.default_rng([self.data.seed, draw]).random(len(graph)) < share
            self._draw, self._graph = draw, graph.without(np.flatnonzero(dropped))
        return self._graph

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        size, graph = self.model.config.batch_size, self._thinned()
        own = self.own_part(size)
        triples, offsets = self.data.sample(rng, size)[own], rng.random(size)[own]
        return self.model.loss(graph, self.data.query(triples, graph), triples[:, 2], offsets), len(triples)
