"""Turns any method's scores into the probability that a fact is true. See docs/probabilities.md."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cogkr.core import world
from cogkr.core.features import COUNT, RISING, Contest, Habits, contests, questions, scored
from cogkr.core.logistic import STRAIGHT, fit_logistic, logistic
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.ranking import DIVERGED, batch_size
from cogkr.errors import CogKRError
from cogkr.graph import Graph

MIN_FALSE_FACTS = 20
_MAX_FACTS = 2048
_CHUNK = 32
_GRACE = 2.0  # seconds that a first chunk may take, whatever the budget
DEFAULT_WEIGHTS = np.array([0.25, 0.3, 0.25, 0.2, 0.3, 0.2, 0.2, 0.0, 1.7, 0.4, 0.0, 0.6, 0.7])
"""The weights before any fit, and those that a fit on few facts stays near."""
_HARD_RANKS = 64
_POOL = 1_000_000

# The kinds of example, and each one's share of the false ones, without known-false facts and with them.
_TRUE, _KNOWN_FALSE, _HARD, _USUAL_TAIL, _ANY_TAIL, _OTHER_HEAD, _HOPELESS, _ONE_MORE = range(8)
_SAMPLED_MIX = np.array([0, 0, 0.2, 0.2, 0.1, 0.2, 0.1, 0.2])
_KNOWN_MIX = np.array([0, 0.9, 0, 0, 0.03, 0, 0.07, 0])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic model over `Contest.features`, which never falls as the score rises within a query."""

    habits: Habits
    weights: np.ndarray  # float64 [COUNT]
    biases: np.ndarray  # float64 [relations]
    curve: np.ndarray = field(default_factory=STRAIGHT.copy)
    summary: dict[str, Any] = field(default_factory=lambda: {"fitted_on": "default", "base_rate": 0.5, "facts": 0})

    @staticmethod
    def default(graph: Graph) -> Calibration:
        return Calibration(Habits.of(graph), DEFAULT_WEIGHTS, np.zeros(graph.num_relations))

    def of_tails(self, contest: Contest, tails: np.ndarray) -> np.ndarray:
        probabilities = logistic(contest.features(tails), contest.relation, self.weights, self.biases, self.curve)
        if np.isnan(probabilities).any():  # from an infinite score
            raise CogKRError(DIVERGED)
        return probabilities

    def of_facts(self, model: Model, graph: Graph, facts: np.ndarray) -> np.ndarray:
        """The probability of each fact [n, 3]. A stored one is judged with itself hidden."""
        (asked, groups), size = questions(graph, facts), batch_size(graph, model.dense)

        def batch(start: int) -> np.ndarray:
            run = slice(start, start + size)
            judged = zip(scored(model, graph, self.habits, asked[run]), groups[run], strict=True)
            return np.concatenate([self.of_tails(contest, facts[rows, 2]) for contest, rows in judged])

        probabilities, parts = np.empty(len(facts)), world.mapped(batch, range(0, len(asked), size))
        probabilities[np.concatenate(groups)] = np.concatenate([np.empty(0), *parts])
        return probabilities

    def of_sampled(self, model: Model, graph: Graph, true: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`true` facts, and false ones in the mix that a fit samples: each one's probability, truth and weight."""
        sampler = _Sampler(model, graph, self.habits, true, np.random.default_rng(0))
        sampler.add(true, None)
        features, relations, kinds = sampler.gathered()
        weights = np.where(kinds == _TRUE, 1, _SAMPLED_MIX[kinds] / np.bincount(kinds)[kinds])
        return logistic(features, relations, self.weights, self.biases, self.curve), kinds == _TRUE, weights

    def fitted(
        self,
        model: Model,
        graph: Graph,
        true: np.ndarray,
        false: np.ndarray,
        base_rate: float = 0.5,
        seed: int = 0,
        seconds: float = math.inf,
    ) -> Calibration:
        """Fit on `true` facts that the model never saw, against known-`false` ones, or else against sampled ones."""
        began = time.monotonic()
        supplied = len(false) >= MIN_FALSE_FACTS
        sampler = _Sampler(model, graph, self.habits, true, np.random.default_rng(seed))
        true, false = (sampler.rng.permutation(facts)[:_MAX_FACTS] for facts in (true, false))
        done, count = 0, min(len(true), len(false)) if supplied else len(true)
        while done < count:
            start, done = done, done + min(max(done, 2), _CHUNK)  # few at first, in case the model is slow
            some_true, some_false = (
                part[start * len(part) // count : done * len(part) // count] for part in (true, false)
            )
            sampler.add(some_true, some_false if supplied else None)
            if time.monotonic() - began > (seconds if done >= _CHUNK else max(seconds, _GRACE)):
                break
        features, relations, kinds = sampler.gathered()
        counts = np.bincount(kinds, minlength=len(_KNOWN_MIX))
        shares = (_KNOWN_MIX if supplied else _SAMPLED_MIX) * (counts > 0)
        shares *= (1 - base_rate) / max(shares.sum(), 1e-9)
        shares[_TRUE] = base_rate
        importance = (2 * counts[_TRUE] * shares / np.maximum(counts, 1))[kinds]
        rising = np.arange(COUNT) < RISING
        fit = fit_logistic(
            features, relations, kinds == _TRUE, importance, graph.num_relations, DEFAULT_WEIGHTS, rising
        )
        source = "known-false facts" if supplied else "sampled negatives"
        summary = {"fitted_on": source, "base_rate": base_rate, "facts": int(counts[_TRUE])}
        return replace(self, **fit, summary=summary)


class _Sampler:
    """Gathers (features, relations, kinds) of true facts and of false ones like them."""

    def __init__(self, model: Model, graph: Graph, habits: Habits, true: np.ndarray, rng: np.random.Generator) -> None:
        self.model, self.graph, self.habits, self.rng = model, graph, habits, rng
        self.examples: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.true = Graph(true, graph.num_entities, graph.num_relations)
        # To draw from: the true facts of these relations, or a sample of a huge graph's.
        stored = graph.facts[:: len(graph) // _POOL + 1]
        self.pool = self.true.with_facts(stored[np.isin(stored[:, 1], true[:, 1])])
        facts = self.pool.facts
        self._questions = facts[np.diff(facts[:, :2], axis=0, prepend=-1).any(1)]  # a fact for each (head, relation)

    def add(self, true: np.ndarray, false: np.ndarray | None) -> None:
        groups = {_TRUE: true, _ANY_TAIL: self._changed(true, 2, self._anyone(len(true)))}
        groups[_HOPELESS] = self._changed(true, 0, self._anyone(len(true)))[::3]
        if false is None:
            groups[_HARD] = true
            questions = self.rng.choice(self._questions, len(true))
            # The head holds the tail's place: with a stored tail there, that fact would be hidden.
            groups[_ONE_MORE] = self._changed(questions, 2, questions[:, 0])
            groups[_USUAL_TAIL] = self._changed(true, 2, self._alike(true)[:, 2])
            groups[_OTHER_HEAD] = self._changed(true, 0, self._alike(true)[:, 0])
        else:
            groups[_KNOWN_FALSE] = false
        facts = np.concatenate(list(groups.values()))
        kinds = np.repeat(list(groups), [len(group) for group in groups.values()])
        for contest, rows in contests(self.model, self.graph, self.habits, facts):
            tails, kind = facts[rows, 2], kinds[rows]
            guessed = np.isin(kind, (_HARD, _HOPELESS, _ONE_MORE))
            if guessed.any():
                tails[guessed] = self._guesses(contest, np.where(kind[guessed] == _HARD, _HARD_RANKS, 1))
            made = self._changed(facts[rows], 2, tails)
            kept = ((self.graph.find(made) < 0) & (self.true.find(made) < 0)) | (kind == _TRUE)
            self.examples.append((contest.features(tails[kept]), facts[rows[kept], 1], kind[kept]))

    def gathered(self) -> list[np.ndarray]:
        return [np.concatenate(column) for column in zip(*self.examples, strict=True)]

    def _guesses(self, contest: Contest, depths: np.ndarray) -> np.ndarray:
        """For each depth, one of that many best answers not known to be true, at a log-uniform rank."""
        asked = Query.of(np.array([contest.head]), np.array([2 * contest.relation]))
        known = np.concatenate([asked.known(graph)[1] for graph in (self.graph, self.true)])
        if not len(top := contest.scores.best(int(depths.max()), known)):  # any tail is then dropped as true
            return np.zeros(len(depths), int)
        return top[(np.minimum(depths, len(top)) ** self.rng.random(len(depths))).astype(int) - 1]

    def _anyone(self, count: int) -> np.ndarray:
        return self.rng.integers(self.graph.num_entities, size=count)

    def _alike(self, facts: np.ndarray) -> np.ndarray:
        """For each fact, a random one of the same relation."""
        return self.pool.facts[self.pool.drawn(self.rng, facts[:, 1])]

    def _changed(self, facts: np.ndarray, column: int, entities: np.ndarray) -> np.ndarray:
        changed = facts.copy()
        changed[:, column] = entities
        return changed


def classification(true: np.ndarray, false: np.ndarray, bins: int = 10) -> dict[str, float]:
    """How well the probabilities of true and of false facts tell them apart, and how honest they are."""
    probabilities = np.concatenate([true, false])
    truth = np.arange(len(probabilities)) < len(true)
    errors = np.bincount(np.minimum((probabilities * bins).astype(int), bins - 1), probabilities - truth)
    beaten = np.searchsorted(np.sort(false), true, "left") + np.searchsorted(np.sort(false), true, "right")
    return {
        "ece": float(np.abs(errors).sum() / len(probabilities)),
        "auroc": float(beaten.mean() / (2 * len(false))),
        "accuracy": float(np.mean((probabilities >= 0.5) == truth)),
    }
