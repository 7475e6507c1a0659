"""Every multi-step method on graphs with next to nothing in them, and across an interruption."""

import numpy as np
import pytest

import cogkr
from cogkr.core.trainer import Trainer
from cogkr.models import METHODS
from tests.cases import named_model

NAMES = [name for name, entry in METHODS.items() if entry.location.startswith(("paths.", "walkers."))]


@pytest.mark.parametrize("name", NAMES)
def test_answers_from_a_graph_with_no_path(name):
    model = cogkr.train([("a", "r", "b"), ("c", "s", "c")], model=name, steps=2)
    assert {answer.id for answer in model.predict("b", "r", explain=True)} == {"a", "c"}
    assert not model.explain("a", "r", "b").evidence
    assert 0 < model.score([("c", "s", "c")])[0].probability < 1


@pytest.mark.parametrize("name", ["pra", "deeppath", "divine", "multihopkg"])
def test_resuming_in_any_stage_gives_the_model_of_an_unbroken_run(name, planted, monkeypatch):
    model, data = named_model(name, planted, {"batch_size": 16})
    checkpoints = []
    trainer = Trainer(model, data, steps=3)

    def keep(checkpoint):
        arrays = {key: np.array(value) for key, value in checkpoint.arrays.items()}
        checkpoints.append(type(checkpoint)(checkpoint.weights, checkpoint.state, arrays))

    trainer.on_checkpoint = keep
    monkeypatch.setattr(Trainer, "next_checkpoint", property(lambda _: 0, lambda *_: None), raising=False)
    trainer.run()
    assert len(checkpoints) >= 6
    for checkpoint in checkpoints[::3]:
        resumed, _ = named_model(name, planted, {"batch_size": 16})
        Trainer(resumed, data, steps=3).run(checkpoint)
        np.testing.assert_equal(resumed.arrays(), model.arrays())
