"""Answers to a conjunctive query: those that the graph proves, then those that need inferred facts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cogkr.core.features import Contest, Habits, best, scored
from cogkr.graph.graph import directed, stored
from cogkr.tasks.names import fact_ids
from cogkr.tasks.pattern import Branch, parse
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.trained import Trained

_BEAM = 48  # entities that each hop infers from. Stored facts are followed from all
_EXACT = 128  # answers whose probability is computed; the others' is interpolated from their scores


class Hop(NamedTuple):
    """For each entity: the probability of its best match of one branch, and the entity before it in that match."""

    belief: np.ndarray
    source: np.ndarray
    relation: int
    before: list[Hop]


def match(trained: Trained, branches: tuple[Branch, ...]) -> tuple[np.ndarray, list[Hop]]:
    """Each entity's best match, as the product of its facts' probabilities. It is exactly 1 for a proof."""
    hops = [_follow(trained, branch) for branch in branches]
    return np.prod([hop.belief for hop in hops], 0), hops


def _follow(trained: Trained, branch: Branch) -> Hop:
    graph, relation, backwards = trained.graph, branch.relation >> 1, bool(branch.relation & 1)
    before: list[Hop]
    if isinstance(branch.source, int):
        start, before = (np.arange(graph.num_entities) == branch.source).astype(float), []
    else:
        start, before = match(trained, branch.source)
    belief, source = np.zeros(graph.num_entities), np.zeros(graph.num_entities, np.int64)
    sources, _, targets = directed(graph.facts[graph.facts[:, 1] == relation], "head" if backwards else "tail").T
    np.maximum.at(belief, targets, start[sources])
    won = belief[targets] == start[sources]
    source[targets[won]] = sources[won]

    beam = best(start, np.flatnonzero(start), _BEAM)
    habits = (
        graph.derived("inverse habits", lambda: Habits.of(graph, True)) if backwards else trained.calibration.habits
    )
    asked = np.column_stack(np.broadcast_arrays(beam, relation, -1))
    for contest in scored(trained.model, graph, habits, asked, backwards):
        inferred = start[contest.head] * _probabilities(trained, contest)
        source[inferred > belief] = contest.head
        np.maximum(belief, inferred, out=belief)
    return Hop(belief, source, branch.relation, before)


def _probabilities(trained: Trained, contest: Contest) -> np.ndarray:
    """Of every answer that is not stored."""
    rising = np.argsort(contest.scores)
    knots = np.concatenate([rising[: -_EXACT : len(rising) // _EXACT + 1], rising[-_EXACT:]])
    knots = np.concatenate([knots, contest.leaders(_EXACT)])
    knots = knots[~np.isin(knots, contest.known)]
    if not len(knots):
        return np.zeros(len(rising))
    knots = knots[np.argsort(contest.scores[knots])]
    probabilities = np.interp(contest.scores, contest.scores[knots], trained.calibration.of_tails(contest, knots))
    probabilities[contest.known] = probabilities[contest.head] = 0
    return probabilities


def _witness(hops: list[Hop], entity: int) -> Iterator[tuple[int, int, int]]:
    for hop in hops:
        yield from _witness(hop.before, hop.source[entity])
        yield hop.source[entity], hop.relation, entity


def answer(trained: Trained, pattern: str, k: int) -> Table:
    check_count(k)
    catalog, rows = trained.catalog, []
    belief, hops = match(trained, parse(pattern, catalog))
    for entity in best(belief, np.flatnonzero(belief), k).tolist():
        facts = stored(np.array(list(_witness(hops, entity))))
        held = trained.graph.find(facts) >= 0
        lists = [[fact_ids(catalog, fact) for fact in facts[part].tolist()] for part in (~held, held)]
        rows.append([catalog.entities[entity], catalog.label(entity), float(belief[entity]), bool(held.all()), *lists])
    return Table(["id", "label", "probability", "proven", "inferred", "stored_facts"], rows)
