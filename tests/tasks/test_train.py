import logging
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import cogkr
from cogkr import CogKRError
from cogkr.core.calibration import Calibration
from cogkr.tasks import train as training


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cogkr"


@pytest.fixture
def stop_at(toy, monkeypatch):
    """Presses Ctrl-C once, during the given step."""

    def arm(count):
        step, taken = toy.Counting.step, iter(range(1, 10**6))

        def stepping(self, rng, progress):
            if next(taken) == count:
                signal.raise_signal(signal.SIGINT)
            return step(self, rng, progress)

        monkeypatch.setattr(toy.Counting, "step", stepping)

    return arm


def weights(reasoner):
    return {**reasoner._state.model.arrays(), "calibration": reasoner._state.calibration.weights}


def test_supplied_validation_and_test_facts_stay_out_of_the_graph(reasoner, planted):
    np.testing.assert_array_equal(reasoner._state.graph.facts, planted.train)
    assert (reasoner.info.valid_facts, reasoner.info.held_out) == (25, 0)


def test_held_out_facts_are_put_back(toy, path):
    facts = toy.planted_splits()["train"]
    cogkr.train(facts, path, model="toy", steps=2)
    reasoner = cogkr.load(path)
    assert (reasoner.info.facts, reasoner.info.held_out, len(reasoner._state.learned)) == (290, 29, 261)
    assert all(row.stored for row in reasoner.score(facts))


def test_a_target_is_all_that_is_held_out(toy):
    facts = toy.planted_splits()["train"]
    reasoner = cogkr.train(facts, model="toy", steps=10, target="located in")
    (row,) = reasoner.evaluate(facts, by="relation").by_relation
    assert (row.relation, row.queries, reasoner.info.targets) == ("located in", 20, ["located in"])


def test_a_graph_too_sparse_to_split_still_trains(toy, caplog):
    reasoner = cogkr.train([(f"a{n}", "r", f"b{n}") for n in range(80)], model="toy", steps=2)
    assert "too sparse" in caplog.text
    assert (reasoner.info.valid_mrr, reasoner.info.calibration["fitted_on"]) == (None, "default")
    assert 0 < reasoner.predict("a0", "r")[0].probability < 0.1


def test_the_seed_decides_the_model_and_leaves_the_callers_state_alone(toy, planted):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    first, again, other = (weights(cogkr.train(planted, model="toy", steps=2, seed=seed)) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert (first["tries"] != other["tries"]).all()
    assert torch.equal(before[0], torch.get_rng_state()) and (before[1] == np.random.get_state()[1]).all()


def test_time_already_spent_comes_out_of_the_budget(toy, planted, monkeypatch):
    budgets, make = [], training.Trainer
    monkeypatch.setattr(training, "Trainer", lambda *given: budgets.append(given[2]) or make(*given))
    cogkr.train(planted, model="toy", steps=1, time="10h", started=time.monotonic() - 5 * 3600)
    assert budgets == [pytest.approx(0.975 * 5 * 3600, rel=0.01)]


def test_known_false_facts_calibrate_unless_they_are_test_ones(toy, planted):
    false = np.column_stack([planted.valid[:, :2], np.roll(planted.valid[:, 2], 1)])

    def source(split, **options):
        data = replace(planted, false_facts={split: false})
        return cogkr.train(data, model="toy", steps=2, **options).info.calibration["fitted_on"]

    assert source("valid") == source("train") == "known-false facts"
    assert source("test") == source("valid", use_false_facts=False) == "sampled negatives"


def test_calibrating_again_repeats_the_fit_of_training(reasoner, planted):
    np.testing.assert_equal(weights(reasoner.calibrate(planted)), weights(reasoner))
    with pytest.raises(CogKRError, match="not trained on"):
        reasoner.calibrate([("t0", "part of", "l0")])


def test_ctrl_c_leaves_a_model_and_resume_finishes_the_same_run(planted, path, stop_at):
    whole = cogkr.train(planted, model="toy", steps=16, seed=3, settings={"batch": 4})
    stop_at(9)
    with pytest.raises(KeyboardInterrupt):
        cogkr.train(planted, path, model="toy", steps=16, seed=3, settings={"batch": 4})
    assert len(cogkr.load(path).predict("h30", "located in")) == 10
    np.testing.assert_equal(weights(cogkr.train(planted, path, resume=True)), weights(whole))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("resume", [False, True])
def test_ctrl_c_spares_a_finished_model(planted, toy_file, path, stop_at, resume, caplog):
    path.write_bytes(toy_file.read_bytes())
    stop_at(2)
    with pytest.raises(KeyboardInterrupt):
        cogkr.train(planted, path, model="toy", steps=5, resume=resume)
    assert path.read_bytes() == toy_file.read_bytes()
    assert "model.cogkr.checkpoint; add --resume" in caplog.text
    assert cogkr.train(planted, path, resume=True).info.stages[0]["steps"] == 5
    assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_while_calibrating_keeps_the_training(toy, planted, path, monkeypatch):
    monkeypatch.setattr(Calibration, "fitted", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        cogkr.train(planted, path, model="toy", steps=20)
    assert cogkr.load(path).evaluate(planted).mrr == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_stopped_command_resumes(toy, planted_folder, path):
    arguments = [sys.executable, "-m", "tests.toy", "train", planted_folder, "-o", path, "--model=toy", "--time=5m"]
    options = {"stderr": subprocess.PIPE, "text": True, "cwd": Path(toy.__file__).parent.parent}
    # A shell makes its background jobs ignore Ctrl-C, and they pass that on.
    with subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options) as run:
        while not path.exists() and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate()[1]
    assert run.returncode == 130
    tries = weights(cogkr.load(path))["tries"]
    resumed = cogkr.train(planted_folder, path, resume=True, steps=1)
    assert resumed.info.stages[0]["steps"] > 1
    assert (weights(resumed)["tries"] >= tries).all()


def test_resume_trains_a_finished_model_further(toy, planted, path, caplog):
    caplog.set_level(logging.INFO, "cogkr")
    first = cogkr.train(planted, path, model="toy", steps=1, settings={"batch": 1})
    assert "still improving" in caplog.text
    assert first.evaluate(planted).mrr < cogkr.train(planted, path, steps=80, resume=True).evaluate(planted).mrr == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "rules"}, "--model rules: the earlier run had toy"),
        ({"seed": 5}, "--seed 5"),
        ({"settings": {"batch": 3}}, "--set batch 3: the earlier run had 16"),
        ({"target": "part of"}, "--target"),
    ],
)
def test_resume_refuses_changes(planted, toy_file, path, options, message):
    path.write_bytes(toy_file.read_bytes())
    with pytest.raises(CogKRError, match=message):
        cogkr.train(**{"data": planted, "output": path, "steps": 1, "resume": True, **options})
    assert path.read_bytes() == toy_file.read_bytes()


def test_a_rule_file_makes_a_model(planted, tmp_path):
    (tmp_path / "rules").write_text('10\t9\t0.9\t"located in"(X,Y) <= "stands in"(X,A), "part of"(A,Y)\n')
    reasoner = cogkr.train(planted, rules=tmp_path / "rules")
    assert reasoner.evaluate(planted, direction="tail").mrr == 1
    assert reasoner.predict("h30", "located in", k=1, explain=True)[0].explanation.evidence[0].rule.support == 9
