"""Follows an answer's score back through the steps of a search, to the paths that carried it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cogkr.core.explanation import PIECES, Evidence

_BEAM = 48
_LEAST_WEIGHT = 1e-4


class Hop(NamedTuple):
    """The edges of one step of one query. A negative fact means staying at a node, as does having no edge.

    `weight` is what the target owes to the edge, on any scale: it is divided by the sum over the target's edges.
    """

    source: np.ndarray
    target: np.ndarray
    fact: np.ndarray
    weight: np.ndarray


class _Path(NamedTuple):
    nodes: tuple[int, ...]
    facts: tuple[int, ...]

    def after(self, source: int, fact: int, cycle: bool) -> _Path:
        """This path, reached from `source`. A detour is cut out, unless it is the `cycle` that is being explained."""
        if fact < 0:
            return self
        if source in (self.nodes[:-1] if cycle else self.nodes):
            start = self.nodes.index(source)
            return _Path(self.nodes[start:], self.facts[start:])
        return _Path((source, *self.nodes), (fact, *self.facts))


def trace(hops: list[Hop], head: int, answer: int) -> tuple[tuple[Evidence, ...], dict[int, float]]:
    """The strongest paths from the head to `answer`, and the share of the flow through each fact.

    A walk with a detour adds its weight to the path without it. The detour's facts keep their share of the flow.
    """
    flow = {answer: 1.0}
    paths = {_Path((answer,), ()): 1.0}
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
        longer: dict[_Path, float] = defaultdict(float)
        for path, weight in paths.items():
            for source, fact, share in incoming[path.nodes[0]][:_BEAM]:
                longer[path.after(source, fact, cycle=head == answer)] += weight * share
        flow, paths = earlier, dict(sorted(longer.items(), key=lambda item: -item[1])[:_BEAM])

    complete = [(path.facts, weight) for path, weight in paths.items() if path.facts and path.nodes[0] == head]
    evidence = tuple(Evidence(min(weight, 1.0), tuple(dict.fromkeys(facts))) for facts, weight in complete[:PIECES])
    return evidence, dict(subgraph) if evidence else {}
