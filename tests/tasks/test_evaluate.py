from dataclasses import replace

import numpy as np
import pytest

import cogkr
from cogkr import CogKRError
from tests.toy import planted_splits, write_facts

SPLITS = planted_splits()
ENTITIES = 210


def test_a_perfect_model(reasoner, planted):
    result = reasoner.evaluate(planted, by=["relation", "distance"])
    assert (result.mrr, result["hits@1"], result.mean_rank, result.queries) == (1, 1, 1, 50)
    assert (result.direction, result.candidates, result.filtered, result.notes) == ("both", ENTITIES, True, [])
    assert result.cognitive_graph["recall"] == 1
    assert [(row.relation, row.queries) for row in result.by_relation] == [("located in", 50)]
    assert [(row.distance, row.mrr) for row in result.by_distance] == [("2", 1)]
    assert "heads and tails of 25 test facts, among 210 entities" in str(result)


def test_raw_ranks_count_the_other_answers(reasoner, planted):
    assert reasoner.evaluate(planted, direction="tail", raw=True).mrr == 1
    assert reasoner.evaluate(planted, direction="head", raw=True).mean_rank > 3


def test_a_constant_scorer_gets_the_middle_rank(toy, planted):
    constant = cogkr.train(planted, model="toy", steps=1, settings={"constant": True})
    result = constant.evaluate(planted, direction="tail")
    assert (result.mean_rank, result["hits@10"]) == ((1 + ENTITIES) / 2, 0)
    everything = [fact for facts in SPLITS.values() for fact in facts]
    others = [sum(other[1:] == fact[1:] for other in everything) - 1 for fact in SPLITS["test"]]
    assert constant.evaluate(planted, direction="head").mean_rank == pytest.approx((1 + ENTITIES - np.mean(others)) / 2)


def test_splits_can_be_taken_together(reasoner, planted):
    assert reasoner.evaluate(planted, split="valid,test", direction="tail").queries == 50


def test_unseen_entities_and_relations_stay_in_the_denominator(reasoner):
    result = reasoner.evaluate([SPLITS["test"][0], ("new", "located in", "l1"), ("h1", "new", "l1")], direction="tail")
    assert (result.queries, result.facts_with_unseen_entities, result.facts_with_unseen_relations) == (3, 1, 1)
    assert result.mean_rank == pytest.approx((1 + 106 + 106) / 3)


def test_facts_that_were_trained_on_never_count(reasoner, planted):
    for data, split in ((planted, "train"), (SPLITS["train"], "test")):
        with pytest.raises(CogKRError, match=r"trained on every fact.*cogkr split"):
            reasoner.evaluate(data, split=split)
    removed = reasoner.update(remove=SPLITS["train"][:7])
    result = removed.evaluate(SPLITS["train"][:7] + SPLITS["test"])
    assert (result.facts, result.facts_trained_on) == (25, 7)


def test_the_training_file_is_evaluated_on_its_held_out_facts_alone(toy):
    reasoner = cogkr.train(SPLITS["train"], model="toy", steps=20)
    result = reasoner.evaluate(SPLITS["train"])
    assert (result.facts, result.facts_hidden, result.facts_trained_on) == (29, 29, 261)
    assert result.mrr == pytest.approx(reasoner.info.stages[0]["curve"][-1][2])


def test_evaluated_facts_are_taken_out_of_the_graph(reasoner):
    pair = [("new", "stands in", "t1"), ("new", "located in", "l1")]
    result = reasoner.update(add=pair).evaluate(pair, direction="tail", relations="located in")
    assert (result.facts, result.facts_hidden, result.mean_rank) == (1, 2, 106)


@pytest.mark.parametrize("graph", ["train.tsv", "."])
def test_another_graph_brings_its_own_candidates(reasoner, tmp_path, graph):
    write_facts(tmp_path / "train.tsv", [("a", "stands in", "b"), ("b", "part of", "c"), ("d", "novel", "e")])
    write_facts(tmp_path / "test.tsv", [("a", "located in", "c"), ("d", "located in", "c")])
    result = reasoner.evaluate(tmp_path, graph=tmp_path / graph, direction="tail")
    assert (result.candidates, result.mean_rank, result.graph_facts_ignored) == (5, (1 + 3) / 2, 1)


def test_known_false_facts_give_classification_metrics(reasoner, planted):
    false = np.column_stack([planted.test[:, :2], planted.test[:, 0]])
    result = reasoner.evaluate(replace(planted, false_facts={"test": false}))
    assert (result.auroc, result.accuracy, result.false_facts) == (1, 1, 25)
    assert result.ece < 0.1
    assert "ece" not in reasoner.evaluate(planted)
