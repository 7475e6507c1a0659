"""Mining, step by step. It needs no model, and so no torch."""

from __future__ import annotations

import numpy as np

from cogkr.core.stage import TrainingSet
from cogkr.models.rules.closed import ClosedMiner
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.constants import ConstantMiner
from cogkr.models.rules.table import RuleTable

_PASSES = 4  # times that closed-rule mining samples each fact, on average
_MIN_CLOSED_STEPS = 40  # a small dense graph holds many rules; in any other, these steps soon cost little


class Miner:
    """Alternates between closed rules and rules with constants, so that a run cut short has the best of both."""

    def __init__(self, data: TrainingSet, config: RulesConfig) -> None:
        self.closed = ClosedMiner(data, config)
        self.constants = ConstantMiner(data, config) if config.constants else None
        constant_steps = self.constants.steps if self.constants else 0
        closed_steps = max(_PASSES * len(data.graph) // max(self.closed.batch, 1), _MIN_CLOSED_STEPS, constant_steps)
        self.max_steps = closed_steps + constant_steps
        self.steps = 0

    def step(self, rng: np.random.Generator) -> RuleTable:
        turn, odd = divmod(self.steps, 2)
        self.steps += 1
        if self.constants and odd and turn < self.constants.steps:
            return self.constants.step(turn)
        return self.closed.step(rng)
