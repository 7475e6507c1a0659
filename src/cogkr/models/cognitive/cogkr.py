"""CogKR as published."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch

from cogkr.blocks.flow import Hop, trace
from cogkr.blocks.gradient import Embedding, GradientStage, training_dtype
from cogkr.blocks.search import UNREACHED
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model, named_vectors
from cogkr.core.query import Query
from cogkr.core.scores import Scores, SparseScores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph.graph import Edges, Graph
from cogkr.kernels.forms import host
from cogkr.kernels.listing import DeviceEdges
from cogkr.kernels.segments import group_logsumexp, group_sums, take
from cogkr.models.cognitive.factors import Factors
from cogkr.models.cognitive.pagerank import pagerank, ranked_edges
from cogkr.models.cognitive.search import Search, Step

_LEAST_MASS = 1e-30  # its logarithm is above UNREACHED
_GRADIENT_FLOOR = 1e-4  # an edge whose gradient is a smaller part of one query's is passed over
_MAX_EPOCHS = 30
_MAX_FLOATS = 240_000_000
# An answer whose attention has underflowed has a huge gradient, which would undo much of what was learned.
_LOG_EPSILON, _CLIP = float(np.log(1e-6)), 3.0


@dataclass(frozen=True)
class CogKRConfig:
    embedding: int = 100
    hidden: int = 200
    hops: int = 4  # T
    edges_per_step: int = 64  # n
    neighbours: int = 256  # eta
    system2: bool = True
    policy_gradient: bool = False
    skip_known: bool = True  # the last step never leads to an answer that the graph already holds
    batch_size: int = 64
    learning_rate: float = 1e-3
    weight_decay: float = 0.2
    l2: float = 2e-4  # on entity embeddings

    def __post_init__(self) -> None:
        check_bounds(self, embedding=(1, 2048), hidden=(1, 2048), hops=(1, 16), edges_per_step=(1, 1024))
        check_bounds(self, neighbours=(1, 65536), batch_size=(1, 4096), learning_rate=(1e-8, 1), weight_decay=(0, 100))
        check_bounds(self, l2=(0, 100))


class CogKR(Model):
    """Du et al., "CogKR: Cognitive Graph for Multi-hop Knowledge Reasoning" (IEEE TKDE, 2021), section 4.

    Attention starts at the head. At each step node k shares its attention among its edges (r, e) by the softmax of
    `leaky_relu(W1 [v_e, v_r, X[e]]) . leaky_relu(W2 [X[k], v_k, v_query])`; the likeliest edges join the cognitive
    graph; and X[e] becomes the mean of `GRU(X[k], [v_r, v_e])` over e's ingoing edges. An entity's score is the
    logarithm of its attention after the last step.
    """

    name = "cogkr"
    Config = CogKRConfig
    dense = False
    pagerank: torch.Tensor

    def __init__(self, config: CogKRConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        size, hidden = config.embedding, config.hidden
        self.entities = Embedding(num_entities, size, 0.1)
        self.relations = torch.nn.Parameter(torch.randn(2 * num_relations + 1, size))  # the last is the self-loop
        self.w1 = torch.nn.Linear(2 * size + hidden, hidden)
        self.w2 = torch.nn.Linear(hidden + 2 * size, hidden)
        self.gru = torch.nn.GRUCell(2 * size, hidden)
        # Fixed in training like a weight, so that hiding a fact cannot reorder the neighbours of other entities.
        self.register_buffer("pagerank", torch.zeros(num_entities))
        self._edges: WeakKeyDictionary[Graph, Edges | DeviceEdges] = WeakKeyDictionary()
        self._factors: Factors | None = None

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        """A sparse graph needs longer paths, has fewer edges worth keeping, and teaches each embedding little.

        With millions of entities the embeddings narrow, so that their table stays near a gigabyte.
        """
        sparse = {"hops": 5, "edges_per_step": 32, "l2": 3e-2, "learning_rate": 2e-3, "weight_decay": 0.05}
        embedding = int(np.clip(_MAX_FLOATS // data.graph.num_entities, 4, CogKRConfig.embedding))
        return {"embedding": embedding} | (sparse if data.sparse else {})

    def batch_floats(self, graph: Graph) -> float:
        """A dozen vectors for each node that is visited."""
        nodes = min(self.config.edges_per_step, graph.num_entities) * (self.config.hops - 1)
        return 12 * self.config.batch_size * nodes * self.config.hidden

    def stages(self, data: TrainingSet) -> list[Stage]:
        self.pagerank.copy_(torch.from_numpy(pagerank(data.graph)))
        self._edges.clear()
        return [_Training(self, data)]

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        if not np.array_equal(arrays["pagerank"], self.pagerank.numpy()):
            self._edges.clear()
        self._factors = None
        super().restore(arrays)

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        self._edges.clear()
        self._factors = None
        return super()._apply(*arguments, **options)

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return named_vectors(self.entities.weight, self.relations[:-1])

    def asked(self, graph: Graph, query: Query, rng: np.random.Generator | None) -> torch.Tensor:
        """The vector of each row's relation: [batch, embedding]."""
        return take(self.relations, query.relations)

    def factors(self, project: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> Factors:
        """Kept from one question to the next, until a pass with gradients shows that the weights are to change."""
        if torch.is_grad_enabled():
            self._factors = None
            return Factors.of(self, project)
        self._factors = self._factors or Factors.of(self, project)
        return self._factors

    def edges(self, graph: Graph) -> Edges | DeviceEdges:
        """The graph's edges in the order in which the cap on neighbours keeps them, on the model's device."""
        if graph not in self._edges:
            edges = ranked_edges(graph, self.pagerank.numpy())
            self._edges[graph] = edges if self.relations.is_cpu else DeviceEdges.of(edges, self.device)
        return self._edges[graph]

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        keys, masses = Search(self, graph, query).answers()
        values = np.log(np.maximum(masses, _LEAST_MASS))
        return SparseScores(keys >> 32, keys & 0xFFFFFFFF, values, UNREACHED, (len(query), graph.num_entities))

    @torch.no_grad()
    def searched(self, graph: Graph, query: Query) -> tuple[np.ndarray, np.ndarray]:
        search = Search(self, graph, query)
        search.run(goals=query.heads)  # the last step adds no node, so it is given little to do
        return search.visited >> 32, search.visited & 0xFFFFFFFF

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """The enclosing subgraph of section 4.5.2. A path weighs its exact share of the answer's attention."""
        self.check(graph, query, answer)
        search = Search(self, graph, query)
        search.run(goals=np.array([answer]))
        hops = [Hop(step.sources, step.targets, step.facts, host(step.log_p.double().exp())) for step in search.steps]
        reached = len(hops[-1].target) > 0
        return Explanation("reasoning", *(trace(hops, int(query.heads[0]), answer) if reached else ((), {})))


def answer_scores(last: Step) -> tuple[np.ndarray, torch.Tensor]:
    """The rows that reached their goal, and the goal's log attention in each."""
    rows, segments = np.unique(last.sources >> 32, return_inverse=True)
    return rows, group_logsumexp(last.log_p, segments, len(rows))


class _Training(GradientStage):
    name = "cognitive graph"
    model: CogKR

    def __init__(self, model: CogKR, data: TrainingSet) -> None:
        super().__init__(model, data, model.config.learning_rate, model.config.weight_decay, model.config.l2, _CLIP)
        self.max_steps = max(500, _MAX_EPOCHS * data.epoch // model.config.batch_size)

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        whole, sampled = self.model.config.batch_size, self.model.config.policy_gradient
        triples, query = self.own_batch(rng, evenly=self.model.by_example)
        size, dtype = len(triples), training_dtype(self.model.device)
        search = Search(self.model, self.data.graph, query, dtype, _GRADIENT_FLOOR / whole, rng)
        rows, scores = answer_scores(search.run(triples[:, 2], rng if sampled else None))
        if not sampled:
            # An unreached answer gives no gradient.
            return -scores.logaddexp(scores.new_full((), _LOG_EPSILON)).sum() / size, size
        # REINFORCE. The reward is the chance that the last step picks the answer, and the baseline its batch mean.
        reward = group_sums(scores.exp(), rows, size)
        advantage = (reward - reward.mean()).detach()
        chosen = sum(take(advantage, step.sources >> 32) @ step.log_p for step in search.steps[:-1])
        return -(chosen + reward.sum()) / size, size
