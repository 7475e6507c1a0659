import numpy as np
import pytest
import torch

from cogkr.kernels import parallel
from cogkr.kernels.jit import kernel
from cogkr.kernels.optimizer import adagrad_rows, adam_rows
from cogkr.kernels.projection import project
from cogkr.kernels.simd import exp, largest, load, sigmoid, store, total


@kernel
def vector_functions(x, out):
    store(out, 0, 0, exp(load(x, 0, 0)))
    store(out, 1, 0, sigmoid(load(x, 0, 0)))
    return total(load(x, 0, 0)), largest(load(x, 0, 0))


@pytest.mark.parametrize("spread", [0.1, 3, 70])
def test_vector_functions_match_numpy(spread):
    x = np.random.default_rng(0).uniform(-spread, spread, (1, 16)).astype(np.float32)
    out = np.empty((2, 16), np.float32)
    assert vector_functions(x, out) == pytest.approx((x.sum(), x.max()), abs=1e-3)
    np.testing.assert_allclose(out, np.concatenate([np.exp(x), 1 / (1 + np.exp(-x))]), rtol=1e-5)


@pytest.mark.parametrize("openmp", [True, False])
def test_parts_come_back_in_order_and_errors_are_raised(monkeypatch, openmp):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    if not openmp:
        monkeypatch.setattr(parallel, "_openmp_team", lambda: None)
    assert parallel.in_parallel(lambda part: list(range(7))[part], 7, 3) == [[0, 1, 2], [3, 4, 5], [6]]
    with pytest.raises(ZeroDivisionError):
        parallel.in_parallel(lambda part: 1 / (part.start - 3), 7, 3)


@pytest.mark.parametrize("adam", [True, False])
def test_row_updates_match_torch_and_leave_other_rows_alone(adam):
    rng, ids = np.random.default_rng(0), np.array([3, 0, 3, 1])
    weights = torch.tensor(rng.normal(size=(5, 4)), dtype=torch.float32)
    expected, moments = weights.clone().requires_grad_(), torch.zeros(2, 5, 4)
    optimizer = (torch.optim.Adam if adam else torch.optim.Adagrad)([expected], lr=0.1)
    for step in (1, 2, 3):
        grads = torch.tensor(rng.normal(size=(4, 4)), dtype=torch.float32)
        expected.grad = torch.zeros(5, 4).index_add(0, torch.from_numpy(ids), grads)
        optimizer.step()
        if adam:
            rate = 0.1 * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            adam_rows(ids, grads, weights, moments, [rate, 1, 0, 0.9, 0.999, 1])
        else:
            adagrad_rows(ids, grads, weights, moments[0], 0.1)
    np.testing.assert_allclose(weights, expected.detach(), atol=1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.2)])
def test_a_projection_skips_only_rows_without_gradient(dtype, tolerance):
    torch.manual_seed(0)
    inputs = torch.randn(37, 5, requires_grad=True), torch.randn(5, 3, requires_grad=True)
    grad = torch.randn(37, 3) * (torch.arange(37) % 3 == 0)[:, None]
    results = [
        (out, *torch.autograd.grad(out, inputs, grad)) for out in (project(*inputs, dtype, 0), torch.mm(*inputs))
    ]
    torch.testing.assert_close(*results, atol=tolerance, rtol=0)


@pytest.mark.parametrize("count", [256, 771])
def test_the_own_product_matches_torch(monkeypatch, count):
    monkeypatch.setattr("cogkr.kernels.projection._OWN_PRODUCT", True)
    torch.manual_seed(0)
    rows, weight = torch.randn(count, 21), torch.randn(21, 48)
    torch.testing.assert_close(project(rows, weight, torch.float32, 0), rows @ weight)
