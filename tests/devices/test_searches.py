"""The two cognitive-graph searches on a device, on graphs with hubs and loops, hidden facts and budgets that bind."""

import copy

import numpy as np
import torch
from hypothesis import HealthCheck, Phase, given, settings

from cogkr.core.scores import SparseScores
from cogkr.models.cognitive.cogkr import CogKRConfig
from cogkr.models.cognitive.wide import WideConfig
from tests.cases import BATCH, random_case
from tests.cognitive import test_cogkr, test_wide
from tests.devices.simulated import DEVICE

quick = settings(max_examples=10, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])


def assert_same_gradients(got, wanted):
    for key in wanted:
        pair = torch.broadcast_tensors(
            *(torch.zeros(()) if one is None else one.cpu() for one in (got[key], wanted[key]))
        )
        torch.testing.assert_close(*pair, atol=1e-3, rtol=1e-2, msg=key)


def assert_same_answers(other, cpu, graph, query, answers):
    np.testing.assert_allclose(other.score(graph, query).dense(), cpu.score(graph, query).dense(), atol=1e-3)
    np.testing.assert_equal(other.searched(graph, query), cpu.searched(graph, query))
    one = query.take(np.array([1]))
    for answer in (answers[1], cpu.searched(graph, one)[1][-1]):
        got, wanted = (model.explain(graph, one, int(answer)) for model in (other, cpu))
        assert got.basis == wanted.basis
        for fact in got.subgraph.keys() | wanted.subgraph.keys():
            assert abs(got.subgraph.get(fact, 0) - wanted.subgraph.get(fact, 0)) < 2e-3


@quick
@given(test_cogkr.seeds, test_cogkr.configs)
def test_the_paper_search(device, seed, config):
    graph, query, answers = random_case(seed)
    cpu = test_cogkr.untrained(config, graph, seed)
    other = copy.deepcopy(cpu).to(device)
    assert_same_answers(other, cpu, graph, query, answers)
    assert_same_gradients(*(test_cogkr.gradients(model, graph, query, answers) for model in (other, cpu)))


@quick
@given(test_wide.seeds, test_wide.tight)
def test_the_wide_search(device, monkeypatch, seed, config):
    monkeypatch.setattr("cogkr.models.cognitive.sweep._MOST_ITEMS", 150)  # a batch then takes several sweeps
    graph, query, answers = random_case(seed)
    cpu = test_wide.untrained(config, graph, seed)
    other = copy.deepcopy(cpu).to(device)
    assert_same_answers(other, cpu, graph, query, answers)
    one = query.take(np.array([2]))
    np.testing.assert_equal(other.followed(graph, one), cpu.followed(graph, one))
    wanted = SparseScores(np.arange(BATCH), answers, np.zeros(BATCH), 0, (BATCH, graph.num_entities))
    np.testing.assert_allclose(*(model.listed(graph, query, wanted).dense() for model in (other, cpu)), atol=1e-3)

    for model in (other, cpu):
        model.loss(graph, query, answers, np.zeros(BATCH)).backward()
    assert_same_gradients(*({key: part.grad for key, part in model.named_parameters()} for model in (other, cpu)))


def test_the_host_waits_no_more_often_for_a_larger_batch(accelerator):
    graph, query, _ = random_case(0)
    for model in (test_cogkr.untrained(CogKRConfig(7, 9), graph), test_wide.untrained(WideConfig(), graph)):
        waits = []
        for copies in (1, 8):
            accelerator.waits = 0
            model.to(DEVICE).score(graph, query.take(np.arange(BATCH).repeat(copies)))
            waits.append(accelerator.waits)
        assert waits[0] == waits[1] < 60
