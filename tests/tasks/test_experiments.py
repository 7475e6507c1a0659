import csv
import sys
from dataclasses import replace

import numpy as np
import pytest

import cogkr
from cogkr import CogKRError
from tests.toy import planted_splits

SPLITS = planted_splits()
FAILING = {"ilp.base": "nothing"}


def test_a_failing_method_does_not_lose_the_others(command, toy, planted_folder, tmp_path):
    flags = ("--steps=20", "--set=ilp.base=nothing", "-o", tmp_path / "t.csv", "--plot", tmp_path / "p.svg", "--json")
    failed, good, baseline = command("compare", planted_folder, "--model=ilp", "--model=toy", *flags).json()["models"]
    assert (failed["mrr"], "unknown model" in failed["error"]) == (None, True)
    assert (good["model"], good["mrr"], good["error"]) == ("toy", 1, None)
    assert (baseline["model"], baseline["mrr"] < 0.25) == ("popularity", True)
    with open(tmp_path / "t.csv") as table:
        assert [row["model"] for row in csv.DictReader(table)] == ["ilp", "toy", "popularity"]
    assert all(word in (tmp_path / "p.svg").read_text() for word in ("toy", "popularity", "failed", "1.000"))


def test_data_without_splits_gets_a_test_set(toy):
    table = cogkr.compare(SPLITS["train"], "toy", steps=2, settings={"toy.constant": True}, direction="tail")
    assert "tails of 29 test facts" in str(table)
    assert table[0].mean_rank > 100


@pytest.mark.parametrize(
    ("models", "keywords", "message"),
    [
        (["toy", "nothing"], {}, "unknown model"),
        ([], {}, "--model"),
        (["toy"], {"settings": {"batch": 2}}, r"toy\.batch"),
        (["toy"], {"settings": {"toy.bach": 2}}, "close matches"),
        (["toy"], {"plot": "chart.gif"}, r"\.png"),
        (["toy"], {"output": "missing/table.csv"}, "does not exist"),
        (["toy"], {"split": "all"}, "--split"),
        (["ilp"], {"settings": FAILING}, "every method failed"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_training(toy, planted, models, keywords, message):
    progress = []
    with pytest.raises(CogKRError, match=message):
        cogkr.compare(planted, models, steps=1, on_progress=progress.append, **keywords)
    assert not progress


def test_a_search_finds_the_better_setting_and_keeps_its_model(command, toy, planted_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(toy.Toy, "defaults", classmethod(lambda *_: {"constant": True}))
    flags = ("--search=constant=true,false", "--set=batch=32", "--trials=6", "--steps=10", "-o", tmp_path / "m")
    result = command("tune", planted_folder, "--model=toy", *flags, "--json").json()
    assert (result["settings"], result["valid_mrr"] > 0.7) == ({"batch": 32, "constant": False}, True)
    assert (len(result["trials"]), result["default_mrr"] < 0.1) == (2, True)
    assert cogkr.load(tmp_path / "m").info.settings["constant"] is False


def test_a_search_does_not_depend_on_the_test_facts(toy, planted):
    def searched(data):
        return cogkr.tune(data, model="toy", search={"batch": "1..2", "floor": None}, trials=3, steps=1)

    # As a filter, these would lift every validation answer to the top.
    rivals = np.array([(head, relation, tail) for head, relation, _ in planted.valid for tail in range(210)], np.int32)
    result = searched(planted)
    assert result == searched(replace(planted, test=rivals))
    assert all(row.settings["batch"] <= 2 and 2.5e-4 <= row.settings["floor"] <= 4e-3 for row in result.trials[1:])


def test_a_trial_that_fails_does_not_end_the_search(toy, planted):
    result = cogkr.tune(planted, model="toy", search={"batch": [0]}, trials=2, steps=1)
    assert "between 1 and 1000" in result.trials[1].error
    assert "--set batch=16" in str(result)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "which settings"),
        ({"search": {"batch": "9..3"}}, "the lower first"),
        ({"search": {"batch": "a,b"}}, "whole number"),
        ({"search": {"constant": None}}, "list its choices"),
        ({"search": {"batch": None}, "settings": {"batch": 3}}, "both"),
        ({"search": {"batch": None}, "trials": 1}, "--trials"),
    ],
)
def test_a_bad_search_is_refused(toy, planted, keywords, message):
    with pytest.raises(CogKRError, match=message):
        cogkr.tune(planted, model="toy", steps=1, **keywords)


def test_a_missing_extra_is_named(toy, planted, monkeypatch):
    for module in ("optuna", "matplotlib"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CogKRError, match=r"cogkr\[tune\]"):
        cogkr.tune(planted)
    with pytest.raises(CogKRError, match=r"cogkr\[plot\]"):
        cogkr.compare(planted, "toy", plot="chart.png")


@pytest.fixture(scope="module")
def embedded():
    return cogkr.train([*SPLITS["train"], ("=1+1", "part of", "l1")], model="complex", steps=1, settings={"width": 32})


def test_exported_arrays_are_the_models_and_match_their_names(command, embedded, tmp_path):
    embedded.save(tmp_path / "m")
    written = command("export", tmp_path / "m", "-o", tmp_path / "out", "--json").json()["embeddings"]
    assert [(row["kind"], row["rows"]) for row in written] == [
        ("entity", 211),
        ("relation", 3),
        ("inverse_relation", 3),
    ]
    entities, relations, inverses = (np.load(row["file"]) for row in written)
    model = embedded._state.model
    np.testing.assert_array_equal(entities, model.entities.weight)
    np.testing.assert_array_equal(np.stack([relations, inverses], 1).reshape(6, -1), model.relations.weight)
    with open(written[1]["names"]) as names:
        assert [row["id"] for row in csv.DictReader(names, delimiter="\t")] == list(embedded.catalog.relations)


def test_exported_names_stay_text(embedded, tmp_path):
    embedded.export(tmp_path, format="csv")
    with open(tmp_path / "entity_embeddings.csv") as table:
        rows = {row[0]: row[2:] for row in csv.reader(table)}
    assert "=1+1" not in rows
    vector = embedded._state.model.embeddings(embedded._state.graph)["entity"][embedded.catalog.entity("=1+1")]
    np.testing.assert_array_equal(np.array(rows["'=1+1"], np.float32), vector)


def test_a_method_without_embeddings_says_so(reasoner, tmp_path):
    with pytest.raises(CogKRError, match="no embeddings"):
        reasoner.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()
