"""The path kernels and the ragged ones, against brute force."""

from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cogkr.blocks.search import links, sight
from cogkr.blocks.tally import Tally
from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.kernels import paths as kernels
from cogkr.kernels.lookups import stored_answers
from cogkr.kernels.ragged import best_in_rows, log_softmax, number_distinct, paired_dots
from tests.cases import BATCH, ENTITIES, RELATIONS, random_case, visible_edges, without_hidden

seeds = st.integers(0, 2**32)


def unpadded(row):
    return tuple(row[row >= 0].tolist())


def all_paths(edges, entity, end, longest, seen):
    for relation, target, fact in edges[entity]:
        share = 1 / sum(other == relation for other, *_ in edges[entity])
        if target == end:
            yield (relation,), (fact,), share
        elif longest > 1 and target not in seen:
            for relations, facts, rest in all_paths(edges, target, end, longest - 1, {*seen, target}):
                if facts != (fact,):
                    yield (relation, *relations), (fact, *facts), share * rest


@given(seeds, st.integers(1, 4))
def test_two_sided_search_finds_every_simple_path_with_its_resource(seed, longest):
    graph, query, ends = random_case(seed)
    found = links(graph, query, ends, longest, 1 << 14, 1 << 14)
    for row in range(BATCH):
        head, own = query.heads[row], np.flatnonzero(found.pair == row)
        paths = all_paths(visible_edges(graph, query, row), head, ends[row], longest, {head})
        expected = {(relations, facts): resource for relations, facts, resource in paths}
        got = {(unpadded(found.relations[i]), unpadded(found.facts[i])): found.resource[i] for i in own}
        assert got == pytest.approx(expected, rel=1e-5) and len(got) == len(own)


@given(seeds)
def test_a_capped_search_takes_a_hidden_fact_for_absent(seed):
    graph, query, ends = random_case(seed)
    found = links(graph, query, ends, 5, 2, 3)
    for row in range(BATCH):
        alone = links(*without_hidden(graph, query, row), ends[[row]], 5, 2, 3)
        np.testing.assert_array_equal(found.relations[found.pair == row], alone.relations)
        np.testing.assert_array_equal(found.resource[found.pair == row], alone.resource)
        assert np.bincount((alone.facts >= 0).sum(1)).max(initial=0) <= 3


@given(seeds, st.sampled_from([1e-6, 0.07]))
def test_resource_is_shared_evenly_along_each_path(seed, floor):
    graph, query, _ = random_case(seed)
    rng, tally = np.random.default_rng(seed), Tally(3)
    paths = np.where(np.arange(3) < rng.integers(1, 4, (200, 1)), rng.integers(2 * RELATIONS, size=(200, 3)), -1)
    tally.add(rng.integers(2 * RELATIONS, size=200), paths, rng.random(200))
    table = tally.table(2 * RELATIONS, 25)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "_ROOM", 4)  # so that it runs out of room
        found = kernels.allocate(sight(graph, query), table, floor)
    expected = {}
    for row, (head, asked) in enumerate(zip(query.heads, query.relations, strict=True)):
        edges = visible_edges(graph, query, row)
        for place, path in enumerate(table[asked]):
            held = {head: 1.0} if path[0] >= 0 else {}
            for relation in unpadded(path):
                earlier, held = held, defaultdict(float)
                for entity, amount in earlier.items():
                    targets = [target for other, target, _ in edges[entity] if other == relation]
                    for target in targets:
                        if target != head and amount / len(targets) >= floor:
                            held[target] += amount / len(targets)
            expected |= {(row, asked * 25 + place, end): amount for end, amount in held.items()}
    assert dict(zip(zip(*found[:3], strict=True), found.resource, strict=True)) == pytest.approx(expected, rel=1e-5)
    for row, path, end, _, way in zip(*found, strict=True):
        way = way[way >= 0]
        assert tuple(graph.edges.relation[way]) == unpadded(table.reshape(-1, 3)[path])
        assert [*graph.edges.source[way], end] == [query.heads[row], *graph.edges.target[way]]
        assert not query.hides(np.full(len(way), row), graph.edges.fact[way]).any()


def test_a_hub_costs_no_more_than_the_floor_allows():
    leaves = np.arange(1, 20_001)
    graph = Graph(np.column_stack([leaves, 0 * leaves, 0 * leaves]), 20_001, 1)
    table = np.array([[[0, -1], [0, 1]]] * 2, np.int32)
    assert kernels.allocate(sight(graph, Query.of([5], [0])), table, 1e-3).end.tolist() == [0]


def test_random_walks_are_connected_and_uniform():
    graph, _, _ = random_case(0)
    edges, start = graph.edges, int(graph.degree.argmax())
    walks = kernels.random_walks(edges, np.full(20_000, start), np.random.default_rng(0).random((20_000, 3)))
    np.testing.assert_array_equal(edges.source[walks[:, 1:]], edges.target[walks[:, :-1]])
    counts = np.bincount(walks[:, 0] - edges.offsets[start])
    np.testing.assert_allclose(counts, np.full(graph.degree[start], 20_000 / graph.degree[start]), rtol=0.25)


@given(seeds)
def test_stored_answers_are_those_that_the_query_knows(seed):
    graph, query, _ = random_case(seed)
    rows, entities = np.divmod(np.arange(BATCH * ENTITIES), ENTITIES)
    stored = stored_answers(sight(graph, query), rows, entities)
    np.testing.assert_array_equal((rows[stored], entities[stored]), query.known(graph))


def test_a_tally_keeps_each_relations_best_paths_within_its_memory(monkeypatch):
    monkeypatch.setattr("cogkr.blocks.tally._MOST", 8)
    tally = Tally(1)
    for _ in range(3):
        tally.add(np.repeat([0, 1], 10), np.tile(np.arange(10), 2)[:, None], np.r_[np.arange(10), -np.arange(10)] + 9.0)
    assert len(tally.arrays()["tally.merits"]) == 8
    assert tally.table(3, 2)[..., 0].tolist() == [[8, 9], [0, 1], [-1, -1]]


@given(seeds, st.integers(0, 60), st.integers(1, 5))
def test_numbering_and_selection(seed, size, count):
    rng = np.random.default_rng(seed)
    rows, values = np.sort(rng.integers(7, size=size)), rng.integers(6, size=size)
    slots, firsts = number_distinct(rows, values, 6)
    pairs = list(zip(rows, values, strict=True))
    assert [pairs[i] for i in firsts] == list(Counter(pairs)) and [pairs[i] for i in firsts[slots]] == pairs
    best = (sorted(np.flatnonzero(rows == row), key=lambda i: -values[i])[:count] for row in range(7))
    assert best_in_rows(rows, values, count).tolist() == sorted(i for part in best for i in part)


@given(seeds)
def test_ragged_softmax_of_paired_dots_has_the_gradient_of_the_plain_form(seed):
    rng = np.random.default_rng(seed)
    lefts, rights = np.sort(rng.integers(6, size=30)), rng.integers(3, size=30)
    left, right = (torch.tensor(rng.normal(size=(n, 32)), dtype=torch.float32, requires_grad=True) for n in (6, 3))
    fused = log_softmax(np.searchsorted(lefts, np.arange(7)), paired_dots(left, lefts, right, rights))
    plain = torch.cat([(right[rights[lefts == row]] @ left[row]).log_softmax(0) for row in range(6)])
    pull = torch.from_numpy(rng.random(30, np.float32))
    got, expected = ((result, *torch.autograd.grad(result, (left, right), pull)) for result in (fused, plain))
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-3)
