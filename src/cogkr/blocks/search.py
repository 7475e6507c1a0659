"""The path kernels, for a graph and a query; and what the methods that search make of their results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from cogkr.core.explanation import PIECES, Basis, Evidence, Explanation, Rule
from cogkr.core.query import Query
from cogkr.core.scores import SparseScores
from cogkr.graph.graph import Graph
from cogkr.kernels.lookups import Sight
from cogkr.kernels.paths import NONE, Links, link_pairs

UNREACHED = -70.0
"""The score of an entity that no path leads to."""
_LOOP_SHARE = 0.01
_SHORT, _FAN = 3, 256


def sight(graph: Graph, query: Query, ends: np.ndarray | int = 0) -> Sight:
    query.check(graph, ends)
    return Sight(graph.edges, graph.facts, query.heads, query.relations, query.hidden_offsets, query.hidden)


def links(
    graph: Graph, query: Query, ends: np.ndarray, longest: int, fan: int, most: int, rows: np.ndarray | None = None
) -> Links:
    """See `link_pairs`. Without `rows`, each row of the query has one end."""
    by_target = graph.derived("edges by target", lambda: graph.edges.ordered_by(lambda *edge: edge[2]))
    pairs = (np.ascontiguousarray(part, np.int64) for part in (np.arange(len(query)) if rows is None else rows, ends))
    return link_pairs(
        sight(graph, query, ends), (by_target, graph.shuffled_edges), next(pairs), next(pairs), longest, fan, most
    )


def short_paths(graph: Graph, query: Query, end: int) -> Links:
    """Those from the head of a query of one row to `end`: all of up to two facts, and of three all but a hub's."""
    return links(graph, query, np.array([end]), _SHORT, _FAN, _FAN**2)


def group_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of integer columns and matrices, by a 64-bit hash: as `number_distinct`, in no order."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for part in columns:
        for column in part.T if part.ndim == 2 else [part]:
            keys = (keys ^ keys >> 29) * np.uint64(0x9E3779B97F4A7C15) + (column + 2).astype(np.uint64)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return groups, firsts


def reflexive_relations(graph: Graph) -> torch.Tensor:
    """Whether each directed relation often links an entity to itself. If not, a head is never its own answer."""
    facts = np.bincount(graph.facts[:, 1], minlength=graph.num_relations)
    return torch.from_numpy(np.repeat(graph.loops > _LOOP_SHARE * facts, 2))


def reached_scores(graph: Graph, query: Query, parts: Sequence[tuple[np.ndarray, ...]]) -> SparseScores:
    """From parts of (rows, ends, scores), with no pair twice. Every such end ranks above the other entities."""
    rows, ends, log_p = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows << 32 | ends)
    values = np.maximum(log_p[order], UNREACHED + 1).astype(np.float32)
    return SparseScores(rows[order], ends[order], values, UNREACHED, (len(query), graph.num_entities))


def strongest(weights: np.ndarray) -> np.ndarray:
    """The places of the weights that an explanation has room for."""
    return np.argsort(-weights, kind="stable")[: min(PIECES, np.count_nonzero(weights > 0))]


def path_explanation(
    facts: np.ndarray, weights: np.ndarray, rules: Sequence[Rule] = (), basis: Basis = "reasoning"
) -> Explanation:
    """Padded paths of facts, each with its share of the positive weights. `rules` are those of the strongest few."""
    whole, pieces = weights[weights > 0].sum(dtype=float), []
    for rank, place in enumerate(strongest(weights)):
        if path := tuple(dict.fromkeys(facts[place][facts[place] != NONE].tolist())):
            pieces.append(Evidence(float(weights[place] / whole), path, rules[rank] if rank < len(rules) else None))
    return Explanation.of(basis, pieces)


def linking_paths(graph: Graph, query: Query, answer: int) -> Explanation:
    """For a score that no path produced: the paths to the answer, weighted by a plain random walk's chance of each."""
    _, _, relations, facts = short_paths(graph, query, answer)
    degrees = graph.degree[graph.facts[facts, 2 * (relations & 1)]]
    return path_explanation(facts, 1 / np.where(facts == NONE, 1.0, degrees).prod(1), basis="post-hoc")
