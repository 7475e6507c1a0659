"""What the one-shot methods share: a relation's examples, and the neighbourhoods that describe their entities."""

from __future__ import annotations

import numpy as np
import torch

from cogkr.blocks.gradient import Embedding
from cogkr.core.query import Query
from cogkr.graph.graph import Graph, ragged_range
from cogkr.kernels.forms import put

MAX_EXAMPLES = 32


def example_pairs(
    graph: Graph, query: Query, rng: np.random.Generator | None, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Visible facts of each row's relation, turned its way: their rows, and their pairs int64 [examples, 2].

    Training gives `rng`, and gets from 1 to `most` random ones. Otherwise they are the first few in a fixed order.
    """
    offsets, ids = graph.by_relation
    starts, stops = offsets[query.relations >> 1], offsets[(query.relations >> 1) + 1]
    count = int(rng.integers(1, most + 1)) if rng else MAX_EXAMPLES
    wanted = count + np.diff(query.hidden_offsets)
    if rng:
        starts = rng.integers(starts, np.maximum(stops - wanted, starts) + 1)
    rows, places = ragged_range(starts, np.minimum(stops, starts + wanted))
    kept = _first(rows, ~query.hides(rows, ids[places]), count)
    rows, pairs = rows[kept], graph.facts[ids[places[kept]]][:, ::2].astype(np.int64)
    return rows, np.where(query.relations[rows, None] & 1, pairs[:, ::-1], pairs)


def _first(groups: np.ndarray, usable: np.ndarray, count: int) -> np.ndarray:
    """The places of the first `count` usable members of each of the sorted `groups`."""
    places = np.flatnonzero(usable)
    return places[np.arange(len(places)) - np.searchsorted(groups[places], groups[places]) < count]


def mean_neighbours(
    graph: Graph,
    query: Query,
    rows: np.ndarray,
    entities: np.ndarray,
    cap: int,
    vectors: tuple[Embedding, torch.Tensor],
) -> torch.Tensor:
    """The mean of [relation, neighbour] over each entity's first `cap` edges, as its query row sees them.

    `vectors` holds those of the entities and of the directed relations. Edges of the row's own relation are left
    out, because a new relation has none.
    """
    edges, (entity_vectors, relation_vectors) = graph.shuffled_edges, vectors
    starts, spare = edges.offsets[entities], 2 * np.diff(query.hidden_offsets)[rows]  # a loop is two edges
    owners, places = ragged_range(starts, np.minimum(edges.offsets[entities + 1], starts + cap + spare))
    kept = _first(owners, ~query.hides(rows[owners], edges.fact[places]), cap)
    kept = kept[edges.relation[places[kept]] >> 1 != query.relations[rows[owners[kept]]] >> 1]
    owners, places = owners[kept], places[kept]
    neighbours, which = np.unique(edges.target[places].astype(np.int64), return_inverse=True)
    offsets = put(np.searchsorted(owners, np.arange(len(entities))), relation_vectors.device)
    bags = ((edges.relation[places].astype(np.int64), relation_vectors), (which, entity_vectors(neighbours)))
    return torch.cat(
        [torch.nn.functional.embedding_bag(put(ids, table.device), table, offsets) for ids, table in bags], 1
    )
