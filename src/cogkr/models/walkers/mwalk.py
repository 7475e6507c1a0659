"""M-Walk."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from cogkr.core.bounds import check_bounds
from cogkr.core.stage import Stage, TrainingSet
from cogkr.kernels.forms import host, put
from cogkr.kernels.segments import group_maxima, take
from cogkr.models.walkers.reinforce import PolicyStage
from cogkr.models.walkers.tree import Tree
from cogkr.models.walkers.walk import Endings, Walk
from cogkr.models.walkers.walker import Walker, WalkerConfig


@dataclass(frozen=True)
class MWalkConfig(WalkerConfig):
    waves: int = 2  # of simulations in training; the tree learns from each before the next sets out
    simulations: int = 256  # for each query that is answered
    search_waves: int = 4
    exploration: float = 2.0  # c
    flattening: float = 0.5  # beta, the power on the policy
    discount: float = 0.99

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, waves=(1, 64), simulations=(1, 16384), search_waves=(1, 64), exploration=(0, 1000))
        check_bounds(self, flattening=(0, 10), discount=(0.01, 1))


class MWalk(Walker):
    """Shen et al. 2018, "M-Walk: Learning to Walk over Graphs using Monte Carlo Tree Search".

    One set of logits u gives both the policy, `softmax(u)`, and the values, `Q = sigmoid(u)`. The policy guides a tree
    search, and Q-learning on that tree improves both. A walk weighs its share of the simulations times its last Q.
    """

    name = "mwalk"
    Config = MWalkConfig

    def learning(self, data: TrainingSet) -> list[Stage]:
        return [QLearning(self, data)]

    def tree(self, walk: Walk, simulations: int, waves: int) -> Tree:
        config = self.config
        tree = Tree(walk, config.exploration, config.flattening, config.discount)
        for wave in np.array_split(np.arange(simulations), min(waves, simulations)):
            tree.simulate(len(wave))
        return tree

    def search(self, walk: Walk) -> tuple[Endings, np.ndarray]:
        """An ending that no simulation took counts for the policy's chance of it at its state, in place of a visit."""
        levels = self.tree(walk, self.config.simulations, self.config.search_waves).levels
        weights = [((level.visits + host(level.fork.log_choice.exp())) * level.q)[level.final] for level in levels]
        walks = Endings([(level.fork, np.flatnonzero(level.final)) for level in levels])
        return walks, np.concatenate(weights) / (self.config.simulations + 1)


class QLearning(PolicyStage):
    """Pulls the Q of a final action to its reward, and that of another to the best Q after it, discounted."""

    name = "Q-learning"
    model: MWalk

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        config, (triples, query) = self.model.config, self.own_batch(rng)
        tree = self.model.tree(self.model.walk(self.data.graph, query), config.rollouts, config.waves)
        loss, later = torch.zeros((), device=self.model.device), np.zeros(1, np.float32)
        for level in reversed(tree.levels):
            states, actions = level.fork.states, level.fork.actions
            judged = np.flatnonzero(level.final | (level.visits > 0))
            rewards = actions.target[judged] == triples[states.rows[actions.state[judged]], 2]
            wanted = np.where(level.final[judged], rewards, config.discount * later[level.child[judged]])
            logits = take(level.fork.logits, judged)
            targets = put(wanted, logits.device).float()
            loss = loss + binary_cross_entropy_with_logits(logits, targets, reduction="sum")
            later = group_maxima(torch.from_numpy(level.q), actions.state, len(states.rows)).numpy()
        return loss / len(query), len(query)
