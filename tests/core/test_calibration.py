import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogkr.core.calibration import Calibration, classification
from cogkr.core.features import Contest, Habits
from cogkr.core.scores import DenseScores
from cogkr.graph import Graph
from tests.cases import ENTITIES, random_case

SIZE, HEADS = 400, 300


class Noisy:
    """Knows the truth through noise, and gives a softmax. Relation 0 has 1 answer for a head, and relation 1 has 30."""

    dense = True

    def __init__(self, signal):
        rng = np.random.default_rng(0)
        places = rng.random((SIZE, 2, SIZE)).argsort(2)
        self.truth = (places < np.array([1, 30])[:, None]) & (np.arange(SIZE) < HEADS)[:, None, None]
        logits = signal * self.truth + rng.normal(size=self.truth.shape)
        self.table = (logits - np.log(np.exp(logits).sum(2, keepdims=True))).astype(np.float32)
        facts = [rng.permutation(np.argwhere(self.truth * (np.arange(2) == r)[:, None])) for r in (0, 1)]
        self.valid, self.test = (np.concatenate([part[at : at + 100] for part in facts]) for at in (0, 100))
        self.graph = Graph(np.concatenate([part[200:] for part in facts]), SIZE, 2)

    def score(self, graph, query):
        return DenseScores(self.table[query.heads, query.relations // 2])

    def false(self, like, seed):
        facts = np.column_stack([like[:, :2], np.random.default_rng(seed).integers(SIZE, size=len(like))])
        return facts[~self.truth[tuple(facts.T)]]

    def fit(self, false, **options):
        return Calibration.default(self.graph).fitted(self, self.graph, self.valid, false, **options)


@pytest.fixture(scope="module")
def sharp():
    model = Noisy(signal=7)
    return model, model.fit(np.empty((0, 3), int))


def test_probabilities_are_honest_on_new_facts():
    model = Noisy(signal=2)
    calibration = model.fit(model.false(np.tile(model.valid, (3, 1)), 1))
    true, false = (calibration.of_facts(model, model.graph, part) for part in (model.test, model.false(model.test, 2)))
    result = classification(true, false, bins=5)
    assert calibration.summary == {"fitted_on": "known-false facts", "base_rate": 0.5, "facts": 200}
    assert result["ece"] < 0.06 and result["auroc"] > 0.88


def test_the_base_rate_moves_the_probabilities():
    model = Noisy(signal=0)
    calibration = model.fit(model.false(model.valid, 1), base_rate=0.1)
    assert calibration.of_facts(model, model.graph, model.test).mean() == pytest.approx(0.1, abs=0.04)


def test_many_true_answers_do_not_shrink_the_probability(sharp):
    model, calibration = sharp
    single, many = np.split(calibration.of_facts(model, model.graph, model.test), 2)
    assert np.median(np.exp(model.table[tuple(model.test[100:].T)])) < 0.04
    assert np.median(single) > 0.9 and np.median(many) > 0.9


def test_the_top_guess_of_a_hopeless_query_is_unlikely(sharp):
    model, calibration = sharp
    guesses = [(head, r, model.table[head, r].argmax()) for head in range(HEADS, SIZE) for r in (0, 1)]
    probabilities = calibration.of_facts(model, model.graph, np.array(guesses))
    assert np.median(probabilities) < 0.2 and probabilities.max() < 0.8


def test_a_fit_with_no_time_still_uses_one_chunk(sharp):
    assert sharp[0].fit(np.empty((0, 3), int), seconds=-1).summary["facts"] == 32


@given(st.lists(st.floats(-1e4, 1e4, width=32), min_size=SIZE // 10, max_size=SIZE // 10), st.integers(0, SIZE - 1))
def test_probability_never_falls_as_the_score_rises(sharp, values, head):
    model, calibration = sharp
    [scores] = DenseScores(np.sort(np.repeat(np.float32(values), 10))[None])
    tails = np.flatnonzero(~model.truth[head, 1])
    for each in (calibration, Calibration.default(model.graph)):
        probabilities = each.of_tails(Contest(model.graph, each.habits, head, 1, -1, scores), tails)
        assert (np.diff(probabilities) >= -1e-12).all()
        assert probabilities[0] >= 0 and probabilities[-1] < 1


@given(st.integers(0, 10**6))
def test_habits_equal_brute_force(seed):
    graph = random_case(seed)[0]
    habits = Habits.of(graph)
    held = [set(graph.edges.relation[slice(*graph.edges.offsets[e : e + 2])].tolist()) for e in range(ENTITIES)]
    for own in filter(None, held[:8]):
        expected = np.mean([np.mean([2 in other for other in held if each in other]) for each in own])
        assert habits.fit(1, np.array(list(own))) == pytest.approx(expected, abs=1e-6)


def test_classification_by_hand():
    result = classification(np.array([0.95, 0.95, 0.35]), np.array([0.95, 0.05]))
    assert result == pytest.approx({"ece": (0.85 + 0.65 + 0.05) / 5, "auroc": 4 / 6, "accuracy": 3 / 5})
