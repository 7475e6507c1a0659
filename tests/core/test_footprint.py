import re

import numpy as np
import pytest

import cogkr
from cogkr.core.footprint import check_training
from cogkr.data import memory
from cogkr.graph import Graph
from cogkr.models import method

MILLIONS = Graph(np.array([[0, 0, 1]]), 5_000_000, 10)


@pytest.mark.parametrize(
    ("name", "settings", "culprit"),
    [
        ("cogkr", {"embedding": 2048}, "embedding"),
        ("cogkr", {"embedding": 4, "batch_size": 4096, "edges_per_step": 1024, "hidden": 64}, "hidden"),
        ("complex", {}, "width"),
        ("auto", {}, "shortlist"),
        ("minerva", {"entity_width": 1024}, "entity_width"),
    ],
)
def test_a_refusal_names_a_setting_that_makes_the_job_fit(monkeypatch, name, settings, culprit):
    monkeypatch.setenv("COGKR_MEMORY", "16")
    kind = method(name)
    with pytest.raises(cogkr.CogKRError, match=rf"about .* GB .* 16\.0 GB; use --set {culprit}=") as refusal:
        check_training(kind, kind.Config(**settings), MILLIONS)
    value = re.search(r"=(\w+)", str(refusal.value))[1]
    check_training(kind, kind.Config(**settings | {culprit: value == "true" or int(value)}), MILLIONS)


def test_the_command_refuses_before_it_writes(command, planted_folder, tmp_path, monkeypatch):
    arguments = "train", planted_folder, "-o", tmp_path / "m.cogkr", "--model", "rescal", "--set", "width=8192"
    monkeypatch.setenv("COGKR_MEMORY", "4")
    outcome = command(*arguments)
    assert outcome.status == 2 and "use --set width=" in outcome.err
    monkeypatch.setenv("COGKR_MEMORY", "0.3")
    assert "use fewer facts" in command(*arguments).err
    monkeypatch.setenv("COGKR_MEMORY", "plenty")
    assert "COGKR_MEMORY takes a number" in command(*arguments).err
    assert not list(tmp_path.iterdir())


def test_reading_and_opening_are_refused_too(monkeypatch, planted_folder, toy_file):
    monkeypatch.setattr(memory, "_SMALL", 0)
    monkeypatch.setenv("COGKR_MEMORY", "0.000001")
    with pytest.raises(cogkr.CogKRError, match="reading these facts needs"):
        cogkr.read(planted_folder)
    with pytest.raises(cogkr.CogKRError, match=r"opening .* needs"):
        cogkr.load(toy_file)


def test_an_allocation_that_fails_is_a_clear_error(reasoner, monkeypatch):
    import torch

    for allocate in (np.empty, torch.empty):
        monkeypatch.setattr(reasoner.state.model, "score", lambda *_, allocate=allocate: allocate(1 << 50))
        with pytest.raises(cogkr.CogKRError, match="ran out of memory"):
            reasoner.predict(reasoner.catalog.entities[0], reasoner.catalog.relations[0])


@pytest.mark.parametrize(
    ("line", "mount", "name"), [("0::/a/b", "", "memory.max"), ("4:memory:/a/b", "memory", "memory.limit_in_bytes")]
)
def test_a_limit_on_a_group_above_counts(tmp_path, monkeypatch, line, mount, name):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    (tmp_path / mount / "a/b").mkdir(parents=True)
    (tmp_path / mount / "a/b" / name).write_text("max\n")
    (tmp_path / mount / "a" / name).write_text("3000000000\n")
    (tmp_path / "listing").write_text(f"1:cpu:/\n{line}\n")
    assert memory._cgroup_limit(tmp_path / "listing") == 3e9
