"""The queues of missing and of suspect facts, the decisions on them, and the files that those become."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, get_args

import numpy as np
from fastapi import APIRouter, Depends, Query, Response

from cogkr.data import write_table
from cogkr.errors import CogKRError
from cogkr.tasks import audit, complete
from cogkr.tasks.names import fact_ids, fact_indices
from cogkr.tasks.trained import Trained
from cogkr.web import schemas
from cogkr.web.jobs import Jobs
from cogkr.web.store import Store

QUEUE_LENGTH = 200  # at least this many undecided facts, if there are so many
Export = Literal["add", "remove", "false", "decisions"]
_COLUMNS = ("head", "relation", "tail", "verdict", "decided")


class Review:
    def __init__(self, trained: Trained, store: Store) -> None:
        self._trained, self._store = trained, store

    def queue(
        self, kind: str, relations: list[str], trained: Trained, on_progress: Callable[[int, int], None], folder: Path
    ) -> list[Any]:
        k = QUEUE_LENGTH + len(self._store.decisions())
        folder.mkdir(parents=True, exist_ok=True)
        if kind == "suspect":
            return audit.audit(trained, k, relations, on_progress, folder)
        # A stopped run goes on with the length that it had, which names its journal.
        journal = next(folder.glob("[0-9]*.resume"), folder / f"{k}.resume")
        request = complete.Request(int(journal.stem), tuple(relations), None, False)
        return complete.complete(trained, request, False, journal, journal.exists(), on_progress)

    def decide(self, decisions: list[schemas.Decision]) -> None:
        catalog = self._trained.catalog
        self._store.decide([(fact_ids(catalog, fact_indices(catalog, one.fact)), one.verdict) for one in decisions])

    def exports(self) -> dict[str, list[tuple[str, ...]]]:
        """The rows of each file. `add` and `remove` are what would change in this model's graph."""
        decisions, catalog = self._store.decisions(), self._trained.catalog
        entity, relation = catalog.entity_names.with_id, catalog.relation_index.get
        facts = [(entity(head), relation(kind), entity(tail)) for head, kind, tail in decisions]
        known = np.array([None not in fact for fact in facts], bool)  # a decision may be older than this model
        stored = known.copy()
        stored[known] = self._trained.graph.find(np.array([*compress(facts, known)], np.int64).reshape(-1, 3)) >= 0
        files: dict[str, list[tuple[str, ...]]] = {name: [] for name in get_args(Export)}
        for (fact, (verdict, time)), held in zip(decisions.items(), stored, strict=True):
            files["decisions"].append((*fact, verdict, time))
            if verdict == "rejected":
                files["false"].append(fact)
            if (verdict == "rejected") == held:
                files["remove" if held else "add"].append(fact)
        return files


def routes(trained: Trained, store: Store, jobs: Jobs) -> APIRouter:
    review, router = Review(trained, store), APIRouter(tags=["Review"])

    def named(
        kind: Literal["missing", "suspect"],
        relation: Annotated[str | None, Query(max_length=schemas.MAX_NAME, description="Only this one.")] = None,
    ) -> list[str]:
        catalog = trained.catalog
        return [kind] if relation is None else [kind, catalog.relations[catalog.relation(relation)]]

    queue = Depends(named)

    @router.get("/queues/{kind}")
    def show_queue(name: list[str] = queue) -> dict[str, Any]:
        """`state` is idle, running (with its progress), failed (with a `reason`) or done (with the `result`)."""
        return jobs.status(" ".join(name))

    @router.post("/queues/{kind}")
    def build_queue(name: list[str] = queue) -> dict[str, Any]:
        """Starts `complete` or `audit` in the background."""
        jobs.start(" ".join(name), lambda *arguments: review.queue(name[0], name[1:], *arguments))
        return show_queue(name)

    @router.delete("/queues/{kind}")
    def stop_building_queue(name: list[str] = queue) -> dict[str, Any]:
        """An earlier queue stays as it was, and the next start goes on from here."""
        jobs.stop(" ".join(name))
        return show_queue(name)

    @router.get("/decisions")
    def list_decisions() -> dict[str, Any]:
        files = review.exports()
        return {
            "decisions": [{"fact": row[:3], "verdict": row[3], "decided": row[4]} for row in files["decisions"]],
            "exports": {name: len(rows) for name, rows in files.items()},
        }

    @router.post("/decisions")
    def decide(request: schemas.Decisions) -> dict[str, Any]:
        """Replies once they are on the disk, with the number of rows in each export."""
        review.decide(request.decisions)
        return {"exports": {name: len(rows) for name, rows in review.exports().items()}}

    @router.get("/export/{name}.{ending}", response_class=Response)
    def export(name: Export, ending: Literal["tsv", "csv", "jsonl"]) -> Response:
        """`add` and `remove` are for `cogkr update`, and `false` is for `--false-facts`."""
        if not (rows := review.exports()[name]):
            raise CogKRError(f"no decision belongs in {name}.{ending} yet")
        with TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.{ending}")
            write_table(dict(zip(_COLUMNS, map(list, zip(*rows, strict=True)), strict=False)), path)
            headers = {"content-disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), headers=headers, media_type="text/plain")

    return router
