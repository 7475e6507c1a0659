"""Accuracy of the multi-step methods: train through the command with default settings, then evaluate on test.

    python -m benchmarks.multi_step DATA_FOLDER MODEL_FOLDER [RUN ...]

A run is a data set, for all its published runs, or METHOD/DATA[=BUDGET]. A budget is a time, such as 15m, or a number
of steps for each stage. A data set with a `tasks` folder is trained towards those relations and scored by MAP.
Prints a row of JSON for each run, and keeps the models.
"""

from __future__ import annotations

import argparse
import json
import resource
from pathlib import Path
from typing import Any

from benchmarks.accuracy import cogkr
from cogkr.data.pairs import task_folders

STEPS = {
    "nell-995": {
        "pra": 300,
        "rnn-pra": 300,
        "path-rnn": 500,
        "deeppath": 200,
        "minerva": 600,
        "mwalk": 400,
        "divine": 250,
        "cogkr": 600,
    },
    "wn18rr": {"minerva": 800, "multihopkg": 1200, "mwalk": 400, "neurallp": 1000},
    "fb15k-237": {"transe": 2000, "ptranse": 2000},
    "codex-s": {"divine": 250},
    "umls": {"cogkr": 800, "minerva": 500, "multihopkg": 500, "mwalk": 300, "divine": 250},
}
_SAME_WIDTH = {"fb15k-237": ["--set", "width=64"]}  # for the two embeddings that are compared there
_SHOWN = ("map", "random_map", "paths", "mrr", "hits@1", "hits@10")


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(method: str, folder: Path, budget: str, models: Path) -> dict[str, Any]:
    model, tasks = models / f"{method}-{folder.name}.cogkr", task_folders(folder / "tasks")
    flags = ["--model", method, "--steps" if budget.isdigit() else "--time", budget]
    flags += [part for task in tasks for part in ("--target", task.name.replace("_", ":", 1))]
    flags += _SAME_WIDTH.get(folder.name, []) if method.endswith("transe") else []
    start = processor_seconds()
    trained = cogkr("train", folder, "-o", model, *flags)
    row = {"run": f"{method}/{folder.name}={budget}", "processor_seconds": round(processor_seconds() - start)}
    # The walkers' papers report tails alone on WN18RR.
    direction = "tail" if tasks or (folder.name == "wn18rr" and method != "neurallp") else "both"
    result = cogkr("evaluate", model, folder / "tasks" if tasks else folder, "--direction", direction)
    row |= {"peak_gb": round(max(trained["peak_gb"], result["peak_gb"]), 2), "direction": direction}
    return row | {key: result[key] and round(result[key], 4) for key in _SHOWN if key in result}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("runs", nargs="*", default=list(STEPS))
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    for given in arguments.runs:
        for run in [f"{method}/{given}" for method in STEPS[given]] if given in STEPS else [given]:
            name, _, budget = run.partition("=")
            method, _, dataset = name.partition("/")
            budget = budget or str(STEPS[dataset][method])
            print(json.dumps(measure(method, arguments.data / dataset, budget, arguments.models)), flush=True)


if __name__ == "__main__":
    main()
