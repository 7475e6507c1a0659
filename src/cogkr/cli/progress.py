"""Training progress on standard error: one line that updates on a terminal, occasional plain lines elsewhere."""

from __future__ import annotations

import shutil
import sys
import time
from typing import TYPE_CHECKING

from cogkr.cli import output
from cogkr.tasks import text

if TYPE_CHECKING:
    from cogkr.core.trainer import Progress

_FIRST_LINE, _LONGEST_PAUSE = 5.0, 60.0


class Meter:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.due = self.started + _FIRST_LINE

    def __call__(self, progress: Progress) -> None:
        line = (
            f"{progress.fraction:4.0%}  {text.duration(progress.seconds_left)} left  {progress.stage}: "
            f"step {progress.steps:,}, {progress.queries_per_second:,.0f} queries/s, loss {progress.loss:.3f}"
        )
        line += "" if progress.valid_mrr is None else f", valid MRR {progress.valid_mrr:.3f}"
        now = time.monotonic()
        if sys.stderr.isatty():
            output.status(line[: shutil.get_terminal_size().columns - 1] if progress.fraction < 1 - 1e-9 else "")
        elif now >= self.due:
            output.note(line)
            self.due = now + min(now - self.started, _LONGEST_PAUSE)
