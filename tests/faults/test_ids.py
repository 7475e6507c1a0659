"""Kernels check no bounds, so an index from outside is refused on its way in. For files, see test_damage.py."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import cogkr
from cogkr import CogKRError, Dataset
from cogkr.core.query import Query
from cogkr.graph import Catalog, Graph
from cogkr.models import METHODS
from tests.faults.damage import RELEASED

CATALOG = Catalog(["a", "b"], ["r", "s", "t"])
BAD = [[[2, 0, 0]], [[0, 3, 0]], [[0, 0, 2]], [[0, 0, -1]], [[0, -1, 0]], [[2**32, 0, 0]], [[0.5, 0, 0]], [0, 0, 1]]


@pytest.mark.parametrize("facts", BAD)
def test_a_dataset_refuses_facts_outside_its_catalog(facts):
    data, facts = Dataset(CATALOG, np.array([[0, 2, 1]])), np.array(facts)
    changes = dict.fromkeys(["train", "valid", "test"], facts) | {
        "false_facts": {"test": facts},
        "tasks": {"test": facts},
    }
    for name, value in changes.items():
        with pytest.raises(CogKRError, match=f"{name} must be rows"):
            replace(data, **{name: value})


@pytest.mark.parametrize(("relation", "entity"), [(3, 0), (-1, 0), (0, 2), (0, -1)])
def test_a_dataset_refuses_candidates_outside_its_catalog(relation, entity):
    with pytest.raises(CogKRError, match="candidates"):
        Dataset(CATALOG, np.array([[0, 2, 1]]), candidates={relation: np.array([entity])})


def test_a_dataset_holds_its_facts_in_the_type_that_kernels_take():
    data = Dataset(CATALOG, np.array([[0, 2, 1]], np.uint8), np.array([]))
    assert (data.train.dtype, data.valid.dtype, data.valid.shape) == (np.int32, np.int32, (0, 3))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_refuses_a_query_outside_its_graph(name):
    state = cogkr.load(max(RELEASED.parent.glob(f"*/{name}.cogkr"))).state
    model, graph, sound = state.model, state.graph, Query.of([0], [0])
    outside = [([graph.num_entities], [0]), ([-1], [0]), ([0], [2 * graph.num_relations]), ([0], [-1])]
    for parts in [*outside, ([0], [0], ([0], [len(graph)]))]:
        with pytest.raises(IndexError, match="outside the graph"):
            model.score(graph, Query.of(*parts))
    with pytest.raises(IndexError):
        model.score(graph, Query.of([0, 1], [0]))
    if not model.by_example:
        with pytest.raises(IndexError, match="not those of the model"):
            model.score(Graph(graph.facts, graph.num_entities, graph.num_relations + 1), sound)
    for answer in (graph.num_entities, -2):
        with suppress(IndexError):  # a method that only compares the answer with what it reached needs no check
            assert not model.explain(graph, sound, answer).evidence


@pytest.mark.parametrize("number", [0, -1, 2**40, np.int32(3)])
def test_a_number_is_a_name_and_never_an_index(reasoner, number):
    fact = (number, "located in", "l1")
    calls = [
        lambda: reasoner.predict(*fact[:2]),
        lambda: reasoner.predict("h1", number),
        lambda: reasoner.predict("h1", "located in", candidates=np.array([number])),
        lambda: reasoner.predict("h1", "located in", bar_entities=[number]),
        lambda: reasoner.predict("h1", examples=[(number, "l1")]),
        lambda: reasoner.score([fact]),
        lambda: reasoner.score(np.array([[number, 0, 1]])),
        lambda: reasoner.explain(*fact),
        lambda: reasoner.explain("h1", "located in", "l1", hide=[fact]),
        lambda: reasoner.complete(relations=[number]),
        lambda: reasoner.query(f"{number} 'located in' ?x"),
        lambda: reasoner.update(remove=[fact]),
        lambda: reasoner.update(add=[("h1", number, "l1")]),
    ]
    for call in calls:
        with pytest.raises(CogKRError, match=f"(entity|relation) '{number}'"):
            call()
    assert reasoner.update(add=[fact]).catalog.entities[-1] == str(number)
