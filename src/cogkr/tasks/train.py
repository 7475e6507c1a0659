"""From data to a saved, calibrated model, within one budget."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from cogkr.core import world
from cogkr.core.calibration import Calibration
from cogkr.core.devices import CPU
from cogkr.core.footprint import check_graph, check_training
from cogkr.core.model import Model, build
from cogkr.core.progress import Progress
from cogkr.core.settings import check_limits, parse_settings
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import DEFAULT_CAP, Checkpoint, StageRecord, Trainer
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.models import DEFAULT, method
from cogkr.tasks import text
from cogkr.tasks.agreement import check_same
from cogkr.tasks.calibrate import calibrate
from cogkr.tasks.checkpoints import Destination, handed_run
from cogkr.tasks.holdout import Holdout, hold_out
from cogkr.tasks.trained import Trained

log = logging.getLogger(__name__)

_CALIBRATION_SHARE = 0.025
_CLOSING_SECONDS = 0.7  # the regression, writing the file, and leaving the process
_SAVED_A_SECOND = {"facts": 2e7, "names": 5e6, "weights": 1.5e8}
_CHECKPOINT_COPIES = 4  # the best weights, the latest, and Adam's two moments
_MAX_BATCH = 4096


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves a choice to the defaults, or to the run being resumed."""

    model: str | None = None
    seconds: float | None = None
    steps: int | None = None
    seed: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    rules: Path | None = None
    use_false_facts: bool = True
    device: torch.device = CPU


class Run:
    """Making one checks the request, before any data is read. `started` is when its budget began to run."""

    def __init__(self, request: Request, output: Path | None, resume: bool, started: float) -> None:
        check_limits(request.steps, request.seed or 0)
        if resume and (output is None or request.rules):
            raise CogKRError("--resume needs the output of an earlier run, and does not go with --rules")
        self.request, self.started = request, started
        check_same(options=(replace(request, rules=None, device=CPU), bool(request.rules), resume))
        self.destination = Destination(output, resume) if output and world.first() else None
        self.earlier, self.checkpoint = handed_run(self.destination) if resume else (None, None)
        usual = self.earlier.model.name if self.earlier else "rules" if request.rules else DEFAULT
        self.kind = method(request.model or usual)
        if request.rules and self.kind.name != "rules":
            raise CogKRError(f"--rules builds a rules model, not {self.kind.name}; leave out --model")
        self.settings = parse_settings(self.kind.Config, request.settings)
        if self.earlier:
            self.request = self._continued(self.earlier)

    def _continued(self, earlier: Trained) -> Request:
        """The request, with what it leaves open taken from the earlier run. What it changes is refused."""
        request, before = self.request, earlier.training
        targets = tuple(earlier.catalog.relations[earlier.catalog.relation(name)] for name in request.targets)
        changes = [
            ("--model", self.kind.name, earlier.model.name),
            ("--seed", before["seed"] if request.seed is None else request.seed, before["seed"]),
            ("--target", sorted(set(targets or before["targets"])), sorted(before["targets"])),
            *(
                (f"--set {key}", value, getattr(earlier.model.config, key, None))
                for key, value in self.settings.items()
            ),
        ]
        for flag, now, then in changes:
            if now != then:
                raise CogKRError(f"cannot resume with {flag} {now}: the earlier run had {then}; leave out one of them")
        request = replace(request, seed=before["seed"], targets=tuple(before["targets"]))
        if self.checkpoint and request.seconds is None and request.steps is None:
            return replace(request, seconds=before["seconds_left"], steps=before["steps"])
        return request

    def train(self, data: Dataset, on_progress: Callable[[Progress], None] | None = None) -> Trained:
        request, seed = self.request, self.request.seed or 0
        check_same(data=data)
        check_graph(len(data.train), len(data.catalog.entities))
        targets = tuple(sorted({data.catalog.relation(name) for name in request.targets}))
        holdout = hold_out(data, targets, seed, self.kind.by_example)
        training = holdout.training
        model = self._model(data.catalog, holdout).to(request.device)
        record = {
            "seed": seed,
            "targets": [data.catalog.relations[target] for target in targets],
            "steps": request.steps,
            "fingerprint": holdout.fingerprint,
            "valid_facts": len(training.valid),
            "held_out": holdout.held_out,
        }
        calibration = Calibration.default(training.graph)
        trained = Trained(model, data.catalog, holdout.graph, training.graph.facts, calibration, record)
        log.info(_plan(trained, request))
        try:
            stages = [] if request.rules else self._fit(trained, training, on_progress)
            record.update(_outcome(stages))
            trained = self._calibrated(trained, training, data)
        except KeyboardInterrupt:
            if self.destination and "stages" in record:  # stopped while calibrating
                self.destination.keep(trained)
            if self.destination and self.destination.written:
                log.warning(f"Stopped. The model so far is in {self.destination.path}; add --resume to go on.")
            raise
        if self.destination:
            self.destination.finish(trained)
        if record["still_improving"] and self.destination:
            log.info("Training stopped while still improving: a longer --time, or --resume, should do better.")
        return trained

    def _model(self, catalog: Catalog, holdout: Holdout) -> Model:
        if self.earlier:
            if self.earlier.training["fingerprint"] != holdout.fingerprint:
                raise CogKRError(
                    "cannot resume: these are not the facts of the model that is there (the data changed, "
                    "or the model was updated); leave out --resume to start afresh"
                )
            check_training(self.kind, self.earlier.model.config, holdout.graph)
            return self.earlier.model
        config = self.kind.configured(holdout.training, self.request.seconds or DEFAULT_CAP, self.settings)
        check_training(self.kind, config, holdout.graph)
        if not self.request.steps:  # with --steps, the result must not depend on the number of processes
            config = _batch_for_each(config, self.settings)
        sizes = len(catalog.entities), len(catalog.relations)
        if not self.request.rules:
            return build(self.kind, config, *sizes, holdout.training.seed)
        from cogkr.models.rules.model import Rules
        from cogkr.models.rules.syntax import read_rules

        if not (rules := read_rules(self.request.rules, catalog)):
            raise CogKRError(f"{self.request.rules} holds no rules")
        return Rules.from_rules(rules, *sizes, config)

    def _left(self) -> float | None:
        return None if self.request.seconds is None else self.request.seconds - (time.monotonic() - self.started)

    def _fit(
        self, trained: Trained, training: TrainingSet, on_progress: Callable[[Progress], None] | None
    ) -> list[StageRecord]:
        if (seconds := self._left()) is not None:
            seconds -= _CLOSING_SECONDS + _saving_seconds(trained)
            if seconds <= 0:
                log.warning("Starting up and reading used the whole --time: the model gets hardly any training.")
            seconds = max(seconds * (1 - _CALIBRATION_SHARE * bool(len(training.valid))), 1e-3)

        def keep(checkpoint: Checkpoint) -> None:
            assert self.destination
            left = self._left()
            record = {**trained.training, "seconds_left": None if left is None else max(left, 10.0)}
            self.destination.keep(replace(trained, training=record), checkpoint)

        on_checkpoint = keep if self.destination else None
        cost = _saving_seconds(trained, _CHECKPOINT_COPIES)
        trainer = Trainer(trained.model, training, seconds, self.request.steps, on_progress, on_checkpoint, cost)
        return trainer.run(self.checkpoint, warm=bool(self.earlier))

    def _calibrated(self, trained: Trained, training: TrainingSet, data: Dataset) -> Trained:
        if not len(training.valid):
            return trained
        # With --steps alone the result must not depend on the clock.
        budget = self.request.seconds or (math.inf if self.request.steps else DEFAULT_CAP)
        seconds = budget * _CALIBRATION_SHARE
        if world.first():  # one generator runs through the whole fit, so it cannot be shared out
            with world.alone():
                trained = calibrate(
                    trained, training.graph, training.valid, data, self.request.use_false_facts, seconds
                )
        own = trained.calibration
        fit = world.handed_out({"weights": own.weights, "biases": own.biases, "curve": own.curve})
        return replace(trained, calibration=Calibration(own.habits, **fit, summary=world.agreed(own.summary)))


def _saving_seconds(trained: Trained, copies: int = 1) -> float:
    weights = copies * sum(weight.numel() for weight in trained.model.parameters())
    counts = {"facts": len(trained.graph), "names": trained.graph.num_entities, "weights": weights}
    return sum(count / _SAVED_A_SECOND[kind] for kind, count in counts.items())


def _batch_for_each(config: Any, settings: Mapping[str, Any]) -> Any:
    """Give every process a default batch. A part of one is too little work for what each repeats at every step."""
    sizes = {key: size for key, size in asdict(config).items() if key.endswith("batch_size") and key not in settings}
    return replace(config, **{key: min(size * world.size(), _MAX_BATCH) for key, size in sizes.items()})


def _plan(trained: Trained, request: Request) -> str:
    record = trained.training
    limits = [text.duration(request.seconds)] if request.seconds else []
    limits += [f"{request.steps:,} steps a stage"] if request.steps else []
    until = f"for {' or '.join(limits)}" if limits else f"until a plateau, for at most {text.duration(DEFAULT_CAP)}"
    until += f", in {world.size()} processes," * (world.size() > 1)
    work = f"Applying the rules of {request.rules} to" if request.rules else f"Training {trained.model.name} {until} on"
    return (
        f"{work} {len(trained.learned):,} facts ({trained.graph.num_entities:,} entities, "
        f"{trained.graph.num_relations:,} relations), with {record['valid_facts']:,} "
        f"{'held out' if record['held_out'] else 'more'} for validation."
        + (f" It runs on {trained.model.device}." if trained.model.device != CPU else "")
    )


def _outcome(stages: list[StageRecord]) -> dict[str, Any]:
    """Speed is that of the longest stage: the stages' queries differ too much in cost to be added up."""
    longest = max(stages, key=lambda stage: stage.seconds, default=None)
    curves = [stage.curve for stage in stages if stage.curve]
    return {
        "queries_per_second": longest.queries / longest.seconds if longest else 0.0,
        "valid_mrr": max(point[2] for point in curves[-1]) if curves else None,
        "still_improving": any(stage.still_improving for stage in stages),
        "stages": [asdict(stage) for stage in stages],
    }
