"""Train through the command with nothing set but the time, then evaluate on the test split.

    python -m benchmarks.accuracy DATA_FOLDER MODEL_FOLDER [RUN ...]

DATA_FOLDER holds a folder for each data set. Prints a row of JSON for each run, and keeps the models.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

RUNS = {
    "cogkr/wn18rr": "5m",
    "cogkr/fb15k-237": "14m",
    "auto/wn18rr": "10m",
    "auto/fb15k-237": "10m",
    "auto/nell-995": "10m",
    "auto/codex-s": "5m",
    "auto/umls": "2m",
    "auto/kinship": "2m",
    "auto/inductive/wn-v1": "5m",
    "auto/inductive/fb-v1": "5m",
    "cogkr-oneshot/fb15k237-one": "2m",
    "gmatching/fb15k237-one": "2m",
    "auto/fb15k237-one": "2m",
    "transe/fb15k-237": "90s",
    "distmult/fb15k-237": "2m",
    "complex/fb15k-237": "5m",
    "rotate/fb15k-237": "2m",
    "conve/fb15k-237": "5m",
    "tucker/fb15k-237": "5m",
    "transe/wn18-openke": "1m",
    "transr/wn18-openke": "90s",
    "transd/wn18-openke": "1m",
}


def cogkr(*arguments: object) -> dict[str, Any]:
    """A command's JSON, with its wall time and peak memory."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "cogkr", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return json.loads(output) | {"wall": time.perf_counter() - start, "peak_gb": usage.ru_maxrss * 1024 / 1e9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=f"METHOD/DATA[=TIME], from: {', '.join(RUNS)}")
    arguments = parser.parse_args()
    for run in arguments.runs:
        name, _, budget = run.partition("=")
        method, _, dataset = name.partition("/")
        folder, budget = arguments.data / dataset, budget or RUNS[name]
        model = arguments.models / f"{method}-{folder.name}.cogkr"
        trained = cogkr("train", folder, "-o", model, "--model", method, "--time", budget)
        unseen = folder.with_name(f"{folder.name}-unseen")
        test = [unseen, "--graph", next(unseen.glob("train.*"))] if unseen.exists() else [folder]
        result = cogkr("evaluate", model, *test, *(["--direction", "tail"] if method == "cogkr" else []))
        row = {"run": name, "time": budget} | {f"train_{key}": trained[key] for key in ("wall", "peak_gb")}
        row |= {"train_queries_per_second": trained["queries_per_second"], "valid_mrr": trained["valid_mrr"]}
        print(json.dumps(row | result), flush=True)


if __name__ == "__main__":
    main()
