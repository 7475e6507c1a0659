"""What the programme makes of each answer to a query, given a base model's scores."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cogkr.core.model import Model
from cogkr.core.ranking import checked_scores
from cogkr.models.ilp.config import ILPConfig
from cogkr.models.ilp.programme import Programme

VERDICTS = OPEN, ACCEPTED, IMPLIED, TAKEN, MISTYPED = range(5)
"""Neither accepted nor ruled out; accepted, or stored; accepted, and implied by a stored fact; the entity has the one
answer that it may have; the entity has the wrong types."""


def judged(base: Model, programme: Programme, config: ILPConfig) -> tuple[np.ndarray, np.ndarray]:
    """The base's scores, and the verdicts: both [batch, entities]."""
    constraints, graph, query = programme.constraints, programme.graph, programme.query
    scores, verdicts = checked_scores(base, graph, query).dense(), _ruled_out(programme)
    known = query.known(graph)
    plausibility = _plausibility(scores, known)

    # The base proposes its plausible answers, and stored facts propose what they imply.
    worthy = (plausibility > config.threshold) & (verdicts != MISTYPED)
    shortlists = [_shortlist(scores[row], np.flatnonzero(worthy[row]), config.shortlist) for row in range(len(query))]
    rows = np.repeat(np.arange(len(query)), [len(shortlist) for shortlist in shortlists])
    asked = np.column_stack([query.heads, query.relations, query.heads])
    owners, _, premises = constraints.follow(asked, backwards=True)
    places, targets = replace(query.take(owners), relations=premises[:, 1]).known(graph)
    rows, answers = np.concatenate([rows, owners[places]]), np.concatenate([*shortlists, targets])
    triples = np.column_stack([asked[rows, :2], answers])

    # Accepting an answer means accepting what it implies, so the base is asked about that too.
    sources, _, consequences = constraints.follow(triples)
    values = _plausibility_of(base, programme, rows[sources], consequences)
    gains = np.concatenate([plausibility[rows, answers], values]) - config.threshold
    accepted, implied = programme.decide(
        np.concatenate([rows, rows[sources]]), np.concatenate([triples, consequences]), gains, config.slack
    )
    kept = np.flatnonzero(accepted[: len(rows)])
    verdicts[rows[kept], answers[kept]] = np.where(implied[kept], IMPLIED, ACCEPTED)
    verdicts[known] = ACCEPTED
    return scores, verdicts


def _shortlist(scores: np.ndarray, candidates: np.ndarray, size: int) -> np.ndarray:
    """At most `size` of the best. Answers that tie are all in or all out, or their order would decide between them."""
    if len(candidates) <= size:
        return candidates
    return candidates[scores[candidates] > np.partition(scores[candidates], -size - 1)[-size - 1]]


def _ruled_out(programme: Programme) -> np.ndarray:
    """The verdicts before anything is accepted. They cover every entity, shortlisted or not."""
    constraints, graph, types, query = programme.constraints, programme.graph, programme.types, programme.query
    verdicts = np.full((len(query), graph.num_entities), OPEN, np.int8)
    everyone = np.arange(graph.num_entities)
    for role in np.unique(query.relations ^ 1).tolist():
        rows = np.flatnonzero(query.relations ^ 1 == role)[:, None]
        if constraints.single[role]:
            verdicts[rows[:, 0]] = np.where(types.held(np.array([role]), query, rows, everyone) > 0, TAKEN, OPEN)
        if len(admitted := constraints.admitted_by(role)):
            verdicts[rows[:, 0]] = np.where(
                types.misfits(admitted, query, rows, everyone), MISTYPED, verdicts[rows[:, 0]]
            )
    return verdicts


def _plausibility(scores: np.ndarray, known: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Each answer's likelihood as a share of that of the best one that is not stored. Stored ones get 0."""
    rivals = np.array(scores)
    rivals[known] = -np.inf
    rivals -= rivals.max(1, keepdims=True, initial=scores.min(initial=0))
    return np.exp(rivals, out=rivals)


def _plausibility_of(base: Model, programme: Programme, rows: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """That of directed triples which start at their row's head. No more queries are scored at once than the batch."""
    graph, size = programme.graph, max(len(programme.query), 1)
    questions, numbers = np.unique(rows << 32 | triples[:, 1], return_inverse=True)
    values = np.empty(len(rows))
    for start in range(0, len(questions), size):
        chunk, members = questions[start : start + size], np.flatnonzero(numbers // size == start // size)
        query = replace(programme.query.take(chunk >> 32), relations=chunk & 0xFFFFFFFF)
        plausibility = _plausibility(checked_scores(base, graph, query).dense(), query.known(graph))
        values[members] = plausibility[numbers[members] - start, triples[members, 2]]
    return values
