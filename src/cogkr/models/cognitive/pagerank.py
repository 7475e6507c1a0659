"""The order in which CogKR keeps a hub's neighbours."""

from __future__ import annotations

import numpy as np

from cogkr.graph.graph import Edges, Graph

_DAMPING = 0.85
_ROUNDS = 30


def pagerank(graph: Graph) -> np.ndarray:
    """float32 [entities], over edges in both directions, scaled so that a typical entity has about 1."""
    rank = np.ones(graph.num_entities)
    for _ in range(_ROUNDS):
        sent = np.repeat(rank / np.maximum(graph.degree, 1), graph.degree)
        rank = 1 - _DAMPING + _DAMPING * np.bincount(graph.edges.target, sent, graph.num_entities)
    return rank.astype(np.float32)


def ranked_edges(graph: Graph, rank: np.ndarray) -> Edges:
    """The graph's edges, each entity's in falling order of their targets' `rank`. Entities without one come last."""
    edges = graph.edges
    rank = np.pad(rank, (0, max(graph.num_entities - len(rank), 0)))
    sources = np.repeat(np.arange(graph.num_entities), graph.degree)
    # The bits of non-negative floats sort as the floats do.
    order = np.argsort((sources << 32) - rank.view(np.int32)[edges.target], kind="stable")
    return Edges(edges.offsets, edges.relation[order], edges.target[order], edges.fact[order])
