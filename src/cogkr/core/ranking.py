"""Ranks of true answers: the measure under validation and evaluation."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from cogkr.core import world
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.scores import Rankable, Scores
from cogkr.errors import CogKRError
from cogkr.graph import Graph

_MAX_BATCH, _SPARSE_BATCH = 256, 128
_MAX_CELLS = 1 << 23
DIVERGED = "the model gave a NaN score: its training diverged; train it again with a lower learning_rate"


def checked_scores(model: Model, graph: Graph, query: Query) -> Scores:
    """`model.score`, with indices checked before it and NaN refused after it."""
    query.check(graph)
    scores = model.score(graph, query)
    if scores.has_nan():
        raise CogKRError(DIVERGED)
    return scores


def checked_relation_scores(model: Model, graph: Graph, pairs: np.ndarray) -> np.ndarray:
    """`model.score_relations` for (head, tail) pairs [n, 2], with NaN refused."""
    scores = model.score_relations(graph, *np.array(pairs.T, np.int64, order="C"))
    if np.isnan(scores).any():
        raise CogKRError(DIVERGED)
    return scores


def batch_size(graph: Graph, dense: bool = True) -> int:
    """Queries to score at once, so that a `dense` batch of scores stays small."""
    return int(np.clip(_MAX_CELLS // max(graph.num_entities, 1), 8 if dense else _SPARSE_BATCH, _MAX_BATCH))


def batches(graph: Graph, triples: np.ndarray, dense: bool = True) -> Iterator[tuple[Query, np.ndarray, np.ndarray]]:
    """Ask each distinct (head, relation) of directed `triples` once: (query, which triples, their query rows)."""
    slots, row_of = np.unique(triples[:, 1].astype(np.int64) << 32 | triples[:, 0], return_inverse=True)
    order = np.argsort(row_of, kind="stable")
    size = batch_size(graph, dense)
    bounds = np.searchsorted(row_of[order], np.arange(0, len(slots) + size, size))
    for index, start in enumerate(range(0, len(slots), size)):
        chunk, chosen = slots[start : start + size], order[bounds[index] : bounds[index + 1]]
        yield Query.of(chunk & 0xFFFFFFFF, chunk >> 32), chosen, row_of[chosen] - start


def measured(
    model: Model, graph: Graph, triples: np.ndarray, measure: Callable[..., np.ndarray], out: np.ndarray
) -> np.ndarray:
    """`out` [..., triples], filled by the `measure` of each of the `batches`.

    Several processes take whole batches, so that their rounding is that of one.
    """
    asked = list(batches(graph, triples, model.dense))
    for (_, chosen, _), values in zip(asked, world.mapped(lambda batch: measure(*batch), asked), strict=True):
        out[..., chosen] = values
    return out


def rank_answers(
    scores: Rankable,
    query: Query,
    rows: np.ndarray,
    answers: np.ndarray,
    known: Graph | None,
    allowed: np.ndarray | None = None,
) -> np.ndarray:
    """The rank of each (row, answer) among the `allowed` entities, ties taking their mean rank.

    The row's other answers in `known` are left out; without `known`, ranks are raw.
    """
    return _raw_and_filtered(scores, query, rows, answers, known, allowed)[1]


def _raw_and_filtered(
    scores: Rankable,
    query: Query,
    rows: np.ndarray,
    answers: np.ndarray,
    known: Graph | None,
    allowed: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    own = scores.at(rows, answers)
    above, level = scores.compare(rows, own, allowed)
    ranks = 1 + above + (level - (1 if allowed is None else allowed[answers])) / 2
    if known is None:
        return ranks, ranks
    which, places = known.answers(query.heads[rows], query.relations[rows])
    others = known.edges.target[places]
    rivals = (others != answers[which]) & (True if allowed is None else allowed[others])
    which, values = which[rivals], scores.at(rows[which[rivals]], others[rivals])
    return ranks, ranks - np.bincount(which, (values > own[which]) + (values == own[which]) / 2, len(rows))


def rank_triples(
    model: Model, graph: Graph, triples: np.ndarray, known: Graph | None, allowed: np.ndarray | None = None
) -> np.ndarray:
    """The rank of each directed triple's target when `model` reasons over `graph`. Filtering follows scoring."""
    return rank_both_ways(model, graph, triples, known, allowed)[1]


def rank_both_ways(
    model: Model, graph: Graph, triples: np.ndarray, known: Graph | None, allowed: np.ndarray | None = None
) -> np.ndarray:
    """The raw ranks, and those of `rank_triples`, from one scoring: [2, triples]."""

    def ranks(query: Query, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        scores = checked_scores(model, graph, query)
        return np.stack(_raw_and_filtered(scores, query, rows, triples[chosen, 2], known, allowed))

    return measured(model, graph, triples, ranks, np.empty((2, len(triples))))


def score_triples(model: Model, graph: Graph, triples: np.ndarray) -> np.ndarray:
    """The score of each directed triple's target: float32 [triples]."""

    def values(query: Query, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return checked_scores(model, graph, query).at(rows, triples[chosen, 2])

    return measured(model, graph, triples, values, np.empty(len(triples), np.float32))


def metrics(ranks: np.ndarray) -> dict[str, float]:
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 5, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits, "mean_rank": float(np.mean(ranks)), "queries": len(ranks)}
