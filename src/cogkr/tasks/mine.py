"""Mines rules for reading rather than for answering. No torch."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cogkr.core.progress import OnProgress, Progress
from cogkr.core.settings import parse_settings
from cogkr.core.stage import TrainingSet
from cogkr.data.dataset import Dataset
from cogkr.models.rules.config import RulesConfig, default_settings
from cogkr.models.rules.mining import Miner
from cogkr.models.rules.table import RuleTable
from cogkr.tasks.results import Table
from cogkr.tasks.rulebook import Listing


def mine(
    data: Dataset,
    output: Path | None,
    k: int | None,
    limits: tuple[float | None, int | None],
    seed: int,
    settings: Mapping[str, Any],
    targets: list[str],
    on_progress: OnProgress | None,
) -> Table:
    """The `k` most confident rules, mined within `limits` of (seconds, steps). `output` gets all of them."""
    started, listing = time.monotonic(), Listing(data.catalog, k, output, data.sources)
    training = TrainingSet(data.graph("train"), targets=tuple(map(data.catalog.relation, targets)), seed=seed)
    miner = Miner(training, RulesConfig(**default_settings(training) | parse_settings(RulesConfig, settings)))
    rng, found, fraction = np.random.default_rng(seed), [], 0.0
    steps = min(limits[1] or math.inf, miner.max_steps)
    while fraction < 1:
        found.append(miner.step(rng))
        spent = time.monotonic() - started
        fraction = min(1, max(miner.steps / steps, spent / (limits[0] or math.inf)))
        if on_progress:
            left, speed = spent / fraction - spent, miner.steps * miner.closed.batch / spent
            on_progress(Progress("rules", fraction, left, miner.steps, found[-1].doubt, speed, None))
    return listing.of_table(RuleTable.merged(found), training.targets)
