"""The action kernels, the tree of walks and the tree search, against plain forms."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.padded_walker import PaddedWalker
from cogkr.blocks.search import sight
from cogkr.core.model import build
from cogkr.kernels.actions import Menu, allot_actions, draw_actions, list_actions
from cogkr.models import method
from tests.cases import BATCH, ENTITIES, RELATIONS, random_case, visible_edges, without_hidden

seeds = st.integers(0, 2**32)


def walker(name="minerva", **changes):
    kind = method(name)
    return build(kind, kind.Config(**{"hidden": 8, "neighbours": 1000} | changes), ENTITIES, RELATIONS)


def offered(graph, query, row, cap, last):
    rows, barred = np.full(ENTITIES, row), query.heads
    actions = list_actions(sight(graph, query), Menu.of(graph, cap), rows, np.arange(ENTITIES), barred, True, last)
    return list(zip(actions.state, actions.relation, actions.target, np.exp(actions.crowd).round(), strict=True))


@given(seeds, st.booleans(), st.integers(0, BATCH - 1))
def test_actions_are_the_visible_edges_and_never_end_at_a_stored_answer(seed, last, row):
    graph, query, _ = random_case(seed)
    edges, head = visible_edges(graph, query, row), query.heads[row]
    barred = {head, *(target for relation, target, _ in edges[head] if relation == query.relations[row])}
    expected = [(entity, 2 * RELATIONS, entity) for entity in range(ENTITIES) if entity not in barred]
    expected += [(e, *edge[:2]) for e in range(ENTITIES) for edge in edges[e] if not (last and edge[1] in barred)]
    crowds = Counter(action[:2] for action in expected)
    assert sorted(offered(graph, query, row, 1000, last)) == sorted((*one, crowds[one[:2]]) for one in expected)
    capped = offered(graph, query, row, 2, last)
    assert capped == offered(*without_hidden(graph, query, row), 0, 2, last)
    assert max(action[3] for action in capped) <= 2


@pytest.mark.parametrize(("dropout", "expected"), [(0, [0.9, 0.1, 0, 1]), (0.5, [0.7, 0.3, 0, 1])])
def test_walks_are_drawn_by_their_chances_among_the_actions_not_dropped(dropout, expected):
    offsets, chances = np.array([0, 2, 2, 3, 4]), np.array([0.9, 0.1, 1, 1], np.float32)
    taken = draw_actions(offsets, chances, np.array([20_000, 5, 0, 20_000]), np.random.default_rng(0), dropout)
    np.testing.assert_allclose(taken / 20_000, expected, atol=0.015)


@given(seeds)
def test_simulations_take_the_highest_bound_in_turn(seed):
    rng = np.random.default_rng(seed)
    (values, priors), visits = rng.random((2, 9), np.float32), rng.integers(4, size=9)
    taken, counts = (
        allot_actions(np.array([0, 3, 9]), np.array([1]), np.array([12]), values, priors, visits),
        visits.copy(),
    )
    for _ in range(12):
        counts[3 + np.argmax(values[3:] + priors[3:] * np.sqrt(1 + counts[3:].sum()) / (1 + counts[3:]))] += 1
    np.testing.assert_array_equal(taken, counts - visits)


@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 16]))
def test_a_full_beam_gives_each_padded_rollout_its_probability_and_gradient(seed, entity_width):
    graph, query, _ = random_case(seed)
    model = walker(entity_width=entity_width)
    torch.manual_seed(seed)
    ends, log_p, facts, _ = PaddedWalker(model, graph, int(graph.degree.max())).rollout(query, 5)
    walks = model.walk(graph, query).beam(4096)
    steps = walks.steps(np.ones(len(walks.rows), bool))[:, 1]
    places = {(row, *path): place for place, (row, path) in enumerate(zip(walks.rows, steps.tolist(), strict=True))}
    loops = np.flatnonzero(graph.facts[:, 0] == graph.facts[:, 2])  # a loop is two edges with one fact
    alive = np.flatnonzero((ends >= 0).numpy() & ~np.isin(facts, loops).any(1))
    same = [places[walk // 5, *facts[walk].tolist()] for walk in alive]
    np.testing.assert_array_equal(walks.ends[same], ends[alive])
    weights = [part for part in model.parameters() if part.requires_grad]
    got, expected = ((own, *torch.autograd.grad(own.sum(), weights)) for own in (walks.log_p()[same], log_p[alive]))
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-4)


@torch.no_grad()
def test_rollouts_that_share_states_are_drawn_as_often_as_their_probability_says():
    graph, query, _ = random_case(1)
    walks, counts, _ = walker().walk(graph, query).sample(20_000, 0, np.random.default_rng(0))
    np.testing.assert_allclose(counts / 20_000, walks.log_p().exp(), atol=0.01)


@torch.no_grad()
def test_a_beam_goes_on_with_the_likeliest_walks():
    graph, query, _ = random_case(2)
    full, narrow = (walker().walk(graph, query).beam(width).parts[1][0].states for width in (4096, 2))
    for row in range(BATCH):
        assert sorted(narrow.log_p[narrow.rows == row]) == sorted(full.log_p[full.rows == row])[-2:]


@torch.no_grad()
def test_the_tree_passes_each_visit_down_and_each_value_up():
    graph, query, _ = random_case(3)
    model = walker("mwalk", discount=0.5)
    levels = model.tree(model.walk(graph, query), 40, 5).levels
    assert np.bincount(levels[0].fork.actions.state, levels[0].visits).tolist() == [40] * BATCH
    for level, below in pairwise(levels):
        going, actions = np.flatnonzero(level.child >= 0), below.fork.actions
        going = going[np.diff(actions.offsets)[level.child[going]] > 0]
        children = level.child[going]
        np.testing.assert_array_equal(below.fork.states.entities[children], level.fork.actions.target[going])
        np.testing.assert_array_equal(np.bincount(actions.state, below.visits)[children], level.visits[going])
        np.testing.assert_allclose(0.5 * np.bincount(actions.state, below.worth)[children], level.worth[going], 1e-4)
    np.testing.assert_allclose(levels[-1].worth, levels[-1].visits * levels[-1].q, 1e-4)
