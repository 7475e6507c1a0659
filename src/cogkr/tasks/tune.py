"""A search of a method's settings through Optuna, judged on validation facts alone."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from cogkr.core.settings import parse_settings
from cogkr.data.dataset import Dataset, no_facts
from cogkr.errors import CogKRError, require
from cogkr.tasks import text
from cogkr.tasks.results import Record, Table

log = logging.getLogger(__name__)

Range = str | Sequence[Any] | None
"""Text such as "0.01..1" or "32,64", a list of choices, or None for a span around the default."""

# What is searched when the user names nothing, as far as a method has it, and the most that each can be.
_USUAL = {
    "learning_rate": 1.0,
    "n3": 10.0,
    "l2": 10.0,
    "weight_decay": 10.0,
    "margin": 100.0,
    "temperature": 100.0,
    "dropout": 0.8,
    "smoothing": 1000.0,
    "decay": 1.0,
    "threshold": 1.0,
    "type_tolerance": 0.5,
}
_SPAN = 4
_RANDOM_TRIALS = 5


class Tuning(Record):
    """The best settings, and every trial."""

    def __repr__(self) -> str:
        columns = {key: [row[key] for row in self.trials] for key in ("trial", "valid_mrr")}
        columns |= {key: [_short(row.settings.get(key)) for row in self.trials] for key in self.searched}
        if any(row.error for row in self.trials):
            columns["error"] = [row.error for row in self.trials]
        flags = "".join(f" --set {key}={value}" for key, value in self.settings.items())
        return (
            f"{text.table(columns)}\n\nBest validation MRR {self.valid_mrr:.3f}, against {self.default_mrr:.3f} "
            f"before the search:\n--model {self.model}{flags}"
        )


def _short(value: Any) -> Any:
    return f"{value:g}" if isinstance(value, float) else value


def without_test(data: Dataset) -> Dataset:
    """The data less its test facts, which then serve not even as a filter."""
    false, tasks = ({key: part[key] for key in part if key != "test"} for part in (data.false_facts, data.tasks))
    return replace(data, test=no_facts(), false_facts=false, tasks=tasks)


class Search:
    """Making one checks the request. The first trial has the defaults, so the result is never worse than they are."""

    def __init__(self, kind: Any, ranges: Mapping[str, Range], settings: Mapping[str, Any], trials: int) -> None:
        self.optuna = require("optuna", "tune", "a search of settings")
        if trials < 2:
            raise CogKRError(f"--trials must be at least 2, as the first has the defaults, not {trials}")
        self.kind, self.trials, self.fixed = kind, trials, parse_settings(kind.Config, settings)
        self.space = dict(self._parsed(key, given) for key, given in ranges.items())
        if both := self.space.keys() & self.fixed.keys():
            raise CogKRError(f"{min(both)} is given to both --search and --set; leave out one of them")
        self.usual = [] if ranges else [field.name for field in fields(kind.Config) if field.name in _USUAL]
        self.usual = [key for key in self.usual if key not in self.fixed]
        if not self.space and not self.usual:
            raise CogKRError(f"say which settings of {kind.name} to search, with --search KEY=LOW..HIGH or KEY=A,B,C")

    def _parsed(self, name: str, given: Range) -> tuple[str, Any]:
        """The setting's key, and its distribution; None for one that follows from the default."""
        if not given:
            ((key, value),) = parse_settings(self.kind.Config, {name: 1}).items()
            if type(value) not in (int, float):
                raise CogKRError(f"the setting {key} is no number; list its choices, as in {key}=A,B")
            return key, None
        spanned = isinstance(given, str) and ".." in given
        parts = given.split(".." if spanned else ",") if isinstance(given, str) else given
        keys, values = zip(*(parse_settings(self.kind.Config, {name: part}).popitem() for part in parts), strict=True)
        if not spanned:
            return keys[0], self.optuna.distributions.CategoricalDistribution(values)
        if len(values) != 2 or type(values[0]) not in (int, float) or values[0] >= values[1]:
            raise CogKRError(f"a range is two numbers, the lower first, as in 0.01..1; {keys[0]} has {given!r}")
        return keys[0], self._between(*values)

    def _between(self, low: float, high: float) -> Any:
        kinds = self.optuna.distributions
        kind = kinds.IntDistribution if isinstance(low, int) else kinds.FloatDistribution
        return kind(low, high, log=0 < 10 * low <= high)

    def _around(self, key: str, value: float) -> Any:
        if value <= 0:
            raise CogKRError(f"the default of {key} is {value}, so give its range, as in --search {key}=0..1")
        low = max(value // _SPAN, 1) if isinstance(value, int) else value / _SPAN
        return self._between(low, max(value, min(value * _SPAN, _USUAL.get(key, value * _SPAN))))

    def run(self, attempt: Callable[[dict[str, Any], float], tuple[float, dict[str, Any]]], seed: int) -> Tuning:
        """`attempt` takes settings and the MRR to beat. It gives its validation MRR, and all the settings it had."""
        default_mrr, defaults = attempt(self.fixed, 0.0)
        space = self.space | {key: None for key in self.usual if defaults[key] > 0}
        space = {key: known or self._around(key, defaults[key]) for key, known in space.items()}
        best = Record(trial=1, valid_mrr=default_mrr, settings={key: defaults[key] for key in space}, error=None)
        rows = [best]
        log.info(f"Trial 1 of {self.trials}: validation MRR {default_mrr:.3f} with the defaults.")

        verbosity = self.optuna.logging.get_verbosity()
        self.optuna.logging.set_verbosity(logging.WARNING)  # it would announce the study
        sampler = self.optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_RANDOM_TRIALS)
        study = self.optuna.create_study(direction="maximize", sampler=sampler)
        self.optuna.logging.set_verbosity(verbosity)
        for number in range(2, self.trials + 1):
            trial = study.ask(space)
            drawn = {key: _rounded(value) for key, value in trial.params.items()}
            # The same settings give the same model, so a repeat is not trained again.
            if row := next((row for row in rows if row.settings == drawn), None):
                study.tell(trial, row.valid_mrr or 0.0)
                continue
            rows.append(row := Record(trial=number, valid_mrr=None, settings=drawn, error=None))
            try:
                row["valid_mrr"], _ = attempt(self.fixed | drawn, best.valid_mrr)
            except CogKRError as error:
                row["error"] = str(error)
            study.tell(trial, row.valid_mrr or 0.0)
            best = row if (row.valid_mrr or 0.0) > best.valid_mrr else best
            outcome = f"failed: {row.error}" if row.error else f"validation MRR {row.valid_mrr:.3f}"
            log.info(f"Trial {number} of {self.trials}, {', '.join(f'{k}={v}' for k, v in drawn.items())}: {outcome}.")
        result = Tuning(model=self.kind.name, settings=self.fixed | best.settings, valid_mrr=best.valid_mrr)
        result.update(default_mrr=default_mrr, searched=list(space), trials=Table.of(rows))
        return result


def _rounded(value: Any) -> Any:
    """Three digits, so that the settings can be typed again."""
    return float(f"{value:.3g}") if isinstance(value, float) else value
