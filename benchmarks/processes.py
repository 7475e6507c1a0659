"""The throughput of two single-threaded processes, against that of one. It needs two idle cores.

    python -m benchmarks.processes DATA

DATA is a folder with train, valid and test facts. The first process does each job alone while the second waits, and
then both share it. Starting up, reading and compiling are off the clock.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cogkr
from cogkr.core import world

_ROUNDS = 3  # of training, whose speed is then the median


def alone(job: Callable[[], Any]) -> Any:
    """What the job gives the first process, as JSON, when it has no help."""
    first = world.first()
    with world.alone():
        result = job() if first else None
    return world.agreed(result)


def report(job: str, one: float, two: float) -> None:
    if world.first():
        print(f"| {job} | {one:,.0f} | {two:,.0f} | {two / one:.2f} |", flush=True)


def speed_of(model: cogkr.Reasoner) -> float:
    """Queries a second, validation included. Those of `auto` are its reasoner's."""
    stage = max(model.info.stages, key=lambda stage: stage["name"] == "reasoner")
    return stage["queries"] / stage["seconds"]


def training(data: cogkr.Dataset, method: str, seconds: float) -> cogkr.Reasoner:
    """With the default batch of each number of processes, and then with equal batches."""
    train = partial(cogkr.train, data, model=method, time=seconds, device="cpu")
    usual = train(time=None, steps=2).info.settings  # those of the default budget, which a short run would narrow
    batch, usual = usual["batch_size"], {key: value for key, value in usual.items() if not key.endswith("batch_size")}

    def speed(size: int) -> float:
        return speed_of(train(settings=usual | {"batch_size": size}))

    speeds = []
    for _ in range(_ROUNDS):
        one, model = alone(lambda: speed(batch)), train(settings=usual)
        speeds.append((one, speed_of(model), speed(batch)))
    one, two, halves = np.median(speeds, 0)
    report(f"train {method}, a default batch of {batch} for each", one, two)
    report(f"train {method}, one batch of {batch} shared", one, halves)
    return model


def answering(data: cogkr.Dataset, model: cogkr.Reasoner, size: int) -> None:
    """Facts or questions a second, over the whole call. The results must be the same."""
    tested, counts = replace(data, test=data.test[:size]), np.bincount(model.state.graph.facts[:, 1])
    rare = np.argsort(counts, kind="stable")
    rare = rare[: np.searchsorted(counts[rare].cumsum(), 2 * size) + 1]
    audited = [model.catalog.relations[relation] for relation in rare]
    jobs = {
        "evaluate": (len(tested.test), lambda: model.evaluate(tested).mrr),
        "complete": (size, lambda: [row.probability for row in model.complete(questions=size)]),
        "audit": (counts[rare].sum(), lambda: [row.probability for row in model.audit(relations=audited)]),
    }

    def timed(job: Callable[[], Any]) -> tuple[Any, float]:
        started = time.perf_counter()
        return job(), time.perf_counter() - started

    with world.alone():
        model.evaluate(replace(data, test=data.test[:8]))
        model.complete(questions=8)
    for name, (count, job) in jobs.items():
        (expected, one), (found, two) = alone(partial(timed, job)), timed(job)
        report(f"{name} auto" + " (the results differ)" * (found != expected), count / one, count / two)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--seconds", type=float, default=12, help="for each training run")
    parser.add_argument("--size", type=int, default=10_000, help="facts to evaluate; questions; half those audited")
    arguments = parser.parse_args()
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        launcher = ["torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
        command = [sys.executable, "-m", *launcher, "-m", "benchmarks.processes", *sys.argv[1:]]
        sys.exit(subprocess.call(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))
    with cogkr.together() as first, world.job():
        if first:
            print("| Job | One process, a second | Two | Ratio |\n| --- | --- | --- | --- |")
        data = cogkr.read(arguments.data)
        models = {method: training(data, method, arguments.seconds) for method in ("cogkr", "auto", "complex")}
        answering(data, models["auto"], arguments.size)


if __name__ == "__main__":
    main()
