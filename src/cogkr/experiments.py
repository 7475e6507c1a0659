"""The calls that train several models: `compare` and `tune`. See docs/python.md."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from time import monotonic
from typing import Any

from cogkr import data as datasets
from cogkr.api import _path, train
from cogkr.core import world
from cogkr.core.devices import choose_device
from cogkr.core.progress import OnProgress
from cogkr.core.settings import budget_seconds
from cogkr.data.dataset import as_dataset
from cogkr.data.files import PathLike
from cogkr.models import DEFAULT, method
from cogkr.tasks import compare as comparing
from cogkr.tasks.charts import check_chart_path
from cogkr.tasks.checkpoints import check_model_path
from cogkr.tasks.evaluate import DIRECTIONS, choose, splits_of
from cogkr.tasks.names import Names, listed
from cogkr.tasks.results import Record
from cogkr.tasks.tune import Range, Search, Tuning, without_test

log = logging.getLogger(__name__)

_SECONDS = 60.0  # for each model, when no budget is given


@world.alone()
def compare(
    data: Any,
    models: Names,
    output: PathLike | None = None,
    *,
    plot: PathLike | None = None,
    time: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    split: str = "test",
    direction: str | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> comparing.Comparison:
    """Train each of `models` with the same `time` or `steps`, and rank the same facts with each.

    A key of `settings` names its method, as in "transe.width". A method that fails gets a row with its `error`. The
    table in `output` and the `plot` are brought up to date after each method.
    """
    budget = _budget(time, steps, seed, device)
    chosen = comparing.settings_by_method(listed(models), settings or {})
    choose("--direction", [direction or "both"], tuple(DIRECTIONS))
    dataset = as_dataset(data)
    if output:
        datasets.check_output(_path(output), dataset.sources, facts=False)
    if plot:
        check_chart_path(_path(plot), dataset.sources)
    if not len(dataset.valid) and not len(dataset.test):
        dataset = datasets.split(dataset, seed=seed)
        log.info(f"Holding out {len(dataset.valid):,} facts for validation, and {len(dataset.test):,} for the test.")
    splits_of(dataset, split)

    def measure(name: str) -> tuple[Record, float]:
        started = monotonic()
        reasoner = train(dataset, model=name, settings=chosen[name], on_progress=on_progress, **budget)
        seconds = monotonic() - started
        return reasoner.evaluate(dataset, split=split, direction=direction), seconds

    def keep(table: comparing.Comparison) -> None:
        if output:
            table.save(_path(output))
        if plot:
            table.plot(plot)

    return comparing.compare(list(chosen), measure, keep)


@world.alone()
def tune(
    data: Any,
    output: PathLike | None = None,
    *,
    model: str | None = None,
    search: Mapping[str, Range] | None = None,
    trials: int = 20,
    time: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Tuning:
    """Search settings for the best validation MRR, with `time` or `steps` for each trial. It needs the `tune` extra.

    `search` gives each setting's range: "0.01..1", a list of choices, or None for a span around its default.
    `settings` stay fixed. `output` holds the best model so far.
    """
    budget = _budget(time, steps, seed, device)
    plan = Search(method(model or DEFAULT), search or {}, settings or {}, trials)
    if output:
        check_model_path(_path(output))
    dataset = without_test(as_dataset(data))

    def attempt(chosen: dict[str, Any], best: float) -> tuple[float, dict[str, Any]]:
        reasoner = train(dataset, model=model, settings=chosen, on_progress=on_progress, **budget)
        mrr = reasoner.evaluate(dataset, split="valid").mrr
        if output and mrr > best:
            reasoner.save(output)
        return mrr, reasoner.info.settings

    return plan.run(attempt, seed)


def _budget(time: str | float | None, steps: int | None, seed: int, device: str | None) -> dict[str, Any]:
    choose_device(device)
    return {"time": budget_seconds(time, steps, seed, _SECONDS), "steps": steps, "seed": seed, "device": device}
