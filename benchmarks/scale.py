"""Train, save, load and answer on generated graphs of up to 50 million facts.

    python -m benchmarks.scale FOLDER [cogkr/wiki=2m ...]

FOLDER keeps the graphs and the models: about 5 GB. On the graph of Wiki-One's size, a training step and a query are
also timed in turn with those of the same settings on a graph a hundredth of its size, with the same degrees.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import cogkr
from benchmarks.accuracy import cogkr as command
from benchmarks.synthetic import generate
from cogkr.core.stage import TrainingSet

GRAPHS = {"48k": (48_000, 59_000), "wiki": (4_800_000, 5_900_000), "50m": (10_000_000, 50_000_000)}
RUNS = {"cogkr/wiki": "90s", "auto/wiki": "90s", "cogkr/50m": "3m", "auto/50m": "3m"}
SETTINGS = {"cogkr": ["hops=3", "edges_per_step=16", "hidden=100"], "auto": []}  # the paper's, for Wiki-One


def medians(works: list[Callable[[], Any]], rounds: int) -> list[float]:
    """Milliseconds for each, taken in turn so that all see the same machine. The first third only warms up."""
    seconds = np.empty((rounds, len(works)))
    for turn, place in np.ndindex(seconds.shape):
        started = time.perf_counter()
        works[place]()
        seconds[turn, place] = time.perf_counter() - started
    return (1000 * np.median(seconds[rounds // 3 :], 0)).round(2).tolist()


def asking(reasoner: cogkr.Reasoner) -> Callable[[], Any]:
    """`predict`, for the head and the relation of a random stored fact."""
    graph, catalog = reasoner.state.graph, reasoner.catalog
    facts = cycle(graph.facts[np.random.default_rng(0).integers(len(graph), size=1000)].tolist())
    return lambda: reasoner.predict(catalog.entities[(fact := next(facts))[0]], catalog.relations[fact[1]])


def stepping(reasoner: cogkr.Reasoner) -> Callable[[], Any]:
    """A step of the last stage, which is the search's. It ends the model's use for anything else."""
    stage, rng = reasoner.state.model.stages(TrainingSet(reasoner.state.graph))[-1], np.random.default_rng(0)
    return lambda: stage.step(rng, 0.9)


def measure(folder: Path, method: str, graph: str, budget: str) -> dict[str, Any]:
    data, path = folder / graph, folder / f"{method}-{graph}.cogkr"
    settings = [word for setting in SETTINGS[method] for word in ("--set", setting)]
    trained = command("train", data, "-o", path, "--model", method, "--time", budget, *settings)
    tested = command("evaluate", path, data, "--direction", "tail")
    row = {"method": method, "graph": graph, "file_gb": path.stat().st_size / 1e9, "mrr": tested["mrr"]}
    for name, result in (("train", trained), ("evaluate", tested)):
        row |= {f"{name}_seconds": result["wall"], f"{name}_peak_gb": result["peak_gb"]}

    load, started = cogkr.load, time.perf_counter()
    reasoners = [load(path)]
    row["open_seconds"] = time.perf_counter() - started
    asking(reasoners[0])()
    row["first_answer_seconds"] = time.perf_counter() - started - row["open_seconds"]
    if graph == "wiki":
        small = generate(folder / "48k", *GRAPHS["48k"])
        steps = max(stage["steps"] for stage in reasoners[0].info.stages)
        reasoners.append(cogkr.train(small, model=method, steps=min(steps, 500), settings=reasoners[0].info.settings))
    row["query_ms"] = medians([asking(reasoner) for reasoner in reasoners], 900)
    row["step_ms"] = medians([stepping(reasoner) for reasoner in reasoners], 150)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS))
    arguments = parser.parse_args()
    for run in arguments.runs:
        name, _, budget = run.partition("=")
        method, graph = name.split("/")
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # a command inherits its parent's peak memory
            fresh.submit(generate, arguments.folder / graph, *GRAPHS[graph]).result()
            row = fresh.submit(measure, arguments.folder, method, graph, budget or RUNS[name]).result()
        print(json.dumps({key: round(one, 3) if type(one) is float else one for key, one in row.items()}), flush=True)


if __name__ == "__main__":
    main()
