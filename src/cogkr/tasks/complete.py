"""The likeliest missing facts of a whole graph."""

from __future__ import annotations

import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from cogkr.core import world
from cogkr.core.features import scored
from cogkr.data import files
from cogkr.data.twins import twin_relations
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.tasks.agreement import check_same
from cogkr.tasks.consistency import consistent, pool_size
from cogkr.tasks.explain import reasons
from cogkr.tasks.names import fact_ids, fact_labels
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.slots import plausible_slots
from cogkr.tasks.trained import Trained

log = logging.getLogger(__name__)

JOURNAL_SECONDS = 10.0
_ANSWERS = 50  # for each question
_CHUNK = 1024
_TURNS = 4  # chunks that each of several processes answers before they compare notes


@dataclass(frozen=True)
class Request:
    k: int
    relations: tuple[str, ...]
    questions: int | None
    mirrors: bool
    consistent: bool = False


class _Found(NamedTuple):
    """The best facts of the first `done` questions, likeliest first."""

    done: int
    facts: np.ndarray
    probabilities: np.ndarray

    def least(self, k: int) -> float:
        """The probability that a fact needs to be among the best `k`. It never falls."""
        return self.probabilities[-1] if len(self.facts) == k else 0


def complete(
    trained: Trained,
    request: Request,
    explain: bool,
    journal: Path | None,
    resume: bool,
    on_progress: Callable[[int, int], None] | None,
) -> Table:
    """Neither the questions nor their answers depend on `k`, so a shorter list is the start of a longer one."""
    check_same(model=trained, options=(request, explain))
    check_count(request.k)
    graph, catalog = trained.graph, trained.catalog
    questions = int(np.clip(len(graph) // 2, 20_000, 1_000_000)) if request.questions is None else request.questions
    if questions < 1:
        raise CogKRError(f"--questions must be at least 1, not {questions}")
    k = request.k
    request = replace(request, questions=questions, k=pool_size(k) if request.consistent else k)
    relations = np.unique([catalog.relation(name) for name in request.relations] or range(graph.num_relations))
    slots = plausible_slots(graph, trained.calibration.habits, relations, questions)
    job = hashlib.sha256(repr(request).encode() + graph.facts.tobytes() + trained.calibration.weights.tobytes())
    found = _Found(0, np.empty((0, 3), np.int64), np.empty(0))
    journal = journal if world.first() else None
    if resume and world.first():
        found = _resumed(journal, job.hexdigest())
    if journal:
        _check_journal(journal)
    best = world.handed_out({"facts": found.facts, "probabilities": found.probabilities})
    found, due = _Found(world.agreed(found.done), **best), time.monotonic() + JOURNAL_SECONDS
    chunks = [slots[start : start + _CHUNK] for start in range(found.done, len(slots), _CHUNK)]
    try:
        answered = world.mapped(lambda chunk: _answers(trained, chunk, found.least(request.k)), chunks, _TURNS)
        for chunk, answers in zip(chunks, answered, strict=True):
            found = _advance(graph, request, found, len(chunk), answers)
            if on_progress:
                on_progress(found.done, len(slots))
            if journal and time.monotonic() > due:
                _keep(journal, job.hexdigest(), found)
                due = time.monotonic() + JOURNAL_SECONDS
    except KeyboardInterrupt:
        if journal:
            _keep(journal, job.hexdigest(), found)
            log.warning("Stopped. Add --resume to go on.")
        raise
    if not request.mirrors and any(twin.relation in relations for twin in twin_relations(graph)):
        log.info("Facts that only mirror or repeat a stored one are left out; --mirrors lists them too.")
    if request.consistent:
        kept = consistent(trained, found.facts, found.probabilities, k)
        found = _Found(found.done, found.facts[kept], found.probabilities[kept])

    rows = []
    for fact, probability in zip(found.facts.tolist(), found.probabilities.tolist(), strict=True):
        why = [reasons(trained, graph, fact, probability)] if explain else []
        rows.append([fact_ids(catalog, fact), fact_labels(catalog, fact), probability, *why])
    if journal:
        journal.unlink(missing_ok=True)
    return Table(["fact", "labels", "probability"] + ["explanation"] * explain, rows)


def _answers(trained: Trained, slots: np.ndarray, least: float) -> np.ndarray:
    """Rows of (head, relation, tail, probability)."""
    calibration, graph, rows = trained.calibration, trained.graph, []
    for contest in scored(trained.model, graph, calibration.habits, np.column_stack([slots, np.full(len(slots), -1)])):
        tails = contest.leaders(_ANSWERS)
        values = calibration.of_tails(contest, tails)
        kept = values >= least
        rows.append(np.column_stack(np.broadcast_arrays(contest.head, contest.relation, tails[kept], values[kept])))
    return np.concatenate(rows)


def _advance(graph: Graph, request: Request, found: _Found, asked: int, answers: np.ndarray) -> _Found:
    answers = answers[answers[:, 3] >= found.least(request.k)]  # another process may have gone by an earlier bar
    every = np.concatenate([found.facts, answers[:, :3].astype(np.int64)])
    values = np.concatenate([found.probabilities, answers[:, 3]])
    order = np.lexsort((*every.T[::-1], -values))
    if not request.mirrors:
        order = order[_news(graph, every[order])]
    return _Found(found.done + asked, every[order[: request.k]], values[order[: request.k]])


def _news(graph: Graph, facts: np.ndarray) -> np.ndarray:
    """Which of these ranked facts say more than a stored twin does, or than their own mirror earlier in the list."""
    new, plain = np.ones(len(facts), bool), facts.copy()
    for twin in twin_relations(graph):
        rows = np.flatnonzero(facts[:, 1] == twin.relation)
        twins = facts[rows, ::-1] if twin.inverse else facts[rows]
        twins[:, 1] = twin.other
        new[rows[graph.find(twins) >= 0]] = False
        if twin.other == twin.relation:
            plain[rows, ::2] = np.sort(facts[rows, ::2])
    first = np.zeros(len(facts), bool)
    first[np.unique(plain, axis=0, return_index=True)[1]] = True
    return new & first


def _check_journal(journal: Path) -> None:
    files.check_writable(journal)
    if journal.exists():
        _read(journal)


def _keep(journal: Path, job: str, found: _Found) -> None:
    with files.dispensable(), files.atomic(journal) as temporary, temporary.open("wb") as file:
        np.savez(file, job=job, **found._asdict())


def _read(journal: Path) -> tuple[str, _Found]:
    try:
        with np.load(journal) as stored:
            return str(stored["job"]), _Found(int(stored["done"]), stored["facts"], stored["probabilities"])
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
        raise CogKRError(f"{journal} is in the way, and is not the record of an earlier run; move it") from None


def _resumed(journal: Path | None, job: str) -> _Found:
    if journal is None or not journal.exists():
        raise CogKRError("there is no stopped run to resume; --resume needs the same -o as that run had")
    earlier, found = _read(journal)
    if earlier != job:
        raise CogKRError("cannot resume: the stopped run had another model or other flags; leave out --resume")
    return found
