"""Long jobs. Each has a thread of its own, and takes short turns at the model between the interactive requests."""

from __future__ import annotations

import hashlib
import logging
import shutil
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from cogkr.core.model import Model
from cogkr.core.progress import Countdown
from cogkr.core.query import Query
from cogkr.core.scores import Scores, stacked
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.tasks.trained import Trained
from cogkr.web.store import Store
from cogkr.web.worker import Busy, Worker

log = logging.getLogger(__name__)

Work = Callable[[Trained, Callable[[int, int], None], Path], Any]
"""Gives JSON. It may report the questions that it has answered, and their total.

It may make the folder, and keep its progress there. That outlives a stop or a kill, but not a failure.
"""

MAX_JOBS = 4
_TURN = 32  # queries


class _Stopped(Exception):
    pass


class _Job:
    def __init__(self, worker: Worker, run: Callable[[_Job], None]) -> None:
        self.worker, self.stopping, self.error, self.asked = worker, False, "", 0
        self.countdown = Countdown()
        self.progress: dict[str, Any] = {"fraction": None, "seconds_left": None}
        self.thread = threading.Thread(target=run, args=[self], name="job", daemon=True)

    def turn(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if self.stopping:
            raise _Stopped
        return self.worker.call(partial(method, *arguments, **keywords))

    def count(self, done: int, total: int) -> None:
        left = self.countdown.seconds_left(done, total) if self.asked else None  # else it replays a stopped run
        self.progress = {"fraction": done / total, "seconds_left": left}


class _TakingTurns:
    """Stands in for a model, and has the worker make each call. A large batch takes several turns."""

    def __init__(self, model: Model, job: _Job) -> None:
        self._model, self._job = model, job

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._model, name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            result = self._job.turn(member, *arguments, **keywords)
            return _TakingTurns(result, self._job) if isinstance(result, Model) else result

        return call if callable(member) else member

    def score(self, graph: Graph, query: Query) -> Scores:
        scores = []
        for _, part in query.in_parts(_TURN):
            scores.append(self._job.turn(self._model.score, graph, part))
            self._job.asked += len(part)
        return stacked(scores)


class Jobs:
    """A job is known by its name. Its result is kept in the store for as long as the model stays the same."""

    def __init__(self, trained: Trained, worker: Worker, store: Store) -> None:
        self._trained, self._worker, self._store = trained, worker, store
        digest = hashlib.sha256(repr((trained.model.config, trained.training)).encode())
        for array in (trained.graph.facts, trained.calibration.weights):
            digest.update(array.ravel().data)
        self._source = digest.hexdigest()
        self._jobs: dict[str, _Job] = {}
        self._starting = threading.Lock()

    def status(self, name: str) -> dict[str, Any]:
        job = self._jobs.get(name)
        if job and job.thread.is_alive():
            return {"state": "running", "questions": job.asked, **job.progress}
        if job and job.error:
            return {"state": "failed", "reason": job.error}
        result = self._store.report(name, self._source)
        return {"state": "idle"} if result is None else {"state": "done", "result": result}

    def start(self, name: str, work: Work) -> None:
        with self._starting:
            running = [key for key, job in self._jobs.items() if job.thread.is_alive()]
            if name in running:
                return
            if len(running) >= MAX_JOBS:
                raise Busy(f"{MAX_JOBS} long jobs are running already; wait for one, or stop it")
            job = self._jobs[name] = _Job(self._worker, partial(self._run, name, work))
            job.thread.start()

    def _run(self, name: str, work: Work, job: _Job) -> None:
        folder = self._store.path.with_name(f"{self._store.path.name}.{hashlib.sha256(name.encode()).hexdigest()[:8]}")
        try:
            if not (own := folder / self._source).exists():  # any progress there is another model's
                shutil.rmtree(folder, ignore_errors=True)
            trained = replace(self._trained, model=cast(Model, _TakingTurns(self._trained.model, job)))
            self._store.keep(name, self._source, work(trained, job.count, own))
        except _Stopped:
            return
        except Exception as error:
            job.error = str(error) or repr(error)
            if not isinstance(error, CogKRError):
                log.exception(f"The job {name} failed: {error!r}")
        shutil.rmtree(folder, ignore_errors=True)

    def stop(self, name: str) -> None:
        with self._starting:
            job = self._jobs.get(name)
        if job:
            job.stopping = True
            job.thread.join()

    def close(self) -> None:
        for name in list(self._jobs):
            self.stop(name)
