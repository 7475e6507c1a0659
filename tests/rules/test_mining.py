import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from cogkr.core.explanation import Rule
from cogkr.core.ranking import rank_triples
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import Trainer
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.graph.graph import directed
from cogkr.models.rules import closed, constants
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.model import Rules
from tests.rules.oracle import ENTITIES, RELATIONS, counts, graphs, mined, random_graph


def shapes(model):
    return {(rule.head, rule.body): rule for rule in model.rules()}


def assert_same(first, second):
    assert len(first.table) > 100
    for name, column in first.arrays().items():
        np.testing.assert_array_equal(column, second.arrays()[name])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(graphs)
def test_counts_match_brute_force(graph):
    for rule in mined(graph, steps=2, max_length=5, min_support=1).rules():
        support, groundings = counts(rule, graph)
        assert (rule.support, rule.groundings, rule.confidence) == (support, groundings, support / (groundings + 5))


def test_counts_stay_exact_when_hubs_are_looked_up(monkeypatch):
    graph = random_graph(15, 2, 70)
    monkeypatch.setattr(constants, "_HUB", int(np.median(graph.degree)))
    rules = mined(graph, steps=2, max_length=1).rules()
    assert len(rules) > 50
    assert all((rule.support, rule.groundings) == counts(rule, graph) for rule in rules)


def test_finds_every_short_closed_rule():
    graph = random_graph(ENTITIES, RELATIONS, 25)
    found = shapes(mined(graph, max_length=2, constants=False))
    firsts = [(relation, *terms) for relation in range(RELATIONS) for terms in ("XA", "AX")]
    seconds = [(relation, *terms) for relation in range(RELATIONS) for terms in ("AY", "YA")]
    rules = [Rule((0, "X", "Y"), body, 0, 0, 0) for body in itertools.product(firsts, seconds)]
    expected = {(rule.head, rule.body) for rule in rules if counts(rule, graph)[0] >= 2}
    assert len(expected) > 5
    assert expected == {(head, body) for head, body in found if head[0] == 0 and len(body) == 2}


def test_sampled_counts_are_near_the_exact_ones():
    pairs = np.random.default_rng(0).integers(3_000, size=(20_000, 2))
    graph = Graph(np.concatenate([np.insert(pairs, 1, 0, 1), np.insert(pairs[::2], 1, 1, 1)]), 3_000, 2)
    rule, rng = np.array([[2, 0, -1, -1, -1, -1]]), np.random.default_rng(0)
    (support,), (groundings,), (scale,) = closed.count(graph, rule, 10**6, rng)
    assert scale == 1
    assert support / groundings == pytest.approx(0.5, abs=0.01)
    (some_support,), (some_groundings,), (scale,) = closed.count(graph, rule, 2_000, rng)
    assert scale > 5
    assert (some_support * scale, some_groundings * scale) == pytest.approx((support, groundings), rel=0.1)


def test_learns_a_path_of_five_in_a_sparse_graph():
    chains = np.arange(600).reshape(100, 6)
    links = [(chain[step], step, chain[step + 1]) for chain in chains for step in range(5)]
    ends = np.array([(chain[0], 5, chain[5]) for chain in chains])
    data = TrainingSet(Graph(np.concatenate([links, ends[:80]]), 600, 6), ends[80:])
    model = Rules(RulesConfig(**Rules.defaults(data, 60)), 600, 6)
    Trainer(model, data, steps=3).run()
    assert rank_triples(model, data.graph, directed(data.valid), data.known).tolist() == [1] * 40
    assert Rules.defaults(TrainingSet(random_graph(50, 3, 2_000)), 60)["max_length"] == 3


def test_learns_constants_and_loops():
    facts = [(x, 0, 20) for x in range(10)] + [(x, 1, 21) for x in range(8)] + [(x, 2, x) for x in range(6)]
    found = shapes(mined(Graph(np.array(facts), 22, 3), steps=2))
    for head, body, expected in [
        ((1, "X", 21), (0, "X", 20), (8, 10)),
        ((1, "X", 21), (0, "X", "A"), (8, 10)),
        ((2, "X", "X"), (1, "X", 21), (6, 8)),
    ]:
        rule = found[head, (body,)]
        assert (rule.support, rule.groundings) == expected


def test_no_rule_rests_on_a_direct_link_when_held_out_pairs_have_none():
    pairs = np.array([(x, 100 + x % 5) for x in range(100)])
    graph = Graph(np.concatenate([np.insert(pairs, 1, 0, 1), np.insert(pairs[:80], 1, 1, 1)]), 105, 2)
    unlinked = TrainingSet(graph, np.array([(x, 1, 100 + (x + 1) % 5) for x in range(20)]))
    direct = {((1, "X", "Y"), ((0, "X", "Y"),)), ((1, "X", 100), ((0, "X", 100),))}
    assert unlinked.pairs_unlinked
    assert direct <= shapes(mined(graph, steps=2)).keys()
    assert not direct & shapes(mined(unlinked, steps=2)).keys()


def test_target_relations_come_first():
    graph = random_graph(60, 20, 3_000)

    def share(targets):
        return np.mean(mined(TrainingSet(graph, targets=targets), steps=1).table.head == 2 * 7)

    assert share(()) < 0.15 < 0.3 < share((7,))
    miner = constants.ConstantMiner(TrainingSet(graph, targets=(7,)), RulesConfig())
    assert set(miner.heads[miner.order[:20]] >> 1) == {7}


def test_thread_count_changes_nothing(monkeypatch):
    models = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        models.append(mined(random_graph(60, 4, 600), steps=3, count_work=50))
    assert_same(*models)


def test_resuming_gives_the_same_rules():
    data = TrainingSet(random_graph(60, 8, 900))
    first, second = (Rules(RulesConfig(count_work=50), 60, 8) for _ in range(2))
    (before,), (after,), rng = first.stages(data), second.stages(data), np.random.default_rng(0)
    before.step(rng, 0)
    second.restore(first.arrays())
    after.restore(before.arrays())
    for _ in range(3):
        after.step(rng, 0)
    assert_same(second, mined(data, steps=4, count_work=50))


def test_training_again_repeats_no_rule():
    graph = random_graph(30, 3, 200)
    model = mined(graph, steps=2)
    Trainer(model, TrainingSet(graph), steps=2).run(warm=True)
    assert_same(model, mined(graph, steps=2))


@pytest.mark.parametrize("facts", [[(0, 0, 1)], [(0, 0, 0), (1, 0, 1)]])
def test_a_graph_without_patterns_gives_no_rules(facts):
    graph = Graph(np.array(facts, int), 2, 1)
    model = mined(graph, steps=3)
    assert model.rules() == []
    assert rank_triples(model, graph, np.array([[0, 0, 1]]), None).tolist() == [1.5]


def test_a_bad_setting_is_named():
    with pytest.raises(CogKRError, match="max_length must be between 1 and 5, not 6"):
        RulesConfig(max_length=6)
