"""What every registered method must do."""

import numpy as np
import pytest

import cogkr
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.ranking import checked_scores
from cogkr.graph import Graph
from cogkr.graph.graph import directed
from cogkr.models import METHODS
from tests.cases import without_hidden

SMALL = {"width": 32, "batch_size": 256}
WALKER = {"batch_size": 64, "hidden": 16, "learning_rate": 0.02}
# Methods that know an entity by its vector. They compose two relations less exactly than a path does.
BY_VECTORS = {
    "transe": (200, SMALL),
    "transh": (200, SMALL),
    "transr": (200, SMALL),
    "ctransr": (150, SMALL),
    "transd": (200, SMALL),
    "rotate": (200, SMALL),
    "rescal": (200, SMALL),
    "distmult": (200, SMALL),
    "complex": (200, SMALL),
    "tucker": (200, SMALL),
    "conve": (200, SMALL),
    "proje": (200, SMALL),
    "ntn": (200, SMALL),
    "dkrl": (200, SMALL),
    "rgcn": (200, SMALL),
    "ilp": (200, {"base_settings": "width=32,batch_size=256"}),
    "ptranse": (100, SMALL),
    "gake": (200, SMALL),
}
# Methods that have no entity vectors, at least on a graph as sparse as the planted one.
BY_RELATIONS = {"rnn-pra", "path-rnn", "neurallp", "minerva", "multihopkg", "mwalk", "divine"}
# For each method: the steps that it needs for the planted graph, and settings that keep it small.
RECIPES = {
    "auto": (60, {}),
    "cogkr": (60, {}),
    "cogkr-oneshot": (100, {"embedding": 32, "hidden": 32, "learning_rate": 0.01}),
    "gmatching": (300, {"embedding": 32, "learning_rate": 0.01}),
    "rules": (20, {}),
    "pra": (20, {}),
    "rnn-pra": (20, {"paths": 20}),
    "path-rnn": (30, {}),
    "neurallp": (40, {}),
    "deeppath": (30, WALKER),
    "minerva": (40, WALKER),
    "multihopkg": (40, WALKER),
    "mwalk": (60, WALKER),
    "divine": (25, WALKER),
    **BY_VECTORS,
}
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def test_every_registered_method_is_tested():
    assert RECIPES.keys() == METHODS.keys()


@pytest.fixture(scope="module", params=[*RECIPES, "auto shortlist"])
def fitted(request, planted):
    name, *switches = request.param.split()
    steps, settings = RECIPES[name]
    return cogkr.train(planted, model=name, steps=steps, settings=settings | dict.fromkeys(switches, True))


@pytest.fixture
def case(fitted):
    """Stored facts asked in both directions. Each is hidden, with one more fact at its head and one anywhere."""
    graph, rng = fitted._state.graph, np.random.default_rng(0)
    ids = rng.choice(len(graph), 6, replace=False)
    heads, relations, answers = directed(graph.facts[ids]).astype(np.int64).T
    nearby = graph.edges.fact[graph.edges.offsets[heads]]
    hidden = np.concatenate([ids, ids, nearby, rng.integers(len(graph), size=12)])
    return fitted._state.model, graph, Query.of(heads, relations, (np.tile(np.arange(12), 3), hidden)), answers


def one_row(query, row):
    hidden = query.hidden[query.hidden_rows == row]
    return Query.of(query.heads[[row]], query.relations[[row]], (np.zeros(len(hidden)), hidden))


def test_learns_a_planted_pattern(fitted, planted):
    result = fitted.evaluate(planted, direction="tail")
    assert result.mrr > (0.6 if result.model in BY_VECTORS else 0.85)
    assert result.popularity["mrr"] < 0.25


def test_scores_the_same_after_save_and_load(fitted, case, tmp_path):
    model, graph, query, _ = case
    fitted.save(tmp_path / "model.cogkr")
    loaded = cogkr.load(tmp_path / "model.cogkr")
    again = loaded._state.model.score(loaded._state.graph, query)
    np.testing.assert_array_equal(again.dense(), model.score(graph, query).dense())
    assert loaded.predict("h30", "located in", explain=True) == fitted.predict("h30", "located in", explain=True)


def test_scores_the_same_at_any_batch_size(case):
    model, graph, query, _ = case
    alone = [model.score(graph, one_row(query, row)).dense()[0] for row in range(len(query))]
    np.testing.assert_allclose(model.score(graph, query).dense(), alone, **CLOSE)


def test_a_hidden_fact_scores_as_on_a_graph_without_it(case):
    model, graph, query, _ = case
    rebuilt = [model.score(*without_hidden(graph, query, row)).dense()[0] for row in range(len(query))]
    np.testing.assert_allclose(model.score(graph, query).dense(), rebuilt, **CLOSE)


def test_cites_only_stored_facts_and_never_a_hidden_one(case):
    model, graph, query, answers = case
    for row, answer in enumerate(answers.tolist()):
        asked = one_row(query, row)
        for target in (answer, int(model.score(graph, asked).dense()[0].argmax())):
            found = model.explain(graph, asked, target)
            cited = {*found.subgraph, *(fact for piece in found.evidence for fact in piece.facts)}
            assert cited <= set(range(len(graph))) - set(asked.hidden.tolist())
            weights = [piece.weight for piece in found.evidence]
            assert weights == sorted(weights, reverse=True)
            assert all(weight > 0 for weight in weights) and sum(weights) <= 1 + 1e-5
            assert not (found.basis == "prior" and weights)


def test_explains_a_held_out_fact_by_the_planted_path(fitted, toy):
    splits = toy.planted_splits()
    house, relation, land = splits["test"][0]
    (stands,) = (fact for fact in splits["train"] if fact[0] == house)
    reasons = fitted.explain(house, relation, land)
    assert reasons.basis == (
        "post-hoc" if fitted.info.model in {"gmatching", *BY_VECTORS} - {"ptranse"} else "reasoning"
    )
    assert list(stands) in reasons.evidence[0].facts
    assert any(
        list(stands) in piece.facts and [stands[2], "part of", land] in piece.facts for piece in reasons.evidence
    )


@pytest.mark.parametrize("name", RECIPES)
def test_a_seed_with_steps_gives_the_same_model_twice(name, planted):
    def learned(seed):
        state = cogkr.train(planted, model=name, steps=4, seed=seed, settings=RECIPES[name][1])._state
        return {**state.model.arrays(), "calibration": state.calibration.weights}

    np.testing.assert_equal(learned(7), learned(7))


def test_scores_relations_as_it_scores_tails(case):
    model, graph, query, answers = case
    found = model.score_relations(graph, query.heads[:3], answers[:3])
    assert found.shape == (3, graph.num_relations)
    plain = Model.score_relations(model, graph, query.heads[:3], answers[:3])
    assert np.allclose(found, plain, rtol=1e-3, atol=1e-3) != model.learns_relations


def test_exports_a_vector_for_each_name_if_it_has_any(fitted, tmp_path):
    if fitted.info.model in ("rules", "pra") or fitted.info.settings.get("shortlist") is True:
        with pytest.raises(cogkr.CogKRError, match="no embeddings"):
            fitted.export(tmp_path)
        return
    tables = [np.load(row.file) for row in fitted.export(tmp_path)]
    assert list(map(len, tables)) == [fitted.info.entities] * (fitted.info.model not in BY_RELATIONS) + [3, 3]
    assert tables[0].std(0).max() > 0


def test_scores_new_entities_finitely(fitted):
    model, graph = fitted._state.model, fitted._state.graph
    new = graph.num_entities
    grown = Graph(np.concatenate([graph.facts, [[new, 0, 1], [new + 1, 1, new]]]), new + 3, graph.num_relations)
    scores = checked_scores(model, grown, Query.of([new, new + 1, new + 2, 1], [0, 3, 2, 1])).dense()
    assert scores.shape == (4, new + 3)
    assert np.isfinite(scores).all()


def test_reasons_about_a_new_entity_at_once_or_refuses_it(fitted):
    add = [("new house", "stands in", "t7")]
    if fitted.info.model in BY_VECTORS.keys() - {"rgcn"}:
        with pytest.raises(cogkr.CogKRError, match="no vector for the new entity 'new house'"):
            fitted.update(add=add)
        return
    (answer,) = fitted.update(add=add).predict("new house", "located in", k=1)
    assert answer.id == "l7"
