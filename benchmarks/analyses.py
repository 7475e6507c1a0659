"""The analyses of the CogKR paper, as short runs: its Table 7, Figure 3 and Figure 4.

    python -m benchmarks.analyses DATA_FOLDER OUTPUT_FOLDER [ablations] [hops] [sensitivity]

Each writes a JSON file and an SVG plot. Metrics are of the tails of the test facts. It needs the `plot` extra.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import cogkr
from cogkr import models
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import DEFAULT_CAP

ABLATIONS = {
    "CogKR": {},
    "PG-KR": {"policy_gradient": True},
    "Path-KR": {"edges_per_step": 1},
    "No System 2": {"system2": False},
}
SWEEPS = {
    "hops": ("T", [2, 3, 4, 5]),
    "edges_per_step": ("n", [8, 16, 32, 64, 128]),
    "neighbours": ("η", [32, 64, 128, 256]),
}
COLOURS = {"cogkr": "#2f6db3", "multihopkg": "#d9822b"}
METRICS = ("mrr", "hits@1", "hits@3", "hits@10")


class Runs:
    """Trains each (method, data, settings) once."""

    def __init__(self, folder: Path, steps: int, facts: int) -> None:
        self.steps, self.facts, self.done = steps, facts, {}
        self.read = cache(lambda name: cogkr.read(folder / name))

    def __call__(self, method: str, name: str, **settings: Any) -> dict[str, Any]:
        data, kind = self.read(name), models.method(method)
        key = name, kind.configured(TrainingSet(data.graph("train")), DEFAULT_CAP, settings)
        if key not in self.done:
            self.done[key] = result = self._measured(method, data, settings)
            print(method, name, settings, f"MRR {result['mrr']:.3f}", flush=True)
        return self.done[key]

    def _measured(self, method: str, data: cogkr.Dataset, settings: dict[str, Any]) -> dict[str, Any]:
        model = cogkr.train(data, model=method, steps=self.steps, settings=settings)
        sample, rest = np.split(np.random.default_rng(0).permutation(data.test), [self.facts])
        # The other test facts still filter the ranks.
        tested = replace(data, test=sample, valid=np.concatenate([data.valid, rest]), false_facts={})
        found, stage = model.evaluate(tested, direction="tail", by="distance"), model.info.stages[-1]
        curve = [[steps * stage["queries"] / stage["steps"], mrr] for _, steps, mrr in stage["curve"]]
        return {key: found[key] for key in (*METRICS, "by_distance")} | {"curve": curve}


def panels(count: int, title: str, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(2 + 3 * count, 3.2), layout="constrained")
    figure.suptitle(title)
    row = figure.subplots(1, count, squeeze=False, **options)[0]
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def ablations(run: Runs, dense: str, sparse: str) -> tuple[Any, Figure]:
    results = {name: run("cogkr", dense, **settings) for name, settings in ABLATIONS.items()}
    figure, (axes,) = panels(1, f"Ablations of CogKR on {dense}")
    axes.bar_label(
        axes.bar(list(results), [one["mrr"] for one in results.values()], color=COLOURS["cogkr"]), fmt="%.3f"
    )
    axes.set(ylabel="MRR")
    return {name: {key: one[key] for key in METRICS} for name, one in results.items()}, figure


def hops(run: Runs, dense: str, sparse: str) -> tuple[Any, Figure]:
    results = {method: run(method, sparse) for method in COLOURS}
    figure, (by_distance, convergence) = panels(2, f"CogKR beside MultiHopKG on {sparse}")
    for shift, (method, result) in zip((-0.2, 0.2), results.items(), strict=True):
        rows, style = result["by_distance"], {"color": COLOURS[method], "label": method}
        by_distance.bar(np.arange(len(rows)) + shift, [row["hits@1"] for row in rows], 0.4, **style)
        by_distance.set_xticks(range(len(rows)), [row["distance"] for row in rows])
        convergence.plot(*zip(*result["curve"], strict=True), marker="o", **style)
    by_distance.set(xlabel="Hops from the head to the answer", ylabel="Hits@1")
    convergence.set(xlabel="Training queries", ylabel="Validation MRR, heads and tails", xscale="log")
    by_distance.legend(frameon=False)
    return results, figure


def sensitivity(run: Runs, dense: str, sparse: str) -> tuple[Any, Figure]:
    figure, row = panels(len(SWEEPS), f"Sensitivity of CogKR on {dense}", sharey=True)
    results = {}
    for axes, (key, (symbol, values)) in zip(row, SWEEPS.items(), strict=True):
        results[key] = {value: run("cogkr", dense, **{key: value})["mrr"] for value in values}
        axes.plot(list(map(str, values)), list(results[key].values()), marker="o", color=COLOURS["cogkr"])
        axes.set(xlabel=f"{symbol} ({key})")
    row[0].set(ylabel="MRR")
    return results, figure


def main() -> None:
    analyses = {analysis.__name__: analysis for analysis in (ablations, hops, sensitivity)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("analyses", nargs="*", default=list(analyses))
    parser.add_argument("--dense", default="fb15k-237", help="the data set of the ablations and the sensitivity")
    parser.add_argument("--sparse", default="wn18rr", help="that of the hop distances and the convergence")
    parser.add_argument("--steps", type=int, default=120, help="for each stage of each run")
    parser.add_argument("--facts", type=int, default=1000, help="the most test facts to rank")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.analyses) - set(analyses):
        parser.error(f"unknown analysis {unknown.pop()!r}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    run = Runs(arguments.data, arguments.steps, arguments.facts)
    for name in arguments.analyses:
        results, figure = analyses[name](run, arguments.dense, arguments.sparse)
        (arguments.output / f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")
        figure.savefig(arguments.output / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
