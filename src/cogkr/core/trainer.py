"""Runs a model's stages within a budget, with validation and checkpoints."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from cogkr.core import world
from cogkr.core.bounds import check_array
from cogkr.core.model import Model, under
from cogkr.core.modelfile import blaming
from cogkr.core.pace import Pace
from cogkr.core.progress import Progress
from cogkr.core.stage import Stage, TrainingSet
from cogkr.core.validation import Validator
from cogkr.errors import CogKRError

DEFAULT_CAP = 600.0
"""Seconds that training takes at most when it is given no budget."""
CHECKPOINT_SECONDS = 20.0
_CHECKPOINT_SHARE = 0.04
_REPORT_SECONDS = 0.25
_PATIENCE = 3


@dataclass
class StageRecord:
    """How one stage went. `curve` holds [seconds, steps, validation MRR] for each check."""

    name: str
    steps: int = 0
    queries: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    curve: list[list[float]] = field(default_factory=list)
    still_improving: bool = False


@dataclass(frozen=True)
class Checkpoint:
    """`weights` is the best model so far, for `Model.restore`. `state` (JSON) and `arrays` serve only to resume."""

    weights: Mapping[str, np.ndarray]
    state: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]


class Trainer:
    """Trains `model` in place.

    `seconds` bounds the run and `steps` each stage. With `steps` alone the result does not depend on the clock. With
    neither, each stage stops on a plateau, within `DEFAULT_CAP` in all. Ctrl-C takes a checkpoint, then raises.
    `checkpoint_cost` is a guess at the seconds that one takes, until one has been timed.

    In a job of several processes each runs a trainer, and all go by the first one's clock.
    """

    def __init__(
        self,
        model: Model,
        data: TrainingSet,
        seconds: float | None = None,
        steps: int | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        on_checkpoint: Callable[[Checkpoint], None] | None = None,
        checkpoint_cost: float = 0.0,
    ) -> None:
        self.model, self.data, self.steps = model, data, steps
        self.on_progress, self.on_checkpoint = on_progress, on_checkpoint
        self.until_plateau = seconds is None and steps is None
        self.started = _now()
        seconds = world.agreed(DEFAULT_CAP if self.until_plateau else math.inf if seconds is None else seconds)
        self.deadline = self.started + seconds
        self._plan_checkpoint(self.started, checkpoint_cost)
        self.rng = np.random.default_rng(data.seed)
        self.records: list[StageRecord] = []
        self.interrupted = False

    def run(self, resume: Checkpoint | None = None, warm: bool = False) -> list[StageRecord]:
        """Train, going on from `resume` if given. A `warm` model is trained already, and is the one to beat."""
        if resume:
            self.model.restore(resume.weights)
            self.records = [StageRecord(**record) for record in resume.state["records"]]
            self.rng.bit_generator.state = resume.state["rng"]
        _follow_first(self.model)
        stages = self.model.stages(self.data)
        self.shares = np.array([stage.share for stage in stages]) / sum(stage.share for stage in stages)
        del stages[: max(len(self.records) - 1, 0)]
        with self._deferred_interrupt():
            while stages:
                stage = stages.pop(0)  # so that a finished stage's optimiser is freed
                validator = Validator(stage.model, self.data)
                if resume:
                    _restore(stage, validator, resume)
                else:
                    self.records.append(StageRecord(stage.name))
                self._run_stage(stage, validator, warm and not resume)
                resume = None
        return self.records

    def _run_stage(self, stage: Stage, validator: Validator, warm: bool) -> None:
        record = self.records[-1]
        begun = reported = _now()
        earlier = record.seconds
        pace = Pace(record.progress, self._span(begun), self.until_plateau)
        limit = min(self.steps or math.inf, stage.max_steps or math.inf)
        validated = stage.validated and len(self.data.valid) > 0
        mrr, loss = validator.check(pace.allowance) if warm and validated else None, 0.0

        while record.progress < 1:
            step_loss, queries = stage.step(self.rng, record.progress)
            if not math.isfinite(step_loss):
                raise CogKRError(f"training of the {stage.name} diverged; set a lower learning_rate")
            loss += (step_loss - loss) * (0.02 if loss else 1)
            record.steps += 1
            record.queries += queries
            now = self._fall_in()
            record.seconds = earlier + now - begun
            if not pace.running:  # the first step may compile kernels, and all stages share that cost
                pace.run(now, self._span(now))
            record.progress = float(min(1, max(record.progress, pace.progress(now), record.steps / limit)))

            if validated and pace.due(record.progress):
                mrr = validator.check(pace.allowance)
                record.curve.append([record.seconds, record.steps, mrr])
                pace.checked(record.progress, _now() - now, validator.crawling)
                if self.until_plateau and validator.stale >= _PATIENCE and record.progress < 1:
                    pace.cool(_now(), record.progress, record.seconds)
            if self.on_progress and (now - reported > _REPORT_SECONDS or record.progress == 1):
                reported = now
                self.on_progress(self._progress(now, loss, mrr))
            stopping = self.interrupted and world.first()  # it has the checkpoint to write; the others then stop too
            if self.on_checkpoint and (stopping or now > self.next_checkpoint):
                began = time.monotonic()
                self.on_checkpoint(self._checkpoint(stage, validator))
                self._plan_checkpoint(now, time.monotonic() - began)
                stopping |= self.interrupted
            if stopping:
                raise KeyboardInterrupt

        if validator.best_state:
            stage.model.restore(validator.best_state)
        if (mrr := stage.finish()) is not None:
            record.curve.append([record.seconds, record.steps, mrr])
        _follow_first(stage.model)
        cut_short = not pace.cooling and record.steps != stage.max_steps
        record.still_improving = bool(validated and cut_short and validator.stale < 2)

    def _plan_checkpoint(self, now: float, cost: float) -> None:
        """Checkpoints take a small part of the time, and none runs into the deadline."""
        due = now + max(CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)
        self.next_checkpoint = due if due + 2 * cost < self.deadline else math.inf

    def _fall_in(self) -> float:
        """The time. It and the generator are the first process's: each has drawn for its own part of the batch."""
        said = world.gathered((time.monotonic(), self.rng.bit_generator.state, self.interrupted))
        now, self.rng.bit_generator.state, _ = said[0]
        if any(interrupted for *_, interrupted in said):
            self.interrupted = True
        return now

    def _span(self, now: float) -> float:
        """The current stage's part of the time that is left."""
        index = len(self.records) - 1
        remaining = self.shares[index] * max(1 - self.records[-1].progress, 1e-3)
        return float((self.deadline - now) * remaining / (remaining + self.shares[index + 1 :].sum()))

    def _progress(self, now: float, loss: float, mrr: float | None) -> Progress:
        record, index = self.records[-1], len(self.records) - 1
        fraction = float(self.shares[:index].sum() + self.shares[index] * record.progress)
        left = min(max(self.deadline - now, 0), (now - self.started) * (1 - fraction) / max(fraction, 1e-9))
        return Progress(record.name, fraction, left, record.steps, loss, record.queries / record.seconds, mrr)

    def _checkpoint(self, stage: Stage, validator: Validator) -> Checkpoint:
        current = stage.model.arrays()
        weights = validator.best_state or current
        if stage.model is not self.model:
            stage.model.restore(weights)
            weights = self.model.arrays()
            stage.model.restore(current)
        state = {
            "records": [asdict(record) for record in self.records],
            "rng": self.rng.bit_generator.state,
            "stale": validator.stale,
        }
        arrays = {f"current.{key}": value for key, value in current.items()}
        arrays |= {f"stage.{key}": value for key, value in stage.arrays().items()}
        return Checkpoint(weights, state, {**arrays, "best": validator.best, "last_gain": validator.last_gain})

    @contextmanager
    def _deferred_interrupt(self) -> Iterator[None]:
        """Let a first Ctrl-C wait for the end of a step, so that a checkpoint never holds half an update."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def defer(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, previous)

        previous = signal.signal(signal.SIGINT, defer)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)


def _now() -> float:
    return world.agreed(time.monotonic())


def _follow_first(model: Model) -> None:
    """Work that every process does alike may still differ: by rounding on unlike machines, or in batch statistics."""
    if world.size() > 1:
        arrays = world.handed_out(model.arrays() if world.first() else {})
        if not world.first():
            model.restore(arrays)


def _restore(stage: Stage, validator: Validator, checkpoint: Checkpoint) -> None:
    validator.stale = checkpoint.state["stale"]
    with blaming("the checkpoint"):
        validator.best, validator.last_gain = checkpoint.arrays["best"], checkpoint.arrays["last_gain"]
        for ranks in (validator.best, validator.last_gain):
            check_array("best", ranks, np.float64, validator.triples[: len(validator.best), 0].shape, (0, 1))
        if len(validator.best):
            validator.best_state = stage.model.arrays()
        stage.model.restore(under("current.", checkpoint.arrays))
        stage.restore(under("stage.", checkpoint.arrays))
