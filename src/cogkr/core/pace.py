"""The clock of one stage of training: how far along it is, and when it is validated."""

from __future__ import annotations

import math

import numpy as np

_EVEN_CHECKS = np.linspace(0, 1, 9)[1:-1]
_PLATEAU_CHECKS = np.geomspace(0.005, 1, 17)[:-1]
_VALIDATION_SHARE = 0.004  # of a stage's time, for each check
_SLOW_CHECK = 0.05
_COOLDOWN = 0.3  # after a plateau, the learning rate winds down over this share of the time already spent


class Pace:
    """Progress runs linearly in time from (`start`, `floor`) to (`end`, 1). It is told the time, and never reads it."""

    def __init__(self, floor: float, span: float, until_plateau: bool) -> None:
        self.floor, self.span = floor, span
        self.start = self.end = math.inf
        self.marks = [mark for mark in (_PLATEAU_CHECKS if until_plateau else _EVEN_CHECKS) if mark > floor]
        self.check_seconds = 0.0
        self.cooling = False

    @property
    def running(self) -> bool:
        return self.start < math.inf

    @property
    def allowance(self) -> float:
        """Seconds for one check."""
        return self.span * _VALIDATION_SHARE

    def run(self, now: float, span: float) -> None:
        self.start, self.span, self.end = now, span, now + span

    def progress(self, now: float) -> float:
        """It reaches 1 early enough for a last check."""
        end = self.end - self.check_seconds
        return self.floor + (1 - self.floor) * (now - self.start) / (end - self.start) if now < end else 1

    def due(self, progress: float) -> bool:
        return progress == 1 or bool(self.marks and progress >= self.marks[0])

    def checked(self, progress: float, seconds: float, crawling: bool) -> None:
        self.marks, self.check_seconds = [mark for mark in self.marks if mark > progress], seconds
        if seconds > _SLOW_CHECK * self.span:  # a model that is slow to score is checked less often
            self.marks = self.marks[-1:]
            if crawling:  # such checks decide nothing, and the least that calibration asks takes about two more
                self.marks, self.check_seconds = [], 3 * seconds

    def cool(self, now: float, progress: float, spent: float) -> None:
        """End soon, with no check but the last."""
        self.start, self.floor, self.marks, self.cooling = now, progress, [], True
        self.end = min(self.end, now + self.check_seconds + _COOLDOWN * spent)
