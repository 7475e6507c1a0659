"""Relations that give each other away: mirrored, inverse and duplicate ones."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cogkr.graph import Graph

TWIN_SHARE = 0.5


class Twin(NamedTuple):
    """`share` of the facts of `relation` link a pair that `other` links too: backwards, if `inverse`."""

    relation: int
    other: int
    inverse: bool
    share: float


def _pairs(graph: Graph) -> tuple[np.ndarray, int]:
    """A number for each fact's unordered pair of entities, and how many pairs there are."""
    heads, _, tails = graph.facts.T
    keys = np.minimum(heads, tails).astype(np.int64) * graph.num_entities + np.maximum(heads, tails)
    distinct, pairs = np.unique(keys, return_inverse=True)
    return pairs, len(distinct)


def twin_relations(graph: Graph) -> list[Twin]:
    """Every relation of which at least half the facts have a twin. A mirrored relation is its own inverse."""
    return graph.derived("twin relations", lambda: _twin_relations(graph, *_pairs(graph)))


def _twin_relations(graph: Graph, pairs: np.ndarray, count: int) -> list[Twin]:
    heads, relations, tails = graph.facts.T
    up, down = (
        sparse.csr_array((np.ones(side.sum(), np.int32), (pairs[side], relations[side])), (count, graph.num_relations))
        for side in (heads < tails, heads > tails)
    )
    sizes = np.bincount(relations, minlength=graph.num_relations)
    backwards = up.T @ down
    twins = []
    for inverse, shared in ((True, backwards + backwards.T), (False, up.T @ up + down.T @ down)):
        shared = shared.tocoo()
        shares = shared.data / sizes[shared.row]
        for place in np.flatnonzero((shares >= TWIN_SHARE) & (inverse | (shared.row != shared.col))):
            twins.append(Twin(int(shared.row[place]), int(shared.col[place]), inverse, float(shares[place])))
    return sorted(twins)


def twin_groups(graph: Graph) -> np.ndarray:
    """A group number for each fact. A fact shares its group with its mirror and with its twins."""
    pairs, count = _pairs(graph)
    links = np.array([twin[:2] for twin in _twin_relations(graph, pairs, count)], np.int64).reshape(-1, 2)
    linked = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (graph.num_relations, graph.num_relations))
    families, family = connected_components(linked, directed=False)
    return np.unique(pairs * families + family[graph.facts[:, 1]], return_inverse=True)[1]
