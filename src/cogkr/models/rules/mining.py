"""The training stage that mines rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from cogkr.core.bounds import check_array
from cogkr.core.stage import Stage, TrainingSet
from cogkr.models.rules.closed import ClosedMiner
from cogkr.models.rules.constants import ConstantMiner

if TYPE_CHECKING:
    from cogkr.models.rules.model import Rules

_PASSES = 4  # times that closed-rule mining samples each fact, on average
_MIN_CLOSED_STEPS = 40  # a small dense graph holds many rules; in any other, these steps soon cost little


class Mining(Stage):
    """Alternates between closed rules and rules with constants, so that a run cut short has the best of both."""

    name = "rules"
    validated = False
    model: Rules

    def __init__(self, model: Rules, data: TrainingSet) -> None:
        self.model = model
        self.closed = ClosedMiner(data, model.config)
        self.constants = ConstantMiner(data, model.config) if model.config.constants else None
        self.constant_steps = self.constants.steps if self.constants else 0
        closed_steps = max(
            _PASSES * len(data.graph) // max(self.closed.batch, 1), _MIN_CLOSED_STEPS, self.constant_steps
        )
        self.max_steps = closed_steps + self.constant_steps
        self.steps = 0

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        """Its loss is the mean doubt in the rules that it found."""
        turn, odd = divmod(self.steps, 2)
        if self.constants and odd and turn < self.constant_steps:
            found = self.constants.step(turn)
        else:
            found = self.closed.step(rng)
        self.steps += 1
        self.model.add(found)
        return 1 - float(found.confidence.sum()) / max(len(found), 1), self.closed.batch

    def arrays(self) -> dict[str, np.ndarray]:
        return {"steps": np.array([self.steps]), "tried": self.closed.tried.view(np.int64)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_array("steps", arrays["steps"], np.int64, (1,), (0, np.inf))
        check_array("tried", arrays["tried"], np.int64, (None,))
        self.steps = int(arrays["steps"][0])
        self.closed.tried = np.array(arrays["tried"], np.int64).view(np.uint64)
