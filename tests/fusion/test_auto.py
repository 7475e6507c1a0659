import numpy as np
import pytest
import torch

import cogkr
from cogkr.blocks.flow import Hop, trace
from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import Trainer
from cogkr.graph import Graph
from cogkr.models.fusion.auto import Auto, AutoConfig
from cogkr.models.fusion.fitting import Fitting
from cogkr.models.fusion.mixer import Opinions
from tests.cases import random_case


def random_model(graph):
    torch.manual_seed(0)
    model = Auto(AutoConfig(prior_width=32), graph.num_entities, graph.num_relations)
    with torch.no_grad():
        for weights in (*model.prior.parameters(), *model.mixer.parameters()):
            weights.normal_(std=0.5)
    return model


def test_the_fused_score_is_the_sum_of_the_terms_that_are_fitted_and_explained():
    graph, query, _ = random_case(0)
    model = random_model(graph)
    terms = model.mixer.terms(model.opinions(graph, query)).sum(0).detach()
    np.testing.assert_allclose(model.score(graph, query).dense(), terms, rtol=1e-4, atol=1e-3)


def test_the_prior_steps_aside_for_a_new_head():
    graph, _, _ = random_case(0)
    model, new = random_model(graph), graph.num_entities
    grown = Graph(np.concatenate([graph.facts, [[new, 0, 1]]]), new + 1, graph.num_relations)
    query = Query.of([new, 0], [2, 2])
    before = model.score(grown, query).dense()
    model.prior.entities.weight.normal_()
    after = model.score(grown, query).dense()
    np.testing.assert_array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])


def test_fitting_trusts_the_member_that_is_right_for_each_relation():
    rng, size = np.random.default_rng(0), 200
    answers = rng.integers(size, size=(size, 4))
    valid = np.array([(head, relation, answers[head, 2 * relation]) for head in range(size) for relation in (0, 1)])
    data = TrainingSet(Graph(np.array([[0, 0, 0]]), size, 2), valid)

    def opinions(_, query):
        scores = rng.normal(-5, 1, (3, len(query), size)).astype(np.float32)
        scores[query.relations // 2, np.arange(len(query)), answers[query.heads, query.relations]] += 4
        return Opinions(scores, scores[0] > 99, np.zeros((len(query), 5), np.float32), query.relations)

    model = Auto(AutoConfig(prior_width=32), size, 2)
    model.stages = lambda _: [Fitting(model, model.mixer, opinions, data)]
    Trainer(model, data, steps=1000).run()
    weights = model.mixer.weights(np.array([0, 2]), np.zeros((2, 5), np.float32))[0].sum(2)
    assert weights[0, 0] > 2 * weights[0, 1] and weights[1, 1] > 2 * weights[1, 0]


def test_an_answer_that_no_path_reaches_rests_on_the_prior():
    facts = [(f"{island}{i}", "next", f"{island}{i + 1}") for island in "ab" for i in range(4)]
    reasons = cogkr.train(facts, steps=5).explain("a0", "next", "b2")
    assert (reasons.basis, reasons.evidence, reasons.shares["prior"]) == ("prior", [], 1.0)


def test_a_graph_of_one_fact_trains_and_explains():
    assert cogkr.train([("a", "r", "a")], steps=2).explain("a", "r", "a").stored


def test_a_detour_adds_its_weight_to_the_plain_path():
    def hop(*edges):
        return Hop(*map(np.array, zip(*edges, strict=True)))

    # From 0 to 2: directly after waiting twice, or out to 1 and back first.
    hops = [hop((0, 0, -1, 1.0), (0, 1, 7, 1.0)), hop((0, 0, -1, 3.0), (1, 0, 7, 1.0)), hop((0, 2, 8, 1.0))]
    (piece,), subgraph = trace(hops, 0, 2)
    assert (piece.facts, piece.weight) == ((8,), pytest.approx(1))
    assert subgraph[8] == 1 and 0 < subgraph[7] < 1


def test_too_many_relations_are_refused_at_once():
    with pytest.raises(cogkr.CogKRError, match="limit of 20,000"):
        Auto(AutoConfig(), 10, 20_001)


def test_pairs_are_hidden_whole_only_when_held_out_pairs_are_never_linked():
    pairs = np.array([(head, 0, head + 100) for head in range(100)])
    graph = Graph(np.concatenate([pairs[:70], pairs[:50] + np.array([0, 1, 0])]), 200, 2)
    for valid, hidden in ((pairs[70:], 2), (pairs[50:] + np.array([0, 1, 0]), 1)):
        assert len(TrainingSet(graph, valid).query(pairs[:1], graph).hidden) == hidden
