"""How a device is chosen, and that the library's calls and the commands keep to it."""

import itertools
import shutil
from pathlib import Path

import pytest
import torch

import cogkr
from cogkr.blocks.embedder import Contrasting
from cogkr.core.devices import CPU, choose_device

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture
def gpus(monkeypatch):
    """Sets how many GPUs torch reports."""
    monkeypatch.delenv("COGKR_DEVICE")
    monkeypatch.delenv("LOCAL_RANK", raising=False)

    def have(count):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return have


@pytest.fixture
def data(toy):
    return toy.read_planted(RELEASED / "data")


def test_a_gpu_is_taken_if_there_is_one_unless_the_user_says_otherwise(gpus, monkeypatch):
    gpus(0)
    assert choose_device() == CPU
    gpus(2)
    assert [str(choose_device(name)) for name in (None, "cpu", "CUDA", "cuda:1")] == [
        "cuda:0",
        "cpu",
        "cuda:0",
        "cuda:1",
    ]
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert str(choose_device()) == "cuda:1"
    monkeypatch.setenv("COGKR_DEVICE", "cpu")
    assert (choose_device(), choose_device("auto").type) == (CPU, "cuda")


@pytest.mark.parametrize(
    ("count", "name", "message"),
    [(0, "cuda", "use --device cpu"), (2, "cuda:2", "the last GPU is cuda:1"), (1, "gpu", "takes auto, cpu, cuda")],
)
def test_a_device_that_is_not_there_is_refused(gpus, command, tmp_path, count, name, message):
    gpus(count)
    model, folder = RELEASED / "cogkr.cogkr", RELEASED / "data"
    for arguments in (
        ("train", folder, "-o", tmp_path / "new.cogkr"),
        ("evaluate", model, folder),
        ("predict", model, "--head", "h30", "--relation", "located in"),
        ("serve", model, "--port", 0, "--review", tmp_path / "reviews"),
        ("compare", folder, "--model", "transe"),
    ):
        outcome = command(*arguments, "--device", name)
        assert outcome.status == 2 and message in outcome.err, arguments
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, torch.AcceleratorError])
def test_a_full_or_failing_gpu_gives_a_clear_error(reasoner, monkeypatch, error):
    def fail(*_):
        raise error("CUDA error: it is busy\nA long hint")

    monkeypatch.setattr(type(reasoner.state.model), "score", fail)
    with pytest.raises(cogkr.CogKRError, match="--device cpu"):
        reasoner.predict("h30", "located in")


def test_a_method_without_weights_stays_on_the_cpu(data, device):
    model = cogkr.train(data, model="rules", steps=2, device=str(device))
    assert model.info.device == "cpu" and model.predict("h30", "located in")


@pytest.mark.parametrize("name", ["auto", "cogkr", "complex"])
def test_a_file_from_the_cpu_answers_the_same_on_a_device(name, data, device, tmp_path):
    other, cpu = (cogkr.load(RELEASED / f"{name}.cogkr", device=place) for place in (str(device), "cpu"))
    assert (other.info.device, cpu.info.device) == (str(device), "cpu")
    assert other.evaluate(data).mrr == pytest.approx(cpu.evaluate(data).mrr, abs=0.02)
    for call in (
        lambda model: model.predict("h30", "located in", k=3, explain=True),
        lambda model: model.update([("h30", "located in", "l13")]).score([("h30", "located in", "l16")]),
        lambda model: model.complete(3, questions=8),
    ):
        got, wanted = ([row.probability for row in call(model)] for model in (other, cpu))
        assert wanted and got == pytest.approx(wanted, abs=2e-3)

    other.save(tmp_path / "again.cogkr")
    assert cogkr.load(tmp_path / "again.cogkr").predict("h30", "located in") == cpu.predict("h30", "located in")


@pytest.mark.parametrize("name", ["cogkr", "transe"])
def test_a_run_goes_from_the_cpu_to_a_device_and_back(name, data, device, tmp_path, monkeypatch):
    def stop(progress):
        if next(steps) == 2:
            raise KeyboardInterrupt

    path, steps = shutil.copy(RELEASED / f"{name}-stopped.cogkr", tmp_path), itertools.count()
    for clock in ("CHECKPOINT_SECONDS", "_REPORT_SECONDS"):
        monkeypatch.setattr(f"cogkr.core.trainer.{clock}", -1)
    with pytest.raises(KeyboardInterrupt):
        cogkr.train(data, path, resume=True, device=str(device), on_progress=stop)
    model = cogkr.train(data, path, resume=True, device="cpu")
    assert model.info.stages[0]["steps"] == 20 and model.evaluate(data, split="valid").mrr > 0.25


def test_experiments_and_an_audit_train_their_models_on_the_device(data, device, monkeypatch):
    used, step = [], Contrasting.step
    monkeypatch.setattr(Contrasting, "step", lambda stage, *more: used.append(stage.model.device) or step(stage, *more))
    monkeypatch.setattr("cogkr.blocks.folds._FEWEST_STEPS", 1)
    for call in (
        lambda: cogkr.compare(data, ["distmult"], steps=1, device=str(device)),
        lambda: cogkr.tune(data, model="distmult", trials=2, steps=1, device=str(device)),
        lambda: cogkr.load(RELEASED / "distmult.cogkr", device=str(device)).audit(3),
    ):
        used.clear()
        assert call() and set(used) == {device}
