"""Follows an answer's score back through the steps of a search, to the paths that carried it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cogkr.core.explanation import Evidence

_BEAM = 48
_PIECES = 20
_LEAST_WEIGHT = 1e-4


class Hop(NamedTuple):
    """The edges of one step of one query. A negative fact means staying at a node, as does having no edge.

    `weight` is what the target owes to the edge, on any scale: it is divided by the sum over the target's edges.
    """

    source: np.ndarray
    target: np.ndarray
    fact: np.ndarray
    weight: np.ndarray


def trace(hops: list[Hop], head: int, answer: int) -> tuple[tuple[Evidence, ...], dict[int, float]]:
    """The strongest paths from the head to `answer`, and the share of the flow through each fact on any such path."""
    flow = {answer: 1.0}
    paths: dict[tuple[int, tuple[int, ...]], float] = {(answer, ()): 1.0}
    subgraph: dict[int, float] = defaultdict(float)
    for hop in reversed(hops):
        chosen = np.flatnonzero(np.isin(hop.target, list(flow)) & (hop.weight > 0))
        _, group = np.unique(hop.target[chosen], return_inverse=True)
        shares = hop.weight[chosen] / np.bincount(group, hop.weight[chosen])[group]
        order = np.argsort(-shares, kind="stable")
        incoming = defaultdict(list)
        earlier: dict[int, float] = defaultdict(float)
        columns = [column[chosen[order]].tolist() for column in (hop.source, hop.target, hop.fact)]
        for source, target, fact, share in zip(*columns, shares[order].tolist(), strict=True):
            if flow[target] * share >= _LEAST_WEIGHT:
                incoming[target].append((source, fact, share))
                earlier[source] += flow[target] * share
                if fact >= 0:
                    subgraph[fact] = min(1.0, subgraph[fact] + flow[target] * share)
        for node in flow.keys() - set(columns[1]):
            incoming[node].append((node, -1, 1.0))
            earlier[node] += flow[node]
        longer: dict[tuple[int, tuple[int, ...]], float] = defaultdict(float)
        for (node, facts), weight in paths.items():
            for source, fact, share in incoming[node][:_BEAM]:
                longer[source, (fact, *facts) if fact >= 0 else facts] += weight * share
        flow, paths = earlier, dict(sorted(longer.items(), key=lambda item: -item[1])[:_BEAM])

    # Walks that differ only in going to and fro over the same facts are one piece of evidence.
    pieces: dict[tuple[int, ...], float] = defaultdict(float)
    for (start, facts), weight in paths.items():
        if facts and start == head:
            pieces[tuple(dict.fromkeys(facts))] += weight
    strongest = sorted(pieces.items(), key=lambda item: -item[1])[:_PIECES]
    return tuple(Evidence(min(weight, 1.0), facts) for facts, weight in strongest), dict(subgraph) if pieces else {}
