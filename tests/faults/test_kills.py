"""A run is killed, or its data changes. The last good model always loads."""

import json
import os
import signal
import time
from dataclasses import replace

import numpy as np
import pytest

import cogkr
from cogkr.data import files
from tests.faults import children


def weights(reasoner):
    return {**reasoner.state.model.arrays(), "calibration": reasoner.state.calibration.weights}


@pytest.fixture
def restart(monkeypatch):
    """As if this process began now."""

    def run():
        monkeypatch.setattr(files, "_STARTED", time.time())
        files._temporaries.cache_clear()

    return run


@pytest.mark.parametrize("replacing", [False, True])
def test_a_kill_at_any_moment_leaves_a_model_that_resumes(in_child, planted, toy_file, tmp_path, restart, replacing):
    def killed(name, moment, log=None):
        (tmp_path / name).mkdir()
        path = tmp_path / name / "model.cogkr"
        if replacing:
            path.write_bytes(toy_file.read_bytes())
        assert in_child(children.train_until_killed, planted, path, moment, log) == (-signal.SIGKILL if moment else 0)
        return path

    whole = weights(cogkr.load(killed("whole", 0, tmp_path / "log")))
    marks, rng = json.loads((tmp_path / "log").read_text()), np.random.default_rng(replacing)
    saves = np.reshape(marks["saves"], (-1, 2))
    assert len(saves) == 4
    anywhere, within_saves = rng.integers(1, saves[-1, 0], 4), rng.integers(*saves.T)
    around_the_last_rename, littered = marks["renames"][-2:], 0
    for moment in map(int, [*anywhere, *within_saves, *around_the_last_rename]):
        path = killed(str(moment), moment)
        littered += any(".part" in name for name in os.listdir(path.parent))
        kept = sorted(path.parent.glob("model.*"))
        for file in kept:
            assert len(cogkr.load(file).predict("h30", "located in")) == 10
        saved, finished = moment > marks["renames"][0], moment == marks["renames"][-1]
        assert len(kept) == replacing + saved
        if replacing and not finished:
            assert path.read_bytes() == toy_file.read_bytes()
        restart()
        if finished:
            np.testing.assert_equal(weights(cogkr.load(path)), whole)
        if replacing or not finished:
            np.testing.assert_equal(weights(cogkr.train(planted, path, resume=bool(saved), **children.RUN)), whole)
        assert os.listdir(path.parent) == [path.name]
    assert littered >= 3


def test_the_temporaries_of_other_files_and_of_live_writers_are_spared(tmp_path, restart):
    with files.atomic(tmp_path / "other.txt") as other:
        restart()
        os.utime(other, (0, 0))
        with files.atomic(tmp_path / "file.txt") as first:
            os.utime(first, (time.time() + 1,) * 2)
            files._temporaries.cache_clear()
            with files.atomic(tmp_path / "file.txt") as second:
                assert sorted(tmp_path.iterdir()) == sorted([other, first, second])


def test_a_file_is_on_the_disk_before_its_rename_and_the_rename_before_the_return(tmp_path, monkeypatch):
    flushed, path = [], tmp_path / "file.txt"
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append((os.fstat(descriptor).st_ino, path.exists())))
    with files.atomic(path):
        pass
    assert flushed == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


@pytest.fixture
def stopped(toy, path, monkeypatch):
    """The facts of a run that has left a checkpoint at `path`."""
    facts = toy.planted_splits()["train"]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        children.slow_steps(patch.setattr, lambda count: count == 4 and signal.raise_signal(signal.SIGINT))
        cogkr.train(facts, path, **children.RUN)
    return facts


def test_resuming_on_changed_facts_is_refused_and_costs_nothing(stopped, path):
    before, data = path.read_bytes(), cogkr.read(stopped)
    changes = [
        stopped[1:],
        [*stopped, ("h0", "located in", "l1")],
        [("t0", "part of", "l1"), *stopped[1:]],
        [[{"h7": "h7b"}.get(name, name) for name in fact] for fact in stopped],
        [[{"part of": "partly"}.get(name, name) for name in fact] for fact in stopped],
        replace(data, train=data.train[10:], valid=data.train[:10]),
    ]
    for changed in changes:
        with pytest.raises(cogkr.CogKRError, match="the data changed"):
            cogkr.train(changed, path, resume=True)
        assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


def test_another_order_repeats_and_new_labels_are_no_change(stopped, path):
    resumed = cogkr.train(cogkr.read(2 * stopped[::-1], labels={"l3": "Land"}), path, resume=True)
    np.testing.assert_equal(weights(resumed), weights(cogkr.train(stopped, **children.RUN)))
    assert resumed.catalog.labels == {"l3": "Land"}
