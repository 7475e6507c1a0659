"""MultiHopKG."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cogkr.core.bounds import check_bounds
from cogkr.core.stage import Stage, TrainingSet
from cogkr.models.walkers.member import MemberConfig, member_stages, new_member
from cogkr.models.walkers.minerva import Minerva, MinervaConfig
from cogkr.models.walkers.reinforce import Episode, Reinforce


@dataclass(frozen=True)
class MultiHopConfig(MemberConfig, MinervaConfig):
    action_dropout: float = 0.2
    shaping: float = 0.3  # the most that a wrong answer earns

    def __post_init__(self) -> None:
        MemberConfig.__post_init__(self)
        MinervaConfig.__post_init__(self)
        check_bounds(self, action_dropout=(0, 0.99), shaping=(0, 1))


class MultiHopKG(Minerva):
    """Lin, Socher and Xiong 2018, "Multi-Hop Knowledge Graph Reasoning with Reward Shaping".

    MINERVA, where a walk that misses earns what an embedding model thinks of its end, and where each rollout has a
    random share of the edges dropped.
    """

    name = "multihopkg"
    Config = MultiHopConfig

    def __init__(self, config: MultiHopConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.embedder = new_member(config, num_entities, num_relations)

    def learning(self, data: TrainingSet) -> list[Stage]:
        policy = Shaped(self, data)
        policy.dropout = self.config.action_dropout
        return [*member_stages(self.embedder, self.config, data), policy]


class Shaped(Reinforce):
    model: MultiHopKG

    def rewards(self, episode: Episode) -> np.ndarray:
        """A miss earns the embedding's chance that its end is the answer, given that it or the true one is."""
        triples, rows = episode.triples, episode.walks.rows
        reached = np.column_stack([triples[rows, :2], episode.walks.ends])
        scores = self.model.embedder.score_triples(self.data.graph, np.concatenate([triples, reached]))
        return np.where(episode.hits, 1, self.model.config.shaping * expit(scores[len(triples) :] - scores[rows]))
