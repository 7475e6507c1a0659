import numpy as np
import torch

from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.graph import Graph
from cogkr.models.embedding import complex as module
from cogkr.models.embedding.complex import ComplEx, ComplExConfig
from tests.cases import random_case


def as_complex(table):
    return torch.complex(*table.chunk(2, 1))


def random_model(graph, **settings):
    torch.manual_seed(0)
    model = ComplEx(ComplExConfig(width=32, **settings), graph.num_entities, graph.num_relations)
    model.entities.normal_(std=0.5)
    model.relations.normal_(std=0.5)
    return model


def test_scores_follow_the_formula_and_new_entities_get_zero():
    graph, query, _ = random_case(0)
    model = random_model(graph)
    entities, relations = as_complex(model.entities), as_complex(model.relations)
    expected = (entities[query.heads] * relations[query.relations] @ entities.conj().T).real
    larger = Graph(graph.facts, graph.num_entities + 1, graph.num_relations)
    np.testing.assert_allclose(model.score(larger, query).dense(), np.pad(expected, ((0, 0), (0, 1))), atol=1e-5)
    assert not model.score(larger, Query.of([graph.num_entities], [0])).dense().any()


def test_the_written_out_gradient_matches_autograd(monkeypatch):
    graph, _, _ = random_case(0)
    data, model = TrainingSet(graph), random_model(graph, batch_size=20, n3=0.05, relation_loss=0.5)
    tables = [table.clone().requires_grad_() for table in (model.entities, model.relations)]
    entities, relations = map(as_complex, tables)
    heads, kinds, tails = torch.from_numpy(data.sample(np.random.default_rng(0), 20)).T
    h, r, t = entities[heads], relations[kinds], entities[tails]
    loss = torch.nn.functional.cross_entropy((h * r @ entities.conj().T).real, tails, reduction="sum")
    loss += 0.5 * torch.nn.functional.cross_entropy((h * t.conj() @ relations.T).real, kinds, reduction="sum")
    expected = torch.autograd.grad(loss + 0.05 * sum(part.abs().pow(3).sum() for part in (h, r, t)), tables)

    got = []

    def record(ids, grads, weights, *_):
        got.append(torch.zeros(weights.shape).index_add(0, torch.from_numpy(ids), torch.from_numpy(grads)))

    monkeypatch.setattr(module, "adagrad_rows", record)
    monkeypatch.setattr(module, "training_dtype", lambda: torch.float32)
    model.stages(data)[0].step(np.random.default_rng(0), 0.0)
    torch.testing.assert_close(got, list(expected), atol=1e-4, rtol=1e-3)
