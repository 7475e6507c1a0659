"""The settings of the `rules` method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cogkr.core.bounds import check_bounds
from cogkr.core.stage import TrainingSet
from cogkr.models.rules.table import MAX_LENGTH

_MOST_FACTS = 10_000_000  # past which merely indexing the rules with constants takes minutes and gigabytes


@dataclass(frozen=True)
class RulesConfig:
    max_length: int = 3  # atoms in a closed rule's body
    constants: bool = True
    min_support: int = 2
    min_confidence: float = 0.001
    smoothing: float = 5.0  # false groundings added to every rule's count
    rules_per_constant: int = 150
    count_work: int = 4_000  # edges followed to count one closed rule, past which its counts are sampled
    query_work: int = 20_000  # edges followed for one query
    rule_work: int = 1_000  # edges followed for one rule in one query
    top_rules: int = 12
    decay: float = 0.75

    def __post_init__(self) -> None:
        check_bounds(self, max_length=(1, MAX_LENGTH), min_confidence=(0, 1), top_rules=(1, 100), decay=(0.01, 1))
        counts = ("min_support", "rules_per_constant", "count_work", "query_work", "rule_work")
        check_bounds(self, smoothing=(0, 1e9), **dict.fromkeys(counts, (1, 1e9)))

    def confidence(self, support: np.ndarray, groundings: np.ndarray) -> np.ndarray:
        return support / np.maximum(groundings + self.smoothing, 1)

    def keeps(self, support: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        return (support >= self.min_support) & (confidence >= self.min_confidence)


def default_settings(data: TrainingSet) -> dict[str, Any]:
    # In a sparse graph few pairs have a short path, and long paths are cheap to follow.
    degree = data.mean_degree
    return {"max_length": 5 if degree < 8 else 4 if degree < 16 else 3, "constants": len(data.graph) <= _MOST_FACTS}
