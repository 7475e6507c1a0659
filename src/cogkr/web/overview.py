"""What the overview shows: the graph, the training, the rules, and accuracy on facts that the model never learned."""

from __future__ import annotations

import hashlib
from functools import cache
from typing import Any

import numpy as np
from fastapi import APIRouter

from cogkr.api import Reasoner
from cogkr.core import calibration
from cogkr.core.logistic import logistic
from cogkr.data.dataset import Dataset, no_facts
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.models.rules.model import Rules
from cogkr.models.rules.table import NONE
from cogkr.tasks import evaluate
from cogkr.tasks.explain import readable_rule
from cogkr.tasks.names import fact_ids, fact_labels, translated
from cogkr.tasks.trained import Trained
from cogkr.web.jobs import Jobs
from cogkr.web.lookup import Lookup

_RULES, _HUBS, _SAMPLES = 20, 10, 6
_RANKED, _CALIBRATED, _BINS = 3000, 600, 10


def _top_rules(trained: Trained) -> list[Any]:
    """General rules come first: one that names an entity is often surer, and says less."""
    tables = [member.table for member in trained.model.modules() if isinstance(member, Rules)]
    rules = (rule for table in tables for rule in table.rules(np.argsort(table.constant != NONE, stable=True)[:_RULES]))
    return [readable_rule(rule, trained.catalog) for rule in rules]


def summary(trained: Trained, lookup: Lookup) -> dict[str, Any]:
    graph, catalog = trained.graph, trained.catalog
    drawn = np.random.default_rng(0).choice(graph.facts, 50)
    samples = drawn[np.sort(np.unique(drawn[:, 1], return_index=True)[1])[:_SAMPLES]].tolist()
    return {
        "info": Reasoner(trained).info,
        "median_degree": float(np.median(graph.degree)),
        "hubs": list(map(lookup.entity, np.argsort(-graph.degree, stable=True)[:_HUBS].tolist())),
        "relations": list(map(lookup.relation, range(graph.num_relations))),
        "rules": _top_rules(trained),
        "samples": [{"fact": fact_ids(catalog, fact), "labels": fact_labels(catalog, fact)} for fact in samples],
    }


class HeldOut:
    """A sample of the facts that the weights never saw: from the last split of `data`, or else from the graph."""

    def __init__(self, trained: Trained, data: Dataset | None) -> None:
        own = data is None
        data = Dataset(trained.catalog, trained.graph.facts) if data is None else translated(data, trained.catalog)
        split = "test" if len(data.test) else "valid" if len(data.valid) else "train"
        sizes, rng = (trained.graph.num_entities, trained.graph.num_relations), np.random.default_rng(0)

        def sample(facts: np.ndarray) -> np.ndarray:
            facts = facts[(facts < (*sizes, sizes[0])).all(1)]
            return rng.permutation(facts[~trained.has_learned(facts)])[:_RANKED]

        self.true, self.false = sample(getattr(data, split)), sample(data.false_facts.get(split, no_facts()))
        if not len(self.true):
            where = "the model file holds no" if own else "the data has no"
            raise CogKRError(
                f"{where} facts that the model was not trained on; give test facts to `cogkr serve --data`"
            )
        self.split = "held-out" if split == "train" else split
        self.data = Dataset(data.catalog, np.concatenate([data.train, data.valid, data.test]), test=self.true)


def _reliability(trained: Trained, held: HeldOut) -> dict[str, Any]:
    """How often facts of each probability are true, where true facts have the base rate that probabilities assume."""
    fit, places = trained.calibration, trained.graph.find(held.true)
    graph, true = trained.graph.without(places[places >= 0]), held.true[:_CALIBRATED]
    known_false = len(held.false) >= calibration.MIN_FALSE_FACTS
    if known_false:
        false = held.false[:_CALIBRATED]
        chances, truth = fit.of_facts(trained.model, graph, np.vstack([true, false])), np.arange(len(true) + len(false))
        truth, weights = truth < len(true), np.ones(len(chances))
    else:
        chances, truth, weights = _against_sampled(trained, graph, true)
    rate = fit.summary["base_rate"]
    weights = weights * np.where(truth, rate / weights[truth].sum(), (1 - rate) / (weights[~truth].sum() or 1))
    bins = np.minimum((chances * _BINS).astype(int), _BINS - 1)
    counts, mass, stated, found = (
        np.bincount(bins, part) for part in (None, weights, weights * chances, weights * truth)
    )
    return {
        "against": "known-false facts" if known_false else "sampled negatives",
        "ece": float(np.abs(stated - found).sum()),
        "bins": [
            {"probability": stated[b] / mass[b], "true": found[b] / mass[b], "facts": int(counts[b])}
            for b in np.flatnonzero(mass)
        ],
    }


def _against_sampled(trained: Trained, graph: Graph, true: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(probabilities, truth, weights) of `true` and of false facts in the mix that calibration is fitted on."""
    fit, known = trained.calibration, trained.graph.with_facts(true)
    sampler = calibration._Sampler(trained.model, graph, fit.habits, known, np.random.default_rng(0))
    sampler.add(true, None)
    features, relations, kinds = (np.concatenate(column) for column in zip(*sampler.examples, strict=True))
    truth = kinds == calibration._TRUE
    weights = np.where(truth, 1, calibration._SAMPLED_MIX[kinds] / np.bincount(kinds)[kinds])
    return logistic(features, relations, fit.weights, fit.biases, fit.curve), truth, weights


def accuracy(trained: Trained, data: Dataset | None) -> dict[str, Any]:
    held = HeldOut(trained, data)
    ranking = evaluate.evaluate(trained, held.data, by="relation")
    metrics = {key: ranking[key] for key in ("mrr", "hits@1", "hits@10", "popularity", "facts", "by_relation")}
    return {**metrics, "split": held.split, "calibration": _reliability(trained, held)}


def routes(trained: Trained, data: Dataset | None, lookup: Lookup, jobs: Jobs) -> APIRouter:
    router = APIRouter(tags=["Overview"])
    parts = () if data is None else (data.train, data.valid, data.test, *data.false_facts.values())
    name = "accuracy " + hashlib.sha256(b"|".join(part.tobytes() for part in parts)).hexdigest()

    @router.get("/overview")
    @cache
    def overview() -> dict[str, Any]:
        """The graph's statistics, the record of training, and the top rules."""
        return summary(trained, lookup)

    @router.get("/accuracy")
    def show_accuracy() -> dict[str, Any]:
        """A job, like a queue. Its result has the metrics, by relation too, and the calibration."""
        return jobs.status(name)

    @router.post("/accuracy")
    def measure_accuracy() -> dict[str, Any]:
        jobs.start(name, lambda shared, _: accuracy(shared, data))
        return jobs.status(name)

    return router
