import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogkr
from cogkr.data import inspect, read, split
from cogkr.errors import CogKRError
from tests.data.support import facts_of, quick

SPLITS = ("train", "valid", "test")


def sets(dataset):
    return [facts_of(dataset, name) for name in SPLITS]


def dense():
    """600 facts: 100 mirrored pairs, 100 inverse pairs, and 200 plain ones."""
    pairs = random.Random(0).sample([(f"n{a}", f"n{b}") for a in range(40) for b in range(a)], 400)
    facts = [fact for a, b in pairs[:100] for fact in ((a, "near", b), (b, "near", a))]
    facts += [fact for a, b in pairs[100:200] for fact in ((a, "parent", b), (b, "child", a))]
    return facts + [(a, "treats", b) for a, b in pairs[200:]]


@quick
@given(
    facts=st.lists(st.tuples(*map(st.sampled_from, ("abcdefg", "pqr", "abcdefg"))), min_size=1, max_size=50),
    seed=st.integers(0, 9),
    shuffler=st.randoms(),
)
def test_a_split_is_a_partition_that_keeps_every_name_and_mirror(facts, seed, shuffler):
    train, valid, test = parts = sets(split(read(facts), valid=0.2, test=0.3, seed=seed))
    assert train | valid | test == set(facts)
    assert len(train) + len(valid) + len(test) == len(set(facts))
    assert {name for fact in train for name in fact} == {name for fact in facts for name in fact}
    assert all((t, r, h) in part for part in parts for h, r, t in part if (t, r, h) in facts)
    shuffler.shuffle(facts)
    assert sets(split(read(facts), valid=0.2, test=0.3, seed=seed)) == parts


def test_sizes_twins_and_seeds():
    dataset = read(dense())
    parts = sets(split(dataset, valid=30, test=0.2))
    assert [len(part) for part in parts] == pytest.approx([450, 30, 120], abs=1)
    assert all((t, "child", h) in part for part in parts for h, r, t in part if r == "parent")
    assert sets(split(dataset, valid=30, test=0.2, seed=1)) != parts
    assert [len(part) for part in sets(split(dataset, valid=50, test=0))] == pytest.approx([550, 50, 0], abs=1)


def test_targets():
    _, valid, test = sets(split(read(dense()), targets=["treats"]))
    assert [r for _, r, _ in [*valid, *test]] == ["treats"] * 40
    _, _, test = sets(split(read(dense()), targets="parent"))
    assert sorted(r for _, r, _ in test) == ["child"] * 10 + ["parent"] * 10
    with pytest.raises(CogKRError, match="close matches: treats"):
        split(read(dense()), targets=["treat"])


def test_whole_entities():
    train, valid, test = sets(split(read(dense()), valid=2, test=3, entities=True))
    seen = {name for h, _, t in train for name in (h, t)}
    assert (len(seen), len(train) + len(valid) + len(test)) == (35, 600)
    assert valid and test and not any({h, t} <= seen for h, _, t in valid | test)


def test_too_sparse_is_a_note():
    dataset = split(read([(f"a{i}", "r", f"b{i}") for i in range(50)]))
    assert [len(part) for part in sets(dataset)] == [50, 0, 0]
    assert "too sparse" in dataset.notes[-1]


def test_supplied_splits_stay():
    dataset = split(read(dense()), valid=0)
    assert sets(split(dataset, seed=5)) == sets(dataset)
    _, valid, test = sets(split(dataset, test=0))
    assert valid and test == facts_of(dataset, "test")


@pytest.mark.parametrize("bad", [{"valid": -0.1}, {"test": 2.5}, {"test": float("nan")}, {"test": 0.9}, {"seed": -1}])
def test_bad_sizes(bad):
    with pytest.raises(CogKRError):
        split(read(dense()), **bad)


def test_inspect_finds_twins():
    summary = json.loads(json.dumps(inspect(read(dense()))))
    assert (summary["entities"], summary["relations"], summary["facts"]) == (40, 4, 600)
    assert summary["mirrored_relations"] == [{"relation": "near", "share": 1.0}]
    assert [(twin["relation"], twin["other"]) for twin in summary["inverse_relations"]] == [
        ("child", "parent"),
        ("parent", "child"),
    ]


def test_inspect_finds_overlap(put, tmp_path):
    put("train.tsv", "a\tr\tb\nc\tr\tb\n")
    put("test.tsv", "a\tr\tb\nb\tr\tc\nb\tq\ta\nz\tq\ta\n")
    summary = inspect(read(tmp_path))
    assert summary["facts"] == 5
    assert summary["overlap"] == [
        {"split": "test", "against": "train", "same": 1, "mirrored": 1, "linked_backwards": 2, "unseen_entities": 1}
    ]
    assert summary["relation_statistics"][1] == dict(
        relation="q", label="q", facts=2, heads=2, tails=1, kind="many-to-one"
    )


def test_inspect_split_and_convert_take_what_read_takes(put, tmp_path):
    path = put("facts.tsv", "a\tr\tb\nb\tr\tc\n")
    cogkr.convert(path, tmp_path / "facts.csv")
    assert cogkr.inspect(tmp_path / "facts.csv")["facts"] == len(cogkr.split(path).train) == 2
    with pytest.raises(cogkr.CogKRError, match="put it in a list"):
        cogkr.inspect(("a", "r", "b"))
