"""The trainer, on a clock that only steps advance."""

import signal
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from cogkr import CogKRError
from cogkr.core import trainer, validation
from cogkr.core.model import Model
from cogkr.core.scores import DenseScores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.core.trainer import DEFAULT_CAP, Trainer
from cogkr.graph import Graph

SIZE = 200
RING = np.array([(entity, 0, (entity + 1) % SIZE) for entity in range(SIZE)])
DATA = TrainingSet(Graph(RING[::2], SIZE, 1), RING[1::2])


class Scripted(Model):
    """Gets `skill(steps taken)` of the validation queries right. Each step takes a second."""

    def __init__(self, clock, skill, shares=(1,), loss=1.0, on_step=lambda steps: None):
        super().__init__(None, SIZE, 1)
        self.clock, self.skill, self.shares, self.loss, self.on_step = clock, skill, shares, loss, on_step
        self.register_buffer("state", torch.zeros(2, dtype=torch.float64))  # steps, and a sum of random numbers

    def stages(self, data):
        return [Ticking(self, share) for share in self.shares]

    def score(self, graph, query):
        values = np.zeros((len(query), SIZE), np.float32)
        answers = (query.heads + 1 - 2 * query.relations) % SIZE
        values[np.arange(len(query)), answers] = query.heads < SIZE * self.skill(int(self.state[0]))
        return DenseScores(values)

    def explain(self, graph, query, answer):
        raise AssertionError("training never explains")


class Ticking(Stage):
    name = "ticking"

    def __init__(self, model, share):
        self.model, self.share = model, share

    def step(self, rng, progress):
        self.model.clock.now += 1
        self.model.state += torch.tensor([1, rng.random()])
        self.model.on_step(int(self.model.state[0]))
        return self.model.loss, 4


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(trainer, "time", clock)
    monkeypatch.setattr(validation, "time", clock)
    return clock


def rising(steps):
    return steps / 100


def test_stages_share_the_time(clock):
    reports = []
    records = Trainer(Scripted(clock, rising, shares=(1, 3)), DATA, seconds=80, on_progress=reports.append).run()
    # A stage's first step, which may compile kernels, is paid for by all stages.
    assert [(record.steps, record.queries) for record in records] == [(21, 84), (59, 236)]
    assert (reports[39].fraction, reports[39].seconds_left) == (pytest.approx(0.5, abs=0.02), 40)
    assert reports[-1].fraction == 1
    assert records[-1].still_improving


def test_a_model_that_takes_a_second_for_a_query_ends_early_enough_to_be_calibrated(clock):
    class Slow(Scripted):
        def score(self, graph, query):
            clock.now += len(query)
            return super().score(graph, query)

    (record,) = Trainer(Slow(clock, rising), DATA, seconds=40).run()
    assert record.steps >= 20 and clock.now <= 40 - 8


def test_the_best_state_is_kept(clock):
    model = Scripted(clock, lambda steps: 1 - abs(steps - 30) / 50)
    (record,) = Trainer(model, DATA, steps=80).run()
    assert (record.steps, model.state[0], record.still_improving) == (80, 30, False)


def test_without_a_budget_it_stops_on_a_plateau(clock):
    (record,) = Trainer(Scripted(clock, lambda steps: min(steps / 10, 1)), DATA).run()
    assert 10 < record.steps < DEFAULT_CAP / 10
    assert not record.still_improving


def test_a_warm_model_is_the_one_to_beat(clock):
    model = Scripted(clock, lambda steps: 0.9 if steps == 0 else 0.2)
    Trainer(model, DATA, steps=16).run(warm=True)
    assert model.state[0] == 0


def test_divergence_is_an_error(clock):
    with pytest.raises(CogKRError, match="diverged"):
        Trainer(Scripted(clock, rising, loss=float("nan")), DATA, steps=3).run()


@pytest.mark.parametrize("stop", [1, 13, 24, 37])
def test_ctrl_c_then_resume_ends_as_an_unbroken_run_does(clock, stop):
    whole, resumed, kept = Scripted(clock, rising, (1, 1)), Scripted(clock, rising, (1, 1)), []
    Trainer(whole, DATA, steps=24).run()
    broken = Scripted(clock, rising, (1, 1), on_step=lambda steps: steps == stop and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        Trainer(broken, DATA, steps=24, on_checkpoint=kept.append).run()
    records = Trainer(resumed, DATA, steps=24).run(kept[-1])
    assert [record.steps for record in records] == [24, 24]
    assert resumed.state.tolist() == whole.state.tolist()
