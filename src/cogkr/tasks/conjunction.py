"""Answers to a conjunctive query: those that the graph proves, then those that need inferred facts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cogkr.core.features import Contest, Habits, scored
from cogkr.core.scores import Row
from cogkr.graph.graph import distinct, stored
from cogkr.tasks.names import fact_ids
from cogkr.tasks.pattern import Branch, parse
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.trained import Trained

_BEAM = 48  # entities that each hop infers from. Stored facts are followed from all
_EXACT = 128  # answers whose probability is computed; the others' is interpolated from their scores


class Hop(NamedTuple):
    """For each entity: the probability of its best match of one branch, and the entity before it in that match."""

    belief: Row
    source: Row
    relation: int
    before: list[Hop]


def match(trained: Trained, branches: tuple[Branch, ...]) -> tuple[Row, list[Hop]]:
    """Each entity's best match, as the product of its facts' probabilities. It is exactly 1 for a proof."""
    hops = [_follow(trained, branch) for branch in branches]
    beliefs = [hop.belief for hop in hops]
    entities, rest = _listed(beliefs), math.prod(belief.rest for belief in beliefs)
    return Row(entities, np.prod([belief[entities] for belief in beliefs], 0), rest, beliefs[0].size), hops


def _listed(rows: list[Row], *more: np.ndarray) -> np.ndarray:
    """The entities that any of the rows lists, and `more`."""
    if rows and len(rows[0].entities) == rows[0].size:
        return rows[0].entities
    return distinct(np.concatenate([*more, *(row.entities for row in rows)], dtype=np.int64))


def _likeliest(belief: Row, count: int) -> np.ndarray:
    entities = belief.best(count, np.empty(0, np.int64))
    return entities[belief[entities] > 0]


def _follow(trained: Trained, branch: Branch) -> Hop:
    graph, relation, backwards = trained.graph, branch.relation >> 1, bool(branch.relation & 1)
    before: list[Hop]
    if isinstance(branch.source, int):
        start, before = Row(np.array([branch.source]), np.ones(1), 0, graph.num_entities), []
    else:
        start, before = match(trained, branch.source)
    rows, places = graph.answers(start.entities, np.full(len(start.entities), branch.relation))
    beam = _likeliest(start, _BEAM)
    habits = (
        graph.derived("inverse habits", lambda: Habits.of(graph, True)) if backwards else trained.calibration.habits
    )
    contests = scored(trained.model, graph, habits, np.column_stack(np.broadcast_arrays(beam, relation, -1)), backwards)
    inferred = [_probabilities(trained, *pair) for pair in zip(contests, start[beam].tolist(), strict=True)]

    entities = _listed(inferred, graph.edges.target[places])
    belief, source = (Row(entities, np.zeros(len(entities), kind), 0, graph.num_entities) for kind in (float, int))
    if inferred:  # an entity that a search did not reach is likeliest after the head whose unreached answers are
        head, row = max(zip(beam.tolist(), inferred, strict=True), key=lambda pair: pair[1].rest)
        belief = replace(belief, values=row[entities], rest=row.rest)
        source = replace(source, values=np.full(len(entities), head), rest=head)
    for head, row in zip(beam, inferred, strict=True):
        at = belief.places(row.entities)
        won = row.values > belief.values[at]
        belief.values[at[won]], source.values[at[won]] = row.values[won], head
    at = belief.places(graph.edges.target[places])
    np.maximum.at(belief.values, at, start.values[rows])
    won = belief.values[at] == start.values[rows]
    source.values[at[won]] = start.entities[rows[won]]
    return Hop(belief, source, branch.relation, before)


def _probabilities(trained: Trained, contest: Contest, factor: float) -> Row:
    """Of every answer that is not stored, times `factor`."""
    scores, excluded = contest.scores, np.append(contest.known, contest.head)
    rising, entities = scores.entities[np.argsort(scores.values)], _listed([scores], excluded)
    unlisted = np.flatnonzero(np.append(entities, -1) != np.arange(len(entities) + 1))[:1]
    knots = [rising[: -_EXACT : len(rising) // _EXACT + 1], rising[-_EXACT:], contest.leaders(_EXACT), unlisted]
    tails = np.setdiff1d(np.concatenate(knots), np.append(contest.known, scores.size))
    tails = tails[np.argsort(scores[tails])]
    values = np.zeros(len(entities) + 1)
    if len(tails):
        exact = factor * trained.calibration.of_tails(contest, tails)
        values = np.interp(np.append(scores[entities], scores.rest), scores[tails], exact)
    values[entities.searchsorted(excluded)] = 0
    return Row(entities, values[:-1], values[-1], scores.size)


def _witness(hops: list[Hop], entity: int) -> Iterator[tuple[int, int, int]]:
    for hop in hops:
        [source] = hop.source[np.array([entity])]
        yield from _witness(hop.before, source)
        yield source, hop.relation, entity


def answer(trained: Trained, pattern: str, k: int) -> Table:
    check_count(k)
    catalog, rows = trained.catalog, []
    belief, hops = match(trained, parse(pattern, catalog))
    entities = _likeliest(belief, k)
    for entity, probability in zip(entities.tolist(), belief[entities].tolist(), strict=True):
        facts = stored(np.array(list(_witness(hops, entity))))
        held = trained.graph.find(facts) >= 0
        lists = [[fact_ids(catalog, fact) for fact in facts[part].tolist()] for part in (~held, held)]
        rows.append([catalog.entities[entity], catalog.label(entity), probability, bool(held.all()), *lists])
    return Table(["id", "label", "probability", "proven", "inferred", "stored_facts"], rows)
