"""Fits a model's probabilities on validation facts: at the end of training, or again later."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

import numpy as np

from cogkr.core.calibration import MIN_FALSE_FACTS
from cogkr.data.dataset import Dataset, no_facts
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.tasks.names import translated
from cogkr.tasks.trained import Trained

log = logging.getLogger(__name__)


def calibrate(
    trained: Trained, graph: Graph, true: np.ndarray, data: Dataset, use_false_facts: bool, seconds: float = math.inf
) -> Trained:
    """Fit on `true`, which `graph` lacks, against the known-false facts of `data`: never against its test ones."""
    supplied = data.false_facts.get("valid", no_facts())
    false = _inside(np.concatenate([data.false_facts.get("train", no_facts()), supplied]), graph)
    base_rate = 0.5
    if not use_false_facts:
        false = no_facts()
    elif len(false) >= MIN_FALSE_FACTS and len(supplied) and len(data.valid):
        # Only a supplied validation split says how common true facts are among those asked about.
        base_rate = len(data.valid) / (len(data.valid) + len(supplied))
    elif 0 < len(false) < MIN_FALSE_FACTS:
        log.info(f"Calibrating on sampled negatives: known-false facts are used from {MIN_FALSE_FACTS} up.")
    seed = trained.training["seed"]
    return replace(
        trained, calibration=trained.calibration.fitted(trained.model, graph, true, false, base_rate, seed, seconds)
    )


def recalibrate(trained: Trained, data: Dataset, use_false_facts: bool) -> Trained:
    """Fit on the validation facts of `data`, or, if it has none, on those of its facts that were never learned."""
    data = translated(data, trained.catalog)
    true = unlearned(trained, data.valid if len(data.valid) else data.train)
    if not len(true):
        raise CogKRError("calibration needs true facts that the model was not trained on, and the data has none")
    stored = trained.graph.find(true)
    return calibrate(trained, trained.graph.without(stored[stored >= 0]), true, data, use_false_facts)


def unlearned(trained: Trained, facts: np.ndarray) -> np.ndarray:
    """The `facts` that the model can judge, and was not trained on."""
    facts = _inside(facts, trained.graph)
    return facts[~trained.has_learned(facts)]


def _inside(facts: np.ndarray, graph: Graph) -> np.ndarray:
    return facts[(facts < (graph.num_entities, graph.num_relations, graph.num_entities)).all(1)]
