"""Every neural method gives on a device what it gives on the CPU."""

import numpy as np
import pytest

from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import Graph, directed
from cogkr.models import METHODS
from tests.cases import named_model

SYMBOLIC = {"rules"}
SMALL = {"width": 32, "batch_size": 64, "negatives": 48, "n3": 0.01, "l2": 0.01}
STEADY = SMALL | {"dropout": 0.0}  # each device draws dropout from a generator of its own
WALKER = {"batch_size": 16, "hidden": 16, "rollouts": 8}
SEARCH = {"embedding": 8, "hidden": 12, "hops": 3, "edges_per_step": 4, "neighbours": 6, "batch_size": 16}
RANKER = {"paths": 8, "batch_size": 16}
CASES = [
    ("auto", {"hops": 3, "nodes": 4, "edges": 20, "candidates": 3, "batch_size": 8, "prior_width": 32}),
    ("auto", {"hops": 2, "shortlist": True, "batch_size": 8, "prior_width": 32}),
    ("cogkr", SEARCH),
    ("cogkr", SEARCH | {"policy_gradient": True, "system2": False}),
    ("cogkr-oneshot", SEARCH),
    ("gmatching", {"embedding": 8, "batch_size": 16}),
    ("ilp", {"base_settings": "width=32,batch_size=64"}),
    ("transe", SMALL | {"norm": 1, "loss": "margin"}),
    ("transh", SMALL | {"loss": "pointwise"}),
    ("transr", SMALL | {"sampler": "degree"}),
    ("ctransr", SMALL),
    ("transd", SMALL),
    ("rotate", SMALL | {"norm": 1, "loss": "adversarial"}),
    ("rescal", SMALL),
    ("distmult", SMALL | {"optimizer": "adam"}),
    ("complex", SMALL | {"relation_loss": 0.5}),
    ("tucker", STEADY),
    ("conve", STEADY),
    ("proje", STEADY),
    ("ntn", SMALL | {"words": True}),
    ("dkrl", SMALL),
    ("dkrl", SMALL | {"encoder": "cnn"}),
    ("rgcn", STEADY),
    ("ptranse", SMALL | {"composition": "rnn"}),
    ("gake", SMALL),
    ("pra", RANKER),
    ("rnn-pra", RANKER),
    ("path-rnn", RANKER),
    ("path-rnn", RANKER | {"pooling": "top-k", "types": False}),
    ("neurallp", {"hidden": 16, "batch_size": 16}),
    ("deeppath", WALKER),
    ("minerva", WALKER | {"entity_width": 0}),
    ("multihopkg", WALKER),
    ("mwalk", WALKER | {"simulations": 16}),
    ("divine", WALKER),
]


def test_every_neural_method_is_tested():
    assert {name for name, _ in CASES} == METHODS.keys() - SYMBOLIC


def assert_near(got, wanted, share, floor=0.0, label=""):
    """By the norm of the difference: a GPU adds in another order, which may tip a single rounding or choice."""
    assert got.shape == wanted.shape and got.dtype == wanted.dtype, label
    assert np.linalg.norm(got.astype(float) - wanted) <= share * np.linalg.norm(wanted) + floor, label


def flat(arrays):
    return np.concatenate([array.ravel() for array in arrays.values() if array.dtype == np.float32])


def train_alike(cpu, other, data):
    """Each step starts from the CPU's checkpoint. The optimiser's moments show the step's gradients."""
    for stage, twin in zip(cpu.stages(data), other.stages(data), strict=True):
        for step in range(2):
            before = flat(cpu.arrays())
            losses = [one.step(np.random.default_rng(step), 0.5) for one in (twin, stage)]
            assert losses[0] == pytest.approx(losses[1], rel=1e-3, abs=1e-5)
            got, wanted = twin.arrays(), stage.arrays()
            largest = max(map(np.linalg.norm, wanted.values()), default=0)
            for key in wanted:
                assert_near(got[key], wanted[key], 5e-3, 1e-6 * largest, key)
            # A first update is as large for a gradient that is rounding noise as for any other.
            assert_near(flat(other.arrays()) - before, flat(cpu.arrays()) - before, 0.2, 1e-6)
            other.restore(cpu.arrays())
            twin.restore(wanted)
        assert twin.finish() == pytest.approx(stage.finish(), abs=0.02)
        assert_near(flat(other.arrays()), flat(cpu.arrays()), 1e-2)
        other.restore(cpu.arrays())


@pytest.mark.parametrize(("name", "settings"), CASES, ids=[name for name, _ in CASES])
def test_trains_and_answers_as_on_the_cpu(name, settings, planted, device):
    (cpu, data), (other, _) = (named_model(name, planted, settings) for _ in range(2))
    assert other.to(device).device == device
    np.testing.assert_equal(other.arrays(), cpu.arrays())
    graph = data.graph
    train_alike(cpu, other, TrainingSet(graph, planted.valid[:4]))

    ids = np.array([0, 70, 200])
    heads, relations, answers = directed(graph.facts[ids]).astype(np.int64).T
    query, new = Query.of(heads, relations, (np.arange(6), np.tile(ids, 2))), graph.num_entities
    grown = Graph(np.concatenate([graph.facts, [[new, 0, 1]]]), new + 2, graph.num_relations)
    for ask in (
        lambda model: model.score(graph, query).dense(),
        lambda model: model.score(grown, Query.of([new, 1, 2], [0, 1, 1])).dense(),
        lambda model: model.score(grown, Query.of([new + 1], [2])).dense(),  # it has no edge
        lambda model: model.score_relations(graph, heads[:2], answers[:2]),
    ):
        np.testing.assert_allclose(ask(other), ask(cpu), rtol=2e-3, atol=2e-3)
    np.testing.assert_equal(other.searched(graph, query), cpu.searched(graph, query))
    got, wanted = other.embeddings(graph), cpu.embeddings(graph)
    assert got.keys() == wanted.keys()
    for kind in wanted:
        assert_near(got[kind], wanted[kind], 1e-4)

    held_out = directed(planted.test[:1], "tail").astype(np.int64)
    for answer in (int(held_out[0, 2]), new + 1):
        got, wanted = (model.explain(grown, Query.of(*held_out.T[:2]), answer) for model in (other, cpu))
        assert got.basis == wanted.basis
        assert got.subgraph == pytest.approx(wanted.subgraph, abs=5e-3)
