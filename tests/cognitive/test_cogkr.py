import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.padded import Padded
from cogkr.core.query import Query
from cogkr.core.ranking import rank_triples
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import Trainer
from cogkr.graph.graph import Graph, directed
from cogkr.kernels.segments import group_sums
from cogkr.models.cognitive.cogkr import CogKR, CogKRConfig, answer_scores
from cogkr.models.cognitive.pagerank import pagerank
from cogkr.models.cognitive.search import Search
from tests.cases import BATCH, random_case, without_hidden

seeds = st.integers(0, 10_000)
configs = st.builds(
    CogKRConfig,
    embedding=st.just(7),
    hidden=st.sampled_from([9, 40]),
    hops=st.integers(1, 4),
    edges_per_step=st.sampled_from([1, 4, 12]),
    neighbours=st.sampled_from([3, 20]),
    system2=st.booleans(),
    skip_known=st.booleans(),
)
quick = settings(max_examples=25, deadline=None, derandomize=True)


def untrained(config, graph, seed=0):
    torch.manual_seed(seed)
    model = CogKR(config, graph.num_entities, graph.num_relations)
    model.entities.weight.normal_()
    model.stages(TrainingSet(graph))
    return model


def gradients(model, graph, query, answers):
    model.zero_grad()
    _, scores = answer_scores(Search(model, graph, query).run(answers))
    (-scores.sum()).backward()
    ids, rows = model.entities.take_gradient()
    grads = {key: part.grad for key, part in model.named_parameters()}
    grads["entities.weight"] = group_sums(rows, ids, graph.num_entities)
    return grads


@quick
@given(seeds, configs)
def test_scores_and_gradients_match_the_padded_algorithm(seed, config):
    graph, query, answers = random_case(seed)
    model = untrained(config, graph, seed)
    oracle = Padded(model, graph, spare=2 * BATCH + 2)
    expected = oracle.attention(query).detach().numpy()
    np.testing.assert_allclose(np.exp(model.score(graph, query).dense()), expected, atol=2e-5)

    fast = gradients(model, graph, query, answers)
    model.zero_grad()
    model.entities.weight.requires_grad_()
    oracle.loss(query, answers).backward()
    for key, parameter in model.named_parameters():
        got, wanted = (torch.zeros_like(parameter) if grad is None else grad for grad in (fast[key], parameter.grad))
        torch.testing.assert_close(got, wanted, atol=2e-4, rtol=1e-3, msg=key)


@quick
@given(seeds, configs)
def test_a_hidden_fact_frees_its_place_under_the_neighbour_cap(seed, config):
    graph, query, _ = random_case(seed)
    model = untrained(config, graph, seed)
    for row, scores in enumerate(model.score(graph, query).dense()):
        np.testing.assert_allclose(scores, model.score(*without_hidden(graph, query, row)).dense()[0], atol=1e-4)


def test_gradients_do_not_depend_on_the_thread_count():
    graph, query, answers = random_case(3)
    model = untrained(CogKRConfig(embedding=7, hidden=40), graph)
    many, threads = gradients(model, graph, query, answers), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        one = gradients(model, graph, query, answers)
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(one, many)


def test_paths_weigh_their_share_of_the_answers_attention():
    graph = Graph(np.array([[0, 0, 1], [1, 0, 3], [0, 1, 2], [2, 1, 3], [0, 1, 4]]), 5, 3)
    model = untrained(CogKRConfig(embedding=7, hidden=9, hops=2), graph)
    query = Query.of([0], [4])
    explanation = model.explain(graph, query, 3)
    paths = {tuple(map(tuple, graph.facts[list(piece.facts)].tolist())) for piece in explanation.evidence}
    assert paths == {((0, 0, 1), (1, 0, 3)), ((0, 1, 2), (2, 1, 3))}
    assert sum(piece.weight for piece in explanation.evidence) == pytest.approx(1)
    for piece in explanation.evidence:
        assert [explanation.subgraph[fact] for fact in piece.facts] == pytest.approx([piece.weight] * 2)
    assert model.searched(graph, query)[1].tolist() == [0, 1, 2, 4]


def test_pagerank_is_the_stationary_distribution():
    graph, _, _ = random_case(1)
    links = np.zeros((graph.num_entities,) * 2)
    np.add.at(links, tuple(directed(graph.facts)[:, [2, 0]].T), 1)
    walk = links / np.maximum(links.sum(0), 1)
    expected = np.linalg.solve(np.eye(len(walk)) - 0.85 * walk, np.full(len(walk), 0.15))
    np.testing.assert_allclose(pagerank(graph), expected, rtol=1e-2)


@pytest.mark.parametrize("ablation", [{}, {"policy_gradient": True}, {"edges_per_step": 1}, {"system2": False}])
def test_each_ablation_learns_an_inverse_relation(ablation):
    rng = np.random.default_rng(0)
    heads, tails = np.arange(80), 80 + rng.permutation(80)
    pairs, inverse = np.stack([heads, 0 * heads, tails], 1), np.stack([tails, 0 * heads + 1, heads], 1)
    noise = np.stack([rng.integers(160, size=300), np.full(300, 2), rng.integers(160, size=300)], 1)
    data = TrainingSet(Graph(np.concatenate([pairs, inverse[20:], noise]), 160, 3), targets=(1,))
    torch.manual_seed(0)
    model = CogKR(CogKRConfig(**{"embedding": 8, "hidden": 16, "hops": 2, "edges_per_step": 3} | ablation), 160, 3)
    Trainer(model, data, steps=300).run()
    assert np.mean(rank_triples(model, data.graph, directed(inverse[:20]), None) == 1) > 0.5  # chance is under 0.01


def test_a_hidden_loop_frees_two_places_under_the_neighbour_cap():
    graph = Graph(np.array([[0, 0, spoke] for spoke in range(8)]), 8, 2)
    model = untrained(CogKRConfig(embedding=7, hidden=9, hops=1, neighbours=3), graph)
    query = Query.of([0], [2], ([0], graph.find(np.array([[0, 0, 0]]))))
    expected = model.score(*without_hidden(graph, query, 0)).dense()
    np.testing.assert_allclose(model.score(graph, query).dense(), expected, atol=1e-5)
    assert model.explain(graph, query, 3).evidence[0].facts == (3,)
