import warnings

import pytest
import torch

from cogkr import api, experiments
from cogkr.core.devices import choose_device
from tests.devices.simulated import DEVICE, Accelerator


@pytest.fixture
def accelerator(monkeypatch):
    """The simulated device, which calls of the library reach by its name."""
    for module in (api, experiments):
        monkeypatch.setattr(module, "choose_device", lambda name: DEVICE if name == "meta" else choose_device(name))
    with Accelerator() as mode, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "for .*: copying from a non-meta parameter")
        yield mode


@pytest.fixture(params=["simulated", "cuda"])
def device(request, monkeypatch):
    """A device to compare with the CPU, which then computes as it does: in float32, passing over no gradient."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr("cogkr.models.cognitive.cogkr._GRADIENT_FLOOR", 0.0)
    monkeypatch.setattr("cogkr.models.cognitive.wide.FLOORS", (1e-12, 0.0))
    if request.param == "simulated":
        request.getfixturevalue("accelerator")
        return DEVICE
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return choose_device("cuda")
