"""What spares a huge graph a pass over all its entities gives the results of such a pass."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogkr.core.features import Contest, Habits, relation_counts
from cogkr.core.scores import Row
from cogkr.graph import Graph
from cogkr.graph.graph import directed, sort_with_places
from cogkr.tasks import slots

seeds = st.integers(0, 2**32)


def drawn(seed, entities=30, relations=4):
    rng = np.random.default_rng(seed)
    graph = Graph(rng.integers((entities, relations, entities), size=(rng.integers(1, 90), 3)), entities, relations)
    listed = np.flatnonzero(rng.random(entities) < rng.random())
    sparse = Row(listed, rng.integers(-4, 3, len(listed)).astype(np.float32), -4.0, entities)
    return rng, graph, sparse, Row(np.arange(entities), sparse[np.arange(entities)], -np.inf, entities)


@given(seeds)
def test_a_sparse_row_acts_as_its_dense_form(seed):
    rng, graph, sparse, dense = drawn(seed)
    barred, count = np.flatnonzero(rng.random(30) < 0.2), int(rng.integers(1, 35))
    ranked = [entity for entity in np.argsort(-dense.values, kind="stable") if entity not in barred]
    assert sparse.best(count, barred).tolist() == dense.best(count, barred).tolist() == ranked[:count]
    head, relation, _ = graph.facts[0].tolist()
    first, second = (Contest(graph, Habits.of(graph), head, relation, -1, row) for row in (sparse, dense))
    tails = np.setdiff1d(np.arange(30), first.known)
    assert first.features(tails) == pytest.approx(second.features(tails), abs=1e-5)


@given(st.lists(st.integers(0, 5) | st.integers(0, 2**62)))
def test_sorting_with_places_is_stable(values):
    keys = np.array(values, np.int64)
    assert sort_with_places(keys).tolist() == np.argsort(values, kind="stable").tolist()
    assert keys.tolist() == sorted(values)


@given(seeds)
def test_the_facts_around_others_filter_their_queries_alike(seed):
    rng, graph, *_ = drawn(seed)
    facts = rng.integers((30, 4, 30), size=(5, 3))
    asked = directed(facts).T[:2]
    part, whole = graph.around(facts), graph.with_facts(facts)
    assert np.array_equal(*(one.edges.target[one.answers(*asked)[1]] for one in (part, whole)))


@given(seeds, st.integers(1, 100))
def test_the_plausible_slots_are_the_best_of_all(seed, limit):
    rng, graph, *_ = drawn(seed)
    habits, counts, relations = Habits.of(graph), relation_counts(graph).toarray(), np.unique(rng.integers(4, size=3))

    def plausibility(head, relation):
        if known := counts[head, 2 * relation]:
            return habits.repeats[relation] * np.log2(1 + known) / 2
        return habits.fit(relation, np.flatnonzero(counts[head]))

    every = [plausibility(head, relation) for head in range(30) for relation in relations.tolist()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slots, "_CELLS", 8)
        found = slots.plausible_slots(graph, habits, relations, limit).tolist()
    assert found == sorted(found, key=lambda slot: slot[::-1]) and len(set(map(tuple, found))) == len(found)
    best = sorted(value for value in every if value >= 0.01)[-limit:]
    assert sorted(plausibility(*slot) for slot in found) == pytest.approx(best, abs=1e-6)
