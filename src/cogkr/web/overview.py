"""The graph's statistics, the record of training, and the top rules."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from fastapi import APIRouter

from cogkr.api import Reasoner
from cogkr.models.rules.table import NONE
from cogkr.tasks.held_rules import mined_table
from cogkr.tasks.names import fact_ids, fact_labels
from cogkr.tasks.rulebook import readable_rule
from cogkr.tasks.trained import Trained
from cogkr.web.lookup import Lookup

_RULES, _HUBS, _SAMPLES = 50, 10, 6


def _top_rules(trained: Trained) -> list[Any]:
    """Each relation's best, then its second best. General rules come first: one that names an entity says less."""
    if (table := mined_table(trained.model)) is None:
        return []
    rows, rules = table.ranked(), list[Any]()
    rows = rows[np.argsort(table.constant[rows] != NONE, stable=True)]
    for _ in range(2):
        firsts = np.sort(np.unique(table.head[rows] >> 1, return_index=True)[1])
        rules += table.rules(rows[firsts[:_RULES]])
        rows = np.delete(rows, firsts)
    return [readable_rule(rule, trained.catalog) for rule in rules[:_RULES]]


def _samples(trained: Trained) -> list[list[int]]:
    """Facts to ask about: of the relations that the model was trained for, or else each of another relation."""
    facts, rng = trained.graph.facts, np.random.default_rng(0)
    targeted = facts[np.isin(facts[:, 1], [*map(trained.catalog.relation, trained.training.get("targets", ()))])]
    drawn = rng.choice(targeted if len(targeted) else facts, 50)
    firsts = np.unique(drawn[:, 0 if len(targeted) else 1], return_index=True)[1]
    return drawn[np.sort(firsts)[:_SAMPLES]].tolist()


def summary(trained: Trained, lookup: Lookup) -> dict[str, Any]:
    graph, catalog = trained.graph, trained.catalog
    samples = _samples(trained)
    return {
        "info": Reasoner(trained).info,
        "median_degree": float(np.median(graph.degree)),
        "hubs": list(map(lookup.entity, np.argsort(-graph.degree, stable=True)[:_HUBS].tolist())),
        "relations": list(map(lookup.relation, range(graph.num_relations))),
        "rules": _top_rules(trained),
        "samples": [{"fact": fact_ids(catalog, fact), "labels": fact_labels(catalog, fact)} for fact in samples],
    }


def routes(trained: Trained, lookup: Lookup) -> APIRouter:
    router = APIRouter(tags=["Overview"])

    @router.get("/overview")
    @cache
    def overview() -> dict[str, Any]:
        """The graph's statistics, the record of training, and the top rules."""
        return summary(trained, lookup)

    return router
