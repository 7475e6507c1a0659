"""Answers to batches of requests. Each public method is a handler for the worker, and runs on its thread."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from cogkr.tasks import conjunction, explain, predict
from cogkr.tasks.bars import Bars
from cogkr.tasks.names import fact_ids, fact_indices
from cogkr.tasks.teach import taught_by_name
from cogkr.tasks.trained import Trained
from cogkr.web import schemas
from cogkr.web.worker import attempt

_TAUGHT = 2  # relations that are remembered; each holds a copy of the graph


class Answerer:
    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self._taught = lru_cache(_TAUGHT)(partial(taught_by_name, trained))

    def _setting(self, request: schemas.Searching) -> tuple[Trained, Any, Bars]:
        """The model to ask, the relation to ask it about, and what it may not use."""
        bars = Bars(request.bar_entities, request.bar_types, request.bar_relations, request.hide)
        if not request.examples:
            return self._trained, request.relation, bars
        taught = self._taught(tuple(map(tuple, request.examples)))
        return taught, taught.catalog.relations[-1], bars

    def _question(self, request: schemas.Predict) -> predict.Question:
        trained, relation, bars = self._setting(request)
        parts = (request.head, relation, request.tail)
        return predict.Question(trained, parts, request.k, request.types, request.candidates, bars, request.stored)

    def predict(self, requests: list[schemas.Predict]) -> Iterator[Any]:
        # Any other question has a graph of its own, which is not kept while the rest are answered.
        plain = [not (r.examples or r.hide or r.bar_entities or r.bar_types or r.bar_relations) for r in requests]
        made = [attempt(self._question, r) if shares else None for r, shares in zip(requests, plain, strict=True)]
        scores = predict.score_together([question for question in made if isinstance(question, predict.Question)])

        def answer(request: schemas.Predict, question: predict.Question | None) -> dict[str, Any]:
            question = question or self._question(request)
            return {"answers": question.answers(request.explain, scores.get(question))}

        for request, question in zip(requests, made, strict=True):
            yield question if isinstance(question, Exception) else attempt(answer, request, question)

    def _reasons(self, request: schemas.Explain) -> explain.Reasons:
        trained, relation, bars = self._setting(request)
        return explain.explain(trained, (request.head, relation, request.tail), bars)

    def explain(self, requests: list[schemas.Explain]) -> Iterator[Any]:
        return (attempt(self._reasons, request) for request in requests)

    def score(self, requests: list[schemas.Score]) -> Iterator[Any]:
        catalog = self._trained.catalog
        found = [attempt(fact_indices, catalog, (one.head, one.relation, one.tail)) for one in requests]
        facts = [fact_ids(catalog, fact) for fact in found if not isinstance(fact, Exception)]
        rows = iter(predict.score(self._trained, facts))
        return (fact if isinstance(fact, Exception) else next(rows) for fact in found)

    def query(self, requests: list[schemas.Pattern]) -> Iterator[Any]:
        def answer(request: schemas.Pattern) -> dict[str, Any]:
            return {"answers": conjunction.answer(self._trained, request.pattern, request.k)}

        return (attempt(answer, request) for request in requests)
