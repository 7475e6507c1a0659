"""Facts as adjacency arrays, with an inverse edge for each."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cogkr.errors import CogKRError

T = TypeVar("T")

_FEW = 500  # keys, for which a call to NumPy costs more than its work
_RUN = 1 << 14  # edges that are ordered together, within the processor's cache


class Edges(NamedTuple):
    """Each entity's outgoing edges, sorted by (relation, target). Kernels take this tuple whole.

    Relations are directed here: stored relation r is 2r forwards and 2r + 1 backwards, so `d ^ 1` inverts d.
    """

    offsets: np.ndarray  # int64 [entities + 1]
    relation: np.ndarray  # int32 [2 * facts], directed
    target: np.ndarray  # int32 [2 * facts]
    fact: np.ndarray  # int32 [2 * facts], the row of `Graph.facts` that the edge stands for

    @property
    def source(self) -> np.ndarray:
        """int64 [2 * facts]."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def ordered_by(self, key: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> Edges:
        """The same edges, with each entity's in rising order of `key(sources, relations, targets)`, below 2^31."""
        columns = [np.empty_like(column) for column in self[1:]]
        cuts = np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], _RUN)).tolist()
        for first, last in pairwise([*cuts, len(self.offsets) - 1]):
            offsets = self.offsets[first : last + 1]
            run, owners = slice(offsets[0], offsets[-1]), np.repeat(np.arange(last - first), np.diff(offsets))
            order = sort_with_places(owners << 31 | key(first + owners, self.relation[run], self.target[run]))
            for column, old in zip(columns, self[1:], strict=True):
                column[run] = old[run][order]
        return Edges(self.offsets, *columns)


class Slots(NamedTuple):
    """Edges grouped into slots: a slot is one entity's edges of one directed relation."""

    offsets: np.ndarray  # int64 [entities + 1], each entity's slots
    relation: np.ndarray  # int32 [slots]
    edges: np.ndarray  # int32 [slots + 1], each slot's edges
    target: np.ndarray  # int32 [edges]
    fact: np.ndarray  # int32 [edges]


def directed(facts: np.ndarray, direction: str = "both") -> np.ndarray:
    """Facts [n, 3] as (source, directed relation, target): those that ask for the "tail", "head" or "both"."""
    forwards = facts * np.array([1, 2, 1], facts.dtype)
    backwards = forwards[:, ::-1] + np.array([0, 1, 0], facts.dtype)
    return np.concatenate({"tail": [forwards], "head": [backwards], "both": [forwards, backwards]}[direction])


def stored(triples: np.ndarray) -> np.ndarray:
    """The inverse of `directed`: each row in the direction in which its fact is stored."""
    facts = np.where(triples[:, 1:2] & 1, triples[:, ::-1], triples)
    facts[:, 1] >>= 1
    return facts


def ragged_range(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges [start, stop) end to end: for each element, which range it came from, and its value."""
    counts = stops - starts
    rows = np.arange(len(counts)).repeat(counts)
    return rows, np.arange(len(rows)) + (stops - counts.cumsum())[rows]


def row_offsets(rows: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` rows starts in a list that is sorted by row: int64 [count + 1]."""
    return np.concatenate([[0], np.bincount(rows, minlength=count).cumsum()])


def distinct(keys: np.ndarray) -> np.ndarray:
    """The `keys`, sorted and without repeats. Many times faster than the hashing of `np.unique`."""
    keys = np.sort(keys)
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return keys[first]


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `distinct` keys, and the place of each of `keys` among them."""
    if len(keys) > _FEW:
        return np.unique(keys, return_inverse=True)
    listed = distinct(keys)
    return listed, listed.searchsorted(keys)


def sort_with_places(keys: np.ndarray) -> np.ndarray:
    """Sort non-negative int64 `keys` in place, and give the place that each came from. Equal keys keep their order."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        places = np.argsort(keys, kind="stable")
        keys[:] = keys[places]
        return places
    # A plain sort is vectorised, and several times as fast as a stable one: so each key carries its place.
    keys <<= bits
    keys |= (places := np.arange(len(keys)))
    keys.sort()
    np.bitwise_and(keys, (1 << bits) - 1, out=places)
    keys >>= bits
    return places


def edge_hashes(sources: np.ndarray, relations: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """31 well-mixed bits for each edge, as int64."""
    keys = (sources.astype(np.int64) << 32 | targets).view(np.uint64)
    for salt in (relations.astype(np.uint64), 0):
        keys = (keys ^ keys >> 31) * np.uint64(0x9E3779B97F4A7C15) + salt
    return (keys >> 33).view(np.int64)


def places_in(listed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of `wanted` stands in the sorted keys `listed`, or -1."""
    if not len(listed):
        return np.full(len(wanted), -1)
    places = listed.searchsorted(wanted)
    return np.where(listed.take(places, mode="clip") == wanted, places, -1)


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Whether each of `keys` is in `sorted_keys`."""
    return sorted_keys.searchsorted(keys) < sorted_keys.searchsorted(keys, "right")


class Graph:
    """An immutable set of facts over entity and relation indices.

    `facts` is int32 [n, 3] of (head, relation, tail), distinct and sorted. A fact's id is its row. An array that is
    such already is kept, not copied.
    """

    def __init__(self, facts: np.ndarray, num_entities: int, num_relations: int) -> None:
        if 2 * num_relations * num_entities**2 >= 2**63:
            raise CogKRError(
                f"{num_entities:,} entities with {num_relations:,} relations are past the limit: "
                "entities x entities x relations must stay under 2^62"
            )
        facts, sizes = np.asarray(facts).reshape(-1, 3), (num_entities, num_relations, num_entities)
        if len(facts) and (facts.min() < 0 or any(map(operator.ge, (column.max() for column in facts.T), sizes))):
            raise CogKRError("a fact names an entity or a relation outside the graph")
        self.num_entities = num_entities
        self.num_relations = num_relations
        self._derived: dict[Hashable, Any] = {}
        self._fact_keys = keys = self._key(facts[:, 0], 2 * facts[:, 1], facts[:, 2])
        if (keys[1:] > keys[:-1]).all():
            self.facts = np.ascontiguousarray(facts, np.int32)
            return
        self._fact_keys = keys = distinct(keys)
        self.facts = np.empty((len(keys), 3), np.int32)
        slots = keys // num_entities  # NumPy's // is vectorised, and its divmod is not
        self.facts[:, 0] = heads = slots // (2 * num_relations)
        self.facts[:, 1] = (slots >> 1) - heads * num_relations
        self.facts[:, 2] = keys - slots * num_entities

    def __len__(self) -> int:
        return len(self.facts)

    def _slot(self, sources: np.ndarray, relations: np.ndarray) -> np.ndarray:
        return sources.astype(np.int64) * (2 * self.num_relations) + relations

    def _key(self, sources: np.ndarray, relations: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._slot(sources, relations) * self.num_entities + targets

    @cached_property
    def edges(self) -> Edges:
        heads, relations, tails = self.facts.T
        slots = np.empty(2 * len(self), np.int64)
        slots[::2], slots[1::2] = self._slot(heads, 2 * relations), self._slot(tails, 2 * relations + 1)
        places = sort_with_places(slots).astype(np.int32)  # within a slot, facts are in the order of their targets
        sources = slots // max(2 * self.num_relations, 1)
        offsets = row_offsets(sources, self.num_entities)
        sources *= 2 * self.num_relations
        slots -= sources
        return Edges(offsets, slots.astype(np.int32), self.facts[:, ::-2].ravel()[places], places >> 1)

    @cached_property
    def shuffled_edges(self) -> Edges:
        """Each entity's edges in the order of a hash, so that the first few are a fair sample of a hub's.

        Hiding a fact leaves the rest of such a sample as it was. An even stride would shift, and give the fact away.
        """
        return self.edges.ordered_by(edge_hashes)

    @cached_property
    def by_relation(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each relation's facts start in a list of all fact ids, and that list: by relation, then by a hash."""
        heads, relations, tails = self.facts.T
        keys = relations.astype(np.int64) << 31 | edge_hashes(heads, 0 * relations, tails)
        return row_offsets(relations, self.num_relations), sort_with_places(keys)

    @cached_property
    def answerers(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each directed relation's distinct answers start in a list of entities, and that list."""
        owners, relations = np.arange(self.num_entities).repeat(np.diff(self.slots.offsets)), self.slots.relation ^ 1
        return row_offsets(relations, 2 * self.num_relations), owners[sort_with_places(relations.astype(np.int64))]

    @cached_property
    def loops(self) -> np.ndarray:
        """How many facts of each relation link an entity to itself."""
        heads, relations, tails = self.facts.T
        return np.bincount(relations[heads == tails], minlength=self.num_relations)

    @cached_property
    def degree(self) -> np.ndarray:
        """Edges at each entity, in both directions: int64 [entities]."""
        return np.diff(self.edges.offsets)

    @cached_property
    def slots(self) -> Slots:
        edges = self.edges
        first = np.ones(len(edges.relation) + 1, bool)
        first[1:-1] = edges.relation[1:] != edges.relation[:-1]
        first[edges.offsets] = True
        starts = np.flatnonzero(first)
        offsets = np.cumsum(first, dtype=np.int32)[edges.offsets].astype(np.int64) - 1
        return Slots(offsets, edges.relation[starts[:-1]], starts.astype(np.int32), edges.target, edges.fact)

    def find(self, facts: np.ndarray) -> np.ndarray:
        """The id of each stored-direction fact [n, 3], or -1 where the graph lacks it."""
        ids = places_in(self._fact_keys, self._key(facts[:, 0], 2 * facts[:, 1], facts[:, 2]))
        return np.where((facts < (self.num_entities, self.num_relations, self.num_entities)).all(1), ids, -1)

    def answers(self, heads: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The edges that answer each (head, directed relation): their query rows, and their places in `edges`."""
        slots = self.slots
        rows, own = ragged_range(slots.offsets[heads], slots.offsets[heads + 1])
        wanted = slots.relation[own] == relations[rows]
        which, places = ragged_range(slots.edges[own[wanted]], slots.edges[own[wanted] + 1])
        return rows[wanted][which], places

    def between(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The facts that link each pair, in either direction: their pair rows, and their ids."""
        swap = self.degree[sources] > self.degree[targets]
        near, far = np.where(swap, targets, sources), np.where(swap, sources, targets)
        rows, places = ragged_range(self.edges.offsets[near], self.edges.offsets[near + 1])
        linked = self.edges.target[places] == far[rows]
        return rows[linked], self.edges.fact[places[linked]]

    def drawn(self, rng: np.random.Generator, relations: np.ndarray) -> np.ndarray:
        """The id of a random fact of each of the stored `relations`, in their shape. Each must have one."""
        offsets, ids = self.by_relation
        return ids[rng.integers(offsets[relations], offsets[relations + 1])]

    def drawn_answers(self, rng: np.random.Generator, relations: np.ndarray) -> np.ndarray:
        """For each directed relation, one of its distinct answers, however often it is given. Each must have one."""
        offsets, entities = self.answerers
        return entities[rng.integers(offsets[relations], offsets[relations + 1])]

    def without(self, fact_ids: np.ndarray) -> Graph:
        return Graph(np.delete(self.facts, fact_ids, axis=0), self.num_entities, self.num_relations)

    def with_facts(self, facts: np.ndarray) -> Graph:
        return Graph(np.concatenate([self.facts, facts]), self.num_entities, self.num_relations)

    def around(self, facts: np.ndarray) -> Graph:
        """`facts`, with the stored ones that answer their head and tail queries: all that it takes to filter those."""
        sources, relations = np.unique(directed(facts)[:, :2], axis=0).T
        rivals = self.facts[self.edges.fact[self.answers(sources, relations)[1]]]
        return Graph(np.concatenate([rivals, facts]), self.num_entities, self.num_relations)

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """A structure computed from this graph once, and kept for as long as the graph lives."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]
