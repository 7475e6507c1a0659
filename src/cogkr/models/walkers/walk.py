"""The walks of a batch of queries, as one tree: walks that begin alike share their states and the work on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from cogkr.blocks.search import sight
from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.kernels.actions import STOP, Actions, Menu, draw_actions, list_actions
from cogkr.kernels.forms import host, put
from cogkr.kernels.paths import NONE
from cogkr.kernels.ragged import best_in_rows, log_softmax
from cogkr.kernels.segments import take


def coarse(values: torch.Tensor) -> torch.Tensor:
    """Rounded for a search to decide by, so that the last bits, which vary with the batch, break no ties."""
    return (values.detach() * 256).round() / 256


class States(NamedTuple):
    """Where some walks of equal length stand."""

    rows: np.ndarray
    entities: np.ndarray
    steps: np.ndarray  # int64 [states, 2, hops]: the relations and the facts so far, padded
    log_p: torch.Tensor  # of getting here
    memory: torch.Tensor  # [states, floats], the policy's own


class Policy(torch.nn.Module, ABC):
    stops = True
    """Whether it decides for itself where a walk ends. If not, it is told its goals, and stops on reaching them."""

    @abstractmethod
    def begin(self, query: Query, goals: np.ndarray | None) -> torch.Tensor:
        """The memory at each head."""

    @abstractmethod
    def remember(self, memory: torch.Tensor, relations: np.ndarray, entities: np.ndarray) -> torch.Tensor:
        """The memory after one more step."""

    @abstractmethod
    def logits(self, states: States, actions: Actions) -> torch.Tensor: ...


class Fork(NamedTuple):
    """States with their actions."""

    states: States
    actions: Actions
    logits: torch.Tensor
    log_choice: torch.Tensor  # of each action, at its state

    def log_p(self, chosen: np.ndarray) -> torch.Tensor:
        """Of the walks that end in these actions."""
        return take(self.states.log_p, self.actions.state[chosen]) + take(self.log_choice, chosen)

    def steps(self, chosen: np.ndarray, depth: int) -> np.ndarray:
        steps, facts = self.states.steps[self.actions.state[chosen]], self.actions.fact[chosen]
        steps[:, 0, depth], steps[:, 1, depth] = np.where(facts == STOP, NONE, self.actions.relation[chosen]), facts
        return steps


class Endings:
    """Finished walks: for each depth, the actions of its fork that end one."""

    def __init__(self, parts: list[tuple[Fork, np.ndarray]]) -> None:
        self.parts = parts
        self.rows = np.concatenate([fork.states.rows[fork.actions.state[chosen]] for fork, chosen in parts])
        self.ends = np.concatenate([fork.actions.target[chosen] for fork, chosen in parts])

    def log_p(self) -> torch.Tensor:
        return torch.cat([fork.log_p(chosen) for fork, chosen in self.parts])

    def steps(self, wanted: np.ndarray) -> np.ndarray:
        """As `States.steps`, of the walks that the mask `wanted` picks."""
        masks = np.split(wanted, np.cumsum([len(chosen) for _, chosen in self.parts])[:-1])
        return np.concatenate(
            [fork.steps(chosen[masks[depth]], depth) for depth, (fork, chosen) in enumerate(self.parts)]
        )


class Walk:
    """Steps a policy through a graph. `barred` is an entity for each row, or -1, at which no walk may end."""

    def __init__(
        self,
        policy: Policy,
        graph: Graph,
        query: Query,
        hops: int,
        cap: int,
        barred: np.ndarray,
        goals: np.ndarray | None,
    ) -> None:
        self.policy, self.query, self.hops, self.barred, self.goals = policy, query, hops, barred, goals
        self.sight, self.menu = sight(graph, query), Menu.of(graph, cap)

    def start(self) -> States:
        size, memory = len(self.query), self.policy.begin(self.query, self.goals)
        steps = np.full((size, 2, self.hops), NONE)
        return States(np.arange(size), self.query.heads, steps, memory.new_zeros(size), memory)

    def fork(self, states: States, depth: int) -> Fork:
        stops, last = self.policy.stops, depth == self.hops - 1
        actions = list_actions(self.sight, self.menu, states.rows, states.entities, self.barred, stops, last)
        logits = self.policy.logits(states, actions)
        return Fork(states, actions, logits, log_softmax(actions.offsets, logits))

    def final(self, fork: Fork, depth: int) -> np.ndarray:
        """Whether each action ends its walk."""
        if depth == self.hops - 1:
            return np.ones(len(fork.actions.fact), bool)
        if self.policy.stops or self.goals is None:
            return fork.actions.fact == STOP
        return fork.actions.target == self.goals[fork.states.rows][fork.actions.state]

    def advance(self, fork: Fork, chosen: np.ndarray, depth: int) -> States:
        parents, entities = fork.actions.state[chosen], fork.actions.target[chosen]
        memory = self.policy.remember(take(fork.states.memory, parents), fork.actions.relation[chosen], entities)
        return States(fork.states.rows[parents], entities, fork.steps(chosen, depth), fork.log_p(chosen), memory)

    def _run(self, choose: Callable[[Fork, np.ndarray], tuple[np.ndarray, np.ndarray]]) -> Endings:
        """`choose(fork, final)` gives the actions that end a walk, and those that go on."""
        states, parts = self.start(), []
        for depth in range(self.hops):
            fork = self.fork(states, depth)
            ending, going = choose(fork, self.final(fork, depth))
            parts.append((fork, ending))
            if not len(going):
                break
            states = self.advance(fork, going, depth)
        return Endings(parts)

    def beam(self, width: int) -> Endings:
        """Each row goes on with its `width` likeliest walks. Every way to end one of them is kept."""

        def choose(fork: Fork, final: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            going = np.flatnonzero(~final)
            best = best_in_rows(fork.states.rows[fork.actions.state[going]], host(coarse(fork.log_p(going))), width)
            return np.flatnonzero(final), going[best]

        return self._run(choose)

    def sample(
        self, rollouts: int, dropout: float, rng: np.random.Generator
    ) -> tuple[Endings, np.ndarray, torch.Tensor]:
        """The distinct walks among each row's rollouts, how often each was drawn, and all choices' summed entropy."""
        walks, counts, entropies = np.full(len(self.query), rollouts), [], []

        def choose(fork: Fork, final: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            nonlocal walks
            chances = fork.log_choice.exp()
            taken = draw_actions(fork.actions.offsets, host(chances) + 1e-20, walks, rng, dropout)
            weights = put(walks.astype(np.float32)[fork.actions.state], chances.device)
            # The entropy is that of the relation: a crowd of like edges is no wider a choice than one edge.
            entropies.append(-(chances * weights) @ (fork.log_choice + put(fork.actions.crowd, chances.device)))
            chosen = np.flatnonzero(taken)
            ending, going = chosen[final[chosen]], chosen[~final[chosen]]
            walks = taken[going]
            counts.append(taken[ending])
            return ending, going

        return self._run(choose), np.concatenate(counts), torch.stack(entropies).sum()
