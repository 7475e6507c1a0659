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

    def take(self, chosen: np.ndarray) -> Profiles:
        rows, places = ragged_range(self.offsets[chosen], self.offsets[chosen + 1])
        return Profiles(
            row_offsets(rows, len(chosen)), self.relations[places], self.counts[places], self.degrees[chosen]
        )

    def followed_by(self, other: Profiles) -> Profiles:
        shifted = other._replace(offsets=other.offsets[1:] + self.offsets[-1])
        return Profiles(*map(np.concatenate, zip(self, shifted, strict=True)))


def distinct_profiles(graph: Graph) -> tuple[Profiles, np.ndarray]:
    """The graph's different profiles, and which of them each entity has (int32). Sparse graphs have few."""
    edges, width = graph.edges, 2 * graph.num_relations
    slots, counts = np.unique(edges.source * width + edges.relation, return_counts=True)
    every = Profiles(
        row_offsets(slots // width, graph.num_entities), slots % width, counts.astype(np.float32), graph.degree
    )
    codes = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64)
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(codes[edges.relation])])
    _, first, profile_of = np.unique(np.diff(running[edges.offsets]), return_index=True, return_inverse=True)
    return every.take(first), profile_of.astype(np.int32)


def changed_profiles(
    graph: Graph, query: Query, profiles: Profiles, profile_of: np.ndarray
) -> tuple[np.ndarray, Profiles]:
    """The ends of the hidden facts, as sorted keys `row << 32 | entity`, and their profiles without those facts."""
    entities, relations, _ = directed(graph.facts[query.hidden]).T
    ends = np.tile(query.hidden_rows, 2) << 32 | entities
    keys = distinct(ends)
    changed, which = profiles.take(profile_of[keys & 0xFFFFFFFF]), np.searchsorted(keys, ends)
    slots = np.repeat(np.arange(len(keys)), np.diff(changed.offsets)) << 32 | changed.relations
    np.subtract.at(changed.counts, np.searchsorted(slots, which << 32 | relations), 1)
    np.subtract.at(changed.degrees, which, 1)
    return keys, changed
