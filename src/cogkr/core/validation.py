"""Validation during training: the best state so far, and whether training still gains."""

from __future__ import annotations

import time

import numpy as np

from cogkr.core import world
from cogkr.core.model import Model
from cogkr.core.ranking import rank_triples
from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import directed

_MAX_QUERIES = 2048
_FEWEST, _CHUNK = 2, 128
_TRUSTED = 64  # fewer queries than this never overrule the later state
_STRETCH = 5  # a slow model may take this many allowances for its first chunk


class Validator:
    """Ranks one fixed sample of validation queries, so that any two checks can be compared pair by pair."""

    def __init__(self, model: Model, data: TrainingSet) -> None:
        self.model = model
        self.data = data
        self.triples = np.random.default_rng(data.seed).permutation(directed(data.valid))[:_MAX_QUERIES]
        self.best_state: dict[str, np.ndarray] = {}
        self.best = np.empty(0)  # reciprocal ranks of the best check
        self.last_gain = np.empty(0)  # those of the last check that was a clear gain
        self.stale = 0  # checks since that one

    @property
    def crawling(self) -> bool:
        """Whether the model is so slow that the first check had time for only a few queries."""
        return len(self.best) < min(_TRUSTED, len(self.triples))

    def check(self, allowance: float) -> float:
        """Validate the model, and keep its state if it is the best. The first check sizes the sample to `allowance`."""
        ranks = self._ranks(self.triples[: len(self.best)]) if len(self.best) else self._first_ranks(allowance)
        current = 1 / ranks
        if not len(self.best) or _clearly_above(current, self.last_gain):
            self.last_gain, self.stale = current, 0
        else:
            self.stale += 1
        # Within the sample's noise the later state wins: it has seen more data, at a lower learning rate.
        if self.crawling or not _clearly_above(self.best, current):
            self.best_state = self.model.arrays()
        if not len(self.best) or current.mean() > self.best.mean():
            self.best = current
        return float(current.mean())

    def _ranks(self, triples: np.ndarray) -> np.ndarray:
        graph, known = self.data.graph, self.data.known  # by rows, as a check may be a single batch
        return world.by_rows(lambda own: [rank_triples(self.model, graph, own, known)], triples)[0]

    def _first_ranks(self, allowance: float) -> np.ndarray:
        ranks = self._ranks(self.triples[:_FEWEST])  # off the clock, as it may compile kernels
        start = time.monotonic()
        while len(ranks) < len(self.triples):
            spent = world.agreed(time.monotonic() - start)
            if spent > (allowance if len(ranks) >= _CHUNK else max(_STRETCH * allowance, 0.5)):
                break
            ranks = np.append(ranks, self._ranks(self.triples[len(ranks) :][: min(len(ranks), _CHUNK)]))
        return ranks


def _clearly_above(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the mean paired difference exceeds its standard error."""
    difference = first - second
    return bool(difference.mean() > difference.std() / np.sqrt(len(difference)))
