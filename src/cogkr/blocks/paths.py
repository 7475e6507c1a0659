"""The short paths between two entities, with the chance that a random walk takes each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cogkr.core.explanation import Evidence, Explanation
from cogkr.core.query import Query
from cogkr.graph.graph import Graph, ragged_range

LONGEST = 3
_FAN = 256  # edges followed out of one entity. Those into the target are all followed
_PIECES = 20


class Paths(NamedTuple):
    """Each array is [paths, LONGEST], and is padded with -1 after a path's end."""

    sources: np.ndarray
    relations: np.ndarray  # directed
    facts: np.ndarray


def paths_between(graph: Graph, head: int, target: int) -> Paths:
    """Paths that visit no entity twice. The search goes out from the head, and takes the last step from the target."""
    edges = graph.shuffled_edges
    last = np.arange(edges.offsets[target], edges.offsets[target + 1])
    last = last[np.argsort(edges.target[last], kind="stable")]
    walks, ends, found = np.empty((1, 0, 3), np.int64), np.array([head]), []

    def longer(rows: np.ndarray, places: np.ndarray, flip: int) -> np.ndarray:
        step = np.column_stack([ends[rows], edges.relation[places] ^ flip, edges.fact[places]])
        return np.concatenate([walks[rows], step[:, None]], 1)

    for length in range(1, LONGEST + 1):
        rows, places = ragged_range(*(np.searchsorted(edges.target[last], ends, side) for side in ("left", "right")))
        found.append(np.pad(longer(rows, last[places], 1), ((0, 0), (0, LONGEST - length), (0, 0)), constant_values=-1))
        if length < LONGEST:
            rows, places = ragged_range(
                edges.offsets[ends], np.minimum(edges.offsets[ends + 1], edges.offsets[ends] + _FAN)
            )
            reached = edges.target[places]
            new = (reached != head) & (reached != target) & (reached != ends[rows])
            walks, ends = longer(rows[new], places[new], 0), reached[new]
    return Paths(*np.concatenate(found).transpose(2, 0, 1))


def linking_paths(graph: Graph, query: Query, answer: int) -> Explanation:
    """For a score that no path produced: the paths to the answer, weighted by a plain random walk's chance of each."""
    query.check(graph, answer)
    paths = paths_between(graph, int(query.heads[0]), answer)
    chances = np.where(paths.sources < 0, 1, 1 / graph.degree[paths.sources].clip(1)).prod(1)
    chances[np.isin(paths.facts, query.hidden).any(1)] = 0
    best = np.argsort(-chances, kind="stable")[: min(_PIECES, np.count_nonzero(chances))]
    pieces = (Evidence(chances[i] / chances.sum(), tuple(paths.facts[i][paths.facts[i] >= 0].tolist())) for i in best)
    return Explanation.of("post-hoc", pieces)
