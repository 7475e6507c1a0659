"""Keeps a list of new facts consistent with the graph and with itself, by the programme of the `ilp` method."""

from __future__ import annotations

import logging

import numpy as np

from cogkr.core.query import Query
from cogkr.graph.graph import directed
from cogkr.tasks.trained import Trained

log = logging.getLogger(__name__)

_CONSEQUENCE_COST = 1e-5  # of a fact that is not on the list, but that one on it implies


def pool_size(k: int) -> int:
    """How many of the likeliest facts to choose `k` consistent ones from."""
    return 4 * k + 2000


def consistent(trained: Trained, facts: np.ndarray, probabilities: np.ndarray, k: int) -> np.ndarray:
    """The places of the first `k` of those ranked facts that have the most probability in all, and break nothing."""
    from cogkr.models.ilp.config import MiningConfig
    from cogkr.models.ilp.constraints import Constraints
    from cogkr.models.ilp.programme import Programme
    from cogkr.models.ilp.types import Types, declared_types

    graph = trained.graph
    types = Types(graph, declared_types(trained.catalog))
    constraints = Constraints.mined(graph, types, MiningConfig())
    proposed = directed(facts, "tail")
    triples = np.concatenate([proposed, constraints.follow(proposed)[2]])
    gains = np.append(probabilities, np.full(len(triples) - len(facts), -_CONSEQUENCE_COST))
    programme = Programme(constraints, graph, types, Query.of(np.zeros(1), np.zeros(1)))
    accepted, _ = programme.decide(np.zeros(len(triples), np.int64), triples, gains, slack=None)
    kept = np.flatnonzero(accepted[: len(facts)])[:k]
    log.info(
        f"Left out {(kept[-1] + 1 if len(kept) == k else len(facts)) - len(kept):,} facts to keep the constraints "
        f"mined from the graph: {len(np.unique(constraints.admitted[:, 0])):,} of type, {constraints.single.sum():,} "
        f"of at most one answer, and {len(constraints.implications) // 2:,} of implication."
    )
    return kept
