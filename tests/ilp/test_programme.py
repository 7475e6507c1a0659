from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogkr.core.model import build
from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.graph.graph import directed
from cogkr.models.ilp.config import ILPConfig, MiningConfig
from cogkr.models.ilp.constraints import Constraints
from cogkr.models.ilp.model import ILP
from cogkr.models.ilp.programme import Programme, solve
from cogkr.models.ilp.types import Types
from tests.cases import ENTITIES, RELATIONS, random_case, without_hidden

UNDECLARED = np.empty((0, 2), np.int64)
SEEDS = st.integers(0, 2**32 - 1)
ONE_ROW = Query.of([0], [0])


def random_constraints(rng, relations):
    rules = [
        (2 * premise + side, 2 * other + (side ^ inverse), 9, 10)
        for premise, other, inverse in product(range(relations), range(relations), (0, 1))
        if (premise != other or inverse) and rng.random() < 0.25
        for side in (0, 1)
    ]
    admitted = np.argwhere((rng.random((2 * relations,) * 2) < 0.5) & (rng.random((2 * relations, 1)) < 0.4))
    return Constraints(admitted, rng.random(2 * relations) < 0.4, np.array(rules, np.int64).reshape(-1, 4))


@given(SEEDS)
def test_the_solver_finds_what_brute_force_does(seed):
    rng = np.random.default_rng(seed)
    gains, allowed = rng.normal(0.3, 1, 9), rng.random(9) < 0.85
    slots = np.argwhere(rng.random((rng.integers(5), 9)) < 0.3)
    implications = rng.integers(9, size=(rng.integers(8), 2))

    def feasible(x):
        crowded = (np.bincount(slots[:, 0], x[slots[:, 1]]) > 1).any()
        return not (crowded or (x & ~allowed).any() or (x[implications[:, 0]] & ~x[implications[:, 1]]).any())

    chosen = solve(gains, allowed, slots, implications)
    every = np.array(list(product((False, True), repeat=9)))
    assert feasible(chosen)
    assert gains @ chosen == pytest.approx(max(gains @ x for x in every if feasible(x)))


@given(SEEDS, st.sampled_from([0.05, 0.4, 3.0, None]))
def test_the_programme_is_the_papers(seed, slack):
    """Every fact over two entities is a variable, so the programme can be stated in full, and enumerated."""
    rng = np.random.default_rng(seed)
    facts = np.array(list(product(range(2), repeat=3)))
    held, gains, constraints = rng.random(8) < 0.3, rng.normal(0.3, 0.5, 8), random_constraints(rng, 2)
    graph = Graph(facts[held], 2, 2)
    edges = [(place % 8, *edge) for place, edge in enumerate(directed(facts).tolist())]
    roles = [{role for fact, source, role, _ in edges if held[fact] and source == entity} for entity in range(2)]
    barred, clashes, needs = set(), set(), set()
    for fact, source, role, target in edges:
        admitted = set(constraints.admitted_by(role).tolist())
        if admitted and roles[source] and not admitted & roles[source] and not held[fact]:
            barred.add(fact)
        for other, *edge in edges:
            if constraints.single[role] and edge[:2] == [source, role] and other != fact:
                clashes.add((fact, other))
            if edge[::2] == [source, target] and [role, edge[1]] in constraints.implications[:, :2].tolist():
                needs.add((fact, other))
    if slack is None:  # stored facts stand, and answer for nothing
        clashes = {pair for pair in clashes if not held[list(pair)].all()}
        needs = {pair for pair in needs if not held[pair[0]]}
    worth = np.where(held, 100 if slack is None else slack, gains)
    choices = [set(choice) for size in range(9) for choice in combinations(range(8), size)]
    feasible = [
        x
        for x in choices
        if not x & barred and not any(set(pair) <= x for pair in clashes) and all(b in x for a, b in needs if a in x)
    ]

    programme = Programme(constraints, graph, Types(graph, UNDECLARED), ONE_ROW)
    accepted, implied = programme.decide(np.zeros(8, int), directed(facts, "tail"), gains, slack)
    assert set(np.flatnonzero(accepted)) in feasible
    assert worth @ accepted == pytest.approx(max(worth[list(x)].sum() for x in feasible), abs=1e-4)
    assert set(np.flatnonzero(implied)) == {b for a, b in needs if held[a] and accepted[a]}


@pytest.mark.parametrize(("slack", "accepted"), [(0.5, True), (0.9, False), (None, False)])
def test_a_stored_fact_gives_way_only_to_more_than_its_slack(slack, accepted):
    graph = Graph(np.array([[0, 0, 1]]), 3, 1)
    constraints = Constraints(UNDECLARED, np.array([True, False]), np.empty((0, 4), np.int64))
    programme = Programme(constraints, graph, Types(graph, UNDECLARED), ONE_ROW)
    assert programme.decide(np.zeros(1, int), np.array([[0, 0, 2]]), np.array([0.7]), slack)[0] == [accepted]


@pytest.mark.parametrize("seed", range(6))
def test_a_row_scores_as_it_would_alone_on_a_graph_without_its_hidden_facts(toy, seed):
    graph, query, _ = random_case(seed)
    model = build(ILP, ILPConfig(base="toy", slack=0.3), ENTITIES, RELATIONS)
    model.base.hits += 1
    model.constraints = random_constraints(np.random.default_rng(seed), RELATIONS)
    model.bonuses = np.array([0, 1, 2, -1, -2], np.float32)
    alone = [model.score(*without_hidden(graph, query, row)).dense()[0] for row in range(len(query))]
    np.testing.assert_allclose(model.score(graph, query).dense(), alone, atol=1e-5)
    assert len(np.unique(model.judged(graph, query)[1])) > 1


def test_declared_types_decide_where_roles_do_not():
    """Entities 0 to 29 are people and 30 to 39 are firms. All have an address, and 20 people an employer."""
    facts = [(entity, 0, 40) for entity in range(40)] + [(person, 1, 41) for person in range(20)]
    graph, everyone = Graph(np.array(facts), 42, 2), np.arange(42)

    def refused(declared):
        types = Types(graph, declared)
        constraints = Constraints.mined(graph, types, MiningConfig())
        return np.flatnonzero(constraints.mistyped(types, ONE_ROW, 0 * everyone, everyone, np.full(42, 2))).tolist()

    assert refused(UNDECLARED) == [40, 41]
    assert refused(np.column_stack([everyone[:40], np.where(everyone[:40] < 30, -1, -2)])) == list(range(30, 42))
