"""Stored facts that look wrong. Each is judged from both its ends, with itself hidden."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import numpy as np

from cogkr.core import world
from cogkr.core.calibration import DEFAULT_WEIGHTS
from cogkr.core.features import COUNT, RISING, Contest, Habits, contests, relation_counts
from cogkr.core.logistic import fit_logistic, logistic
from cogkr.tasks.agreement import check_same
from cogkr.tasks.names import fact_ids, fact_labels
from cogkr.tasks.remembering import remembering
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.trained import Trained

_SAMPLE = 6000
_CHUNK = 2048
_TURNS = 4  # chunks that each of several processes judges before they compare notes
_USES = np.log1p([0, 1, 4, 16, 64, np.inf])  # how often the answer fills this role elsewhere counts in these bands
_REPLACING = 0.75
_UNUSUAL = 0.05
_SINGLE = 0.1  # a relation whose entities have a second answer less often than this should have one only


class _Judge:
    def __init__(self, trained: Trained, folder: Path | None) -> None:
        self.features = remembering(self._features, folder) if folder else self._features
        self.graph, self.model = trained.graph, trained.model.auditor(trained.catalog)
        self.habits = [Habits.of(self.graph, backwards) for backwards in (False, True)]
        self.counts = relation_counts(self.graph)

    def _features(self, facts: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Of each fact, as if the graph lacked fact `hidden`: itself, the one that it replaces, or -1 for none."""
        gone, sides = np.where(hidden[:, None] < 0, -1, self.graph.facts[hidden]), []
        for backwards, habits in zip((False, True), self.habits, strict=True):
            answers, own = facts[:, 2 * (not backwards)], np.empty((len(facts), COUNT))
            for contest, rows in contests(self.model, self.graph, habits, facts, backwards, hidden):
                own[rows] = contest.features(answers[rows])
            uses = self.counts[answers, 2 * facts[:, 1] + (not backwards)] - (gone[:, 2 * (not backwards)] == answers)
            sides += [own, np.clip(np.log1p(uses)[:, None], _USES[:-1], _USES[1:]) - _USES[:-1]]
        return np.hstack(sides)

    def corrupted(self, facts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`facts` with one end swapped: for one that the relation uses, by frequency or not, or for any entity.

        An error may take a true fact's place or stand beside it, so each comes with the id that it replaces, or -1.
        """
        graph, wrong, rows = self.graph, facts.copy(), np.arange(len(facts))
        backwards, manner = rng.integers(2, size=len(facts)), rng.random(len(facts))
        asked, ends = 2 * facts[:, 1] + backwards, rng.integers(graph.num_entities, size=len(facts))
        frequent, used = (
            graph.facts[graph.drawn(rng, facts[:, 1]), 2 * (1 - backwards)],
            graph.drawn_answers(rng, asked),
        )
        wrong[rows, 2 * (1 - backwards)] = np.select([manner < 0.45, manner > 0.55], [frequent, used], ends)
        replaced, false = np.where(rng.random(len(facts)) < _REPLACING, graph.find(facts), -1), graph.find(wrong) < 0
        return wrong[false], replaced[false]

    def verdict(self, fact: np.ndarray) -> tuple[str | None, np.ndarray | None]:
        """What a stored fact conflicts with, and a likelier fact that keeps one of its ends."""
        sides = [next(contests(self.model, self.graph, self.habits[b], fact[None], bool(b)))[0] for b in (0, 1)]
        replacements = [self._replacement(fact, contest, place) for contest, place in zip(sides, (2, 0), strict=True)]
        suggestion = max(replacements, key=lambda pair: pair[0])[1]
        for contest, habits in zip(sides, self.habits, strict=True):
            edges = slice(*self.graph.edges.offsets[contest.head : contest.head + 2])
            others = self.graph.edges.relation[edges][self.graph.edges.fact[edges] != self.graph.find(fact[None])]
            if len(others) and not len(contest.known) and habits.fit(contest.relation, others) < _UNUSUAL:
                return "type", suggestion
        for contest, habits in zip(sides, self.habits, strict=True):
            if len(contest.known) and habits.repeats[contest.relation] < _SINGLE:
                return "cardinality", suggestion
        return None if suggestion is None else "better answer", suggestion

    def _replacement(self, fact: np.ndarray, contest: Contest, place: int) -> tuple[float, np.ndarray | None]:
        leader, better = contest.leaders(1), fact.copy()
        if not len(leader) or contest.scores[leader] <= contest.scores[fact[[place]]]:
            return -np.inf, None
        better[place] = leader[0]
        return float(contest.features(leader)[0] @ DEFAULT_WEIGHTS), better


def audit(
    trained: Trained,
    k: int,
    relations: list[str],
    on_progress: Callable[[int, int], None] | None,
    folder: Path | None = None,
) -> Table:
    """A fact's probability comes from a regression that tells the stored facts from corrupted copies of them.

    It sees how often each end fills its role elsewhere, so it does not take a rare fact for a wrong one. With a
    `folder` to keep its progress in, a run skips the work that a stopped one did.
    """
    check_same(model=trained, options=(k, relations))
    check_count(k)
    catalog, graph, rng = trained.catalog, trained.graph, np.random.default_rng(0)
    wanted = [catalog.relation(name) for name in relations]
    facts = rng.permutation(graph.facts[np.isin(graph.facts[:, 1], wanted)] if wanted else graph.facts)
    keys = ["fact", "labels", "probability", "conflict", "suggestion", "suggestion_labels"]
    if not len(facts):
        return Table(keys)
    judge = _Judge(trained, folder)
    true, (false, replaced) = facts[:_SAMPLE], judge.corrupted(rng.choice(facts, min(_SAMPLE, 4 * len(facts))), rng)
    examples = np.concatenate([true, false])
    hidden, truth = np.concatenate([graph.find(true), replaced]), np.arange(len(examples)) < len(true)
    total = len(facts) + len(false)

    def judged(chosen: np.ndarray, hidden: np.ndarray, done: int) -> Iterator[np.ndarray]:
        def chunk(start: int) -> np.ndarray:
            return judge.features(chosen[start : start + _CHUNK], hidden[start : start + _CHUNK])

        starts = range(0, len(chosen), _CHUNK)
        for start, features in zip(starts, world.mapped(chunk, starts, _TURNS), strict=True):
            yield features
            if on_progress:
                on_progress(2 * (done + min(start + _CHUNK, len(chosen))), 2 * total)

    features = np.concatenate(list(judged(examples, hidden, 0)))
    default = np.tile(np.pad(DEFAULT_WEIGHTS / 2, (0, len(_USES) - 1)), 2)
    rising = np.tile(np.arange(len(default) // 2) < RISING, 2)
    importance = np.where(truth, 1, len(true) / max(len(false), 1))
    fit = fit_logistic(features, examples[:, 1], truth, importance, graph.num_relations, default, rising)

    parts = [logistic(features[truth], true[:, 1], **fit)]
    rest = facts[_SAMPLE:]
    for start, chunk in zip(count(0, _CHUNK), judged(rest, graph.find(rest), len(examples))):
        parts.append(logistic(chunk, rest[start : start + _CHUNK, 1], **fit))
    probabilities, rows = np.concatenate(parts), []
    for place in np.argsort(probabilities, kind="stable")[:k]:
        fact, (conflict, better) = facts[place].tolist(), judge.verdict(facts[place])
        named = [None if better is None else names(catalog, better.tolist()) for names in (fact_ids, fact_labels)]
        rows.append(
            [fact_ids(catalog, fact), fact_labels(catalog, fact), float(probabilities[place]), conflict, *named]
        )
    return Table(keys, rows)
