"""The plot of a comparison."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from cogkr.data import files
from cogkr.errors import require
from cogkr.tasks.results import Table

_ENDINGS = (".png", ".svg", ".pdf")
_PANELS = {"mrr": "MRR", "hits@1": "Hits@1", "hits@10": "Hits@10"}
_METHOD, _BASELINE = "#2f6db3", "#a3a3a3"


def check_chart_path(path: Path, inputs: Iterable[files.PathLike] = ()) -> None:
    files.check_picture(path, _ENDINGS, inputs)
    require("matplotlib", "plot", "a plot")


def draw_metrics(rows: Table, title: str, path: Path) -> None:
    """A panel of bars for each metric, with the best method on top and those that failed at the bottom."""
    check_chart_path(path)
    from matplotlib.figure import Figure

    ranked = sorted(rows, key=lambda row: row.mrr or 0)
    figure = Figure(figsize=(10, 1.2 + 0.32 * len(ranked)), dpi=150, layout="constrained")
    figure.suptitle(title)
    colours = [_BASELINE if row.model == "popularity" else _METHOD for row in ranked]
    for axes, (key, name) in zip(figure.subplots(1, len(_PANELS), sharey=True), _PANELS.items(), strict=True):
        bars = axes.barh([row.model for row in ranked], [row[key] or 0 for row in ranked], 0.7, color=colours)
        axes.bar_label(bars, ["failed" if row.error else f"{row[key]:.3f}" for row in ranked], padding=3, fontsize=9)
        axes.set(xlim=(0, 1.18), xticks=[0, 0.25, 0.5, 0.75, 1], xlabel=name)
        axes.tick_params(left=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines["bottom"].set_bounds(0, 1)
    with files.atomic(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower())
