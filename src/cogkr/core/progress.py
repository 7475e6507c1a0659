"""What training and mining report as they go."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the whole run
    seconds_left: float  # an estimate; for a run that may stop on a plateau, an upper bound
    steps: int
    loss: float
    queries_per_second: float
    valid_mrr: float | None


OnProgress = Callable[[Progress], None]
