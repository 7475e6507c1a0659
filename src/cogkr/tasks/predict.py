"""The likeliest answers to a question with one part missing, and the probabilities of given facts.

A fact's probability always comes from its tail query, so that it is the same wherever the fact is shown.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from cogkr.core.features import Contest
from cogkr.core.query import Query
from cogkr.core.ranking import checked_relation_scores, checked_scores
from cogkr.core.scores import DenseScores, Row
from cogkr.errors import CogKRError
from cogkr.graph.graph import among
from cogkr.tasks.bars import Bars
from cogkr.tasks.explain import reasons
from cogkr.tasks.names import Fact, Names, entity_mask, fact_ids, fact_indices, fact_labels, listed
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.trained import Trained

Parts = tuple[str | None, str | None, str | None]
"""(head, relation, tail), with None for the part to predict."""

_NEAR_TIE = 1e-4  # well above the rounding by which a score can differ from one batch to another


class Question:
    """Making one checks it, and looks up its names. With `stored`, up to `k` stored answers join the `k` new ones."""

    new: np.ndarray | None = None
    """What a new answer must be one of, if not any entity. It must also be none of `barred`."""

    def __init__(
        self,
        trained: Trained,
        parts: Parts,
        k: int,
        types: Names,
        candidates: Names | None,
        bars: Bars,
        stored: bool = False,
    ) -> None:
        if parts.count(None) != 1:
            hint = "; `explain` judges a whole fact" * (None not in parts)
            raise CogKRError(f"give exactly two of --head, --relation and --tail{hint}")
        check_count(k)
        catalog, missing = trained.catalog, parts.index(None)
        finders = (catalog.entity, catalog.relation, catalog.entity)
        given = np.array([0 if name is None else find(str(name)) for name, find in zip(parts, finders, strict=True)])
        self.trained, self.given, self.missing, self.k, self.stored = trained, given, missing, k, stored
        self.graph, barred = bars.apply(trained, [given[place] for place in (0, 2) if place != missing])
        if missing == 1:
            allowed = _relations(trained, types, candidates)
            known = trained.graph.find(self._completed(allowed)) >= 0
            self.new, self.known, self.barred = allowed[~known], allowed[known], barred[:0]
            return
        self.query = query = Query.of(given[[2 - missing]], 2 * given[[1]] + (missing == 0))
        masks = [entity_mask(catalog, types=types)] if listed(types) else []
        if candidates is not None:
            masks.append(entity_mask(catalog, candidates))
        elif not trained.graph.loops[given[1]]:  # an entity is then no answer to its own question
            barred = np.append(barred, query.heads)
        known = query.known(trained.graph)[1]
        self.barred, self.known = np.concatenate([barred, known]), known[~among(known, np.sort(barred))]
        if masks:
            self.new = np.flatnonzero(mask := np.all(masks, 0))
            self.known = self.known[mask[self.known]]

    def _completed(self, answers: np.ndarray) -> np.ndarray:
        facts = np.tile(self.given, (len(answers), 1))
        facts[:, self.missing] = answers
        return facts

    def _leaders(self, scores: Row | None, new: bool, count: int) -> np.ndarray:
        """The best of the new answers, or of the stored ones. Without scores, all of them."""
        answers, barred = (self.new, self.barred) if new else (self.known, self.barred[:0])
        return np.asarray(answers) if scores is None else scores.best(count, barred, answers)

    def _ranked(self, scores: Row | None, new: bool) -> list[tuple[list[int], float]]:
        """The `k` likeliest answers, as facts with their probabilities."""
        calibration, (head, relation, _) = self.trained.calibration, self.given.tolist()
        facts = self._completed(self._leaders(scores, new, self.k))
        if scores is not None and self.missing == 2 and new and len(facts):  # this was their tail query
            contest = Contest(self.graph, calibration.habits, head, relation, -1, scores)
            probabilities = calibration.of_tails(contest, facts[:, 2])
        else:
            probabilities = calibration.of_facts(self.trained.model, self.graph, facts)
        order = np.argsort(-probabilities, kind="stable")[: self.k]
        return list(zip(facts[order].tolist(), probabilities[order].tolist(), strict=True))

    def settled_by(self, scores: Row) -> bool:
        """Whether the leaders are so far apart that rounding cannot change their order."""
        groups = [self._leaders(scores, new, self.k + 1) for new in (True, False)[: 1 + self.stored]]
        return all((np.diff(scores[group]) < -_NEAR_TIE).all() for group in groups)

    def answers(self, explain: bool | int, scores: Row | None = None) -> Table:
        """`explain` may be how many of the best to explain. `scores` are those of `query`, if the caller has them."""
        trained, catalog, missing = self.trained, self.trained.catalog, self.missing
        if scores is None and missing != 1:
            [scores] = checked_scores(trained.model, self.graph, self.query)
        elif missing == 1 and trained.model.learns_relations:
            [scores] = DenseScores(checked_relation_scores(trained.model, self.graph, self.given[None, ::2]))
        ranked = [(*pair, False) for pair in self._ranked(scores, new=True)]
        if self.stored:
            ranked += [(*pair, True) for pair in self._ranked(scores, new=False)]
            ranked.sort(key=lambda row: -row[1])
        rows = []
        for place, (fact, probability, stored) in enumerate(ranked):
            why = reasons(trained, self.graph, fact, probability) if explain is True or place < explain else None
            row = [fact_ids(catalog, fact)[missing], fact_labels(catalog, fact)[missing], probability]
            rows.append(row + [stored] * self.stored + [why] * bool(explain))
        return Table(["id", "label", "probability"] + ["stored"] * self.stored + ["explanation"] * bool(explain), rows)


def predict(
    trained: Trained, parts: Parts, k: int, types: Names, candidates: Names | None, bars: Bars, explain: bool
) -> Table:
    return Question(trained, parts, k, types, candidates, bars).answers(bool(explain))


def score_together(questions: Sequence[Question]) -> dict[Question, Row]:
    """Scores for `Question.answers`, from one batch for each graph, which is several times faster than one by one.

    A question is left out if a batch might order its answers otherwise than they come when it is asked alone.
    """
    groups = defaultdict(list)
    for question in questions:
        if question.missing != 1:
            groups[question.graph].append(question)
    found: dict[Question, Row] = {}
    for graph, group in groups.items():
        if len(group) > 1:
            heads, relations = np.hstack([(one.query.heads, one.query.relations) for one in group])
            rows = checked_scores(group[0].trained.model, graph, Query.of(heads, relations))
            found |= {one: scores for one, scores in zip(group, rows, strict=True) if one.settled_by(scores)}
    return found


def _relations(trained: Trained, types: Names, candidates: Names | None) -> np.ndarray:
    if listed(types):
        raise CogKRError("--type restricts entities, and this question asks for a relation; use --candidate")
    if candidates is None:
        return np.arange(trained.graph.num_relations)
    return np.unique(np.array([trained.catalog.relation(name) for name in listed(candidates)], int))


def score(trained: Trained, facts: Iterable[Fact], allow_unknown: bool = False) -> Table:
    """One row for each fact, in order. With `allow_unknown`, one with an unknown name gets no probability."""
    catalog, exact = trained.catalog, trained.catalog.entity_names.exact
    named = list(facts)
    relations = {*catalog.relations, *catalog.relation_labels.values()}
    found = {}
    for row, fact in enumerate(named):
        if allow_unknown and len(fact) == 3:
            head, relation, tail = map(str, fact)
            if relation not in relations or exact(head) is None or exact(tail) is None:
                continue
        try:
            found[row] = fact_indices(catalog, fact)
        except CogKRError as error:
            raise CogKRError(f"fact {row + 1}: {error} (--allow-unknown keeps such rows, unscored)") from None
    indices = np.array(list(found.values()), np.int64).reshape(-1, 3)
    probabilities = trained.calibration.of_facts(trained.model, trained.graph, indices).tolist()
    rows: list[tuple] = [(list(map(str, fact)), list(map(str, fact)), None, False) for fact in named]
    for row, probability, place in zip(found, probabilities, trained.graph.find(indices).tolist(), strict=True):
        rows[row] = (fact_ids(catalog, found[row]), fact_labels(catalog, found[row]), probability, place >= 0)
    return Table(["fact", "labels", "probability", "stored"], rows)
