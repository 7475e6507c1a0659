"""MINERVA."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cogkr.core.bounds import check_bounds
from cogkr.core.stage import Stage, TrainingSet
from cogkr.kernels.forms import host
from cogkr.models.walkers.reinforce import Reinforce
from cogkr.models.walkers.walk import Endings, Walk
from cogkr.models.walkers.walker import Walker, WalkerConfig


@dataclass(frozen=True)
class MinervaConfig(WalkerConfig):
    beam: int = 128
    entropy: float = 0.002

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, beam=(1, 4096), entropy=(0, 100))


class Minerva(Walker):
    """Das et al. 2018, "Go for a Walk and Arrive at the Answer".

    An LSTM policy learns by REINFORCE to end its walk at the answer. A beam search finds the likeliest walks, and
    an answer scores the logarithm of the chance of ending at it.
    """

    name = "minerva"
    Config: ClassVar[type] = MinervaConfig

    def learning(self, data: TrainingSet) -> list[Stage]:
        return [Reinforce(self, data)]

    def search(self, walk: Walk) -> tuple[Endings, np.ndarray]:
        walks = walk.beam(self.config.beam)
        return walks, host(walks.log_p().exp())
