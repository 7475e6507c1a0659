"""The likeliest answers to a question with one part missing, and the probabilities of given facts.

A fact's probability always comes from its tail query, so that it is the same wherever the fact is shown.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cogkr.core.features import Contest, best
from cogkr.core.query import Query
from cogkr.core.ranking import checked_relation_scores, checked_scores
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.tasks.bars import Bars
from cogkr.tasks.explain import reasons
from cogkr.tasks.names import Fact, Finder, Names, entity_mask, fact_ids, fact_labels, listed
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.trained import Trained


def predict(
    trained: Trained,
    question: tuple[str | None, str | None, str | None],
    k: int,
    types: Names,
    candidates: Names | None,
    bars: Bars,
    explain: bool,
) -> Table:
    """`question` is (head, relation, tail), with None for the part to predict."""
    if question.count(None) != 1:
        raise CogKRError("give exactly two of --head, --relation and --tail")
    check_count(k)
    catalog, missing = trained.catalog, question.index(None)
    finders = (catalog.entity, catalog.relation, catalog.entity)
    given = np.array([0 if name is None else find(str(name)) for name, find in zip(question, finders, strict=True)])
    graph, barred = bars.apply(trained, [given[place] for place in (0, 2) if place != missing])

    def completed(answers: np.ndarray) -> np.ndarray:
        facts = np.tile(given, (len(answers), 1))
        facts[:, missing] = answers
        return facts

    if missing == 1:
        facts = completed(_relations(trained, types, candidates))
        facts = facts[trained.graph.find(facts) < 0]
        if trained.model.learns_relations:
            facts = completed(best(checked_relation_scores(trained.model, graph, given[None, ::2])[0], facts[:, 1], k))
    else:
        query = Query.of(given[[2 - missing]], 2 * given[[1]] + (missing == 0))
        allowed = ~barred
        allowed &= entity_mask(catalog, types=types) if listed(types) else True
        if candidates is not None:
            allowed &= entity_mask(catalog, candidates)
        elif given[1] not in _reflexive(trained.graph):
            allowed[query.heads] = False
        allowed[trained.graph.edges.target[trained.graph.answers(query.heads, query.relations)[1]]] = False
        scores = checked_scores(trained.model, graph, query).dense()[0]
        facts = completed(best(scores, np.flatnonzero(allowed), k))

    if missing == 2 and len(facts):  # this was their tail query
        contest = Contest(graph, trained.calibration.habits, int(given[0]), int(given[1]), -1, scores)
        probabilities = trained.calibration.of_tails(contest, facts[:, 2])
    else:
        probabilities = trained.calibration.of_facts(trained.model, graph, facts)
    order = np.argsort(-probabilities, kind="stable")[:k]
    return _answers(trained, graph, facts[order], probabilities[order], missing, explain)


def _reflexive(graph: Graph) -> set[int]:
    """The relations that link some entity to itself. For the others, an entity is no answer to its own question."""
    heads, relations, tails = graph.facts.T
    return graph.derived("reflexive relations", lambda: set(relations[heads == tails].tolist()))


def _relations(trained: Trained, types: Names, candidates: Names | None) -> np.ndarray:
    if listed(types):
        raise CogKRError("--type restricts entities, and this question asks for a relation; use --candidate")
    if candidates is None:
        return np.arange(trained.graph.num_relations)
    return np.unique(np.array([trained.catalog.relation(name) for name in listed(candidates)], int))


def _answers(
    trained: Trained, graph: Graph, facts: np.ndarray, probabilities: np.ndarray, missing: int, explain: bool
) -> Table:
    catalog, rows = trained.catalog, []
    for fact, probability in zip(facts.tolist(), probabilities.tolist(), strict=True):
        why = [reasons(trained, graph, fact, probability)] if explain else []
        rows.append([fact_ids(catalog, fact)[missing], fact_labels(catalog, fact)[missing], probability, *why])
    return Table(["id", "label", "probability"] + ["explanation"] * explain, rows)


def score(trained: Trained, facts: Iterable[Fact], allow_unknown: bool = False) -> Table:
    """One row for each fact, in order. With `allow_unknown`, one with an unknown name gets no probability."""
    catalog, finder = trained.catalog, Finder(trained.catalog)
    named = list(facts)
    relations = {*catalog.relations, *catalog.relation_labels.values()}
    found = {}
    for row, fact in enumerate(named):
        if allow_unknown and len(fact) == 3:
            head, relation, tail = map(str, fact)
            if relation not in relations or finder.exact_entity(head) is None or finder.exact_entity(tail) is None:
                continue
        try:
            found[row] = finder.fact(fact)
        except CogKRError as error:
            raise CogKRError(f"fact {row + 1}: {error} (--allow-unknown keeps such rows, unscored)") from None
    indices = np.array(list(found.values()), np.int64).reshape(-1, 3)
    probabilities = trained.calibration.of_facts(trained.model, trained.graph, indices).tolist()
    rows: list[tuple] = [(list(map(str, fact)), list(map(str, fact)), None, False) for fact in named]
    for row, probability, place in zip(found, probabilities, trained.graph.find(indices).tolist(), strict=True):
        rows[row] = (fact_ids(catalog, found[row]), fact_labels(catalog, found[row]), probability, place >= 0)
    return Table(["fact", "labels", "probability", "stored"], rows)
