import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogkr.core.query import Query
from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph
from cogkr.graph.graph import directed, stored

ENTITIES, RELATIONS = 6, 3
entity = st.integers(0, ENTITIES - 1)
fact_lists = st.lists(st.tuples(entity, st.integers(0, RELATIONS - 1), entity), max_size=30)
quick = settings(max_examples=50, deadline=None, derandomize=True)


def graph_of(facts):
    return Graph(np.array(facts, int), ENTITIES, RELATIONS)


@quick
@given(fact_lists)
def test_every_distinct_fact_has_an_edge_each_way(facts):
    graph = graph_of(facts)
    assert list(map(tuple, graph.facts.tolist())) == sorted(set(facts))
    edges = graph.edges
    triples = np.stack([edges.source, edges.relation, edges.target], 1)
    assert triples.tolist() == sorted(directed(graph.facts).tolist())
    np.testing.assert_array_equal(stored(triples), graph.facts[edges.fact])


@quick
@given(fact_lists, entity, st.integers(0, RELATIONS - 1), entity)
def test_look_ups_agree_with_a_scan(facts, head, relation, tail):
    graph, facts = graph_of(facts), sorted(set(facts))
    wanted = (head, relation, tail)
    assert graph.find(np.array([wanted])) == (facts.index(wanted) if wanted in facts else -1)
    linking = {place for place, (h, _, t) in enumerate(facts) if {h, t} == {head, tail}}
    assert set(graph.between(np.array([head]), np.array([tail]))[1]) == linking
    query = Query.of([tail], [2 * relation + 1], ([0], graph.find(np.array([wanted]))))
    assert query.known(graph)[1].tolist() == [h for h, r, t in facts if (r, t) == (relation, tail) and h != head]


def test_indices_outside_the_graph_are_refused():
    with pytest.raises(CogKRError, match="outside the graph"):
        graph_of([(0, 0, ENTITIES)])
    with pytest.raises(IndexError, match="relation"):
        Query.of([0], [2 * RELATIONS]).check(graph_of([(0, 0, 1)]))


def test_names_are_found_by_id_label_or_case():
    catalog = Catalog(["Q1", "Q2", "Q3"], ["r"], labels={"Q1": "Paris", "Q2": "Paris", "Q3": "Lyon"})
    assert [catalog.entity(name) for name in ("Q2", "Lyon", "lyon")] == [1, 2, 2]
    with pytest.raises(CogKRError, match="Q1, Q2"):
        catalog.entity("Paris")
    with pytest.raises(CogKRError, match="close matches: Lyon"):
        catalog.entity("Lyons")


NAMES = st.text("aAbß\0", max_size=3)


@given(st.lists(NAMES, min_size=1, max_size=6, unique=True), st.dictionaries(NAMES, NAMES, max_size=6), NAMES)
def test_a_name_is_found_as_by_a_scan(ids, labels, name):
    """Ids come in any order, as after an update, and a label may be of no id."""
    catalog, places = Catalog(ids, [], labels), list(enumerate(ids))
    exact = [at for at, key in places if key == name] or [at for at, key in places if labels.get(key) == name]
    found = exact or [at for at, key in places if name.casefold() in (key.casefold(), labels.get(key, key).casefold())]
    assert catalog.entity_names.exact(name) == (exact[0] if len(exact) == 1 else None)
    if len(found) == 1:
        assert [catalog.entity(name)] == found
    else:
        with pytest.raises(CogKRError, match="more than one" if found else "unknown entity"):
            catalog.entity(name)


@pytest.mark.parametrize("typed", ["Compound::Calcitrol", "calcitriol", "Compuond::Calcitriol", "Kompound::Kalcitriol"])
def test_a_slip_is_matched_among_many_names(typed):
    catalog = Catalog([*(f"Compound::C{number}" for number in range(70_000)), "Compound::Calcitriol"], [])
    with pytest.raises(CogKRError, match="close matches: Compound::Calcitriol"):
        catalog.entity(typed)
