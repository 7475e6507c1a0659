"""The policy-gradient loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from cogkr.blocks.gradient import GradientStage
from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.kernels.forms import put
from cogkr.models.walkers.walk import Endings

_CLIP = 5.0
_LEAST_REWARD = 0.02


@dataclass(frozen=True)
class Episode:
    """Training triples, their queries, and the distinct walks that were drawn for them."""

    triples: np.ndarray
    query: Query
    walks: Endings
    counts: np.ndarray

    @property
    def hits(self) -> np.ndarray:
        return self.walks.ends == self.triples[self.walks.rows, 2]


class PolicyStage(GradientStage):
    """Adam on the named parts of a model that has a `policy`, and a `walk` for it to take."""

    model: Any

    def __init__(self, model: Any, data: TrainingSet, parts: tuple[str, ...] = ("policy",)) -> None:
        config, trained = model.config, torch.nn.ModuleDict({name: getattr(model, name) for name in parts})
        super().__init__(model, data, config.learning_rate, config.weight_decay, config.entity_l2, _CLIP, trained)
        self.max_steps = max(500, int(config.epochs * data.epoch) // config.batch_size)


class Reinforce(PolicyStage):
    """REINFORCE with an entropy bonus.

    A walk's baseline is the mean reward of its query's rollouts. The difference is divided by that mean too, which
    follows the gradient of the reward's logarithm: a hard query then teaches as much as an easy one.
    """

    name = "policy"
    dropout = 0.0

    def rewards(self, episode: Episode) -> np.ndarray:
        return episode.hits.astype(float)

    def side_loss(self, episode: Episode, rng: np.random.Generator) -> torch.Tensor | float:
        """Of anything else that learns from the walks."""
        return 0.0

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        config, (triples, query) = self.model.config, self.own_batch(rng)
        walk = self.model.walk(self.data.graph, query, triples[:, 2])
        walks, counts, entropy = walk.sample(config.rollouts, self.dropout, rng)
        episode = Episode(triples, query, walks, counts)

        def mean(values: np.ndarray) -> np.ndarray:
            sums, sizes = (np.bincount(walks.rows, weights, len(query)) for weights in (counts * values, counts))
            return sums[walks.rows] / sizes[walks.rows]

        rewards = self.rewards(episode)
        # Walks that dropout forced aside mostly fail, and a baseline would push their chances down without limit.
        baseline = 0 if self.dropout else mean(rewards)
        pulls = counts * (rewards - baseline) / (mean(np.abs(rewards)) + _LEAST_REWARD)
        objective = put(pulls, entropy.device).float() @ walks.log_p() + config.entropy * entropy
        return self.side_loss(episode, rng) - objective / (len(query) * config.rollouts), len(query)
