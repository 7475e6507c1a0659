import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from cogkr import CogKRError
from cogkr.core.evaluation import FAR, distances, popularity_ranks
from cogkr.core.ranking import rank_triples
from cogkr.core.scores import DenseScores, SparseScores
from cogkr.graph import Graph
from cogkr.graph.graph import directed
from tests.cases import ENTITIES, RELATIONS, random_case


class Lookup:
    """Scores from a table [head, directed relation, answer]."""

    def __init__(self, table, sparse=False):
        self.table, self.dense = table.astype(np.float32), not sparse

    def score(self, graph, query):
        values = self.table[query.heads, query.relations]
        places = np.nonzero(values)
        return DenseScores(values) if self.dense else SparseScores(*places, values[places], 0.0, values.shape)


def brute_ranks(table, triples, known, allowed):
    true = set() if known is None else set(map(tuple, directed(known.facts).tolist()))
    ranks = []
    for head, relation, answer in triples.tolist():
        scores = table[head, relation]
        rivals = [e for e in range(ENTITIES) if e != answer and allowed[e] and (head, relation, e) not in true]
        ranks.append(1 + sum(scores[rivals] > scores[answer]) + sum(scores[rivals] == scores[answer]) / 2)
    return ranks


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.booleans())
def test_ranks_equal_brute_force(seed, sparse, raw, restricted):
    known, rng = random_case(seed)[0], np.random.default_rng(seed)
    graph, triples = known.without(np.arange(0, len(known), 4)), directed(known.facts[::4])
    table = rng.integers(-2, 3, (ENTITIES, 2 * RELATIONS, ENTITIES))
    allowed = (rng.random(ENTITIES) < 0.7) | (not restricted)
    options = (None if raw else known, allowed if restricted else None)
    ranks = rank_triples(Lookup(table, sparse), graph, triples, *options)
    assert ranks.tolist() == brute_ranks(table, triples, options[0], allowed)

    counts = np.zeros(table.shape[1:])
    np.add.at(counts, tuple(directed(graph.facts)[:, 1:].T), 1)
    expected = brute_ranks(np.broadcast_to(counts, table.shape), triples, options[0], allowed)
    assert popularity_ranks(graph, triples, *options).tolist() == expected


def test_a_nan_score_is_an_error():
    graph = random_case(0)[0]
    with pytest.raises(CogKRError, match="NaN"):
        rank_triples(Lookup(np.full((ENTITIES, 6, ENTITIES), np.nan)), graph, directed(graph.facts), graph)


@given(st.integers(0, 10**6), st.integers(1, 250))
def test_distances_equal_shortest_paths(seed, count):
    rng, size = np.random.default_rng(seed), 150
    heads, tails = rng.integers(size, size=(2, count))
    graph = Graph(np.stack([heads, 0 * heads, tails], 1), size, 1)
    hops = csgraph.shortest_path(
        coo_array((np.ones(count), (heads, tails)), (size, size)).tocsr(), "D", False, False, True
    )
    sources, targets = rng.integers(size, size=(2, 400))
    np.testing.assert_array_equal(distances(graph, sources, targets), np.minimum(hops[sources, targets], FAR))
