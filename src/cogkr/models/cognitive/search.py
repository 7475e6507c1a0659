"""Algorithm 1 of CogKR on a ragged batch: grow each query's cognitive graph, and let attention flow over it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from cogkr.core.query import Query
from cogkr.graph.graph import Graph, among, distinct, row_offsets
from cogkr.kernels.expansion import SLOPE, Candidates, Request, expand, new_index, register_neighbours
from cogkr.kernels.gru import mean_messages
from cogkr.kernels.projection import project
from cogkr.kernels.simd import LANES
from cogkr.kernels.table import Table

if TYPE_CHECKING:
    from cogkr.models.cognitive.cogkr import CogKR

_ENTITY = 0xFFFFFFFF


class Step(NamedTuple):
    """One expansion. A node is the key `row << 32 | entity`."""

    frontier: np.ndarray  # nodes, sorted
    attention: np.ndarray  # their log attention
    candidates: Candidates
    kept: np.ndarray  # places in `candidates`
    log_p: torch.Tensor  # the log probability of each kept edge

    @property
    def sources(self) -> np.ndarray:
        return self.frontier[self.candidates.source[self.kept]]

    @property
    def targets(self) -> np.ndarray:
        return self.sources & ~_ENTITY | self.candidates.target[self.kept]


def segment_logsumexp(values: torch.Tensor, segments: np.ndarray, count: int) -> torch.Tensor:
    index = torch.from_numpy(segments)
    top = torch.full((count,), -torch.inf).scatter_reduce_(0, index, values.detach(), "amax")
    return torch.zeros(count).index_add(0, index, (values - top[index]).exp()).log() + top


class Search:
    """The cognitive graphs of one batch. Each entity, relation and node state is projected once, however often used."""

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
        self.model, self.graph, self.query, self.floor = model, graph, query, floor
        self.project = partial(project, dtype=dtype, floor=floor)
        self.config = config = model.config
        self.edges = model.edges(graph)
        self.width = -(-config.hidden // LANES) * LANES
        self._prepare_weights(model.asked(graph, query, rng))

        nodes = len(query) * (1 + config.edges_per_step * (config.hops - 1))
        self.reach = config.neighbours + 2 * int(np.diff(query.hidden_offsets).max())  # a loop is two edges of one node
        self.slots = new_index(nodes * (self.reach + 1), graph.num_entities)
        self.entity_keys = Table(min(graph.num_entities, 8 * nodes + 4096), self.width)
        self.states, self.state_keys = Table(nodes, self.width), Table(nodes, self.width)
        self.visited = self.state_of = np.empty(0, np.int64)  # sorted nodes, and the row of each one's latest state
        self.links = np.empty((3, 0), np.int64)  # the cognitive graphs' edges: (target node, source node, relation)
        self.steps: list[Step] = []

    def _prepare_weights(self, asked: torch.Tensor) -> None:
        """Split the weights by what they multiply, and pad hidden widths with zeros to whole vectors."""
        model, size, spare = self.model, self.config.embedding, self.width - self.config.hidden

        def outputs(weight: torch.Tensor) -> torch.Tensor:
            blocks = weight.T.reshape(weight.shape[1], -1, self.config.hidden)
            return functional.pad(blocks, (0, spare)).flatten(1)

        def from_state(weight: torch.Tensor) -> torch.Tensor:
            return functional.pad(weight, (0, 0, 0, spare))

        w1, w2, w_input = outputs(model.w1.weight), outputs(model.w2.weight), outputs(model.gru.weight_ih)
        self.key_of_entity, self.key_of_state = w1[:size], from_state(w1[2 * size :])
        self.source_of_node = torch.cat([from_state(w2[: -2 * size]), w2[-2 * size : -size]])
        self.gates_of_entity = w_input[size:]
        self.gates_of_state = from_state(outputs(model.gru.weight_hh))
        self.gate_bias = outputs(model.gru.bias_hh[:, None])
        self.relation_keys = Table.of(model.relations @ w1[size : 2 * size] + outputs(model.w1.bias[:, None]))
        self.relation_gates = self.project(model.relations, w_input[:size]) + outputs(model.gru.bias_ih[:, None])
        self.source_of_query = asked @ w2[-size:] + outputs(model.w2.bias[:, None])

    def run(self, goals: np.ndarray | None = None, rng: np.random.Generator | None = None) -> Step:
        """Take all the steps, and return the last.

        Given `goals`, the last step keeps only the edges into each row's goal. Given `rng`, edges are sampled, and no
        gradient flows through the attention.
        """
        frontier = np.arange(len(self.query)) << 32 | self.query.heads
        attention = torch.zeros(len(frontier))
        vectors = self.model.entities(frontier & _ENTITY)
        states = torch.zeros(len(frontier), self.width)
        for _ in range(self.config.hops - 1):
            step = self._expand(frontier, attention, vectors, states, rng=rng)
            frontier, into = np.unique(step.targets, return_inverse=True)
            attention = segment_logsumexp(step.log_p.detach() if rng else step.log_p, into, len(frontier))
            attention = attention - segment_logsumexp(attention, frontier >> 32, len(self.query))[frontier >> 32]
            vectors = self.model.entities(frontier & _ENTITY)
            states = self._reason(step, frontier, vectors)
        return self._expand(frontier, attention, vectors, states, last=True, goals=goals)

    def _lists(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return row_offsets(nodes >> 32, len(self.query)), nodes & _ENTITY

    def _expand(
        self,
        frontier: np.ndarray,
        attention: torch.Tensor,
        vectors: torch.Tensor,
        states: torch.Tensor,
        last: bool = False,
        goals: np.ndarray | None = None,
        rng: np.random.Generator | None = None,
    ) -> Step:
        """System 1: visit the frontier, whose new `states` replace any earlier ones, and choose among its edges."""
        rows = len(self.state_keys) + np.arange(len(frontier))
        self.visited, latest = np.unique(np.concatenate([frontier, self.visited]), return_index=True)
        self.state_of = np.concatenate([rows, self.state_of])[latest]
        self.states.append(states)
        self.state_keys.append(self.project(states, self.key_of_state))
        sources = self.project(torch.cat([states, vectors], 1), self.source_of_node)
        sources = sources + self.source_of_query.index_select(0, torch.from_numpy(frontier >> 32))

        entities = distinct(frontier & _ENTITY)
        fresh = np.empty(min(len(entities) * (self.reach + 1), self.graph.num_entities), np.int64)
        count = register_neighbours(self.edges, entities, self.reach, self.slots, len(self.entity_keys), fresh)
        self.entity_keys.append(self.project(self.model.entities(fresh[:count]), self.key_of_entity))

        barred = np.empty(0, np.int64)
        if last and self.config.skip_known:
            known_rows, known = self.query.known(self.graph)
            barred = known_rows << 32 | known
        request = Request(
            *self._lists(frontier),
            attention.detach().numpy(),
            *self._lists(self.visited),
            self.state_of,
            self.query.hidden_offsets,
            self.query.hidden,
            *self._lists(barred),
            self.query.relations >> 1 if self.model.by_example else np.full(len(self.query), -1),
            np.full(len(self.query), -1) if goals is None else np.array(goals, np.int64),
            self.config.neighbours,
            0 if last else self.config.edges_per_step,
        )
        tables = (self.entity_keys, self.relation_keys, self.state_keys)
        sources = functional.leaky_relu(sources, float(SLOPE), inplace=True)
        candidates, kept, log_choice = expand(self.edges, request, self.slots, sources, tables, self.floor, rng)
        log_p = attention.index_select(0, torch.from_numpy(candidates.source[kept])) + log_choice
        self.steps.append(Step(frontier, request.attention, candidates, kept, log_p))
        return self.steps[-1]

    def _reason(self, step: Step, frontier: np.ndarray, vectors: torch.Tensor) -> torch.Tensor:
        """System 2: the new state of each frontier node, from all its ingoing edges in the cognitive graph."""
        if not self.config.system2:
            return torch.zeros(len(frontier), self.width)
        links = np.hstack([self.links, [step.targets, step.sources, step.candidates.relation[step.kept]]])
        links = links[:, np.lexsort(links[::-1])]
        self.links = links[:, np.diff(links, prepend=-1).any(0)]
        targets, sources, relations = self.links[:, among(self.links[0], frontier)]
        offsets = np.append(np.searchsorted(targets, frontier), len(targets))
        senders, sender_of = np.unique(self.state_of[np.searchsorted(self.visited, sources)], return_inverse=True)
        states = self.states.take(senders)
        gates = self.project(vectors, self.gates_of_entity), self.project(states, self.gates_of_state) + self.gate_bias
        return mean_messages((offsets, sender_of, relations.copy()), gates[0], self.relation_gates, gates[1], states)
