"""The wide reasoner's search in plain torch, for all the rows of a batch at once: what runs on a GPU.

It makes the same choices as `kernels.propagation`. A node is the key `row << 32 | entity`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cogkr.blocks.flow import Hop
from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.kernels import workspace as layout
from cogkr.kernels.forms import host, put
from cogkr.kernels.listing import ENTITY, DeviceEdges, Visible
from cogkr.kernels.segments import group_maxima, group_ranks, group_starts, group_sums, look_up, running_sums, take
from cogkr.kernels.softmax import ABSENT
from cogkr.models.cognitive.profiles import census, changed_profiles

if TYPE_CHECKING:
    from cogkr.models.cognitive.wide import Wide

_EPSILON = 1e-5
_MOST_ITEMS = 1 << 22  # nodes, and edges of one step, that the rows of one sweep may have. Each holds a few states


@dataclass(frozen=True)
class PlainSearch:
    """See `FusedSearch`."""

    model: Wide
    graph: Graph
    query: Query
    budget: layout.Budget

    def _sweep(self, explaining: bool = False) -> _Sweep:
        return _Sweep(self.model, self.graph, self.query, self.budget, explaining)

    def _parts(self) -> Iterator[tuple[int, _Sweep]]:
        """As many rows at a time as a small GPU has room for, each run with the number of its first."""
        budget, edges = self.budget, 2 * len(self.graph)
        links = min(max(budget.edges, budget.candidates * budget.neighbours), edges)
        rows = max(_MOST_ITEMS // (layout.most_nodes(budget, self.graph.num_entities, edges) + links), 1)
        return ((start, _Sweep(self.model, self.graph, part, budget)) for start, part in self.query.in_parts(rows))

    def loss(self, answers: np.ndarray, offsets: np.ndarray) -> Tensor:
        return -self._sweep().at(put(np.arange(len(answers)) << 32 | answers, self.model.device)).sum()

    def dense(self) -> np.ndarray:
        return host(torch.cat([sweep.dense() for _, sweep in self._parts()]))

    def listed(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nodes, values = [], []
        for start, sweep in self._parts():
            first, last = wanted.searchsorted([start << 32, (start + sweep.size) << 32])
            own = torch.cat([sweep.sorted, put(wanted[first:last] - (start << 32), self.model.device)]).unique()
            nodes.append(own + (start << 32))
            values.append(sweep.at(own))
        return host(torch.cat(nodes)), host(torch.cat(values))

    def followed(self) -> np.ndarray:
        facts = host(torch.cat([step.facts for step in self._sweep(explaining=True).steps]))
        return facts[facts >= 0]

    def relevance(self, answer: int) -> list[Hop]:
        with torch.enable_grad():
            sweep = self._sweep(explaining=True)
            score = sweep.unnormalised(put(np.array([answer], np.int64), self.model.device))
            grads = torch.autograd.grad(score.sum(), [step.probe for step in sweep.steps])
        hops, entities = [], host(sweep.nodes)
        for step, grad in zip(sweep.steps, grads, strict=True):
            sources, targets, facts, weights = map(host, (*step[:3], grad))
            helped = np.isin(targets, targets[(facts >= 0) & (weights > 0)])  # at the others, all the flow stays
            hops.append(Hop(entities[sources[helped]], entities[targets[helped]], facts[helped], weights[helped]))
        return hops


class _Resident(NamedTuple):
    """What the device keeps of a graph. See `Census`."""

    edges: DeviceEdges
    bags: tuple[Tensor, ...]
    damping: Tensor
    profile_of: Tensor
    members: Tensor

    @staticmethod
    def of(graph: Graph, coarse: bool, device: torch.device) -> _Resident:
        profiles, profile_of, members = census(graph, coarse)
        bags = tuple(put(part, device) for part in profiles.bags)
        others = (put(part, device) for part in (profiles.damping, profile_of, members))
        return _Resident(DeviceEdges.of(graph.shuffled_edges, device), bags, *others)


class _Step(NamedTuple):
    """A step's messages, and then the state that each of their targets had. Sources and targets are places."""

    sources: Tensor
    targets: Tensor
    facts: Tensor  # -1 for a state
    probe: Tensor  # ones that multiply them, whose gradient is therefore their relevance


class _Sweep:
    """Making one runs the search. `nodes` are in the order in which they were reached, which breaks ties.

    When `explaining`, it keeps its `steps`, and gates and norms count as constants.
    """

    def __init__(
        self, model: Wide, graph: Graph, query: Query, budget: layout.Budget, explaining: bool = False
    ) -> None:
        device, coarse = model.device, model.config.shortlist
        self.model, self.budget, self.size, self.explaining = model, budget, len(query), explaining
        resident = graph.derived(("resident", coarse, device), lambda: _Resident.of(graph, coarse, device))
        self.resident, self.visible = resident, Visible(resident.edges, query.hidden_offsets, query.hidden)
        changed, own = changed_profiles(graph, query, coarse)
        self.changed = put(changed, device)  # these nodes have profiles of their own, after the graph's
        bags = (resident.bags, own.bags) if len(changed) else (resident.bags,)
        self.vectors = torch.cat([model.encode_profiles(part) for part in bags])
        self.damping = torch.cat([resident.damping, put(own.damping, device)])
        self.unseen = pad(put(own.unseen, device), (len(resident.members), 0))
        relations, kinds = np.unique(query.relations, return_inverse=True)
        self.asked, self.kinds = model.query_matrices(relations), put(kinds, device)
        self.base = take(self.asked[:, layout.BASE], self.kinds) @ self.vectors.T  # [rows, profiles]

        self.nodes = self.sorted = put(np.arange(self.size) << 32 | query.heads, device)
        self.number = torch.arange(self.size, device=device)  # the place in `nodes` of each of `sorted`
        self.states = self._asked(self.nodes, layout.START)
        self.steps: list[_Step] = []
        for step in range(len(model.relations)):
            self._step(step)
        self.scores = self._scores()
        rows, known = query.known(graph)
        self.log_mass = self._log_mass(put(rows << 32 | known, device))

    def _asked(self, nodes: Tensor, row: int) -> Tensor:
        """That row of each node's query matrix."""
        return take(self.asked[:, row], take(self.kinds, nodes >> 32))

    def _profiles(self, nodes: Tensor) -> Tensor:
        changed, places = look_up(nodes, self.changed)
        usual = take(self.resident.profile_of, nodes & ENTITY).long()
        return torch.where(changed, len(self.resident.members) + places, usual)

    def _cells(self, nodes: Tensor) -> Tensor:
        """Places in a flat matrix [rows, profiles]."""
        return (nodes >> 32) * len(self.vectors) + self._profiles(nodes)

    def _find(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Whether each was reached, and if so its place in `nodes`."""
        reached, places = look_up(nodes, self.sorted)
        return reached, take(self.number, places * reached)

    def _step(self, step: int) -> None:
        model, own = self.model, layout.STEPS + layout.PER_STEP * step
        constant = Tensor.detach if self.explaining else lambda tensor: tensor
        gates = constant((self.states * self._asked(self.nodes, own + layout.GATE)).sum(1))
        with torch.no_grad():
            sources, targets, relations, facts = self._push(step, gates) if step < self.budget.hops else self._pull()
        # Each query's vector for each relation stands at the end of its matrix.
        rows = (take(self.kinds, take(self.nodes, sources) >> 32) + 1) * self.asked.shape[1] - model.relations.shape[1]
        vectors = take(model.relations[step], relations) + take(self.asked.flatten(0, 1), rows + relations)
        messages = take(self.states * gates.sigmoid()[:, None], sources) * vectors
        updated, slots = targets.unique(return_inverse=True)
        states, nodes = pad(self.states, (0, 0, 0, len(self.nodes) - len(self.states))), take(self.nodes, updated)
        before = take(states, updated)
        if self.explaining:
            probe = states.new_ones(len(sources) + len(updated), requires_grad=True)
            messages, before = messages * probe[: len(sources), None], before * probe[len(sources) :, None]
            ends = (torch.cat([part, updated]) for part in (sources, targets))
            self.steps.append(_Step(next(ends), next(ends), pad(facts, (0, len(updated)), value=-1), probe))

        sums, profiles = group_sums(messages, slots, len(updated)), self._profiles(nodes)
        mixed = self._asked(nodes, own + layout.PROFILE) * take(self.vectors, profiles)
        mixed = (mixed + self._asked(nodes, own + layout.BIAS)).addmm(sums + before, model.matrices[2 * step])
        mixed = mixed.addmm(sums * take(self.damping, profiles)[:, None], model.matrices[2 * step + 1])
        normal = mixed * constant((mixed.square().mean(1, keepdim=True) + _EPSILON).rsqrt())
        change = (normal * self._asked(nodes, own + layout.GAIN) + self._asked(nodes, own + layout.SHIFT)).relu()
        self.states = states.index_copy(0, updated, before + change)

    def _order(self, keys: Tensor) -> Tensor:
        """Places in `nodes`, by row and then by falling key. Keys within a thousandth of their row's range tie."""
        rows = self.nodes >> 32
        high, low = (sign * take(group_maxima(sign * keys, rows, self.size), rows) for sign in (1, -1))
        bins = ((high - keys) * ((layout.BINS - 1) / (high - low + _EPSILON))).long() & (layout.BINS - 1)
        return (rows * layout.BINS + bins).argsort(stable=True)

    def _affordable(self, nodes: Tensor) -> Tensor:
        """Which of the ordered nodes are expanded: each in turn, if its row's budget still has room for its edges.

        A round takes a whole run of those that fit, so a few rounds settle every row.
        """
        rows, degrees = (
            nodes >> 32,
            self.resident.edges.degrees(nodes & ENTITY) - take(self.unseen, self._profiles(nodes)),
        )
        starts, lasts = group_starts(rows), torch.searchsorted(rows, rows, right=True) - 1
        room, seats = torch.full_like(rows, self.budget.edges), torch.full_like(rows, self.budget.nodes)
        chosen, waiting = torch.zeros_like(rows, dtype=torch.bool), degrees <= room
        while waiting.any():
            fit = waiting & (running_sums(degrees * waiting, starts) <= room) & (running_sums(waiting, starts) <= seats)
            room -= take(running_sums(degrees * fit, starts), lasts)
            seats -= take(running_sums(fit, starts), lasts)
            chosen, waiting = chosen | fit, waiting & ~fit & (degrees <= room) & (seats > 0)
        return chosen

    def _push(self, step: int, gates: Tensor) -> tuple[Tensor, ...]:
        """System 1: (source, target, relation, fact) of the edges of the nodes with the highest gates. Adds nodes."""
        chosen = self._order(gates)
        if step:  # the head cannot be passed over, so a hub is sampled
            chosen = chosen[self._affordable(take(self.nodes, chosen))]
        owners, ends, relations, facts = self.visible.out_of(take(self.nodes, chosen), self.budget.edges)
        every = torch.cat([self.nodes, ends])
        self.sorted, which = every.unique(return_inverse=True)
        places = torch.arange(len(every), device=every.device)
        order = torch.full_like(self.sorted, len(every)).scatter_reduce_(0, which, places, "amin").argsort()
        self.number = torch.empty_like(order).scatter_(0, order, places[: len(order)])
        targets, self.nodes = take(self.number, which[len(self.nodes) :]), take(self.sorted, order)
        return take(chosen, owners), targets, relations, facts

    def _pull(self) -> tuple[Tensor, ...]:
        """The edges into the best answers so far from all their reached neighbours."""
        order = self._order(self._scores())
        chosen = order[group_ranks(take(self.nodes, order) >> 32) < self.budget.candidates]
        owners, ends, relations, facts = self.visible.out_of(take(self.nodes, chosen), self.budget.neighbours)
        reached, sources = self._find(ends)
        kept = reached.nonzero()[:, 0]
        return tuple(take(part, kept) for part in (sources, take(chosen, owners), relations ^ 1, facts))

    def _scores(self) -> Tensor:
        asked = partial(self._asked, self.nodes)
        hidden = asked(layout.SCORER_BIAS).addmm(self.states, self.model.matrices[-1]).relu()
        earned = (hidden * asked(layout.SCORER_OUT) + self.states * asked(layout.LINEAR)).sum(1)
        return take(self.base.flatten(), self._cells(self.nodes)) + earned

    def _log_mass(self, known: Tensor) -> Tensor:
        """Each row's log-sum-exp of the scores of all entities but the `known`. Unreached ones count by profile."""
        rows, changed, members = self.nodes >> 32, self.changed, self.resident.members
        left = (changed >> 32) * len(self.vectors) + take(self.resident.profile_of, changed & ENTITY)
        unreached = pad(members, (0, len(changed))).repeat(self.size)
        unreached.index_add_(0, self._cells(changed), members.new_ones(len(changed)))
        unreached.index_add_(0, self._cells(known), self._find(known)[0].float() - 1)
        gone = torch.cat([left, self._cells(self.nodes)])
        unreached = unreached.index_add_(0, gone, -members.new_ones(len(gone))).view_as(self.base)

        rest = self.base.masked_fill(unreached <= 0, ABSENT)
        own = self.scores.masked_fill(look_up(self.nodes, known)[0], ABSENT)
        top = rest.detach().amax(1).maximum(group_maxima(own.detach(), rows, self.size))
        top = top.masked_fill(top <= ABSENT / 2, 0)  # every entity is a known answer
        mass = ((rest - top[:, None]).exp() * unreached).sum(1)
        mass = mass + group_sums((own - take(top, rows)).exp(), rows, self.size)
        return top + mass.clamp(min=1e-30).log()

    def unnormalised(self, nodes: Tensor) -> Tensor:
        """The scores of any nodes, reached or not."""
        reached, places = self._find(nodes)
        return torch.where(reached, take(self.scores, places), take(self.base.flatten(), self._cells(nodes)))

    def at(self, nodes: Tensor) -> Tensor:
        """Their log-probabilities."""
        return self.unnormalised(nodes) - take(self.log_mass, nodes >> 32)

    def dense(self) -> Tensor:
        """Those of all entities: [rows, entities]."""
        scores = (self.base - self.log_mass[:, None]).index_select(1, self.resident.profile_of)
        special = torch.cat([self.changed, self.nodes])
        return scores.index_put_((special >> 32, special & ENTITY), self.at(special))
