import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from cogkr.core.explanation import Rule
from cogkr.core.query import Query
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.models.rules import kernels
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.model import FLOOR, Rules
from tests.rules.oracle import ENTITIES, RELATIONS, graphs, mined, predictions, random_graph

GRAPH = random_graph(25, 3, 160)
PATH = Rule((2, "X", "Y"), ((0, "X", "A"), (1, "Y", "A")), 3, 5, 0.6)


@pytest.fixture(scope="module")
def model():
    return mined(GRAPH, steps=2, max_length=4)


@pytest.fixture(scope="module")
def small_model():
    return mined(random_graph(ENTITIES, RELATIONS, 30), steps=2, max_length=5, min_support=1)


def every_query(graph, hidden=()):
    heads, relations = np.divmod(np.arange(graph.num_entities * 2 * graph.num_relations), 2 * graph.num_relations)
    return Query.of(heads, relations, (np.repeat(np.arange(len(heads)), len(hidden)), np.tile(hidden, len(heads))))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(graph=graphs)
def test_scores_match_brute_force_on_any_graph(small_model, graph):
    doubt = np.full((ENTITIES, 2 * RELATIONS, ENTITIES), 1 - FLOOR)
    seen = np.zeros(doubt.shape, int)
    for rule in small_model.rules():
        for head, relation, tail in predictions(rule, graph):
            for cell in (head, 2 * relation, tail), (tail, 2 * relation + 1, head):
                if seen[cell] < small_model.config.top_rules:
                    doubt[cell] *= (1 - rule.confidence) ** (small_model.config.decay ** seen[cell])
                seen[cell] += 1
    scores = small_model.score(graph, every_query(graph)).dense()
    np.testing.assert_allclose(scores, np.log(1 - doubt).reshape(scores.shape), atol=1e-5)


@pytest.mark.parametrize("limits", [{}, {"query_work": 60, "rule_work": 7}, {"query_work": 2, "rule_work": 2}])
def test_hidden_facts_score_as_if_absent(model, limits):
    limited = Rules.from_rules(model.rules(), 25, 3, RulesConfig(**limits))
    hidden = np.random.default_rng(1).choice(len(GRAPH), 40, replace=False)
    scores = limited.score(GRAPH, every_query(GRAPH, hidden)).dense()
    np.testing.assert_array_equal(scores, limited.score(GRAPH.without(hidden), every_query(GRAPH)).dense())
    assert np.array_equal(scores, model.score(GRAPH, every_query(GRAPH, hidden)).dense()) == (not limits)
    assert not np.array_equal(scores, limited.score(GRAPH, every_query(GRAPH)).dense())


def test_batch_and_threads_change_nothing(model, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    query = every_query(GRAPH)
    alone = [
        model.score(GRAPH, Query.of([h], [r])).dense()[0] for h, r in zip(query.heads, query.relations, strict=True)
    ]
    np.testing.assert_array_equal(model.score(GRAPH, query).dense(), alone)
    assert model.score(GRAPH, Query.of([], [])).dense().shape == (0, 25)


def test_each_piece_of_evidence_alone_makes_its_rule_predict_the_answer(model):
    rng, kinds = np.random.default_rng(0), set()
    for head, relation, answer in rng.integers((25, 6, 25), size=(120, 3)).tolist():
        hidden = rng.choice(len(GRAPH), 30)
        query = Query.of([head], [relation], (np.zeros(30), hidden))
        evidence = model.explain(GRAPH, query, answer).evidence
        fact = (answer, relation >> 1, head) if relation & 1 else (head, relation >> 1, answer)
        for piece in evidence:
            assert len(piece.facts) == len(piece.rule.body)
            assert not set(piece.facts) & set(hidden)
            assert fact in predictions(piece.rule, Graph(GRAPH.facts[list(piece.facts)], 25, 3))
            kinds.add((len(piece.facts), piece.rule.head[1:] == ("X", "Y")))
        doubt = np.prod([(1 - piece.rule.confidence) ** model.config.decay**k for k, piece in enumerate(evidence)])
        assert model.score(GRAPH, query).dense()[0, answer] == pytest.approx(np.log(1 - doubt * (1 - FLOOR)), abs=1e-5)
    assert kinds >= {(1, False), (1, True), (2, True), (3, True), (4, True)}


def test_explains_new_entities_in_path_order():
    model = Rules.from_rules([PATH, Rule((2, "X", "Y"), ((1, "X", "Y"),), 1, 5, 0.2)], 2, 3, RulesConfig(decay=0.5))
    graph = Graph(np.array([(5, 0, 6), (5, 1, 7), (7, 1, 6)]), 8, 3)
    forwards, backwards = model.explain(graph, Query.of([5], [4]), 7), model.explain(graph, Query.of([7], [5]), 5)
    share = np.log(0.4) / (np.log(0.4) + 0.5 * np.log(0.8))
    assert (forwards.basis, forwards.evidence[0].rule) == ("reasoning", PATH)
    assert [piece.facts for piece in (*forwards.evidence, *backwards.evidence)] == [(0, 2), (1,), (2, 0), (1,)]
    assert forwards.subgraph == pytest.approx({0: share, 2: share, 1: 1 - share})
    assert model.explain(graph, Query.of([5], [4]), 6).basis == "prior"


def test_an_empty_body_predicts_its_constant_only():
    model, graph = Rules.from_rules([Rule((0, "X", 2), (), 1, 2, 0.5)], 3, 1), Graph(np.array([(0, 0, 1)]), 3, 1)
    scores = np.exp(model.score(graph, Query.of([1, 2], [0, 1])).dense())
    np.testing.assert_allclose(scores, [[FLOOR, FLOOR, 0.5], [FLOOR] * 3], rtol=1e-3)
    assert model.explain(graph, Query.of([1], [0]), 2).evidence[0].facts == ()


def test_constants_outside_a_smaller_graph_are_passed_over(model):
    graph = random_graph(5, 3, 30)
    assert model.score(graph, every_query(graph)).entities.max() == 4


def test_work_at_a_hub_is_bounded():
    leaves = np.arange(1, 100_001)
    facts = [np.column_stack([leaves, 0 * leaves + relation, 0 * leaves]) for relation in (0, 1)]
    graph = Graph(np.concatenate(facts), 100_001, 3)
    model = Rules.from_rules([PATH, Rule((2, "X", 0), ((0, "X", 0),), 1, 2, 0.5)], 100_001, 3)
    reached = np.bincount(model.score(graph, Query.of([1, 0], [4, 5])).rows)
    assert reached == pytest.approx([model.config.rule_work] * 2, abs=5)
    best = mined(graph, steps=2).rules(1)[0]
    assert (len(best.body), best.confidence) == (1, pytest.approx(1, abs=0.01))


def test_rules_round_trip_best_first(model):
    rules = model.rules()
    assert Rules.from_rules(reversed(rules), 25, 3).rules() == rules
    assert model.rules(5) == sorted(rules, key=lambda rule: -rule.confidence)[:5]
    renamed = dataclasses.replace(PATH, head=(2, "P", "Q"), body=((1, "Q", "M"), (0, "P", "M")))
    assert Rules.from_rules([renamed], 25, 3).rules() == [PATH]


@pytest.mark.parametrize(
    ("head", "body", "cause"),
    [
        ((0, "X", "Y"), ((0, "X", "A"),), "must be a path"),
        ((0, "X", "Y"), (), "must be a path"),
        ((0, "X", 1), ((0, "X", "A"), (0, "A", 2)), "must be a path"),
        ((0, 1, 2), (), "must be a path"),
        ((0, "X", 25), (), "outside the graph"),
        ((3, "X", 1), (), "outside the graph"),
    ],
)
def test_other_rules_are_refused(head, body, cause):
    with pytest.raises(CogKRError, match=cause):
        Rules.from_rules([Rule(head, body, 1, 2, 0.5)], 25, 3)


@pytest.mark.parametrize("name", ["head", "constant", "body", "end", "support", "confidence", "paths"])
def test_damaged_arrays_are_refused(model, name):
    column = model.arrays()[name]
    for damaged in (np.full_like(column, 10**6), np.full_like(column, -3), column[:-1], column.astype(np.complex64)):
        with pytest.raises(CogKRError, match="damaged"):
            Rules(model.config, 25, 3).restore({**model.arrays(), name: damaged})


def test_each_kernel_is_compiled_once(model):
    model.explain(GRAPH, Query.of([0], [1]), 1)
    assert max(len(kernel.signatures) for kernel in vars(kernels).values() if hasattr(kernel, "signatures")) == 1
