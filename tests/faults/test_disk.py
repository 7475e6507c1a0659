"""A full disk, a closed pipe, and a home folder that cannot be written."""

import os
import resource
from contextlib import ExitStack

import pytest

import cogkr
from cogkr import CogKRError
from cogkr.tasks import complete
from cogkr.web.store import Store
from tests.faults import children
from tests.faults.children import room
from tests.faults.damage import RELEASED

FULL = "File too large"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        *(f"convert DATA -o out.{ending}" for ending in ("tsv", "csv.gz", "parquet", "nt")),
        "split DATA -o out",
        "export complex.cogkr -o out",
        "export complex.cogkr -o out --format csv",
        "complete TOY -o out.csv",
        "audit TOY -o out.jsonl",
        "explain TOY h30 REL l16 -o out.html",
        "rules DATA --steps 2 -o out.rules",
        "update TOY --add DATA -o out.cogkr",
        "calibrate TOY DATA -o out.cogkr",
        "train DATA --model toy --steps 1 -o out.cogkr",
    ],
)
def test_a_full_disk_is_named_and_spoils_nothing(command, toy_file, planted_folder, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    names = {"DATA": planted_folder, "TOY": toy_file, "REL": "located in", "complex.cogkr": RELEASED / "complex.cogkr"}
    arguments = [names.get(word, word) for word in words.split()]
    assert command(*arguments).status == 0
    before = contents(tmp_path)
    largest = max(map(len, before.values()))
    for size in (largest // 2, largest - 40):  # within a write, and within the last buffer
        with room(size):
            status, _, message = command(*arguments)
        assert (status, contents(tmp_path)) == (2, before)
        assert "error: cannot write out" in message and ".part" not in message


def fill_disk(stack, monkeypatch, first, last=None):
    """The disk is full from the toy's step `first`, until its step `last`."""
    changes = {first: lambda: stack.enter_context(room(4096)), last: stack.close}
    children.slow_steps(monkeypatch.setattr, lambda count: changes.get(count, list)())


def test_training_goes_on_when_a_checkpoint_finds_no_room(toy, planted, path, monkeypatch, caplog):
    with ExitStack() as stack:
        fill_disk(stack, monkeypatch, 1, 8)
        cogkr.train(planted, path, **children.RUN)
    assert caplog.text.count(f"not saved: cannot write {path}: {FULL}") == 2
    assert (cogkr.load(path).info.stages[0]["steps"], os.listdir(path.parent)) == (9, [path.name])


def test_a_model_that_finds_no_room_leaves_the_old_one_and_a_checkpoint(planted, toy_file, path, monkeypatch):
    path.write_bytes(toy_file.read_bytes())
    with pytest.raises(CogKRError, match=f"{FULL}. The last checkpoint is in {path}.checkpoint"), ExitStack() as stack:
        fill_disk(stack, monkeypatch, 5)
        cogkr.train(planted, path, **children.RUN)
    assert path.read_bytes() == toy_file.read_bytes()
    assert cogkr.train(planted, path, resume=True).info.stages[0]["steps"] == 9


def test_completion_goes_on_when_its_journal_finds_no_room(reasoner, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(complete, "JOURNAL_SECONDS", -1)
    with room(100):
        found = reasoner.complete(5, journal=tmp_path / "journal")
    assert "not saved" in caplog.text
    assert (found, os.listdir(tmp_path)) == (reasoner.complete(5), [])


def test_decisions_that_find_no_room_are_refused_together(tmp_path):
    store = Store(tmp_path / "reviews.sqlite")
    store.decide([(("a", "r", "b"), "accepted")])
    before = store.decisions()
    with pytest.raises(CogKRError, match=f"cannot keep reviews in {store.path}"), room(store.path.stat().st_size):
        store.decide([(("a", "r", "b"), None), *(((f"e{n}", "r", "b"), "rejected") for n in range(500))])
    assert Store(store.path).decisions() == before


def test_results_that_cannot_be_printed_give_one_message_or_none(in_child, tmp_path):
    out, err = tmp_path / "out", tmp_path / "err"
    assert in_child(children.command, ["models"], None, err) == 1
    assert err.read_text() == ""
    assert in_child(children.command, ["models"], out, err, 100) == 2
    assert err.read_text() == f"error: [Errno 27] {FULL}\n"


def test_a_run_outlives_the_reader_of_its_notes_and_needs_no_home(in_child, toy, planted_folder, path, tmp_path):
    (tmp_path / "home").touch()  # a file, since permissions do not bind root
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(tmp_path / "home"))
    arguments = ["train", planted_folder, "-o", path, "--model=toy", "--steps=9"]
    assert in_child(children.command, arguments, tmp_path / "out", None, resource.RLIM_INFINITY, nowhere) == 0
    assert cogkr.load(path).info.stages[0]["steps"] == 9


def test_a_benchmark_that_has_no_home_to_go_to_names_the_cure(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("COGKR_CACHE", str(tmp_path / "home/cache"))
    monkeypatch.setenv("COGKR_MIRROR", tmp_path.as_uri())
    with pytest.raises(CogKRError, match=r"Not a directory.*COGKR_CACHE"):
        cogkr.read("wn18rr")
