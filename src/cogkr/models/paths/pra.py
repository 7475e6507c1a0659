"""The Path Ranking Algorithm."""

from __future__ import annotations

import numpy as np

from cogkr.blocks.ranker import LinearRanker, RankerConfig


class PRA(LinearRanker):
    """Lao, Mitchell and Cohen 2011, "Random Walk Inference and Learning in a Large Scale Knowledge Base".

    Each relation has a logistic model. A path's feature is the root of the chance that a random walk along it leads
    from the head to the answer.
    """

    name = "pra"
    Config = RankerConfig

    def features(self, resource: np.ndarray) -> np.ndarray:
        return np.sqrt(resource)
