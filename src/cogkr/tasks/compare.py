"""Several methods, trained under one budget and evaluated alike."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cogkr.core.settings import parse_settings
from cogkr.data.files import PathLike
from cogkr.errors import CogKRError
from cogkr.models import method
from cogkr.tasks import charts
from cogkr.tasks.evaluate import DIRECTIONS
from cogkr.tasks.results import Record, Table

log = logging.getLogger(__name__)

_METRICS = ("mrr", "hits@1", "hits@3", "hits@10", "mean_rank")
_KEYS = ("model", *_METRICS, "raw_hits@10", "raw_mean_rank", "train_seconds", "queries_per_second", "error")


class Comparison(Table):
    """A row for each method, and a last one for the popularity baseline. `title` says what was measured."""

    title = ""

    def plot(self, path: PathLike) -> None:
        """Draw the metrics as a `.png`, `.svg` or `.pdf`. It needs the `plot` extra."""
        charts.draw_metrics(self, self.title, Path(path).expanduser())

    def __repr__(self) -> str:
        return f"{self.title}\n\n{super().__repr__()}"

    def _shown(self) -> dict[str, list[Any]]:
        return {key: values for key, values in self.columns().items() if any(value is not None for value in values)}


def settings_by_method(names: list[str], settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each method's checked settings, from keys such as `transe.width`."""
    if not names:
        raise CogKRError("give the methods to compare, each with --model; `cogkr models` lists them")
    chosen: dict[str, dict[str, Any]] = {method(name).name: {} for name in names}
    for given, value in settings.items():
        name, _, key = given.lower().rpartition(".")
        if name not in chosen:
            raise CogKRError(f"a setting names one of the compared methods, as in {names[0]}.{key}, unlike {given!r}")
        chosen[name] |= parse_settings(method(name).Config, {key: value})
    return chosen


def compare(
    names: list[str], measure: Callable[[str], tuple[Record, float]], keep: Callable[[Comparison], None]
) -> Comparison:
    """`measure` gives a method's evaluation and its seconds of training. `keep` gets the table after each method."""
    rows: list[dict[str, Any]] = []
    first, table = None, Comparison(_KEYS)
    for name in names:
        try:
            result, seconds = measure(name)
        except Exception as error:  # whatever stops one method, the others' hours are not lost
            reason = str(error) if isinstance(error, CogKRError) else repr(error)
            log.warning(f"{name} failed: {reason}")
            rows.append({"model": name, "error": reason})
        else:
            raw = {f"raw_{key}": value for key, value in result.get("raw", {}).items()}
            rows.append({**result, **raw, "train_seconds": seconds})
            first = first or result
            log.info(f"{name}: MRR {result.mrr:.3f}.")
        if first:
            every = [*rows, {"model": "popularity", **first.popularity}]
            table = Comparison(_KEYS, ([row.get(key) for key in _KEYS] for row in every))
            table.title = (
                f"Filtered ranking of the {DIRECTIONS[first.direction]} of {first.facts:,} {first.split} facts"
            )
            keep(table)
    if not first:
        raise CogKRError("every method failed; " + "; ".join(f"{row['model']}: {row['error']}" for row in rows))
    return table
