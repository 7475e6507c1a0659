"""Relation profiles: how many edges of each relation an entity has."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cogkr.core.query import Query
from cogkr.graph.graph import Graph, directed, distinct, ragged_range, row_offsets


class Profiles(NamedTuple):
    """Profile i has `counts[offsets[i]:offsets[i + 1]]` edges of those directed `relations`."""

    offsets: np.ndarray
    relations: np.ndarray
    counts: np.ndarray  # float32
    degrees: np.ndarray
    unseen: np.ndarray  # how many more edges the entity has, of hidden facts

    @staticmethod
    def of(graph: Graph, entities: np.ndarray) -> Profiles:
        slots = graph.slots
        rows, places = ragged_range(slots.offsets[entities], slots.offsets[entities + 1])
        counts, degrees = slots.edges[places + 1] - slots.edges[places], graph.degree[entities]
        offsets = row_offsets(rows, len(entities))
        return Profiles(offsets, slots.relation[places], counts.astype(np.float32), degrees, 0 * degrees)

    @property
    def bags(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What the profile network reads, as `sum_bags` takes it."""
        return self.offsets, self.relations, np.log1p(self.counts)

    @property
    def damping(self) -> np.ndarray:
        return 1 / np.log(self.degrees + 2, dtype=np.float32)

    def coarsened(self) -> Profiles:
        """Each cut down to its commonest relation, which is given the degree rounded down to a power of two."""
        degrees = (2 ** np.frexp(self.degrees)[1].astype(np.int64)) >> 1
        ranks = np.append(self.counts.astype(np.int64) << 32 | 0xFFFFFFFF ^ self.relations.astype(np.int64), 0)
        commonest = np.where(degrees, ~np.maximum.reduceat(ranks, self.offsets[:-1]) & 0xFFFFFFFF, 0).astype(np.int32)
        return Profiles(np.arange(len(degrees) + 1), commonest, degrees.astype(np.float32), degrees, self.unseen)

    def followed_by(self, other: Profiles) -> Profiles:
        shifted = other._replace(offsets=other.offsets[1:] + self.offsets[-1])
        return Profiles(*map(np.concatenate, zip(self, shifted, strict=True)))


class Census(NamedTuple):
    """A graph's different profiles. Sparse graphs have few; coarse ones number at most a few for each relation."""

    profiles: Profiles
    profile_of: np.ndarray  # int32 [entities]
    members: np.ndarray  # float32 [profiles], how many entities have each


def census(graph: Graph, coarse: bool) -> Census:
    return graph.derived(("census", coarse), lambda: _counted(graph, coarse))


def _counted(graph: Graph, coarse: bool) -> Census:
    def profiles_of(entities: np.ndarray) -> Profiles:
        return Profiles.of(graph, entities).coarsened() if coarse else Profiles.of(graph, entities)

    def hashes(entities: np.ndarray) -> np.ndarray:
        profiles = profiles_of(entities)
        running = np.cumsum(codes[profiles.relations] * profiles.counts.astype(np.uint64))
        return np.diff(np.concatenate([np.zeros(1, np.uint64), running])[profiles.offsets])

    codes = np.random.default_rng(0).integers(2**64, size=2 * graph.num_relations, dtype=np.uint64)
    parts = np.array_split(np.arange(graph.num_entities), graph.num_entities // 16384 + 1)
    every = np.concatenate([hashes(part) for part in parts])
    profile_of = np.unique(every).searchsorted(every).astype(np.int32)
    members = np.bincount(profile_of)
    examples = np.empty(len(members), np.int64)
    examples[profile_of] = np.arange(graph.num_entities)
    return Census(profiles_of(examples), profile_of, members.astype(np.float32))


def changed_profiles(graph: Graph, query: Query, coarse: bool) -> tuple[np.ndarray, Profiles]:
    """The ends of the hidden facts, as sorted keys `row << 32 | entity`, and their profiles without those facts."""
    entities, relations, _ = directed(graph.facts[query.hidden]).T
    ends = np.tile(query.hidden_rows, 2) << 32 | entities
    keys = distinct(ends)
    changed, which = Profiles.of(graph, keys & 0xFFFFFFFF), np.searchsorted(keys, ends)
    slots = np.repeat(np.arange(len(keys)), np.diff(changed.offsets)) << 32 | changed.relations
    np.subtract.at(changed.counts, np.searchsorted(slots, which << 32 | relations), 1)
    np.add.at(changed.unseen, which, 1)
    changed = changed._replace(degrees=changed.degrees - changed.unseen)
    return keys, changed.coarsened() if coarse else changed
