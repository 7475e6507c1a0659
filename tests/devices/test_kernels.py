"""Each kernel's plain form gives the values and the gradients of its fused form. The searches have their own tests."""

import numpy as np
import pytest
import torch

from cogkr.kernels.bags import sum_bags
from cogkr.kernels.bilinear import complex_product, penalty
from cogkr.kernels.distances import manhattan
from cogkr.kernels.gru import mean_messages
from cogkr.kernels.optimizer import adagrad_rows, adam_rows
from cogkr.kernels.projection import project
from cogkr.kernels.ragged import log_softmax, paired_dots
from cogkr.kernels.segments import group_logsumexp, group_means
from cogkr.kernels.softmax import sampled_softmax

OFFSETS, FULL = np.array([0, 3, 3, 4, 9]), np.array([0, 3, 4, 9])  # with an empty row, and without
LEFT, RIGHT = np.array([0, 0, 1, 1, 1, 3, 2, 0, 3]), np.array([4, 4, 0, 2, 2, 1, 3, 4, 0])
NONE, BIAS = np.empty(0, np.int64), np.linspace(0, 2, 16, dtype=np.float32)
KERNELS = {
    "bags": (lambda weights, vectors: sum_bags((OFFSETS, RIGHT, weights), vectors), (9,), (5, 64)),
    "empty bags": (lambda weights, vectors: sum_bags((0 * OFFSETS, NONE, weights), vectors), (0,), (0, 32)),
    "product": (complex_product, (3, 4, 64), (3, 1, 64)),
    "conjugate product": (lambda left, right: complex_product(left, right, True), (3, 4, 32), (3, 4, 32)),
    "real penalty": (lambda vectors: penalty(vectors, False, 0.3, 0.2), (3, 4, 32)),
    "complex penalty": (lambda vectors: penalty(vectors.relu(), True, 0.3, 0.2), (3, 4, 32)),  # with some zeros
    "real distances": (lambda queries, table: manhattan(queries, table, False), (2, 3, 32), (11, 32)),
    "complex distances": (lambda queries, table: manhattan(queries, table, True), (2, 3, 64), (11, 64)),
    "messages": (lambda *gates: mean_messages((FULL, LEFT, RIGHT), *gates), (3, 48), (5, 48), (4, 48), (4, 16)),
    "projection": (lambda rows, weight: project(rows, weight, torch.float32, 0), (7, 5), (5, 16)),
    "log-softmax": (lambda logits: log_softmax(OFFSETS, 30 * logits), (9,)),
    "dots": (lambda left, right: paired_dots(left, LEFT, right, RIGHT), (4, 32), (5, 32)),
    "no dots": (lambda left, right: paired_dots(left, NONE, right, NONE), (4, 32), (0, 32)),
    "means": (lambda values: group_means(values, RIGHT, 6), (9, 3)),
    "log-sum-exp": (lambda values: group_logsumexp(100 * values, RIGHT, 5), (9,)),
    "no groups": (lambda values: group_logsumexp(values, NONE, 0), (0,)),
    "softmax": (lambda own, others: sampled_softmax(own, 1 * others, BIAS, (LEFT[5:7], RIGHT[5:7])), (4,), (4, 16)),
}


def normal(shapes, device):
    rng = np.random.default_rng(0)
    return [torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device) for shape in shapes]


@pytest.mark.parametrize("name", KERNELS)
def test_values_and_gradients(name, device, monkeypatch):
    monkeypatch.setattr("cogkr.kernels.forms.BLOCK_FLOATS", 128)  # several blocks
    (function, *shapes), results = KERNELS[name], []
    for place in (device, torch.device("cpu")):
        inputs = [tensor.requires_grad_() for tensor in normal(shapes, place)]
        out = function(*inputs)
        assert out.device == place
        grads = torch.autograd.grad(out, inputs, normal([tuple(out.shape)], place))
        results.append([tensor.detach().cpu() for tensor in (out, *grads)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("ids", [RIGHT, None, NONE], ids=["repeated rows", "all rows", "no rows"])
@pytest.mark.parametrize("adam", [True, False])
def test_optimiser_updates(adam, ids, device):
    results = []
    for place in (device, torch.device("cpu")):
        grads, weights, moments = normal([(6 if ids is None else len(ids), 7), (6, 7), (2, 6, 7)], place)
        if adam:
            adam_rows(ids, grads, weights, moments.abs_(), [0.1, 0.9, 0.05, 0.8, 0.95, 0.5])
        else:
            adagrad_rows(ids, grads, weights, moments[0].abs_(), 0.1)
        results.append((weights.cpu(), moments.cpu()))
    torch.testing.assert_close(*results)
