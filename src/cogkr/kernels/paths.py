"""The path kernels: random walks, two-sided search between pairs, and resource allocation along relation paths.

A path's *resource* is the chance that a random walk along its relations takes it. Every cap counts visible edges only,
so hiding a fact gives the result of a graph without it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cogkr.graph.graph import Edges
from cogkr.kernels.jit import inner, int64, kernel
from cogkr.kernels.lookups import Sight, first_at_least, hidden_edges, listed, span
from cogkr.kernels.parallel import in_parallel

NONE = -1
"""Pads a path after its end."""
_ROOM = 1 << 16


class Links(NamedTuple):
    """Paths from a head to a given end, by pair, shortest first."""

    pair: np.ndarray  # int64
    resource: np.ndarray  # float32
    relations: np.ndarray  # int32 [paths, longest], directed
    facts: np.ndarray  # int32 [paths, longest]


class Arrivals(NamedTuple):
    """Where the relation paths of each row lead, by row: one entry for each path and end."""

    row: np.ndarray  # int64
    path: np.ndarray  # int64, its place in the flattened table
    end: np.ndarray  # int64
    resource: np.ndarray  # float32, summed over the ways to get there
    edges: np.ndarray  # int32 [entries, longest]: places in `Graph.edges` of one such way


def random_walks(edges: Edges, starts: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Places in `edges` [walks, steps] for uniform `draws` of that shape. Every start must have an edge."""
    places = np.empty(draws.shape, np.int64)
    for step, draw in enumerate(draws.T):
        first = edges.offsets[starts]
        places[:, step] = first + (draw * (edges.offsets[starts + 1] - first)).astype(np.int64)
        starts = edges.target[places[:, step]]
    return places


def _gathered(fill: Callable[[int, int, int], tuple[int, tuple]], count: int) -> list[np.ndarray]:
    """The columns that `fill(first, last, room)` gives for `count` items. It also says where it ran out of room."""

    def work(part: slice) -> list[tuple]:
        first, room, chunks = part.start, _ROOM, []
        while first < part.stop:
            first, chunk = fill(first, part.stop, room)
            chunks.append(chunk)
            room *= 4
        return chunks

    chunks = [chunk for part in in_parallel(work, count) for chunk in part] or [fill(0, 0, 0)[1]]
    return [np.concatenate(column) if len(column) > 1 else column[0] for column in zip(*chunks, strict=True)]


@inner
def _emit(sight: Sight, hidden: np.ndarray, way: np.ndarray, length: int, out: Links, at: int) -> int:
    """Write the path whose (entities, relations, facts) are the rows of `way`, if it is visible and has no loop."""
    for step in range(length):
        if listed(hidden, way[2, step]):
            return 0
        for later in range(step + 1, length + (step > 0)):  # only the two ends may be the same
            if way[0, step] == way[0, later]:
                return 0
    if length == 2 and way[2, 0] == way[2, 1]:
        return 0
    resource = 1.0
    for step in range(out.facts.shape[1]):
        out.relations[at, step], out.facts[at, step] = NONE, NONE
        if step < length:
            entity, relation = way[0, step], way[1, step]
            start, stop = span(sight.edges.offsets, sight.edges.relation, entity, relation)
            resource /= stop - start - hidden_edges(sight.facts, hidden, entity, relation)
            out.relations[at, step], out.facts[at, step] = relation, way[2, step]
    out.resource[at] = resource
    return 1


@inner
def _meet(
    sight: Sight, by_target: Edges, hidden: np.ndarray, way: np.ndarray, gap: tuple, out: Links, at: int, limit: int
) -> int:
    """Close a gap of two steps through each neighbour that its sides share, by intersecting their sorted edges."""
    offsets, relations, targets, facts = by_target
    step, length = gap
    left, left_stop = offsets[way[0, step]], offsets[way[0, step] + 1]
    right, right_stop = offsets[way[0, step + 2]], offsets[way[0, step + 2] + 1]
    while left < left_stop and right < right_stop and at < limit:
        middle, other = int64(targets[left]), int64(targets[right])
        if middle < other:
            left = _gallop(targets, left, left_stop, other)
        elif other < middle:
            right = _gallop(targets, right, right_stop, middle)
        else:
            way[0, step + 1], way[1, step], way[2, step] = middle, relations[left], facts[left]
            back = right
            while back < right_stop and targets[back] == middle and at < limit:
                way[1, step + 1], way[2, step + 1] = relations[back] ^ 1, facts[back]
                at += _emit(sight, hidden, way, length, out, at)
                back += 1
            left += 1
    return at


@inner
def _gallop(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """`first_at_least`, in time that grows with the logarithm of the distance. The first value is too low."""
    stride = 1
    while start + stride < stop and values[start + stride] < value:
        start += stride
        stride *= 2
    return first_at_least(values, start + 1, min(start + stride, stop), value)


@kernel
def _link(
    first: int, last: int, sight: Sight, orders: tuple, pairs: tuple, caps: tuple, way: np.ndarray, out: Links
) -> tuple:
    """Rows 3 and 4 of `way` hold, for each outer step, its next edge and how many more it may take."""
    (by_target, shuffled), (rows, ends), (fan, most) = orders, pairs, caps
    longest, count = out.facts.shape[1], int64(0)
    for pair in range(first, last):
        if count + most * longest > len(out.pair):
            return pair, count
        row, begun = rows[pair], count
        hidden = sight.hidden[sight.hidden_offsets[row] : sight.hidden_offsets[row + 1]]
        way[0, 0], way[0, 1] = sight.heads[row], ends[pair]
        start, stop = span(by_target.offsets, by_target.target, way[0, 0], way[0, 1])
        for edge in range(start, stop):
            way[1, 0], way[2, 0] = by_target.relation[edge], by_target.fact[edge]
            if count < begun + most:
                count += _emit(sight, hidden, way, int64(1), out, count)
        for length in range(2, longest + 1):
            way[0, length], limit, depth, fresh = ends[pair], count + most, 0, True
            while depth >= 0 and count < limit:
                if depth == length - 2:
                    room = limit if length == 2 else min(limit, count + fan)
                    count = _meet(sight, by_target, hidden, way, ((depth + 1) >> 1, length), out, count, room)
                    depth, fresh = depth - 1, False
                    continue
                backwards = depth & 1  # the two sides take turns
                source = length - (depth >> 1) if backwards else depth >> 1
                if fresh:
                    way[3, depth], way[4, depth], fresh = shuffled.offsets[way[0, source]], fan, False
                edge = way[3, depth]
                if edge == shuffled.offsets[way[0, source] + 1] or way[4, depth] == 0:
                    depth -= 1
                    continue
                way[3, depth] += 1
                if not listed(hidden, int64(shuffled.fact[edge])):
                    step = source - backwards
                    way[0, source + 1 - 2 * backwards], way[2, step] = shuffled.target[edge], shuffled.fact[edge]
                    way[1, step] = shuffled.relation[edge] ^ backwards
                    way[4, depth] -= 1
                    depth, fresh = depth + 1, True
        for at in range(begun, count):
            out.pair[at] = pair
    return last, count


def link_pairs(
    sight: Sight, orders: tuple[Edges, Edges], rows: np.ndarray, ends: np.ndarray, longest: int, fan: int, most: int
) -> Links:
    """Up to `most` loop-free paths of each length from each row's head to its end.

    The search grows from both ends in turn, along `fan` edges of each entity, until two steps are left. `orders` holds
    the edges sorted by target, and shuffled.
    """

    def fill(first: int, last: int, room: int) -> tuple[int, tuple]:
        steps = np.empty((2, room, longest), np.int32)
        out, way = (
            Links(np.empty(room, np.int64), np.empty(room, np.float32), *steps),
            np.empty((5, longest + 1), np.int64),
        )
        done, count = _link(first, last, sight, orders, (rows, ends), (fan, most), way, out)
        return done, tuple(column[:count] for column in out)

    return Links(*_gathered(fill, len(rows)))


@inner
def _advance(sight: Sight, hidden: np.ndarray, step: int, relation: int, floor: float, layers: tuple) -> None:
    """Share the resource of each entity of layer `step` evenly among its edges of `relation`, into the next layer."""
    offsets, relations, targets, facts = sight.edges
    sizes, entities, parents, through, amounts, place = layers
    count, new = 0, step + 1
    for i in range(sizes[step]):
        start, stop = span(offsets, relations, entities[step, i], relation)
        if start == stop:
            continue
        share = amounts[step, i] / max(stop - start - hidden_edges(sight.facts, hidden, entities[step, i], relation), 1)
        for edge in range(start, stop if share >= floor else start):
            target = targets[edge]
            if target == entities[0, 0] or listed(hidden, int64(facts[edge])):
                continue
            slot = place[target]
            if not (0 <= slot < count and entities[new, slot] == target):
                slot = place[target] = count
                entities[new, slot], parents[new, slot], through[new, slot], amounts[new, slot] = target, i, edge, 0
                count += 1
            amounts[new, slot] += share
    sizes[new] = count


@kernel
def _allocate(
    first: int, last: int, sight: Sight, table: np.ndarray, floor: float, layers: tuple, out: Arrivals
) -> tuple:
    sizes, entities, parents, through, amounts, _ = layers
    count, longest = 0, table.shape[2]
    for row in range(first, last):
        hidden = sight.hidden[sight.hidden_offsets[row] : sight.hidden_offsets[row + 1]]
        sizes[0], entities[0, 0], amounts[0, 0] = 1, sight.heads[row], 1
        asked, begun = sight.relations[row], count
        for path in range(table.shape[1]):
            length, shared = int64(0), path > 0
            while length < longest and table[asked, path, length] != NONE:
                shared = shared and table[asked, path, length] == table[asked, path - 1, length]
                if not shared:
                    _advance(sight, hidden, length, int64(table[asked, path, length]), floor, layers)
                length += 1
            if length == 0:
                break
            if count + sizes[length] > len(out.row):
                return row, begun
            for i in range(sizes[length]):
                out.row[count], out.path[count] = row, asked * table.shape[1] + path
                out.end[count], out.resource[count] = entities[length, i], amounts[length, i]
                at = i
                for step in range(longest, 0, -1):
                    out.edges[count, step - 1] = through[step, at] if step <= length else NONE
                    at = parents[step, at] if step <= length else at
                count += 1
    return last, count


def allocate(sight: Sight, table: np.ndarray, floor: float) -> Arrivals:
    """Send one unit from each row's head along each path of its relation. None returns to the head.

    `table` is int32 [directed relations, paths, longest], with unused paths last. Paths that begin alike share work if
    they stand together. A share below `floor` is not sent, so a step follows at most 1 / `floor` edges.
    """
    num_entities, longest = len(sight.edges.offsets) - 1, table.shape[2]
    shape = (longest + 1, min(num_entities, int(1.001 / floor) + 1))

    def fill(first: int, last: int, room: int) -> tuple[int, tuple]:
        indices, sizes = np.empty((3, *shape), np.int64), np.empty(longest + 1, np.int64)
        layers = (sizes, *indices, np.empty(shape), np.empty(num_entities, np.int64))
        rows, paths, ends = np.empty((3, room), np.int64)
        out = Arrivals(rows, paths, ends, np.empty(room, np.float32), np.empty((room, longest), np.int32))
        done, count = _allocate(first, last, sight, table, floor, layers, out)
        return done, tuple(column[:count] for column in out)

    return Arrivals(*_gathered(fill, len(sight.heads)))
