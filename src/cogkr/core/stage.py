"""What a method tells the trainer: its stages, and the data that they learn from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cogkr.core.query import Query
from cogkr.data.dataset import no_facts
from cogkr.graph import Graph
from cogkr.graph.graph import directed, stored

if TYPE_CHECKING:
    from cogkr.core.model import Model

_TARGET_SHARE = 0.7
_SPARSE_DEGREE = 10


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The graph to learn from, validation facts that are not in it, and the relations to favour, if any."""

    graph: Graph
    valid: np.ndarray = field(default_factory=no_facts)
    targets: tuple[int, ...] = ()
    seed: int = 0

    @cached_property
    def known(self) -> Graph:
        """The filter for validation: the true answers to its queries that training may know of."""
        return self.graph.around(self.valid)

    @property
    def mean_degree(self) -> float:
        """Of the entities that have an edge."""
        return 2 * len(self.graph) / max(int(np.count_nonzero(self.graph.degree)), 1)

    @property
    def sparse(self) -> bool:
        """Whether entities have so few edges that most evidence lies several hops away."""
        return self.mean_degree < _SPARSE_DEGREE

    @property
    def epoch(self) -> int:
        """How many queries `sample` gives before it has asked about the typical fact once from each side."""
        return 2 * int(len(self._target_facts) / _TARGET_SHARE or len(self.graph))

    @cached_property
    def pairs_unlinked(self) -> bool:
        """Whether held-out pairs are never directly linked, though stored pairs often have a second link.

        Training must then hide all of a pair's links, or it would lean on evidence that no real query has.
        """
        facts = self.graph.facts[:: max(1, len(self.graph) // 5000)]
        links = np.bincount(self.graph.between(facts[:, 0], facts[:, 2])[0], minlength=len(facts))
        expected = np.mean(links > 1) * len(self.valid)
        found = len(np.unique(self.graph.between(self.valid[:, 0], self.valid[:, 2])[0]))
        return bool(expected >= 10 and found < 0.02 * expected)

    @cached_property
    def _target_facts(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.graph.facts[:, 1], self.targets) if self.targets else ())

    def sample(self, rng: np.random.Generator, size: int, evenly: bool = False) -> np.ndarray:
        """Random training facts, each in a random direction: directed triples int64 [size, 3].

        If `evenly`, every relation with two or more facts is as likely as any other: each row is then an episode.
        """
        ids = rng.integers(len(self.graph), size=size)
        if evenly:
            counts = np.diff(self.graph.by_relation[0])
            ids = self.graph.drawn(rng, rng.choice(np.flatnonzero(counts >= min(2, counts.max())), size))
        if len(self._target_facts):
            ids = np.where(rng.random(size) < _TARGET_SHARE, rng.choice(self._target_facts, size), ids)
        both = directed(self.graph.facts[ids].astype(np.int64))
        return both[np.arange(size) + size * rng.integers(2, size=size)]

    def query(self, triples: np.ndarray, graph: Graph) -> Query:
        """The queries that `sample` drew, each with its own fact hidden in `graph`: this one, or a part of it."""
        heads, relations, tails = triples.T
        if self.pairs_unlinked:
            return Query.of(heads, relations, graph.between(heads, tails))
        return Query.of(heads, relations, (np.arange(len(triples)), graph.find(stored(triples))))


class Stage(ABC):
    """One phase of training. The trainer owns the clock, validation and checkpoints."""

    name: str
    model: Model
    """What the stage trains. The trainer validates this model, and leaves it in its best state."""
    share: float = 1.0
    """Its part of the time, relative to the other stages. Time that it leaves goes to those after it."""
    max_steps: int | None = None
    """Steps past which it gains nothing."""
    validated: bool = True
    """False for a stage whose last state is always the one to keep."""

    @abstractmethod
    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        """Do a short piece of work (well under a second), at `progress` from 0 to 1: (loss, queries trained on).

        All randomness comes from `rng`.
        """

    def finish(self) -> float | None:
        """Called once after the last step. A stage that is not `validated` may give a validation MRR of its own."""
        return None

    def arrays(self) -> dict[str, np.ndarray]:
        """What resuming needs beyond the model's own arrays, such as an optimiser's moments."""
        return {}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """Take back what `arrays` gave."""
