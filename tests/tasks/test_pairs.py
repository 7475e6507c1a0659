"""Fact prediction by mean average precision."""

import gzip
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogkr
from cogkr.tasks.pairs import average_precisions

members = st.lists(st.tuples(st.integers(0, 2), st.booleans()), max_size=4).map(lambda rest: [*rest, (1, True)])


@given(st.lists(members, min_size=1, max_size=3))
def test_average_precision_is_the_mean_over_all_orders_of_the_file(groups):
    def plain(order):
        truth = np.array([true for _, true in sorted(order, key=lambda member: -member[0])])
        return (np.cumsum(truth) / np.arange(1, len(truth) + 1))[truth].mean()

    numbers, scores, truth = np.array([(number, *one) for number, group in enumerate(groups) for one in group]).T
    expected = [np.mean([plain(order) for order in permutations(group)]) for group in groups]
    np.testing.assert_allclose(average_precisions(numbers, scores, truth == 1), expected)


def write_task(folder, lines, name="sort_test.pairs"):
    (folder / "located in").mkdir(exist_ok=True)
    (folder / "located in" / name).write_bytes(
        (gzip.compress if name.endswith(".gz") else bytes)("\n".join(lines).encode())
    )
    return folder


def labelled(facts):
    """Each fact's true pair, then three false ones."""
    return [
        f"thing${house},thing$l{(int(land[1:]) + shift) % 20}: {'-' if shift else '+'}"
        for house, _, land in facts
        for shift in range(4)
    ]


def test_scores_a_folder_of_tasks_and_counts_the_paths_used(planted, toy, tmp_path, command):
    cogkr.train(planted, tmp_path / "model", model="pra", steps=20, settings={"paths": 2})
    write_task(tmp_path, labelled(toy.planted_splits()["test"]), "sort_test.pairs.gz")
    result = command("evaluate", tmp_path / "model", tmp_path, "--json").json()
    chance = pytest.approx(np.mean(1 / np.arange(1, 5)))
    assert result["by_relation"] == [
        {"relation": "located in", "map": 1, "random_map": chance, "queries": 25, "paths": 2}
    ]
    assert "MAP 1.000" in command("evaluate", tmp_path / "model", tmp_path / "located in").out


def test_ties_gain_nothing_from_the_order_of_the_file(planted, toy, tmp_path):
    model = cogkr.train(planted, model="toy", steps=1, settings={"constant": True})
    lines = [*labelled(toy.planted_splits()["test"]), "a, stranger,l1: +", "a, stranger,l2: -"]
    results = [model.evaluate(write_task(tmp_path, order)) for order in (lines, lines[::-1])]
    assert results[0].map == results[1].map == results[0].random_map < 0.6
    assert (results[0].queries, results[0].facts_with_unseen_entities, results[0].paths) == (26, 1, None)


def test_pairs_that_were_trained_on_are_left_out(reasoner, toy, tmp_path):
    splits = toy.planted_splits()
    write_task(tmp_path, labelled(splits["valid"] + splits["train"][-7:]), "train.pairs")
    result = reasoner.update(add=splits["valid"][:3]).evaluate(tmp_path, split="valid")
    assert (result.queries, result.facts_trained_on, result.facts_hidden) == (25, 7, 3)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["h30,l1: +", "h30 l2"], {}, "line 2: expected"),
        (["h30,l1: -"], {}, "no true pair"),
        ([], {}, "sort_test.pairs has no pairs"),
        (["x,y: +"], {}, "none of the entities"),
        (["h30,l1: +"], {"split": "valid"}, "has no valid.pairs"),
        (["h30,l1: +"], {"split": "train"}, "takes test or valid"),
        (["h30,l1: +"], {"direction": "head"}, "takes only"),
        (["h30,l1: +"], {"relations": "part of"}, "no pairs of the relation"),
    ],
)
def test_bad_tasks_are_refused(reasoner, tmp_path, lines, options, message):
    with pytest.raises(cogkr.CogKRError, match=message):
        reasoner.evaluate(write_task(tmp_path, lines), **options)
