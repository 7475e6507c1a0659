import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cogkr.core.query import Query
from cogkr.graph.graph import Graph
from cogkr.models.cognitive import wide
from cogkr.models.cognitive.wide import Wide, WideConfig
from tests.cases import BATCH, random_case, without_hidden

seeds = st.integers(0, 10_000)
quick = settings(max_examples=20, deadline=None, derandomize=True)
tight = st.builds(
    WideConfig,
    hops=st.integers(1, 4),
    nodes=st.sampled_from([1, 4, 100]),
    edges=st.sampled_from([3, 20, 1000]),
    candidates=st.sampled_from([0, 3, 100]),
    neighbours=st.sampled_from([2, 50]),
    shortlist=st.booleans(),
)


def untrained(config, graph, seed=0):
    torch.manual_seed(seed)
    model = Wide(config, graph.num_entities, graph.num_relations)
    with torch.no_grad():
        model.shared += 0.1 * torch.randn_like(model.shared)
    return model


def test_resampling_the_rivals_leaves_the_gradient_unbiased(monkeypatch):
    graph, query, answers = random_case(5)
    model = untrained(WideConfig(hops=2), graph)

    def gradient(floor, offset):
        monkeypatch.setattr(wide, "FLOORS", (floor, 0.0))
        return torch.autograd.grad(model.loss(graph, query, answers, np.full(BATCH, offset)), model.matrices)[0]

    exact, draws = gradient(1e-12, 0.0), [gradient(0.25, (i + 0.5) / 200) for i in range(200)]
    assert (draws[0] - exact).norm() > 0.05 * exact.norm()
    assert (sum(draws) / len(draws) - exact).norm() < 0.01 * exact.norm()


@quick
@given(seeds, tight)
def test_hiding_a_fact_equals_removing_it_when_budgets_bind(seed, config):
    graph, query, _ = random_case(seed)
    model = untrained(config, graph, seed)
    for row, scores in enumerate(model.score(graph, query).dense()):
        np.testing.assert_allclose(scores, model.score(*without_hidden(graph, query, row)).dense()[0], atol=1e-4)


@quick
@given(seeds, tight)
def test_evidence_is_walks_over_visible_facts_from_the_head_to_the_answer(seed, config):
    graph, batch, _ = random_case(seed)
    model = untrained(config, graph, seed)
    hidden = batch.hidden[batch.hidden_rows == 1]
    query = Query.of(batch.heads[[1]], batch.relations[[1]], (0 * hidden, hidden))
    reached = model.searched(graph, query)[1]
    for answer in range(graph.num_entities):
        explanation = model.explain(graph, query, answer)
        assert answer in reached or explanation.basis == "prior"
        assert sum(piece.weight for piece in explanation.evidence) <= 1 + 1e-6
        for piece in explanation.evidence:
            assert not set(piece.facts) & set(hidden.tolist())
            seen = {query.heads[0]}
            for head, _, tail in graph.facts[list(piece.facts)]:
                assert {head, tail} & seen
                seen |= {head, tail}
            assert answer in seen


def test_a_hub_head_is_sampled_within_the_budget():
    spokes = np.arange(1, 5001)
    graph = Graph(np.stack([0 * spokes, 0 * spokes, spokes], 1), 5001, 1)
    model = untrained(WideConfig(hops=1, edges=50, candidates=0, widen=1), graph)
    sample = model.searched(graph, Query.of([0], [0]))[1][1:]
    assert len(sample) == 50 and 1500 < sample.mean() < 3500
    # Hiding a sampled fact lets one other in, and leaves the rest of the sample alone.
    again = model.searched(graph, Query.of([0], [0], ([0], [sample[0] - 1])))[1][1:]
    assert len(again) == 50 and set(sample) - set(again) == {sample[0]}
