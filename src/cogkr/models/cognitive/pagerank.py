"""The order in which CogKR keeps a hub's neighbours."""

from __future__ import annotations

import numpy as np

from cogkr.graph.graph import Edges, Graph

_DAMPING = 0.85
_ROUNDS, _VISITS = (3, 30), 100_000_000  # a huge graph gets as many rounds as that many visits to edges allow


def pagerank(graph: Graph) -> np.ndarray:
    """float32 [entities], over edges in both directions, scaled so that a typical entity has about 1."""
    rank = np.ones(graph.num_entities)
    for _ in range(np.clip(_VISITS // max(2 * len(graph), 1), *_ROUNDS)):
        sent = np.repeat(rank / np.maximum(graph.degree, 1), graph.degree)
        rank = 1 - _DAMPING + _DAMPING * np.bincount(graph.edges.target, sent, graph.num_entities)
    return rank.astype(np.float32)


def ranked_edges(graph: Graph, rank: np.ndarray) -> Edges:
    """The graph's edges, each entity's in falling order of their targets' `rank`. Entities without one come last."""
    bits = np.pad(rank, (0, max(graph.num_entities - len(rank), 0))).view(np.int32)  # positive floats sort as these do
    return graph.edges.ordered_by(lambda *edge: ~bits[edge[2]] & 0x7FFFFFFF)
