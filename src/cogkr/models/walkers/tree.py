"""Monte Carlo tree search for a batch of queries, a wave of simulations at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch

from cogkr.kernels.actions import allot_actions
from cogkr.kernels.forms import host
from cogkr.models.walkers.walk import Fork, Walk, coarse


class Level(NamedTuple):
    """The states at one depth that simulations have reached. The arrays are by action."""

    fork: Fork
    final: np.ndarray
    q: np.ndarray  # float32
    prior: np.ndarray  # float32
    visits: np.ndarray  # int64
    worth: np.ndarray  # float32: the sum of the values that came back through it
    child: np.ndarray  # its state at the next depth, or -1

    def joined(self, other: Level) -> Level:
        old, new = self.fork.actions, other.fork.actions
        moved = new._replace(offsets=new.offsets[1:] + old.offsets[-1], state=new.state + len(old.offsets) - 1)
        return _joined(self, other._replace(fork=other.fork._replace(actions=moved)))


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return type(first)(*map(_joined, first, second))
    return np.concatenate([first, second]) if isinstance(first, np.ndarray) else torch.cat([first, second])


class Tree:
    """A simulation goes down by PUCT until its walk ends, and sends the Q of that last action back up."""

    def __init__(self, walk: Walk, exploration: float, flattening: float, discount: float) -> None:
        self.walk, self.exploration, self.flattening, self.discount = walk, exploration, flattening, discount
        self.levels = [self._level(walk.fork(walk.start(), 0), 0)]

    def _level(self, fork: Fork, depth: int) -> Level:
        size, q = len(fork.logits), host(coarse(fork.logits).double().sigmoid().float())
        prior = self.exploration * host((self.flattening * coarse(fork.log_choice)).double().exp().float())
        counters = np.zeros(size, np.int64), np.zeros(size, np.float32), np.full(size, -1)
        return Level(fork, self.walk.final(fork, depth), q, prior, *counters)

    def _expand(self, depth: int, actions: np.ndarray) -> None:
        level = self.levels[depth]
        new = self._level(self.walk.fork(self.walk.advance(level.fork, actions, depth), depth + 1), depth + 1)
        if depth + 1 == len(self.levels):
            self.levels.append(new)
        else:
            self.levels[depth + 1] = self.levels[depth + 1].joined(new)
        level.child[actions] = len(self.levels[depth + 1].fork.states.rows) + np.arange(-len(actions), 0)

    def simulate(self, count: int) -> None:
        """`count` more simulations for each query."""
        states, trail = np.arange(len(self.walk.query)), []
        walks = np.full(len(states), count)
        for depth in range(self.walk.hops):
            level = self.levels[depth]
            values = (level.q + level.worth) / (1 + level.visits).astype(np.float32)
            taken = allot_actions(level.fork.actions.offsets, states, walks, values, level.prior, level.visits)
            chosen = np.flatnonzero(taken)
            trail.append((level, chosen, taken[chosen]))
            going = chosen[~level.final[chosen]]
            if not len(going):
                break
            if len(new := going[level.child[going] < 0]):
                self._expand(depth, new)
            states, walks = level.child[going], taken[going]

        later: np.ndarray = np.zeros(1)
        for level, chosen, taken in reversed(trail):
            gains = np.where(level.final[chosen], taken * level.q[chosen], self.discount * later[level.child[chosen]])
            level.visits[chosen] += taken
            level.worth[chosen] += gains
            later = np.bincount(level.fork.actions.state[chosen], gains, len(level.fork.states.rows))
