"""CogKR's System 1 (Equation 1) for the steps of one search, in a fused form and in a plain one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from cogkr.graph.graph import Edges, distinct
from cogkr.kernels import expansion
from cogkr.kernels.expansion import SELF_LOOP, SLOPE, Candidates, Request
from cogkr.kernels.forms import host, in_blocks, put
from cogkr.kernels.listing import ENTITY, DeviceEdges, Visible, keys_of
from cogkr.kernels.segments import group_log_softmax, group_ranks, group_sums, look_up, take
from cogkr.kernels.table import Table


class Keys(NamedTuple):
    """An edge scores `leaky_relu(entity key + relation key + state key) . source`."""

    of_entities: Callable[[np.ndarray | Tensor], Tensor]
    relations: Tensor  # the last is the self-loop


class Expander(ABC):
    """Each call takes the `sources` of the frontier's nodes, and their `state_keys`, which join those given before."""

    @abstractmethod
    def choose(
        self, request: Request, sources: Tensor, state_keys: Tensor, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Tensor]:
        """The kept edges, as int64 [4, kept] of (place in the frontier, target, relation, fact), and their log-softmax.

        Given `rng`, they are sampled in proportion to their probability.
        """

    @abstractmethod
    def pool(self, request: Request, sources: Tensor, state_keys: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The ends of all edges, as sorted keys `row << 32 | entity`, and the attention that flows into each."""


class FusedExpander(Expander):
    """For at most `nodes` visits, each to `reach` edges or fewer. Gradients below `floor` are pooled."""

    def __init__(self, edges: Edges, keys: Keys, reach: int, nodes: int, floor: float) -> None:
        self.edges, self.keys, self.reach, self.floor = edges, keys, reach, floor
        entities, width = len(edges.offsets) - 1, keys.relations.shape[1]
        self.slots = expansion.new_index(nodes * (reach + 1), entities)
        self.tables = Table(min(entities, 8 * nodes + 4096), width), Table.of(keys.relations), Table(nodes, width)

    def _scored(self, request: Request, sources: Tensor, state_keys: Tensor) -> Candidates:
        entity_keys, _, states = self.tables
        states.append(state_keys)
        entities = distinct(request.frontier)
        fresh = np.empty(min(len(entities) * (self.reach + 1), len(self.edges.offsets)), np.int64)
        count = expansion.register_neighbours(self.edges, entities, self.reach, self.slots, len(entity_keys), fresh)
        entity_keys.append(self.keys.of_entities(fresh[:count]))
        return expansion.score_edges(self.edges, request, self.slots, sources, self.tables)

    def choose(
        self, request: Request, sources: Tensor, state_keys: Tensor, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Tensor]:
        out = self._scored(request, sources, state_keys)
        kept, log_choice = expansion.keep_best(request, out, sources, self.tables, self.floor, rng)
        columns = (out.source, out.target, out.relation, out.fact)
        return np.array([column[kept] for column in columns], np.int64), log_choice

    def pool(self, request: Request, sources: Tensor, state_keys: Tensor) -> tuple[np.ndarray, np.ndarray]:
        out = self._scored(request, sources, state_keys)
        ends, masses = np.empty(len(out.kept), np.int64), np.empty(len(out.kept), np.float32)
        seen = np.full(len(self.tables[0]), -1, np.int32)
        count = expansion.pool_targets(request.frontier_offsets, request.attention, out, ends, masses, seen)
        order = np.argsort(ends[:count])
        return ends[order], masses[order]


class PlainExpander(Expander):
    """Lists, scores and chooses the edges on their device. Only those that are kept come back to the host."""

    def __init__(self, edges: DeviceEdges, keys: Keys, reach: int) -> None:
        self.edges, self.keys, self.reach = edges, keys, reach
        self.device, self.state_keys = keys.relations.device, keys.relations[:0]

    def _listed(self, request: Request, frontier: Tensor) -> Tensor:
        """[4, edges] of (place in the frontier, end node, relation, fact). Each node's self-loop comes first."""
        visible = Visible(self.edges, request.hidden_offsets, request.hidden)
        places = torch.arange(len(frontier), device=self.device)
        loop = (torch.full_like(places, value) for value in (len(self.keys.relations) - 1, SELF_LOOP))
        own, out = (places, frontier, *loop), visible.out_of(frontier, request.neighbours)
        listed = torch.cat([torch.stack(own), torch.stack(out)], 1)
        owners, ends, relations, facts = listed = listed.index_select(1, listed[0].argsort(stable=True))

        ignored, goals = (take(put(part, self.device), ends >> 32) for part in (request.ignored, request.goals))
        barred, _ = look_up(ends, keys_of(request.barred_offsets, request.barred, self.device))
        leading = torch.zeros_like(places).index_add_(0, owners, _leads(ends, goals).long())
        followed = (relations >> 1 != ignored) | (facts == SELF_LOOP)
        return listed.index_select(1, (followed & ~barred & (take(leading, owners) > 0)).nonzero()[:, 0])

    def _scored(self, request: Request, sources: Tensor, state_keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The listed edges, their log-softmax, and the logarithm of the attention that flows along each."""
        self.state_keys = torch.cat([self.state_keys, state_keys])
        visited = keys_of(request.visited_offsets, request.visited, self.device)
        listed = self._listed(request, keys_of(request.frontier_offsets, request.frontier, self.device))
        owners, ends, relations, _ = listed
        # The same entities as in the fused form, used or not: the optimiser penalises all that a batch took.
        places = self.edges.first(put(distinct(request.frontier), self.device), self.reach)[2]
        entities = torch.cat([visited & ENTITY, take(self.edges.target, places).long()]).unique()
        keys = self.keys.of_entities(entities)
        with_state = take(keys, torch.searchsorted(entities, visited & ENTITY)) + take(self.state_keys, request.states)
        seen, slots = look_up(ends, visited)
        slots = torch.where(seen, len(keys) + slots, torch.searchsorted(entities, ends & ENTITY))

        def score(source: Tensor, end: Tensor, relation: Tensor) -> Tensor:
            return (leaky_relu(end + relation, float(SLOPE)) * source).sum(1)

        terms = (sources, owners), (torch.cat([keys, with_state]), slots), (self.keys.relations, relations)
        log_choice = group_log_softmax(in_blocks(score, 2 * sources.shape[1], *terms), owners, len(sources))
        return listed, log_choice, log_choice.detach() + take(put(request.attention, self.device), owners)

    def choose(
        self, request: Request, sources: Tensor, state_keys: Tensor, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Tensor]:
        listed, log_choice, values = self._scored(request, sources, state_keys)
        owners, ends, _, _ = listed
        if rng:  # the numbers that the fused form draws
            room = self.edges.degrees(put(request.frontier, self.device)).clamp(max=request.neighbours) + 1
            noise = put(rng.gumbel(size=int(room.sum())).astype(np.float32), self.device)
            values = values + take(noise, take(room.cumsum(0) - room, owners) + group_ranks(owners))
        if request.budget:
            order = values.argsort(descending=True, stable=True)
            order = take(order, take(ends >> 32, order).argsort(stable=True))
            kept = order[group_ranks(ends >> 32) < request.budget].sort().values
        else:
            kept = _leads(ends, take(put(request.goals, self.device), ends >> 32)).nonzero()[:, 0]
        chosen = host(listed.index_select(1, kept))
        chosen[1] &= ENTITY
        return chosen, take(log_choice, kept)

    def pool(self, request: Request, sources: Tensor, state_keys: Tensor) -> tuple[np.ndarray, np.ndarray]:
        listed, _, values = self._scored(request, sources, state_keys)
        ends, which = listed[1].unique(return_inverse=True)
        return host(ends), host(group_sums(values.exp(), which, len(ends)))


def _leads(ends: Tensor, goals: Tensor) -> Tensor:
    return (goals < 0) | (ends & ENTITY == goals)
