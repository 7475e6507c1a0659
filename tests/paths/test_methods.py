"""What makes each path method itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import cogkr
from cogkr.core.model import build
from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.models import method
from cogkr.models.paths.pathrnn import PathRNNConfig, pooled
from tests.cases import BATCH, ENTITIES, RELATIONS, named_model, random_case, run_stages

VECTORS = {"width": 32, "batch_size": 256}


def hits(model, data, facts):
    """How often the tail comes first among the answers that are not stored."""
    query = Query.of(facts[:, 0], 2 * facts[:, 1])
    scores = model.score(data.graph, query).dense()
    scores[query.known(data.graph)] = -np.inf
    return np.mean(scores.argmax(1) == facts[:, 2])


def forked(count=60):
    """Each head has two paths that differ only in the type of their middle. One leads to its `goal`."""
    facts, types = [], {}
    for i in range(count):
        for side in range(2):
            facts += [(f"h{i}", "first", f"m{i}.{side}"), (f"m{i}.{side}", "second", f"e{i}.{side}")]
            types[f"m{i}.{side}"] = f"type {side}"
    goals = [(f"h{i}", "goal", f"e{i}.0") for i in range(count)]
    return cogkr.read(facts + goals[10:], types=types), goals[:10]


def test_pra_weighs_a_path_by_the_chance_of_a_walk_and_for_each_relation_apart():
    graph = Graph(np.array([[0, 0, 1], [0, 0, 2], [1, 1, 3], [2, 1, 3], [2, 1, 4]]), 5, 2)
    model = build(method("pra"), method("pra").Config(hops=2, paths=1), 5, 2)
    model.table[:2, 0] = torch.tensor([0, 2])
    model.classifier["weights"].weight[:2, 0] = torch.tensor([1, -2])
    scores = model.score(graph, Query.of([0, 0], [0, 1])).dense()[:, 3:]
    np.testing.assert_allclose(scores, -np.logaddexp(0, 4 - np.sqrt([0.75, 0.25]) * [[1], [-2]]), rtol=1e-5)


def test_training_further_keeps_the_paths_that_the_weights_belong_to(planted, tmp_path):
    first = cogkr.train(planted, tmp_path / "m", model="pra", steps=2, settings={"paths": 3, "hops": 5})
    again = cogkr.train(planted, tmp_path / "m", steps=5, resume=True)
    np.testing.assert_array_equal(again._state.model.table, first._state.model.table)


def test_rnn_pra_composes_relations_in_order_and_its_classifier_uses_that(planted):
    model, data = named_model("rnn-pra", planted, {})
    run_stages(model.stages(data), 60)
    model.classifier["weights"].weight.zero_()
    assert hits(model, data, planted.test) == 1
    model.table[0, :2] = torch.tensor([[2, 4, -1], [4, 2, -1]])
    assert abs(torch.sub(*model.matches(np.array([0]))[0, :2])) > 1e-3


@pytest.mark.parametrize(("types", "mrr"), [(True, 1), (False, 2 / 3)])
def test_path_rnn_tells_like_paths_apart_by_their_types(types, mrr):
    data, held_out = forked()
    model = cogkr.train(data, model="path-rnn", steps=60, settings={"types": types, "hops": 2}, target="goal")
    assert model.evaluate(held_out, direction="tail").mrr == pytest.approx(mrr)


def test_path_rnn_has_one_network_for_all_relations(planted):
    model, data = named_model("path-rnn", planted, {})
    run_stages(model.stages(data)[:1], 2)
    goals = model.classifier["goals"].weight
    asked = 2 * planted.catalog.relation("located in")
    goals[5], model.table[5] = goals[asked], model.table[asked]
    scores = model.score(data.graph, Query.of([planted.catalog.entity("h30")] * 2, [5, asked])).dense()
    assert scores.max() > -10
    np.testing.assert_allclose(*scores)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [("logsumexp", [np.log(np.exp([1, 3, 2]).sum()), -1]), ("mean", [2, -1]), ("top-k", [2.5, -1])],
)
def test_path_rnn_pools_a_pairs_paths(pooling, expected):
    scores, _ = pooled(
        torch.tensor([1.0, -1, 3, 2]), np.array([0, 1, 0, 0]), 2, PathRNNConfig(pooling=pooling, top_k=2)
    )
    np.testing.assert_allclose(scores, expected, rtol=1e-6)


@pytest.mark.parametrize("composition", ["add", "multiply", "rnn"])
def test_ptranse_learns_to_compose_the_planted_path(planted, composition):
    def gain(path_loss):
        model, data = named_model("ptranse", planted, VECTORS | {"composition": composition, "path_loss": path_loss})
        run_stages(model.stages(data), 40)
        head, relation, tail = planted.test[0]
        query = Query.of([head], [2 * relation])
        reranked = model.score(data.graph, query).dense()[0, tail]
        model.config = replace(model.config, path_weight=0)
        return reranked - model.score(data.graph, query).dense()[0, tail]

    assert gain(1.0) > 1.02 * gain(0.0) > 0


def test_ptranse_reranks_only_its_shortlist_and_only_by_reliable_paths():
    """Entity 1 gets half of the head's resource, and each of 150 others 1/300."""
    leaves = [(152, 1, leaf) for leaf in range(2, 152)]
    graph, kind = Graph(np.array([(0, 0, 152), (0, 0, 153), (153, 1, 1), *leaves]), 154, 3), method("ptranse")

    def raised(**settings):
        with_paths, without = (
            build(kind, kind.Config(width=32, path_weight=weight, **settings), 154, 3).score(graph, Query.of([0], [4]))
            for weight in (1.0, 0.0)
        )
        return np.flatnonzero(with_paths.dense() > without.dense()), np.argsort(-without.dense()[0])

    assert raised()[0].tolist() == [1, 152, 153]
    gained, order = raised(reliability=0.001, shortlist=10)
    assert set(gained) == set(order[:10]) - {0}


@pytest.mark.parametrize("context", ["path_context", "edge_context"])
def test_gake_learns_to_predict_an_entity_from_each_context(planted, context):
    def chance(weight):
        """Of a land, given the house two steps before it, or given the relation that lands have."""
        model, data = named_model("gake", planted, VECTORS | {"path_context": 0, "edge_context": 0, context: weight})
        run_stages(model.stages(data), 60)
        houses, _, lands = planted.test.T.astype(np.int64)
        steps = [
            model.relations(np.full(len(lands), 2 * planted.catalog.relation(r))) for r in ("stands in", "part of")
        ]
        asked = model.context(torch.stack([model.entities(houses), *steps] if "path" in context else steps[1:], 1))
        return float(
            (asked.detach() @ model.entities.weight[:, model.width : -1].T)
            .log_softmax(1)[range(len(lands)), lands]
            .mean()
        )

    assert chance(1.0) > chance(0.0) + 0.05


def test_gake_learns_how_much_to_attend_to_each_member(planted):
    model, data = named_model("gake", planted, VECTORS)
    members = torch.zeros(2, 65)
    members[0, :32], members[0, -1] = 1, np.log(3)
    np.testing.assert_allclose(model.context(members), np.full(32, 0.75), rtol=1e-6)
    before = model.relations.weight[:, -1].clone()
    run_stages(model.stages(data), 5)
    assert (model.relations.weight[:, -1] != before).all()


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_neurallp_multiplies_the_tensorlog_operators_and_reads_its_rules_from_them(seed):
    graph, query, _ = random_case(seed)
    model = build(method("neurallp"), method("neurallp").Config(hidden=8), ENTITIES, RELATIONS, seed)
    scores = model.score(graph, query).dense()
    for row in range(BATCH):
        edges = graph.without(query.hidden[query.hidden_rows == row]).edges
        matrices, head = np.zeros((2 * RELATIONS, ENTITIES, ENTITIES)), query.heads[row]
        matrices[edges.relation, edges.source, edges.target] = 1
        attention = model.attention(query.relations[[row]])
        (operators,), (memories,), memory = *(part.numpy() for part in attention), np.eye(ENTITIES)[[head]]
        for step in range(3):
            memory = np.vstack(
                [memory, memories[step, : step + 1] @ memory @ np.tensordot(operators[step], matrices, 1)]
            )
        mass = memories[3] @ memory

        paths, weights = attention.heaviest(1000)
        np.testing.assert_allclose(attention.weights(paths), weights, rtol=1e-5)
        start = np.eye(ENTITIES)[head]
        by_rule = [np.linalg.multi_dot([start, *matrices[path[path >= 0]]]) for path in paths]
        np.testing.assert_allclose(weights @ by_rule + memories[3, 0] * start, mass, rtol=1e-4)

        mass *= (matrices[query.relations[row], head] == 0) & (start == 0)
        np.testing.assert_allclose(np.exp(scores[row]), mass / (mass.sum() + 1e-6), rtol=1e-3, atol=1e-9)


def test_neurallp_prints_the_planted_rule(planted, tmp_path, command):
    model = cogkr.train(planted, tmp_path / "m", model="neurallp", steps=60)
    planted_rule = '"located in"(X,Y) <= "stands in"(X,A), "part of"(A,Y)'
    best, *_ = command("rules", tmp_path / "m", "--target", "located in", "--json").json()["rules"]
    assert (best["rule"], best["weight"], best["support"], best["groundings"]) == (planted_rule, 1, 100, 100)
    assert (
        model.explain("h30", "located in", model.predict("h30", "located in")[0].id).evidence[0].rule.rule
        == planted_rule
    )
    (land,) = model.predict(relation="located in", tail="l3", k=1, explain=True)
    assert land.explanation.evidence[0].rule.rule == planted_rule
    assert command("rules", tmp_path / "m", "-o", tmp_path / "rules.txt").status == 0
    assert planted_rule in (tmp_path / "rules.txt").read_text()
    assert "it is a model" in command("rules", tmp_path / "m", "-o", tmp_path / "m").err
    assert "learned already" in command("rules", tmp_path / "m", "--time", "1s").err


def test_a_model_without_rules_says_so(reasoner):
    with pytest.raises(cogkr.CogKRError, match="has no rules to list"):
        reasoner.rules()


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [("pra", "floor", 0), ("path-rnn", "pooling", "max"), ("ptranse", "composition", "x"), ("neurallp", "hops", 9)],
)
def test_a_bad_setting_is_refused(name, key, value, planted):
    with pytest.raises(cogkr.CogKRError, match=key):
        cogkr.train(planted, model=name, steps=1, settings={key: value})
