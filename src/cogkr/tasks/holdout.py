"""Which of the user's facts a model learns from, and which validate it and calibrate it."""

from __future__ import annotations

import hashlib
import json
import logging
from dataclasses import dataclass, replace

import numpy as np

from cogkr.core.stage import TrainingSet
from cogkr.data import split
from cogkr.data.dataset import Dataset, no_facts
from cogkr.errors import CogKRError
from cogkr.graph import Graph

log = logging.getLogger(__name__)

_FEWEST, _MOST = 5, 2000


@dataclass(frozen=True, eq=False)
class Holdout:
    """`graph` is what the saved model reasons over: the training graph, with any held-out facts put back."""

    training: TrainingSet
    graph: Graph
    fingerprint: str

    @property
    def held_out(self) -> int:
        return len(self.graph) - len(self.training.graph)


def hold_out(data: Dataset, targets: tuple[int, ...], seed: int, by_example: bool = False) -> Holdout:
    graph = data.graph("train")
    if not len(graph):
        raise CogKRError("the data has no training facts")
    for target in targets:
        if target not in graph.facts[:, 1]:
            raise CogKRError(f"the target {data.catalog.relations[target]!r} has no training facts")
    valid = _of_targets(data.graph("valid").facts, targets)
    unseen = ~np.isin(valid[:, 1], graph.facts[:, 1])
    if by_example:  # a relation with no training facts is shown by its first one
        listed = data.tasks.get("valid", valid)
        first = listed[np.unique(listed[:, 1], return_index=True)[1]]
        graph = graph.with_facts(first[np.isin(first[:, 1], valid[unseen, 1])])
    else:
        valid = valid[~unseen]
    valid, learning = valid[graph.find(valid) < 0], graph
    if not len(valid):
        valid = _drawn(data, graph, targets, seed)
        learning = graph.without(graph.find(valid))
        valid = _of_targets(valid, targets)  # their twins of other relations are held out, but not asked about
    digest = hashlib.sha256(json.dumps([list(data.catalog.entities), list(data.catalog.relations)]).encode())
    for facts in (learning.facts, valid):
        digest.update(np.ascontiguousarray(facts, np.int32).data)
    return Holdout(TrainingSet(learning, valid, targets, seed), graph, digest.hexdigest())


def _of_targets(facts: np.ndarray, targets: tuple[int, ...]) -> np.ndarray:
    return facts[np.isin(facts[:, 1], targets)] if targets else facts


def _drawn(data: Dataset, graph: Graph, targets: tuple[int, ...], seed: int) -> np.ndarray:
    """A tenth of a small graph's facts, or a twentieth of a larger one's, up to a cap."""
    total = len(_of_targets(graph.facts, targets))
    share = min(max(0.05, min(0.1, 200 / total)), _MOST / total)
    unsplit = replace(data, train=graph.facts, valid=no_facts(), test=no_facts(), false_facts={})
    names = [data.catalog.relations[target] for target in targets]
    valid = split(unsplit, valid=share, test=0, seed=seed, targets=names).valid
    if len(valid) >= _FEWEST:
        return valid
    log.warning(
        "The graph is too small or too sparse to hold facts out without leaving entities with none. "
        "Training on all of it, so there are no metrics, and probabilities use default weights."
    )
    return no_facts()
