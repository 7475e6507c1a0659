"""Progress on standard error: one line that updates on a terminal, occasional plain lines elsewhere."""

from __future__ import annotations

import shutil
import sys
import time

from cogkr.cli import output
from cogkr.core.progress import Countdown, Progress
from cogkr.tasks import text

_FIRST_LINE, _LONGEST_PAUSE = 5.0, 60.0


class Meter:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.due = self.started + _FIRST_LINE
        self.countdown = Countdown()

    def __call__(self, progress: Progress) -> None:
        line = (
            f"{progress.fraction:4.0%}  {text.duration(progress.seconds_left)} left  {progress.stage}: "
            f"step {progress.steps:,}, {progress.queries_per_second:,.0f} queries/s, loss {progress.loss:.3f}"
        )
        line += "" if progress.valid_mrr is None else f", valid MRR {progress.valid_mrr:.3f}"
        self._show(line, progress.fraction)

    def count(self, done: int, total: int) -> None:
        """For a job that answers a known number of questions."""
        if (left := self.countdown.seconds_left(done, total)) is not None:
            self._show(
                f"{done / total:4.0%}  {text.duration(left)} left  {done:,} of {total:,} questions", done / total
            )

    def _show(self, line: str, fraction: float) -> None:
        now = time.monotonic()
        if sys.stderr.isatty():
            output.status(line[: shutil.get_terminal_size().columns - 1] if fraction < 1 - 1e-9 else "")
        elif now >= self.due:
            output.note(line)
            self.due = now + min(now - self.started, _LONGEST_PAUSE)
