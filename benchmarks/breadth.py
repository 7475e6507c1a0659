"""Time every command, through the command line, Python and HTTP, on a small graph, a large one, and ten times that.

    python -m benchmarks.breadth [--small DATA] [--large DATA] [--only JOB ...]

By default both graphs are generated. The third is ten renamed copies of the large one. A command is timed cold, as a
new process; a call and a request are timed warm. Training takes a fixed number of steps, so the models are poor.
The last column divides the third graph's time by the second's, and `!` marks a job that grew faster than its work.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl

import cogkr
from benchmarks.serving import Client, server
from benchmarks.synthetic import generate
from cogkr.data.parts import named

_COPIES, _HELD_OUT, _AUDITED = 10, 250, 300
_QUICK, _REPEATS = 0.3, 5  # a job that takes fewer seconds is repeated so often
_SLACK = 1.5


@dataclass(frozen=True)
class Job:
    """`linear` is whether its work grows with the graph even when the model is open. Any command has to read it."""

    command: list[Any] | None
    call: Callable[[], Any] | None = None
    request: Callable[[Client], Any] | None = None
    linear: bool = False


def laid_out(source: Path, folder: Path, copies: int) -> Path:
    """The facts, split anew. Only the first copy has held-out facts, so that each size asks the same questions."""
    whole = cogkr.read(source)
    data = cogkr.split(cogkr.Dataset(whole.catalog, whole.graph().facts), valid=_HELD_OUT, test=_HELD_OUT)
    folder.mkdir()
    for split in ("train", "valid", "test"):
        first = named(data.catalog, getattr(data, split))
        others = [first.with_columns(pl.col("head", "tail") + f"~{n}") for n in range(1, copies) if split == "train"]
        pl.concat([first, *others]).write_csv(folder / f"{split}.tsv", separator="\t", include_header=False)
    return folder


def finished(client: Client, path: str) -> None:
    """Start a long job, and wait for it."""
    state = client.call(path)["state"]
    while state == "running":
        time.sleep(0.02)
        state = client.call(path, method="GET")["state"]
    if state != "done":
        raise RuntimeError(f"{path} is {state}")


def jobs(folder: Path, data: cogkr.Dataset, path: Path, copies: int) -> dict[str, Job]:
    model, out, test = cogkr.load(path), folder.with_suffix(""), folder / "test.tsv"
    facts = named(data.catalog, data.test).rows()
    head, relation, tail = fact = facts[0]
    triple, asked = dict(zip(("head", "relation", "tail"), fact, strict=True)), ["--head", head, "--relation", relation]
    example = named(data.catalog, data.train[:1]).row(0)[::2]
    pattern = f'"{head}" "{relation}" ?y . ?x "{relation}" ?y'
    sizes = np.bincount(data.train[:, 1]) // copies
    rare = data.catalog.relations[np.argmin(np.abs(sizes - _AUDITED))]
    question, methods = {"head": head, "relation": relation}, ["transe", "rules"]

    def post(name: str, body: Any) -> Callable[[Client], Any]:
        return lambda client: client.call(name, body)

    def get(name: str) -> Callable[[Client], Any]:
        return lambda client: client.call(name, method="GET")

    return {
        "--help": Job(["--help"]),
        "models": Job(["models"]),
        "demo": Job(["demo"], cogkr.demo),
        "inspect": Job(["inspect", folder], lambda: cogkr.inspect(folder), linear=True),
        "convert": Job(
            ["convert", folder, "-o", f"{out}.csv"], lambda: cogkr.convert(data, Path(f"{out}.csv")), linear=True
        ),
        "split": Job(
            ["split", folder / "train.tsv", "-o", f"{out}-split"],
            lambda: cogkr.split(folder / "train.tsv"),
            linear=True,
        ),
        "rules": Job(["rules", folder, "--steps", 10], lambda: cogkr.rules(data, steps=10), linear=True),
        "train": Job(
            ["train", folder, "-o", f"{out}-2.cogkr", "--steps", 10], lambda: cogkr.train(data, steps=10), linear=True
        ),
        "compare": Job(
            ["compare", folder, "--model", methods[0], "--model", methods[1], "--steps", 10],
            lambda: cogkr.compare(data, methods, steps=10),
            linear=True,
        ),
        "tune": Job(
            ["tune", folder, "--model", "rules", "--trials", 2, "--steps", 5, "--search", "decay=0.5..1"],
            lambda: cogkr.tune(data, model="rules", trials=2, steps=5, search={"decay": "0.5..1"}),
            linear=True,
        ),
        "load": Job(None, lambda: cogkr.load(path), linear=True),
        "evaluate": Job(
            ["evaluate", path, folder], lambda: model.evaluate(data), lambda one: finished(one, "accuracy"), True
        ),
        "calibrate": Job(
            ["calibrate", path, folder, "-o", f"{out}-3.cogkr"], lambda: model.calibrate(data), linear=True
        ),
        "predict": Job(["predict", path, *asked], lambda: model.predict(head, relation), post("predict", question)),
        "predict a head": Job(
            ["predict", path, "--relation", relation, "--tail", tail],
            lambda: model.predict(None, relation, tail),
            post("predict", {"relation": relation, "tail": tail}),
        ),
        "predict a relation": Job(
            ["predict", path, "--head", head, "--tail", tail],
            lambda: model.predict(head, None, tail),
            post("predict", {"head": head, "tail": tail}),
        ),
        "predict by example": Job(
            ["predict", path, "--head", head, "--example", *example],
            lambda: model.predict(head, examples=[example]),
            post("predict", {"head": head, "examples": [example]}),
            True,
        ),
        "score": Job(["score", path, test], lambda: model.score(facts), post("score", triple)),
        "explain": Job(["explain", path, *fact], lambda: model.explain(*fact), post("explain", triple)),
        "query": Job(["query", path, pattern], lambda: model.query(pattern), post("query", {"pattern": pattern})),
        "complete": Job(["complete", path, "--questions", 500], lambda: model.complete(questions=500), linear=True),
        "audit": Job(
            ["audit", path, "--relation", rare],
            lambda: model.audit(relations=rare),
            lambda client: finished(client, f"queues/suspect?relation={quote(rare)}"),
            True,
        ),
        "update": Job(
            ["update", path, "--add", test, "-o", f"{out}-4.cogkr"], lambda: model.update(add=facts), linear=True
        ),
        "type-ahead": Job(None, None, get(f"search?q={quote(head[:-1])}")),
        "overview": Job(None, None, get("overview"), True),
    }


def exporting(data: cogkr.Dataset, out: Path) -> Job:
    """With a method that has entity vectors at any size."""
    model = cogkr.train(data, path := out.with_suffix(".cogkr"), model="distmult", steps=1, settings={"width": 32})
    return Job(["export", path, "-o", out], lambda: model.export(out), linear=True)


def seconds(work: Callable[[], Any], warm: bool) -> float:
    """A slow job is run once, since warming up is then a small part of it."""
    times: list[float] = []
    while not times or (warm and len(times) <= _REPEATS and (times[-1] < _QUICK or times[0] == times[-1] < 1.5)):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times[1:] or times)


def run(arguments: list[Any]) -> None:
    done = subprocess.run([sys.executable, "-m", "cogkr", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


def measure(folder: Path, copies: int, only: list[str]) -> dict[tuple[str, str, bool], float]:
    """Seconds for each (job, interface, whether it may grow with the graph)."""
    data, path, times = cogkr.read(folder), folder.with_suffix(".cogkr"), {}
    cogkr.train(data, path, steps=30)
    every = jobs(folder, data, path, copies) | {"export": exporting(data, folder.with_name(f"{folder.name}-vectors"))}
    started = time.perf_counter()
    with server(str(path), "--data", str(folder)) as (port, _):
        times["serve", "command", True] = time.perf_counter() - started
        for name, job in every.items():
            if only and name not in only:
                continue
            if job.call:  # first, so that the command finds its kernels compiled
                times[name, "Python", job.linear] = seconds(job.call, True)
            if job.command:
                times[name, "command", True] = seconds(lambda job=job: run(job.command), False)
            if job.request:
                client = Client(port)
                times[name, "HTTP", job.linear] = seconds(lambda job=job, client=client: job.request(client), True)
            print(folder.name, name, *(f"{t:.3f}" for key, t in times.items() if key[0] == name), file=sys.stderr)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", type=Path)
    parser.add_argument("--large", type=Path)
    parser.add_argument("--only", nargs="*", default=[])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        small = arguments.small or generate(root / "a", 1000, 8000, 20, seed=1)
        large = arguments.large or generate(root / "b", 40_000, 250_000, 150, seed=2)
        sizes = {"small": (small, 1), "large": (large, 1), "larger": (large, _COPIES)}
        columns = [measure(laid_out(data, root / key, n), n, arguments.only) for key, (data, n) in sizes.items()]
    print("| Job | Through | Small | Large | Ten times | Growth |\n" + "| --- " * 6 + "|")
    for key in columns[0]:
        (job, interface, linear), row = key, [column[key] for column in columns]
        growth = row[2] / row[1]
        mark = " !" * (growth > _SLACK * (_COPIES if linear else 1))
        print(f"| {job} | {interface} | {' | '.join(f'{one:.3f}' for one in row)} | {growth:.1f}{mark} |")


if __name__ == "__main__":
    main()
