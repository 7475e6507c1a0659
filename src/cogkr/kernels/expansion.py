"""The fused kernels of `Expander`: score the frontier's edges, take each node's softmax, and keep the best edges."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import uint32

from cogkr.graph.graph import Edges
from cogkr.kernels.forms import Fused
from cogkr.kernels.jit import inner, int64, kernel
from cogkr.kernels.parallel import in_parallel
from cogkr.kernels.simd import LANES, add_to, exp, if_positive, load, maximum, prefetch, store, total, zeros
from cogkr.kernels.table import Table

SLOPE = np.float32(0.01)
"""Of every LeakyReLU."""
SELF_LOOP = -1
"""The fact id of the edge by which attention stays where it is."""
_BARRED = -2
_FEW_ROWS = 48  # take less time than waking a thread
_AHEAD = 3  # edges to prefetch ahead


class Request(NamedTuple):
    """One step of the search, for all rows. Each `*_offsets` cuts the array after it into rows."""

    frontier_offsets: np.ndarray
    frontier: np.ndarray  # entities
    attention: np.ndarray  # float32, the log attention of each frontier node
    visited_offsets: np.ndarray
    visited: np.ndarray  # entities that have a state
    states: np.ndarray  # the row of each visited entity in the table of states
    hidden_offsets: np.ndarray
    hidden: np.ndarray  # fact ids, sorted
    barred_offsets: np.ndarray
    barred: np.ndarray  # entities that no edge may lead to
    ignored: np.ndarray  # for each row, a stored relation whose edges are not followed, or -1
    goals: np.ndarray  # for each row, the only entity worth leading to, or -1
    neighbours: int  # the cap on each node's edges
    budget: int  # edges to keep for each row; 0 keeps all, or all that lead to the goal


class Candidates(NamedTuple):
    """The edges of frontier node i stand at `starts[i]:stops[i]`."""

    starts: np.ndarray
    stops: np.ndarray
    source: np.ndarray  # the frontier node
    target: np.ndarray
    relation: np.ndarray
    fact: np.ndarray
    slot: np.ndarray  # the target's row in the table of entities
    state: np.ndarray  # its row in the table of states, or -1
    log_choice: np.ndarray  # float32, log-softmax over the node's edges
    kept: np.ndarray  # bool


def new_index(entries: int, num_entities: int) -> np.ndarray:
    """An empty hash table of (entity, value) for up to `entries` keys. Its size never exceeds that of a direct map."""
    return np.full((1 << int(min(2 * entries, num_entities)).bit_length(), 2), -1, np.int32)


@inner
def _place(index: np.ndarray, key: int) -> uint32:
    """Where `key` stands in a hash table, or the free place where it would. An odd multiplier permutes the places."""
    mask = len(index) - 1
    place = uint32((key * 0x9E3779B1) & mask)
    while index[place, 0] != key and index[place, 0] >= 0:
        place = uint32((place + 1) & mask)
    return place


@kernel
def register_neighbours(
    edges: Edges, entities: np.ndarray, reach: int, index: np.ndarray, count: int, fresh: np.ndarray
) -> int:
    """Number the `entities` and the first `reach` neighbours of each, from `count` on. New ones go into `fresh`."""
    added = 0
    for entity in entities:
        first = edges.offsets[entity]
        for edge in range(first - 1, min(edges.offsets[entity + 1], first + reach)):
            key = entity if edge < first else int64(edges.target[edge])
            place = _place(index, key)
            if index[place, 0] < 0:
                index[place, 0], index[place, 1] = key, count + added
                fresh[added] = key
                added += 1
    return added


@inner
def _list_edges(
    row: int, edges: Edges, request: Request, slots: np.ndarray, loop: int, marks: np.ndarray, out: Candidates
) -> None:
    for i in range(request.visited_offsets[row], request.visited_offsets[row + 1]):
        place = _place(marks, request.visited[i])
        marks[place, 0], marks[place, 1] = request.visited[i], request.states[i]
    for i in range(request.barred_offsets[row], request.barred_offsets[row + 1]):
        place = _place(marks, request.barred[i])
        marks[place, 0], marks[place, 1] = request.barred[i], _BARRED
    hidden = request.hidden[request.hidden_offsets[row] : request.hidden_offsets[row + 1]]
    goal = request.goals[row]
    for node in range(request.frontier_offsets[row], request.frontier_offsets[row + 1]):
        entity = request.frontier[node]
        first, last = edges.offsets[entity], edges.offsets[entity + 1]
        at = out.stops[node] = out.starts[node]
        useful = goal < 0 or goal == entity
        if not useful:
            for edge in range(first, min(last, first + request.neighbours + 2 * len(hidden))):
                useful |= edges.target[edge] == goal
        room = request.neighbours + 1 if useful else 0
        for edge in range(first - 1, last):
            if room == 0:
                break
            target, relation, fact = entity, loop, SELF_LOOP
            if edge >= first:
                target, relation, fact = int64(edges.target[edge]), edges.relation[edge], edges.fact[edge]
            visible = True
            for other in hidden:
                visible &= other != fact
            if not visible:
                continue
            room -= 1
            state = marks[_place(marks, target), 1]
            if state != _BARRED and (edge < first or relation >> 1 != request.ignored[row]):
                out.source[at], out.target[at], out.relation[at], out.fact[at] = node, target, relation, fact
                out.slot[at], out.state[at] = slots[_place(slots, target), 1], state
                at += 1
        out.stops[node] = at


@kernel
def _list_rows(
    first: int,
    last: int,
    edges: Edges,
    request: Request,
    slots: np.ndarray,
    loop: int,
    marks: np.ndarray,
    out: Candidates,
) -> None:
    for row in range(first, last):
        marks[:] = -1
        _list_edges(row, edges, request, slots, loop, marks, out)


@kernel
def _score_edges(nodes: np.ndarray, out: Candidates, values: tuple, scores: np.ndarray) -> None:
    """`scores` is scratch space [1, n], with a vector to spare after any node's edges."""
    sources, entities, relations, states = values
    for node in nodes:
        start, count = uint32(out.starts[node]), uint32(out.stops[node] - out.starts[node])
        top = np.float32(-1e30)
        for i in range(count):
            slot, relation, state = uint32(out.slot[start + i]), uint32(out.relation[start + i]), out.state[start + i]
            coming, dot = out.slot[min(int64(start + i + _AHEAD), out.stops[node] - 1)], zeros()
            for column in range(0, sources.shape[1], LANES):
                prefetch(entities, coming, column)
                x = load(entities, slot, column) + load(relations, relation, column)
                if state >= 0:
                    x += load(states, state, column)
                dot += maximum(x, x * SLOPE) * load(sources, node, column)
            scores[0, i] = total(dot)
            top = max(top, scores[0, i])
        store(scores, 0, count, zeros() - 1e30)
        mass = zeros()
        for first in range(0, count, LANES):
            mass += exp(load(scores, 0, first) - top)
        log_mass = np.log(total(mass))
        for i in range(count):
            out.log_choice[start + i] = (scores[0, i] - top) - log_mass


@kernel
def _keep_best(
    first: int, last: int, request: Request, out: Candidates, noise: np.ndarray, values: np.ndarray, best: np.ndarray
) -> None:
    """Mark each row's `budget` likeliest edges. Of two equal ones the earlier wins."""
    for row in range(first, last):
        budget, goal = request.budget, request.goals[row]
        count = 0
        for node in range(request.frontier_offsets[row], request.frontier_offsets[row + 1]):
            for edge in range(out.starts[node], out.stops[node]):
                if budget == 0:
                    out.kept[edge] = goal < 0 or out.target[edge] == goal
                    continue
                value = request.attention[node] + out.log_choice[edge]
                if len(noise):
                    value += noise[edge]
                at = count
                while at > 0 and values[at - 1] < value:
                    values[at], best[at] = values[at - 1], best[at - 1]
                    at -= 1
                values[at], best[at] = value, edge
                count = min(count + 1, budget)
        for i in range(count):
            out.kept[best[i]] = True


@kernel
def _score_gradients(
    out: Candidates, kept: np.ndarray, grad: np.ndarray, floor: float, live: np.ndarray, weights: np.ndarray
) -> int:
    """Back through the log-softmax. Lists the edges whose score gets a gradient, and counts them.

    A gradient below `floor` is carried over to the next edge, not dropped: a node's must sum to zero, or Adam would
    drive all its scores up together, without limit.
    """
    count = i = 0
    while i < len(kept):
        node, j, pull, size = out.source[kept[i]], i, np.float32(0), np.float32(0)
        while j < len(kept) and out.source[kept[j]] == node:
            pull, size, j = pull + grad[j], size + abs(grad[j]), j + 1
        carried = np.float32(0)
        for edge in range(out.starts[node], out.starts[node] if size <= floor else out.stops[node]):
            carried -= pull * np.exp(out.log_choice[edge])
            if out.kept[edge]:
                carried += grad[i]
                i += 1
            if not abs(carried) <= floor or edge == out.stops[node] - 1:
                live[count], weights[count] = edge, carried
                count, carried = count + 1, np.float32(0)
        i = j
    return count


@kernel
def _backward_columns(
    first: int, last: int, out: Candidates, live: np.ndarray, weights: np.ndarray, values: tuple, grads: tuple
) -> None:
    sources, entities, relations, states = values
    d_sources, d_entities, d_relations, d_states = grads
    for i in range(len(live)):
        edge, weight = live[i], weights[i]
        node, slot, relation, state = out.source[edge], out.slot[edge], out.relation[edge], out.state[edge]
        coming = out.slot[live[min(i + _AHEAD, len(live) - 1)]]
        for column in range(first, last, LANES):
            prefetch(entities, coming, column)
            prefetch(d_entities, coming, column)
            x = load(entities, slot, column) + load(relations, relation, column)
            if state >= 0:
                x += load(states, state, column)
            slope = if_positive(x, weight, weight * SLOPE)
            add_to(d_sources, node, column, x * slope)
            d_x = load(sources, node, column) * slope
            add_to(d_entities, slot, column, d_x)
            add_to(d_relations, relation, column, d_x)
            if state >= 0:
                add_to(d_states, state, column, d_x)


def by_columns(work: Callable[..., None], shape: torch.Size, *arguments: Any) -> None:
    """`work(first, last, *arguments)` on a range of columns of a matrix of this `shape` for each thread.

    Scatters then need no locks, and add in one order on any thread count.
    """
    rows, count = shape[0], shape[1] // LANES
    in_parallel(lambda part: work(part.start * LANES, part.stop * LANES, *arguments), count, count * (rows < _FEW_ROWS))


class _Expand(Fused):
    @staticmethod
    def forward(ctx: Any, sources: torch.Tensor, *inputs: Any) -> torch.Tensor:
        *_, ctx.storages, ctx.out, ctx.kept, ctx.floor = inputs
        ctx.sources = sources.detach().numpy()
        return torch.from_numpy(ctx.out.log_choice[ctx.kept])

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        live, weights = np.empty(len(ctx.out.kept), np.int32), np.empty(len(ctx.out.kept), np.float32)
        count = _score_gradients(ctx.out, ctx.kept, grad.contiguous().numpy(), max(ctx.floor, 1e-30), live, weights)
        d_sources = torch.zeros(ctx.sources.shape)
        values = (ctx.sources, *(storage.values for storage in ctx.storages))
        grads = (d_sources.numpy(), *(storage.grad.numpy() for storage in ctx.storages))
        by_columns(_backward_columns, d_sources.shape, ctx.out, live[:count], weights[:count], values, grads)
        return d_sources, *[torch.zeros(())] * 3, None, None, None, None


def score_edges(
    edges: Edges, request: Request, slots: np.ndarray, sources: torch.Tensor, tables: tuple[Table, Table, Table]
) -> Candidates:
    """`tables` hold the keys of entities, relations and states. `slots` is from `register_neighbours`."""
    frontier = request.frontier
    room = np.minimum(edges.offsets[frontier + 1] - edges.offsets[frontier], request.neighbours) + 1
    starts, size = np.cumsum(room) - room, int(room.sum())
    source, target, relation, fact, slot, state = np.empty((6, size), np.int32)
    log_choice, kept = np.empty(size, np.float32), np.zeros(size, np.bool_)
    out = Candidates(starts, starts.copy(), source, target, relation, fact, slot, state, log_choice, kept)
    marked = np.diff(request.visited_offsets + request.barred_offsets).max()
    values = (sources.detach().numpy(), *(table.storage.values for table in tables))
    order = np.argsort(frontier)  # rows that share a hub then find its neighbours in the cache
    scratch = (1, request.neighbours + 1 + LANES)

    def list_edges(part: slice) -> None:
        marks = new_index(4 * marked, len(edges.offsets))
        _list_rows(part.start, part.stop, edges, request, slots, len(tables[1]) - 1, marks, out)

    in_parallel(list_edges, len(request.goals))
    in_parallel(lambda part: _score_edges(order[part], out, values, np.empty(scratch, np.float32)), len(order), 256)
    return out


def keep_best(
    request: Request,
    out: Candidates,
    sources: torch.Tensor,
    tables: tuple[Table, Table, Table],
    floor: float,
    rng: np.random.Generator | None,
) -> tuple[np.ndarray, torch.Tensor]:
    """The places of the kept edges, and their log-softmax, whose backward pass recomputes the scores' terms."""
    noise = (rng.gumbel(size=len(out.kept)) if rng else np.empty(0)).astype(np.float32)

    def keep(part: slice) -> None:
        best = np.empty(request.budget + 1, np.float32), np.empty(request.budget + 1, np.int64)
        _keep_best(part.start, part.stop, request, out, noise, *best)

    in_parallel(keep, len(request.goals))
    places, storages = np.flatnonzero(out.kept), [table.storage for table in tables]
    return places, _Expand.run(sources, *(table.token for table in tables), storages, out, places, floor)


@kernel
def pool_targets(
    offsets: np.ndarray, attention: np.ndarray, out: Candidates, keys: np.ndarray, masses: np.ndarray, seen: np.ndarray
) -> int:
    """Sum the probability of all edges into each (row, target), whose key is `row << 32 | target`. Returns how many.

    `seen` has a place for each row of the table of entities, and starts at -1.
    """
    count = 0
    for row in range(len(offsets) - 1):
        first = count
        for node in range(offsets[row], offsets[row + 1]):
            for edge in range(out.starts[node], out.stops[node]):
                slot = out.slot[edge]
                if seen[slot] < first:
                    seen[slot], keys[count], masses[count] = count, row << 32 | out.target[edge], 0
                    count += 1
                masses[seen[slot]] += np.exp(attention[node] + out.log_choice[edge])
    return count
