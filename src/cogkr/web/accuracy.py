"""Accuracy and calibration, on a sample of facts that the model never learned."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
from fastapi import APIRouter

from cogkr.core import calibration
from cogkr.data.dataset import Dataset, no_facts
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.tasks.calibrate import unlearned
from cogkr.tasks.evaluate import evaluate
from cogkr.tasks.names import translated
from cogkr.tasks.trained import Trained
from cogkr.web.jobs import Jobs

_RANKED, _CALIBRATED, _BINS = 3000, 600, 10
Judged = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each fact: its probability, whether it is true, and its weight."""


def _against_known(trained: Trained, graph: Graph, true: np.ndarray, false: np.ndarray) -> Judged:
    chances = trained.calibration.of_facts(trained.model, graph, np.vstack([true, false]))
    return chances, np.arange(len(chances)) < len(true), np.ones(len(chances))


def _reliability(trained: Trained, true: np.ndarray, false: np.ndarray) -> dict[str, Any]:
    """How often facts of each probability are true, where true facts have the base rate that probabilities assume."""
    places, known = trained.graph.find(true), len(false) >= calibration.MIN_FALSE_FACTS
    graph, rate = trained.graph.without(places[places >= 0]), trained.calibration.summary["base_rate"]
    chances, truth, weights = (
        _against_known(trained, graph, true, false)
        if known
        else trained.calibration.of_sampled(trained.model, graph, true)
    )
    weights *= np.where(truth, rate / weights[truth].sum(), (1 - rate) / (weights[~truth].sum() or 1))
    bins = np.minimum((chances * _BINS).astype(int), _BINS - 1)
    mass, stated, found = (np.bincount(bins, weights * part) for part in (1, chances, truth))
    return {
        "against": "known-false facts" if known else "sampled negatives",
        "ece": float(np.abs(stated - found).sum()),
        "bins": [
            {"probability": stated[b] / mass[b], "true": found[b] / mass[b], "facts": int((bins == b).sum())}
            for b in np.flatnonzero(mass)
        ],
    }


def measure(trained: Trained, given: Dataset | None) -> dict[str, Any]:
    """The facts come from the last split of the `given` data, or else from the model's own graph."""
    data = Dataset(trained.catalog, trained.graph.facts) if given is None else translated(given, trained.catalog)
    split = "test" if len(data.test) else "valid" if len(data.valid) else "train"
    rng, both = np.random.default_rng(0), (getattr(data, split), data.false_facts.get(split, no_facts()))
    true, false = (rng.permutation(unlearned(trained, facts))[:_RANKED] for facts in both)
    if not len(true):
        where = "the model file holds" if given is None else "the data has"
        raise CogKRError(f"{where} no facts that the model was not trained on; give test facts to `cogkr serve --data`")
    every = np.concatenate([data.train, data.valid, data.test])
    ranking = evaluate(trained, Dataset(data.catalog, every, test=true), by="relation")
    return {
        **{key: ranking[key] for key in ("mrr", "hits@1", "hits@10", "popularity", "facts", "by_relation")},
        "split": "held-out" if split == "train" else split,
        "calibration": _reliability(trained, true[:_CALIBRATED], false[:_CALIBRATED]),
    }


def routes(data: Dataset | None, jobs: Jobs) -> APIRouter:
    router = APIRouter(tags=["Overview"])
    parts = () if data is None else (data.train, data.valid, data.test, *data.false_facts.values())
    name = "accuracy " + hashlib.sha256(b"|".join(part.tobytes() for part in parts)).hexdigest()

    @router.get("/accuracy")
    def show_accuracy() -> dict[str, Any]:
        """A job, like a queue. Its result has the metrics, by relation too, and the calibration."""
        return jobs.status(name)

    @router.post("/accuracy")
    def measure_accuracy() -> dict[str, Any]:
        jobs.start(name, lambda shared, *_: measure(shared, data))
        return jobs.status(name)

    return router
