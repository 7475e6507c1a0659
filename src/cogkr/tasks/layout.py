"""A layered, left-to-right layout of a small graph, after Sugiyama, Tagawa and Toda."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean

Size = tuple[float, float]
_GAP_X, _GAP_Y, _MARGIN = 44.0, 10.0, 16.0
_SWEEPS = 12


@dataclass(eq=False)
class Box:
    """A node, an edge's label, or a point that an edge passes through. (x, y) is its centre."""

    width: float
    height: float
    x: float = 0.0
    y: float = 0.0
    before: list[Box] = field(default_factory=list)
    after: list[Box] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    nodes: dict[Hashable, Box]
    routes: list[list[Box]]  # for each edge, from its source to its target
    labels: list[Box]
    width: float
    height: float


def lay_out(sizes: dict[Hashable, Size], edges: Sequence[tuple[Hashable, Hashable, Size]]) -> Layout:
    """The first edge's source goes leftmost, and its target rightmost. Edges are (source, target, label size).

    Nodes take the even columns. Labels take the odd ones, as boxes of their own, so that none overlaps another.
    """
    layer = _layers([edge[:2] for edge in edges])
    nodes = {key: Box(*size) for key, size in sizes.items()}
    columns: list[list[Box]] = [[] for _ in range(2 * max(layer.values()) + 1)]
    for key, box in nodes.items():
        columns[2 * layer[key]].append(box)
    routes, labels = [], []
    for source, target, size in edges:
        left, right = sorted((source, target), key=layer.__getitem__)
        crossed = range(2 * layer[left] + 1, 2 * layer[right])
        route = [nodes[left], *(Box(0, 0) for _ in crossed), nodes[right]]
        labels.append(route[1 + len(crossed) // 4 * 2])
        labels[-1].width, labels[-1].height = size
        for column, box in zip(crossed, route[1:], strict=False):
            columns[column].append(box)
        for one, other in pairwise(route):
            one.after.append(other)
            other.before.append(one)
        routes.append(route if left == source else route[::-1])
    return Layout(nodes, routes, labels, *_place(columns))


def _layers(pairs: list[tuple[Hashable, Hashable]]) -> dict[Hashable, int]:
    """Point every edge away from the start and towards the end, then put each node after all that point to it."""
    start, end = pairs[0]
    neighbours = defaultdict(list)
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)

    def hops(origin: Hashable, barred: Hashable) -> dict[Hashable, int]:
        found, queue = {origin: 0}, [origin]
        for node in queue:
            for other in neighbours[node]:
                if other not in found and other != barred:
                    found[other] = found[node] + 1
                    queue.append(other)
        return found

    out, back = hops(start, end), hops(end, start)
    inner = (node for node in neighbours if node not in (start, end))
    layer = {start: 0}
    for node in sorted(inner, key=lambda node: (out.get(node, 0), -back.get(node, 0))):
        layer[node] = 1 + max((layer[other] for other in neighbours[node] if other in layer), default=0)
    return {**layer, end: 1 + max(layer.values())}


def _place(columns: list[list[Box]]) -> Size:
    """Sweep to and fro, moving each box to the mean height of its neighbours. Returns the drawing's size."""
    for column in columns:
        _stack(column, [0.0] * len(column))
    for sweep in range(_SWEEPS):
        forwards = sweep % 2 == 0
        for column in columns if forwards else columns[::-1]:
            wish = {}
            for box in column:
                near = box.before + box.after if sweep >= _SWEEPS - 4 else box.before if forwards else box.after
                wish[box] = fmean(other.y for other in near or [box])
            column.sort(key=wish.__getitem__)
            _stack(column, [wish[box] for box in column])
    top = min(box.y - box.height / 2 for column in columns for box in column)
    left = _MARGIN
    for column in columns:
        width = max(box.width for box in column)
        for box in column:
            box.x, box.y, box.width = left + width / 2, box.y - top + _MARGIN, width
        left += width + _GAP_X
    return left - _GAP_X + _MARGIN, max(box.y + box.height / 2 for column in columns for box in column) + _MARGIN


def _stack(column: list[Box], wishes: list[float]) -> None:
    """The heights nearest to `wishes` at which the boxes keep their order and do not touch (isotonic regression)."""
    offsets = [0.0, *accumulate((one.height + other.height) / 2 + _GAP_Y for one, other in pairwise(column))]
    pools: list[list[float]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        pools.append([wish - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    for box, offset, base in zip(column, offsets, (fmean(pool) for pool in pools for _ in pool), strict=True):
        box.y = base + offset
