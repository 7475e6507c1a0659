"""Algorithm 1 of CogKR on a ragged batch: grow each query's cognitive graph, and let attention flow over it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from cogkr.core.query import Query
from cogkr.graph.graph import Edges, Graph, among, numbered
from cogkr.kernels.expanders import Expander, FusedExpander, Keys, PlainExpander
from cogkr.kernels.expansion import SLOPE, Request
from cogkr.kernels.forms import host
from cogkr.kernels.gru import mean_messages
from cogkr.kernels.listing import ENTITY
from cogkr.kernels.projection import project
from cogkr.kernels.segments import group_logsumexp, take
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
        self.factors = factors = model.factors(self.project)
        self.width = factors.key_of_state.shape[1]
        asked = model.asked(graph, query, rng)
        self.source_of_query = torch.addmm(factors.source_bias, asked, factors.source_of_query)
        of_vectors = partial(self.project, weight=factors.key_of_entity)  # a closure over `self` would make a cycle
        keys, edges = Keys(lambda ids: of_vectors(model.entities(ids)), factors.relation_keys), model.edges(graph)

        nodes = len(query) * (1 + config.edges_per_step * (config.hops - 1))
        reach = config.neighbours + 2 * int(np.diff(query.hidden_offsets).max())  # a loop is two edges of one node
        if isinstance(edges, Edges):
            self.expander, self.states = FusedExpander(edges, keys, reach, nodes, floor), Table(nodes, self.width)
        else:
            self.expander, self.states = PlainExpander(edges, keys, reach), PlainTable(self.width, model.device)
        self.visited = self.state_of = np.empty(0, np.int64)  # sorted nodes, and the row of each one's latest state
        self.links = np.empty((3, 0), np.int64)  # the cognitive graphs' edges: (target node, source node, relation)
        self.steps: list[Step] = []
        self.row_starts = np.arange(len(query) + 1) << 32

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
            nodes, into = numbered(step.targets)
            attention = group_logsumexp(step.log_p.detach() if rng else step.log_p, into, len(nodes))
            attention = attention - take(group_logsumexp(attention, nodes >> 32, size), nodes >> 32)
            vectors = self.model.entities(nodes & ENTITY)
            frontier = _Frontier(nodes, attention, vectors, self._reason(step, nodes, vectors))
        return frontier

    def _lists(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return nodes.searchsorted(self.row_starts), nodes & ENTITY

    def _visit(self, frontier: _Frontier, goals: np.ndarray | None) -> tuple[Request, torch.Tensor, torch.Tensor]:
        """The frontier's states replace any earlier ones. Gives what an `Expander` takes. A last step has `goals`."""
        nodes, attention, vectors, states = frontier
        earlier = len(self.visited)
        self.visited, places = numbered(np.concatenate([self.visited, nodes]))
        self.state_of, before = np.empty_like(self.visited), self.state_of
        self.state_of[places[:earlier]] = before
        self.state_of[places[earlier:]] = np.arange(len(self.states), len(self.states) + len(nodes))
        self.states.append(states)
        sources = self.project(torch.cat([states, vectors], 1), self.factors.source_of_node)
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
        return request, sources, self.project(states, self.factors.key_of_state)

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
        links = links.take(np.lexsort(links[::-1]), 1)
        self.links = links.compress(np.append(True, (links[:, 1:] != links[:, :-1]).any(0)), 1)
        targets, sources, relations = self.links.compress(among(self.links[0], frontier), 1)
        offsets = np.append(np.searchsorted(targets, frontier), len(targets))
        senders, sender_of = numbered(self.state_of[self.visited.searchsorted(sources)])
        states, factors = self.states.take(senders), self.factors
        own = self.project(vectors, factors.gates_of_entity)
        sent = self.project(states, factors.gates_of_state) + factors.gate_bias
        return mean_messages((offsets, sender_of, relations.copy()), own, factors.relation_gates, sent, states)
