"""A graph laid out for the rule kernels, and the memory and threads that they work with."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from cogkr.graph import Graph
from cogkr.graph.graph import row_offsets, sort_with_places
from cogkr.models.rules.table import MAX_LENGTH


class Holders(NamedTuple):
    """The entities that have an edge of each directed relation."""

    offsets: np.ndarray  # int64 [directed relations + 1]
    entity: np.ndarray  # int32 [slots]


class Scratch(NamedTuple):
    """One thread's memory for walks. Marks carry the walk's number, so nothing is cleared between walks."""

    marks: np.ndarray  # int64 [MAX_LENGTH, entities], by steps left to go: row 0 marks the ends
    ends: np.ndarray  # int32 [entities]
    place: np.ndarray  # int32 [entities], where a candidate stands among those of its query
    stack: np.ndarray  # int64 [4, MAX_LENGTH]: for each depth a node, its next edge, its last edge, and a blocker
    clock: np.ndarray  # int64 [1]


class Index:
    def __init__(self, graph: Graph) -> None:
        self.slots = slots = graph.slots
        self.num_entities = graph.num_entities
        self.owner = np.repeat(np.arange(graph.num_entities, dtype=np.int32), np.diff(slots.offsets))  # of each slot
        by_relation = sort_with_places(slots.relation.astype(np.int64))
        self.holders = Holders(row_offsets(slots.relation, 2 * graph.num_relations), self.owner[by_relation])
        self._idle: deque[Scratch] = deque()

    @staticmethod
    def of(graph: Graph) -> Index:
        return graph.derived(Index, lambda: Index(graph))

    @contextmanager
    def scratch(self) -> Iterator[Scratch]:
        """Borrow memory that no other thread is using."""
        try:
            scratch = self._idle.pop()
        except IndexError:
            ends, place = np.zeros((2, self.num_entities), np.int32)
            marks, stack = np.zeros((MAX_LENGTH, self.num_entities), np.int64), np.zeros((4, MAX_LENGTH), np.int64)
            scratch = Scratch(marks, ends, place, stack, np.zeros(1, np.int64))
        try:
            yield scratch
        finally:
            self._idle.append(scratch)
