"""DIVINE."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import softplus

from cogkr.blocks.search import links
from cogkr.core.bounds import check_bounds
from cogkr.core.stage import Stage, TrainingSet
from cogkr.kernels.forms import host, put
from cogkr.kernels.paths import NONE
from cogkr.kernels.segments import take
from cogkr.models.walkers.minerva import Minerva, MinervaConfig
from cogkr.models.walkers.reinforce import Episode, Reinforce

_FAN = 16
_JUDGED = 1024  # walks of a batch that the discriminator learns from


@dataclass(frozen=True)
class DivineConfig(MinervaConfig):
    demonstrations: int = 8  # paths of each length, for each pair
    imitation: float = 0.3  # the discriminator's weight in the reward; reaching the answer has the rest

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, demonstrations=(1, 1024), imitation=(0, 1))


class Discriminator(torch.nn.Module):
    """The log odds that a path, as the sum of its steps, is a demonstration of a relation and not the walker's."""

    def __init__(self, num_relations: int, width: int) -> None:
        super().__init__()
        self.steps = torch.nn.Parameter(0.5 * torch.randn(2 * num_relations, width))
        self.queries = torch.nn.Parameter(0.5 * torch.randn(2 * num_relations, width))
        self.layers = torch.nn.Sequential(torch.nn.Linear(3 * width, width), torch.nn.ReLU(), torch.nn.Linear(width, 1))

    def forward(self, relations: np.ndarray, paths: np.ndarray) -> torch.Tensor:
        steps = take(self.steps, paths.clip(0).astype(np.int64).ravel()).unflatten(0, paths.shape)
        path, asked = (steps * put(paths != NONE, steps.device)[..., None]).sum(1), take(self.queries, relations)
        return self.layers(torch.cat([path, asked, path * asked], 1))[:, 0]


class Divine(Minerva):
    """Li and Cheng 2019, "DIVINE: A Generative Adversarial Imitation Learning Framework for Knowledge Graph Reasoning".

    MINERVA, trained further against a discriminator that tells its walks from demonstrated paths.
    """

    name = "divine"
    Config = DivineConfig

    def __init__(self, config: DivineConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.discriminator = Discriminator(num_relations, config.relation_width)

    def learning(self, data: TrainingSet) -> list[Stage]:
        (warming,) = super().learning(data)
        warming.share = 0.5
        return [warming, Imitation(self, data, ("policy", "discriminator"))]


class Imitation(Reinforce):
    name = "imitation"
    model: Divine

    def _paths(self, episode: Episode) -> tuple[np.ndarray, np.ndarray]:
        walks = episode.walks
        return episode.query.relations[walks.rows], walks.steps(np.ones(len(walks.rows), bool))[:, 0]

    @torch.no_grad()
    def rewards(self, episode: Episode) -> np.ndarray:
        weight, likeness = self.model.config.imitation, self.model.discriminator(*self._paths(episode)).sigmoid()
        return (1 - weight) * episode.hits + weight * host(likeness)

    def side_loss(self, episode: Episode, rng: np.random.Generator) -> torch.Tensor | float:
        """The demonstrations are paths that link the batch's own pairs. Each pair shares one unit by their resource."""
        config, query, judge = self.model.config, episode.query, self.model.discriminator
        shown = links(self.data.graph, query, episode.triples[:, 2], config.hops, _FAN, config.demonstrations)
        if not len(shown.pair) or not len(episode.counts):
            return 0.0
        shares = shown.resource / np.bincount(shown.pair, shown.resource)[shown.pair]
        real = rng.choice(len(shares), len(query), p=shares / shares.sum())
        own = rng.choice(len(episode.counts), _JUDGED, p=episode.counts / episode.counts.sum())
        relations, paths = self._paths(episode)
        missed = softplus(-judge(query.relations[shown.pair[real]], shown.relations[real])).mean()
        return missed + softplus(judge(relations[own], paths[own])).mean()
