"""The look-ups that the path and action kernels share: what a query row can see of the graph."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uint64

from cogkr.graph.graph import Edges
from cogkr.kernels.jit import inner, int64, kernel


class Sight(NamedTuple):
    """A graph and a batch of queries, as in `Graph` and `Query`."""

    edges: Edges
    facts: np.ndarray
    heads: np.ndarray
    relations: np.ndarray
    hidden_offsets: np.ndarray
    hidden: np.ndarray


@inner
def first_at_least(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """In the sorted values[start:stop]. It does not branch on the values, which no processor could predict."""
    size = stop - start
    while size > 0:
        half = size >> 1
        start += (size - half) * (values[uint64(start + half)] < value)
        size = half
    return start


@inner
def span(offsets: np.ndarray, keys: np.ndarray, entity: int, key: int) -> tuple[int, int]:
    """Where the entity's edges with this key stand. They are sorted by `keys`."""
    start = first_at_least(keys, offsets[entity], offsets[entity + 1], key)
    if start == offsets[entity + 1] or keys[start] != key:
        return start, start
    return start, first_at_least(keys, start, offsets[entity + 1], key + 1)


@inner
def listed(hidden: np.ndarray, fact: int) -> bool:
    found = False
    for other in hidden:
        found |= other == fact
    return found


@inner
def hidden_edges(facts: np.ndarray, hidden: np.ndarray, entity: int, relation: int) -> int:
    """How many of the entity's edges of a directed relation are hidden."""
    count = 0
    for fact in hidden:
        count += facts[fact, 1] == relation >> 1 and facts[fact, 2 * (relation & 1)] == entity
    return count


@inner
def leads_to(targets: np.ndarray, facts: np.ndarray, start: int, stop: int, hidden: np.ndarray, entity: int) -> bool:
    """Whether a visible edge of one relation's span has this target."""
    at = first_at_least(targets, start, stop, entity)
    return at < stop and targets[at] == entity and not listed(hidden, int64(facts[at]))


@kernel
def _mark_stored(sight: Sight, rows: np.ndarray, entities: np.ndarray, stored: np.ndarray) -> None:
    offsets, relations, targets, facts = sight.edges
    start, stop = 0, 0
    for i in range(len(rows)):
        row = rows[i]
        if i == 0 or row != rows[i - 1]:
            start, stop = span(offsets, relations, sight.heads[row], sight.relations[row])
        hidden = sight.hidden[sight.hidden_offsets[row] : sight.hidden_offsets[row + 1]]
        stored[i] = leads_to(targets, facts, start, stop, hidden, entities[i])


def stored_answers(sight: Sight, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """Whether each entity is an answer that its row can see stored. The cost does not grow with a hub's answers."""
    stored = np.empty(len(rows), np.bool_)
    _mark_stored(sight, rows, entities, stored)
    return stored
