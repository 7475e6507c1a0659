"""Two processes give the results of one."""

import pickle

import numpy as np
import pytest

from tests.processes import children


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def found(launch, planted, folder):
    for outcome in launch(children.library, planted, folder):
        assert outcome.status == 0, outcome.err
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(2)]


@pytest.mark.parametrize("method", children.METHODS)
def test_training_gives_the_weights_of_one_process(found, method):
    (alone, _), (first, _), (second, _) = found[0]["alone"][method], *(one["shared"][method] for one in found)
    np.testing.assert_equal(first, second)
    assert first.keys() == alone.keys()
    for key, weights in alone.items():
        np.testing.assert_allclose(first[key], weights, atol=2e-3, rtol=2e-3, err_msg=key)  # Adam magnifies rounding


@pytest.mark.parametrize("job", ["evaluate", "complete", "audit"])
def test_answers_are_exactly_those_of_one_process(found, job):
    alone, _ = found[0]["alone"][job]
    assert len(alone) >= 5
    assert [one["shared"][job][0] for one in found] == [alone, alone]


@pytest.mark.parametrize("job", ["auto", "evaluate", "complete", "audit"])
def test_the_queries_are_shared_out(found, job):
    whole, parts = found[0]["alone"][job][1], [one["shared"][job][1] for one in found]
    assert min(parts) > 0.2 * whole
    assert whole <= sum(parts) < 1.1 * whole


def test_a_run_by_the_clock_keeps_in_step_and_gives_each_process_a_default_batch(found):
    settings, _ = found[0]["timed"]
    assert found[1]["timed"] == found[0]["timed"]
    assert (settings["batch_size"], settings["prior_batch_size"]) == (2 * 32, 100)


def test_only_the_first_process_writes(found, folder):
    assert [one["first"] for one in found] == [True, False]
    assert [path.name for path in folder.glob("timed*")] == ["timed0.cogkr"]


@pytest.mark.parametrize("what", ["options", "data", "model"])
def test_processes_that_were_given_different_things_are_refused(found, what):
    for one in found:
        assert f"processes 0 and 1 differ in their {what}" in one[f"other {what}"]


def test_a_failure_in_one_process_is_raised_in_the_other(found):
    assert found[1]["failure"] == "division by zero"
    assert found[0]["failure"].startswith("process 1 on ")
    assert "division by zero" in found[0]["failure"]
