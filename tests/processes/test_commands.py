"""The command under `torchrun`: who prints, mistakes, and a process that is stopped or killed."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cogkr
from cogkr.tasks.trained import load
from tests.processes import children

SILENT = ("", "")


def weights(path):
    return cogkr.load(path).state.model.arrays()


@pytest.fixture(scope="module")
def training(planted_folder):
    return "train", planted_folder, "--model", "complex", "--set", "width=32", "--steps", 12


@pytest.fixture(scope="module")
def unbroken(launch, training, tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "model.cogkr"
    first, second = launch(children.command, *training, "-o", path, "--json")
    assert first.json()["model"] == "complex"
    assert "in 2 processes" in first.err
    assert second == (0, *SILENT)
    return weights(path)


def test_torchrun_prints_one_result(command, toy_file, planted_folder):
    arguments = ["evaluate", toy_file, planted_folder, "--json"]
    launcher = ["torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    done = subprocess.run(
        [sys.executable, "-m", *launcher, "-m", "tests.toy", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    untimed = {"queries_per_second": None}
    assert json.loads(done.stdout) | untimed == command(*arguments).json() | untimed


@pytest.mark.parametrize("victim", [0, 1])
def test_training_resumes_after_a_kill_with_two_processes_or_one(launch, command, training, unbroken, tmp_path, victim):
    path, copy = tmp_path / "model0.cogkr", tmp_path / "copy.cogkr"
    outcomes = launch(children.signalled, victim, signal.SIGKILL, *training, "-o", path)
    assert (outcomes[victim].status, outcomes[1 - victim].status) == (-signal.SIGKILL, 2)
    assert ("lost contact" in outcomes[0].err) == (victim == 1)
    assert len(cogkr.load(path).predict("h30", "located in")) == 10
    shutil.copy(path, copy)

    # The second process does not see the file, as on another machine.
    outcomes = launch(children.command, *training[:2], "-o", tmp_path / "model{rank}.cogkr", "--resume")
    assert [outcome.status for outcome in outcomes] == [0, 0]
    np.testing.assert_equal(weights(path), unbroken)
    assert command(*training[:2], "-o", copy, "--resume", "--json").json()["stages"][0]["steps"] == 12
    for key, alone in weights(copy).items():  # this process may train in bfloat16
        assert np.linalg.norm(alone - unbroken[key]) < 0.05 * np.linalg.norm(alone)
    assert sorted(tmp_path.iterdir()) == [copy, path]


def test_stopping_one_process_stops_both_with_a_checkpoint_of_that_step(launch, training, tmp_path):
    first, second = launch(children.signalled, 1, signal.SIGTERM, *training, "-o", tmp_path / "model.cogkr")
    assert (first.status, second) == (130, (130, *SILENT))
    assert "add --resume" in first.err
    assert load(tmp_path / "model.cogkr")[1].state["records"][0]["steps"] == 6


def test_complete_resumes_after_a_kill_with_two_processes_or_one(launch, command, toy_file, tmp_path):
    def completing(name):
        return "complete", toy_file, "-k", 30, "-o", tmp_path / f"{name}.tsv"

    first, second = launch(children.signalled, 1, signal.SIGKILL, *completing("two"))
    assert (first.status, second.status) == (2, -signal.SIGKILL)
    assert 0 < np.load(tmp_path / "two.tsv.resume")["done"] < 50
    shutil.copy(tmp_path / "two.tsv.resume", tmp_path / "one.tsv.resume")
    assert [outcome.status for outcome in launch(children.command, *completing("two"), "--resume")] == [0, 0]
    assert command(*completing("one"), "--resume").status == command(*completing("whole")).status == 0
    assert [path.read_text() for path in tmp_path.iterdir()] == 3 * [(tmp_path / "whole.tsv").read_text()]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train {data} -o {folder}/m.cogkr --set nonsense=1", "nonsense"),  # both processes find it
        ("train {data} -o {folder}/missing/m.cogkr", "does not exist"),  # only the first does
        ("audit {folder}/{{rank}}.cogkr", "process 1 on "),  # only the second does
        ("audit {folder}/0.cogkr --nonsense", "No such option"),
    ],
)
def test_a_mistake_gives_one_message_and_ends_both(launch, planted_folder, toy_file, tmp_path, words, message):
    shutil.copy(toy_file, tmp_path / "0.cogkr")
    words = [word.format(data=planted_folder, folder=tmp_path) for word in words.split()]
    first, second = launch(children.command, *words)
    assert (first.status, first.out, second) == (2, "", (2, *SILENT))
    assert message in first.err
    assert first.err.lower().count("error:") == 1


def test_any_other_command_is_left_to_the_first_process(launch, planted_folder):
    first, second = launch(children.command, "inspect", planted_folder, "--json")
    assert first.json()["relations"] == 3
    assert (second.status, second.out) == (0, "")
    assert "Only the first process" in second.err
