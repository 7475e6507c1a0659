"""The fused kernels and losses against plain torch, and what the methods that read text promise."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cogkr
from cogkr.blocks.losses import Rivals, contrast
from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import Graph, stored
from cogkr.kernels.bags import sum_bags
from cogkr.kernels.bilinear import complex_product
from cogkr.kernels.distances import euclidean, manhattan
from cogkr.models import method
from tests.cases import random_case

SMALL = {"width": 32, "batch_size": 256}


def z(vectors):
    return torch.complex(*vectors.chunk(2, -1))


def real(vectors):
    return torch.cat([vectors.real, vectors.imag], -1)


def assert_same(fused, plain, *inputs):
    results = []
    for function in (fused, plain):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        out = function(*leaves)
        weights = torch.randn(out.shape, generator=torch.Generator().manual_seed(0))
        results.append([out.detach().float().clone(), *torch.autograd.grad((out * weights).sum(), leaves)])
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-3)


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 20), st.sampled_from([32, 96]))
def test_distances_and_products_match_plain_torch(seed, rows, candidates, width):
    torch.manual_seed(seed)
    queries, table = torch.randn(2, rows, width), torch.randn(candidates, width)

    def gaps(q, t):
        return q[:, :, None] - t.unsqueeze(-3)

    assert_same(lambda q, t: manhattan(q, t, False), lambda q, t: gaps(q, t).abs().sum(-1), queries, table)
    assert_same(lambda q, t: manhattan(q, t, True), lambda q, t: z(gaps(q, t)).abs().sum(-1), queries, table)
    assert_same(lambda q, t: euclidean(q, t, False), lambda q, t: gaps(q, t).norm(dim=-1), queries, table)
    own = torch.randn(2, candidates, width)
    assert_same(lambda q, t: euclidean(q, t, True), lambda q, t: gaps(q, t).square().sum(-1), queries, own)
    assert_same(complex_product, lambda a, b: real(z(a) * z(b)), queries, queries[:, :1] + 1)
    assert_same(lambda a, b: complex_product(a, b, True), lambda a, b: real(z(a).conj() * z(b)), *queries)


def test_bags_pass_a_gradient_to_their_weights():
    offsets, items, bags = np.array([0, 2, 2, 5]), np.array([1, 3, 0, 1, 1]), torch.tensor([0, 0, 2, 2, 2])
    assert_same(
        lambda w, v: sum_bags((offsets, items, w), v),
        lambda w, v: torch.zeros(3, 32).index_add(0, bags, w[:, None] * v[items]),
        torch.randn(5),
        torch.randn(4, 32),
    )


@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        ("softmax", lambda own, others: torch.cat([own[None], others + np.log(4)]).logsumexp(0) - own),
        ("margin", lambda own, others: (2 - own + others).relu().mean()),
        ("pointwise", lambda own, others: -(2 + own).sigmoid().log() - (-2 - others).sigmoid().log().mean()),
        (
            "adversarial",
            lambda own, others: -(2 + own).sigmoid().log() - others.detach().softmax(0) @ (-2 - others).sigmoid().log(),
        ),
    ],
)
def test_losses_follow_their_formulas_and_skip_the_answer(loss, formula):
    rivals, answers = Rivals.of(np.array([1, 4, 6]), 0.25), np.array([4, 0])
    assert_same(
        lambda own, others: contrast(own, others + 0, answers, rivals, loss, 2.0),
        lambda own, others: formula(own[0], others[0, [0, 2]]) + formula(own[1], others[1, :3]),
        torch.randn(2),
        torch.randn(2, 16),
    )


@pytest.mark.parametrize("sampler", ["uniform", "degree"])
def test_a_sample_of_rivals_stands_for_every_entity_alike(sampler):
    graph = Graph(np.array([[0, 0, tail] for tail in range(1, 15)]), 20, 1)
    rng, weights = np.random.default_rng(0), np.zeros(20)
    for _ in range(3000):
        rivals = Rivals.drawn(rng, graph, 10, sampler)
        np.add.at(weights, rivals.ids, np.exp(rivals.bias) / 3000)
    np.testing.assert_allclose(weights, 1, atol=0.12)


def test_the_gradient_of_complex_matches_plain_autograd():
    graph, kind = random_case(0)[0], method("complex")
    config = kind.Config(width=32, batch_size=20, n3=0.05, l2=0.02, relation_loss=0.5)
    model = kind(config, graph.num_entities, graph.num_relations)
    tables = [table.weight.normal_(std=0.5).clone().requires_grad_() for table in (model.entities, model.relations)]
    (stage,) = model.stages(TrainingSet(graph))
    triples = stage.batch(np.random.default_rng(0))
    (heads, kinds, tails), (entities, relations) = torch.from_numpy(triples[:, 0]).T, map(z, tables)
    h, r, t = entities[heads], relations[kinds], entities[tails]
    loss = torch.nn.functional.cross_entropy((h * r @ entities.conj().T).real, tails, reduction="sum")
    loss += 0.5 * torch.nn.functional.cross_entropy((h * t.conj() @ relations.T).real, kinds, reduction="sum")
    expected = torch.autograd.grad(
        loss + sum((0.05 * part.abs() ** 3 + 0.02 * part.abs() ** 2).sum() for part in (h, r, t)), tables
    )

    stage.loss_of(triples, Rivals.of(np.arange(graph.num_entities)), None).backward()
    for table, wanted in zip((model.entities, model.relations), expected, strict=True):
        ids, grads = table.take_gradient()
        got = torch.zeros(wanted.shape).index_add(0, torch.from_numpy(ids), grads)
        torch.testing.assert_close(got, wanted, atol=1e-4, rtol=1e-3)


def test_a_group_holds_stored_facts_of_one_directed_relation():
    graph, kind = random_case(1)[0], method("transr")
    (stage,) = kind(kind.Config(width=32), graph.num_entities, graph.num_relations).stages(TrainingSet(graph))
    triples = stage.batch(np.random.default_rng(0))
    assert (triples[..., 1] == triples[:, :1, 1]).all()
    assert (graph.find(stored(triples.reshape(-1, 3))) >= 0).all()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("transe", {"loss": "margin", "norm": 1}),
        ("rotate", {"loss": "adversarial", "norm": 1}),
        ("proje", {"loss": "pointwise", "learning_rate": 0.03}),
        ("dkrl", {"encoder": "cnn", "batch_size": 64}),
    ],
)
def test_the_papers_own_settings_learn_too(planted, name, settings):
    model = cogkr.train(planted, model=name, steps=150, settings=SMALL | settings)
    assert model.evaluate(planted, direction="tail").mrr > 0.5


def test_ctransr_finds_the_two_meanings_of_a_relation():
    model = method("ctransr")(method("ctransr").Config(width=32, clusters=2), 40, 1)
    model.relations.weight.zero_()
    model.entities.weight[20:] = model.entities.weight[:20] + torch.tensor([1.0] * 10 + [-1.0] * 10)[:, None]
    model.cluster(Graph(np.array([[head, 0, head + 20] for head in range(20)]), 40, 1), 0)
    assert sorted(model.shifts(model.relations.weight[0]).mean(1).tolist()) == pytest.approx([-1, 1], abs=1e-5)


def test_dkrl_asks_for_descriptions_before_it_trains(planted_folder):
    with pytest.raises(cogkr.CogKRError, match="dkrl needs descriptions"):
        cogkr.train(planted_folder, model="dkrl", on_progress=pytest.fail)


def test_dkrl_answers_for_an_entity_known_only_by_its_description(planted, tmp_path, command):
    before, after, texts = (tmp_path / name for name in ("a.cogkr", "b.cogkr", "new.tsv"))
    cogkr.train(planted, before, model="dkrl", steps=200, settings=SMALL)
    texts.write_text("ID\tSummary\nhut\tA house in t7\nshed\t\ncabin\tA house in t12\nLand 3\tA land\n")
    updated = command("update", before, "--describe", texts, "-o", after, "--json")
    assert (updated.json()["described"], updated.json()["new_entities"]) == (3, 2)
    assert "rows with no description, skipped: 1" in updated.err
    model = cogkr.load(after)
    assert model.catalog.descriptions["l3"] == "A land"
    assert [model.predict(name, "located in", k=1)[0].id for name in ("hut", "cabin")] == ["l7", "l12"]
    with pytest.raises(cogkr.CogKRError, match="no vector for the new entity 'igloo'"):
        model.update(describe={"igloo": "snow dome"})
    texts.write_text("id\tdescription\n")
    assert "no descriptions in" in command("update", before, "--describe", texts, "-o", after).err


def test_ntn_gives_an_unseen_name_a_vector_from_its_words():
    colours = ["red", "blue", "green", "black"]
    facts = [(f"{colour} thing{n}", "looks", f"{colour}ish") for colour in colours for n in range(12)]
    facts.append(("red thing0", "near", "blue thing0"))
    model = cogkr.train(facts, model="ntn", steps=80, settings={"words": True} | SMALL)
    model = model.update(add=[("green kettle", "near", "red thing1")])
    assert model.predict("green kettle", "looks", k=1)[0].id == "greenish"
