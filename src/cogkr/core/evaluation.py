"""What stands beside a model's ranks: a baseline, the reach of its search, and how far away the answers lie."""

from __future__ import annotations

import numpy as np

from cogkr.core.model import Model
from cogkr.core.ranking import batches, rank_answers
from cogkr.core.scores import Rankable, Row
from cogkr.graph import Graph

FAR = 6
"""The distance given to pairs this many hops apart or more, and to those with no path."""
_SEARCH_SAMPLE = (256, 2048)


class _Popularity(Rankable):
    """The same scores for every query, sorted once."""

    def __init__(self, counts: Row, allowed: np.ndarray | None) -> None:
        self.counts = counts
        self.rising = np.sort(counts.values if allowed is None else counts.values[allowed[counts.entities]])
        self.unused = (counts.size if allowed is None else np.count_nonzero(allowed)) - len(self.rising)

    def at(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        return self.counts[entities]

    def compare(self, rows: np.ndarray, thresholds: np.ndarray, allowed: np.ndarray | None) -> tuple[np.ndarray, ...]:
        below, through = (np.searchsorted(self.rising, thresholds, side) for side in ("left", "right"))
        return len(self.rising) - through, through - below + self.unused * (thresholds == 0)


def popularity_ranks(graph: Graph, triples: np.ndarray, known: Graph | None, allowed: np.ndarray | None) -> np.ndarray:
    """Ranks when each entity is scored by how often it answers the query's relation, whatever the head."""
    ranks, (offsets, ids) = np.empty(len(triples)), graph.by_relation
    for relation in np.unique(triples[:, 1]).tolist():
        members = np.flatnonzero(triples[:, 1] == relation)
        answers = graph.facts[ids[offsets[relation >> 1] : offsets[(relation >> 1) + 1]], 0 if relation & 1 else 2]
        entities, counts = np.unique(answers, return_counts=True)
        scores = _Popularity(Row(entities.astype(np.int64), counts.astype(np.float32), 0, graph.num_entities), allowed)
        for query, chosen, rows in batches(graph, triples[members], dense=False):
            ranks[members[chosen]] = rank_answers(scores, query, rows, triples[members[chosen], 2], known, allowed)
    return ranks


def search_reach(model: Model, graph: Graph, triples: np.ndarray) -> dict[str, float] | None:
    """The mean size of the cognitive graphs, and how often they hold the answer, on a sample of a tenth or so."""
    sample = np.random.default_rng(0).permutation(triples)[: np.clip(len(triples) // 10, *_SEARCH_SAMPLE)]
    nodes = found = 0
    for query, chosen, rows in batches(graph, sample, model.dense):
        if (searched := model.searched(graph, query)) is None:
            return None
        owners, entities = searched
        nodes += int(np.bincount(owners, minlength=len(query))[rows].sum())
        found += int(np.isin(rows << 32 | sample[chosen, 2], owners.astype(np.int64) << 32 | entities).sum())
    return {"nodes": nodes / len(sample), "recall": found / len(sample), "queries": len(sample)}


def distances(graph: Graph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Hops between each pair along facts in either direction, up to `FAR`."""
    starts, start_of = np.unique(sources, return_inverse=True)
    linked = np.flatnonzero(graph.degree)
    hops = np.zeros(len(sources), int)
    for first in range(0, len(starts), 64):  # 64 searches at once, one to each bit
        pairs = np.flatnonzero((first <= start_of) & (start_of < first + 64))
        bits = np.uint64(1) << (start_of[pairs] - first).astype(np.uint64)
        reached = np.zeros(graph.num_entities, np.uint64)
        reached[sources[pairs]] = bits
        for _ in range(FAR):
            missing = reached[targets[pairs]] & bits == 0
            if not missing.any():
                break
            hops[pairs] += missing
            reached[linked] |= np.bitwise_or.reduceat(reached[graph.edges.target], graph.edges.offsets[linked])
    return hops
