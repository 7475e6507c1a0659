import threading
import time
from contextlib import closing

import pytest

from cogkr.core.query import Query
from cogkr.web import jobs, worker
from cogkr.web.store import Store


@pytest.fixture
def one():
    with closing(worker.Worker(batch=3)) as running:
        yield running


def test_waiting_items_are_batched_and_fail_alone(one, monkeypatch):
    monkeypatch.setattr(worker, "MAX_WAITING", 4)
    batches, started, go = [], threading.Event(), threading.Event()

    def invert(numbers):
        batches.append(numbers)
        started.set()
        go.wait()
        return [worker.attempt(lambda n: 1 / n, number) for number in numbers]

    futures = [one.submit(invert, 1)]
    started.wait()
    futures += [one.submit(invert, number) for number in (2, 0, 4, 5)]
    refusal = worker.attempt(one.submit, invert, 6)
    go.set()
    assert isinstance(refusal, worker.Busy) and isinstance(futures.pop(2).exception(), ZeroDivisionError)
    assert [future.result() for future in futures] == [1, 0.5, 0.25, 0.2]
    assert batches == [[1], [2, 0, 4], [5]]
    assert isinstance(one.submit(lambda _: 1 / 0, None).exception(), ZeroDivisionError)


def test_a_long_job_leaves_turns_to_others_and_can_be_stopped(one, reasoner, tmp_path):
    running = jobs.Jobs(reasoner.state, one, Store(tmp_path / "review.sqlite"))

    def endless(trained, on_progress, folder):
        while True:
            trained.model.score(trained.graph, Query.of([0] * 100, [0] * 100))
            on_progress(1, 4)

    for number in range(jobs.MAX_JOBS):
        running.start(str(number), endless)
    with pytest.raises(worker.Busy):
        running.start("one more", endless)
    while not running.status("0")["fraction"]:
        time.sleep(0.01)
    assert one.call(lambda: "my turn") == "my turn"
    status = running.status("0")
    running.close()
    assert (status["state"], status["fraction"]) == ("running", 0.25) and status["questions"] >= 100
    assert running.status("0") == {"state": "idle"}
