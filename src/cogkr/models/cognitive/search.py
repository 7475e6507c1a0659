"""Algorithm 1 of CogKR on a ragged batch: grow each query's cognitive graph, and let attention flow over it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from cogkr.core.query import Query
from cogkr.graph.graph import Edges, Graph, among, row_offsets
from cogkr.kernels.expanders import Expander, FusedExpander, Keys, PlainExpander
from cogkr.kernels.expansion import SLOPE, Request
from cogkr.kernels.forms import host
from cogkr.kernels.gru import mean_messages
from cogkr.kernels.listing import ENTITY
from cogkr.kernels.projection import project
from cogkr.kernels.segments import group_logsumexp, take
from cogkr.kernels.simd import LANES
from cogkr.kernels.table import PlainTable, Table

if TYPE_CHECKING:
    from cogkr.models.cognitive.cogkr import CogKR


class Step(NamedTuple):
    """The edges that one expansion kept. A node is the key `row << 32 | entity`."""

    sources: np.ndarray  # nodes, sorted
    targets: np.ndarray
    relations: np.ndarray
    facts: np.ndarray
    log_p: torch.Tensor


class _Frontier(NamedTuple):
    nodes: np.ndarray  # sorted
    attention: torch.Tensor  # logarithms
    vectors: torch.Tensor  # of the nodes' entities
    states: torch.Tensor


class Search:
    """The cognitive graphs of one batch. Each entity, relation and node state is projected once, however often used.

    On a device, the host keeps only the lists of the graphs' own nodes and edges.
    """

    expander: Expander
    states: Table | PlainTable

    def __init__(
        self,
        model: CogKR,
        graph: Graph,
        query: Query,
        dtype: torch.dtype = torch.float32,
        floor: float = 0.0,
        rng: np.random.Generator | None = None,
    ) -> None:
        """`rng` is given in training."""
        model.check(graph, query)
        self.model, self.graph, self.query = model, graph, query
        self.project = partial(project, dtype=dtype, floor=floor)
        self.config = config = model.config
        self.width = -(-config.hidden // LANES) * LANES
        keys, edges = self._prepare_weights(model.asked(graph, query, rng)), model.edges(graph)

        nodes = len(query) * (1 + config.edges_per_step * (config.hops - 1))
        reach = config.neighbours + 2 * int(np.diff(query.hidden_offsets).max())  # a loop is two edges of one node
        if isinstance(edges, Edges):
            self.expander, self.states = FusedExpander(edges, keys, reach, nodes, floor), Table(nodes, self.width)
        else:
            self.expander, self.states = PlainExpander(edges, keys, reach), PlainTable(self.width, model.device)
        self.visited = self.state_of = np.empty(0, np.int64)  # sorted nodes, and the row of each one's latest state
        self.links = np.empty((3, 0), np.int64)  # the cognitive graphs' edges: (target node, source node, relation)
        self.steps: list[Step] = []

    def _prepare_weights(self, asked: torch.Tensor) -> Keys:
        """Split the weights by what they multiply, and pad hidden widths with zeros to whole vectors."""
        model, size, spare = self.model, self.config.embedding, self.width - self.config.hidden

        def outputs(weight: torch.Tensor) -> torch.Tensor:
            blocks = weight.T.reshape(weight.shape[1], -1, self.config.hidden)
            return functional.pad(blocks, (0, spare)).flatten(1)

        def from_state(weight: torch.Tensor) -> torch.Tensor:
            return functional.pad(weight, (0, 0, 0, spare))

        w1, w2, w_input = outputs(model.w1.weight), outputs(model.w2.weight), outputs(model.gru.weight_ih)
        self.key_of_state = from_state(w1[2 * size :])
        self.source_of_node = torch.cat([from_state(w2[: -2 * size]), w2[-2 * size : -size]])
        self.gates_of_entity = w_input[size:]
        self.gates_of_state = from_state(outputs(model.gru.weight_hh))
        self.gate_bias = outputs(model.gru.bias_hh[:, None])
        self.relation_gates = self.project(model.relations, w_input[:size]) + outputs(model.gru.bias_ih[:, None])
        self.source_of_query = asked @ w2[-size:] + outputs(model.w2.bias[:, None])
        relation_keys = model.relations @ w1[size : 2 * size] + outputs(model.w1.bias[:, None])
        of_vectors = partial(self.project, weight=w1[:size])  # a closure over `self` would make a reference cycle
        return Keys(lambda entities: of_vectors(model.entities(entities)), relation_keys)

    def run(self, goals: np.ndarray, rng: np.random.Generator | None = None) -> Step:
        """Take all the steps, and return the last, which keeps only the edges into each row's goal.

        Given `rng`, edges are sampled, and no gradient flows through the attention.
        """
        return self._expand(self._grow(rng), goals)

    def answers(self) -> tuple[np.ndarray, np.ndarray]:
        """Take all the steps: the sorted nodes that the last leads to, and their attention."""
        return self.expander.pool(*self._visit(self._grow(None), np.full(len(self.query), -1)))

    def _grow(self, rng: np.random.Generator | None) -> _Frontier:
        """All the steps but the last."""
        size, heads = len(self.query), self.query.heads
        vectors = self.model.entities(heads)
        states = vectors.new_zeros(size, self.width)
        frontier = _Frontier(np.arange(size) << 32 | heads, vectors.new_zeros(size), vectors, states)
        for _ in range(self.config.hops - 1):
            step = self._expand(frontier, None, rng)
            nodes, into = np.unique(step.targets, return_inverse=True)
            attention = group_logsumexp(step.log_p.detach() if rng else step.log_p, into, len(nodes))
            attention = attention - take(group_logsumexp(attention, nodes >> 32, size), nodes >> 32)
            vectors = self.model.entities(nodes & ENTITY)
            frontier = _Frontier(nodes, attention, vectors, self._reason(step, nodes, vectors))
        return frontier

    def _lists(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return row_offsets(nodes >> 32, len(self.query)), nodes & ENTITY

    def _visit(self, frontier: _Frontier, goals: np.ndarray | None) -> tuple[Request, torch.Tensor, torch.Tensor]:
        """The frontier's states replace any earlier ones. Gives what an `Expander` takes. A last step has `goals`."""
        nodes, attention, vectors, states = frontier
        rows = len(self.states) + np.arange(len(nodes))
        self.visited, latest = np.unique(np.concatenate([nodes, self.visited]), return_index=True)
        self.state_of = np.concatenate([rows, self.state_of])[latest]
        self.states.append(states)
        sources = self.project(torch.cat([states, vectors], 1), self.source_of_node)
        sources = functional.leaky_relu(sources + take(self.source_of_query, nodes >> 32), float(SLOPE), inplace=True)

        barred = np.empty(0, np.int64)
        if goals is not None and self.config.skip_known:
            known_rows, known = self.query.known(self.graph)
            barred = known_rows << 32 | known
        request = Request(
            *self._lists(nodes),
            host(attention),
            *self._lists(self.visited),
            self.state_of,
            self.query.hidden_offsets,
            self.query.hidden,
            *self._lists(barred),
            self.query.relations >> 1 if self.model.by_example else np.full(len(self.query), -1),
            np.full(len(self.query), -1) if goals is None else np.array(goals, np.int64),
            self.config.neighbours,
            self.config.edges_per_step if goals is None else 0,
        )
        return request, sources, self.project(states, self.key_of_state)

    def _expand(self, frontier: _Frontier, goals: np.ndarray | None, rng: np.random.Generator | None = None) -> Step:
        """System 1: choose among the frontier's edges."""
        (places, targets, relations, facts), log_choice = self.expander.choose(*self._visit(frontier, goals), rng)
        sources, log_p = frontier.nodes[places], take(frontier.attention, places) + log_choice
        self.steps.append(Step(sources, sources & ~ENTITY | targets, relations, facts, log_p))
        return self.steps[-1]

    def _reason(self, step: Step, frontier: np.ndarray, vectors: torch.Tensor) -> torch.Tensor:
        """System 2: the new state of each frontier node, from all its ingoing edges in the cognitive graph."""
        if not self.config.system2:
            return vectors.new_zeros(len(frontier), self.width)
        links = np.hstack([self.links, [step.targets, step.sources, step.relations]])
        links = links[:, np.lexsort(links[::-1])]
        self.links = links[:, np.diff(links, prepend=-1).any(0)]
        targets, sources, relations = self.links[:, among(self.links[0], frontier)]
        offsets = np.append(np.searchsorted(targets, frontier), len(targets))
        senders, sender_of = np.unique(self.state_of[np.searchsorted(self.visited, sources)], return_inverse=True)
        states = self.states.take(senders)
        gates = self.project(vectors, self.gates_of_entity), self.project(states, self.gates_of_state) + self.gate_bias
        return mean_messages((offsets, sender_of, relations.copy()), gates[0], self.relation_gates, gates[1], states)
