"""What training and mining report as they go."""

import time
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


class Countdown:
    """Times a job from its first report, as what came before was setting up, or the work of an earlier run."""

    first: tuple[float, int] | None = None

    def seconds_left(self, done: int, total: int) -> float | None:
        started, first = self.first = self.first or (time.monotonic(), done)
        return (time.monotonic() - started) * (total - done) / (done - first) if done > first else None
