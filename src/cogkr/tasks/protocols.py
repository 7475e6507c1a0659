"""Relation prediction, and the way to the tasks of `evaluate` other than entity prediction. See docs/evaluation.md."""

from __future__ import annotations

import time

import numpy as np

from cogkr.core.ranking import checked_relation_scores, metrics
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.tasks.classify import classify
from cogkr.tasks.evaluate import (
    BREAKDOWNS,
    Evaluation,
    Setting,
    beside_popularity,
    broken_down,
    choose,
    notes_on,
    set_up,
)
from cogkr.tasks.results import Record
from cogkr.tasks.trained import Trained

_CELLS = 1 << 18  # pairs x relations, at once


def evaluate(
    trained: Trained,
    data: Dataset,
    task: str,
    split: str,
    graph: Dataset | None,
    raw: bool,
    breakdowns: list[str],
    relations: list[str],
) -> Record:
    choose("--task", [task], ("entity", "relation", "triple"))
    choose("--by", breakdowns, BREAKDOWNS)
    if raw and task == "triple":
        raise CogKRError("--raw is a way to rank, and does not go with --task triple")
    setting = set_up(trained, data, split, graph, relations)
    if task == "relation":
        return _rank_relations(trained, setting, raw, breakdowns)
    apart = len(data.valid) and "valid" not in split.split(",") and setting.split != "held-out"
    return classify(trained, setting, set_up(trained, data, "valid", graph, []) if apart else None, breakdowns)


def _rank_relations(trained: Trained, setting: Setting, raw: bool, breakdowns: list[str]) -> Evaluation:
    model, graph, facts = trained.model.about(setting.catalog), setting.graph, setting.facts
    count, askable = graph.num_relations, np.flatnonzero(facts[:, 1] < graph.num_relations)
    raw_ranks, ranks, baseline = np.full((3, len(facts)), (1 + count) / 2)  # for a new relation, all tie
    popularity = np.bincount(graph.facts[:, 1], minlength=count)
    model.score_relations(graph, *np.zeros((2, 1), np.int64))  # off the clock, as it may compile kernels
    started, size = time.perf_counter(), _CELLS // count + 1
    for chunk in np.split(askable, range(size, len(askable), size)):
        scores, answers = checked_relation_scores(model, graph, facts[chunk, ::2]), facts[chunk, 1]
        candidates = np.repeat(facts[chunk], count, 0)
        candidates[:, 1] = np.tile(np.arange(count), len(chunk))
        others = np.arange(count) != answers[:, None]
        rivals = others if raw else others & (setting.known.find(candidates) < 0).reshape(others.shape)
        raw_ranks[chunk], ranks[chunk] = _ranks(scores, answers, others), _ranks(scores, answers, rivals)
        baseline[chunk] = _ranks(np.broadcast_to(popularity, scores.shape), answers, rivals)
    seconds = time.perf_counter() - started

    result = Evaluation(metrics(ranks), queries_per_second=len(askable) / seconds, model=model.name, task="relation")
    result.update(split=setting.split, filtered=not raw, candidates=count, facts=len(facts), **setting.counts)
    result.update(notes=notes_on(setting.counts), raw=metrics(raw_ranks), popularity=metrics(baseline))
    result.update(broken_down(breakdowns, setting, facts, beside_popularity(ranks, baseline)))
    return result


def _ranks(scores: np.ndarray, answers: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    own = np.take_along_axis(scores, answers[:, None], 1)
    return 1 + (rivals & (scores > own)).sum(1) + (rivals & (scores == own)).sum(1) / 2
