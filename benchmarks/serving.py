"""How quickly `cogkr serve` answers one client and many, and how quick type-ahead is among a million labels.

python -m benchmarks.serving MODEL DATA --seconds 60
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count
from typing import Any

import numpy as np
import psutil

import cogkr
from cogkr.graph import Catalog
from cogkr.web.search import Index


class Client:
    """One connection that stays open. It is lighter than a full HTTP library, as it shares the server's cores."""

    def __init__(self, port: int) -> None:
        self.connection = HTTPConnection("127.0.0.1", port)

    def call(self, path: str, body: Any = None, method: str = "POST") -> Any:
        self.connection.request(method, f"/api/{path}", json.dumps(body).encode(), {"content-type": "application/json"})
        response = self.connection.getresponse()
        reply = json.loads(response.read())
        if response.status != 200:
            raise RuntimeError(reply)
        return reply


@contextmanager
def server(model: str, *flags: str) -> Iterator[tuple[int, psutil.Process]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cogkr", "serve", model, "--port", "0", "--review", f"{folder}/review.sqlite"]
        with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as process:
            try:
                line = next(line for line in process.stderr if "explorer" in line)
                yield int(line.rpartition(":")[2].strip("/\n")), psutil.Process(process.pid)
            finally:
                process.terminate()


def spread(seconds: list[float]) -> str:
    return "median {:.1f} ms, p95 {:.1f} ms, slowest {:.1f} ms".format(*1000 * np.percentile(seconds, [50, 95, 100]))


def one_client(port: int, title: str, questions: list[dict[str, Any]], **options: Any) -> list[Any]:
    client, seconds, replies = Client(port), [], []
    client.call("predict", questions[0] | options)
    for question in questions:
        started = time.perf_counter()
        replies.append(client.call("predict", question | options)["answers"])
        seconds.append(time.perf_counter() - started)
    print(f"One client, {title}: {spread(seconds)}")
    return replies


def many_clients(
    port: int, process: psutil.Process, questions: list[Any], alone: list[Any], clients: int, seconds: float
) -> None:
    turns, deadline = count(), time.perf_counter() + seconds

    def keep_asking(_: int) -> list[tuple[bool, bool, float]]:
        """For each reply: whether it failed, whether its answers differ, and how far its probabilities do."""
        client, outcomes = Client(port), []
        while time.perf_counter() < deadline:
            place = next(turns) % len(questions)
            try:
                pairs = list(zip(client.call("predict", questions[place])["answers"], alone[place], strict=True))
            except (OSError, RuntimeError, ValueError):
                client = Client(port)
                outcomes.append((True, False, 0.0))
                continue
            gap = max((abs(one["probability"] - other["probability"]) for one, other in pairs), default=0.0)
            outcomes.append((False, any(one["id"] != other["id"] for one, other in pairs), gap))
        return outcomes

    memory, cpu = [], sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(clients) as pool:
        results = pool.map(keep_asking, range(clients))
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(f"{process.memory_info().rss / 2**20:,.0f}")
        failed, differ, gaps = np.array([outcome for outcomes in results for outcome in outcomes]).T
    elapsed, cpu = seconds + time.perf_counter() - deadline, sum(process.cpu_times()[:2]) - cpu
    print(
        f"{clients} clients for {elapsed:.0f} s: {(1 - failed).sum() / elapsed:.0f} predictions/s, "
        f"{1000 * cpu / len(failed):.1f} ms of the server's CPU each, {failed.sum():.0f} errors\n"
        f"  Replies whose answers or order differ from one client's: {differ.sum():.0f} of {len(differ):,}; "
        f"largest difference in a probability: {gaps.max():.1e}\n"
        f"  The server's memory after each sixth of the run, in MiB: {' '.join(memory)}"
    )


def type_ahead(catalog: Catalog, size: int) -> None:
    """Labels of one to four words, drawn from the data's own. Each prefix of a label or an id is typed in turn."""
    rng = np.random.default_rng(0)
    words = [word for entity in range(len(catalog.entities)) for word in catalog.label(entity).split()]
    drawn = zip(rng.integers(len(words), size=(size, 4)).tolist(), rng.integers(1, 5, size).tolist(), strict=True)
    labels = {f"Q{key}": " ".join(words[word] for word in row[:length]) for key, (row, length) in enumerate(drawn)}
    ids, started = list(labels), time.perf_counter()
    index = Index(ids, labels, rng.zipf(2, size))
    built, seconds = time.perf_counter() - started, []
    for key in (ids[place] for place in rng.integers(size, size=30)):
        for name in (labels[key], key, labels[key][::-1]):  # the last matches little, which is the slowest case
            for length in range(1, len(name) + 1):
                started = time.perf_counter()
                index.find(name[:length], 10)
                seconds.append(time.perf_counter() - started)
    print(f"Type-ahead among {size:,} labels, without HTTP: {spread(seconds)}; indexed in {built:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--labels", type=int, default=1_000_000)
    arguments = parser.parse_args()
    data = cogkr.read(arguments.data)
    facts = np.random.default_rng(0).permutation(data.test)[: arguments.questions]
    questions = [{"head": data.catalog.entities[h], "relation": data.catalog.relations[r]} for h, r, _ in facts]
    few = questions[: len(questions) // 5 + 1]
    with server(arguments.model) as (port, process):
        alone = one_client(port, "10 answers", questions)
        one_client(port, "10 answers, the best one explained", questions, explain=1)
        one_client(port, "10 answers, all explained", few, explain=True)
        many_clients(port, process, questions, alone, arguments.clients, arguments.seconds)
        Client(port).call("queues/suspect")
        one_client(port, "the best one explained, while an audit runs", few, explain=1)
    type_ahead(data.catalog, arguments.labels)


if __name__ == "__main__":
    main()
