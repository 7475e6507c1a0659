from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogkr
from cogkr import CogKRError
from cogkr.tasks.classify import best_threshold, sampled_false
from tests.cases import random_case
from tests.toy import planted_splits

SPLITS = planted_splits()


def test_raw_metrics_come_with_the_filtered_ones(reasoner, planted):
    both, raw = reasoner.evaluate(planted), reasoner.evaluate(planted, raw=True)
    assert both.raw == {key: raw[key] for key in both.raw}
    assert both.raw["mean_rank"] > both.mean_rank
    assert "toy, raw" in str(both)


def test_relation_prediction(command, toy_file, planted_folder):
    result = command("evaluate", toy_file, planted_folder, "--task", "relation", "--by", "relation", "--json").json()
    assert (result["hits@1"], result["queries"], result["candidates"]) == (1, 25, 3)
    assert result["popularity"]["mean_rank"] == 2  # `stands in` has more facts
    assert result["by_relation"][0]["relation"] == "located in"
    assert "relations of 25 test facts" in command("evaluate", toy_file, planted_folder, "--task", "relation").out


@pytest.fixture
def backwards(toy, reasoner, monkeypatch):
    """A model whose own relation scorer puts `part of` first, then `located in`."""
    order = [{"part of": 2.0, "located in": 1.0}.get(name, 0.0) for name in reasoner.catalog.relations]
    monkeypatch.setattr(toy.Toy, "learns_relations", True)
    monkeypatch.setattr(toy.Toy, "score_relations", lambda self, graph, heads, tails: np.tile(order, (len(heads), 1)))
    return reasoner


def test_a_method_may_score_relations_itself(backwards, planted):
    house, _, land = fact = SPLITS["test"][0]
    assert backwards.evaluate(planted, task="relation").mean_rank == 2
    assert [answer.id for answer in backwards.predict(head=house, tail=land, k=1)] == ["part of"]
    result = backwards.evaluate([fact, (house, "part of", land)], task="relation", relations="located in")
    assert (result.mean_rank, result.raw["mean_rank"]) == (1, 2)


def test_classification_says_which_false_facts_it_used(reasoner, planted):
    sampled = reasoner.evaluate(planted, task="triple", by="relation")
    assert (sampled.negatives, sampled.threshold_negatives) == ("sampled", "sampled")
    assert (sampled.accuracy, sampled.facts, sampled.false_facts, sampled.by_relation[0].f1) == (1, 25, 25, 1)
    assert "25 sampled false ones" in str(sampled)

    # These "false" facts score as true ones do, so the accuracy tells that they were the ones used.
    supplied = reasoner.evaluate(replace(planted, false_facts={"test": planted.valid[:5]}), task="triple")
    assert (supplied.negatives, supplied.threshold_negatives) == ("supplied", "sampled")
    assert (supplied.accuracy, supplied.recall) == (25 / 30, 1)


def test_thresholds_come_from_validation_facts_alone(reasoner, planted):
    """With the validation labels the wrong way round, a model that is right about everything can do no better."""
    wrong = np.column_stack([planted.valid[:10, :2], planted.valid[:10, 0]])
    swapped = replace(planted, valid=wrong, false_facts={"valid": planted.valid})
    result = reasoner.evaluate(swapped, task="triple")
    assert (result.accuracy, result.recall) == (0.5, 0)


def test_without_validation_facts_one_half_chooses_for_the_other(reasoner):
    result = reasoner.evaluate(SPLITS["test"][:20], task="triple")
    assert (result.facts, result.false_facts, result.thresholds_from) == (10, 10, "the other half of the facts")
    with pytest.raises(CogKRError, match="too few"):
        reasoner.evaluate(SPLITS["test"][:1], task="triple")


@pytest.mark.parametrize(
    "flags", [{"task": "facts"}, {"task": "triple", "raw": True}, {"task": "relation", "direction": "head"}]
)
def test_flags_that_do_not_fit_are_refused(reasoner, planted, flags):
    with pytest.raises(cogkr.CogKRError, match="--task"):
        reasoner.evaluate(planted, **flags)


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1))
def test_no_threshold_beats_the_best(cases):
    scores, truth = (np.array(column) for column in zip(*cases, strict=True))
    most = max(np.sum((scores > cut) == truth) for cut in range(-4, 4))
    assert np.sum((scores > best_threshold(scores, truth)) == truth) == most


@given(st.integers(0, 1000))
def test_a_sampled_fact_is_unknown_and_keeps_a_relation_and_an_end(seed):
    graph = random_case(seed)[0]
    false = sampled_false(graph.facts[:20], graph, np.random.default_rng(seed))
    assert sorted(false[:, 1]) == sorted(graph.facts[:20, 1])
    assert (graph.find(false) < 0).all()
    assert ((false[:, None] == graph.facts[:20]).sum(2).max(1) == 2).all()
