"""Facts as read, with their names and splits."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from cogkr.graph import Catalog, Graph


def no_facts() -> np.ndarray:
    return np.empty((0, 3), np.int32)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array is int32 [n, 3] of (head, relation, tail) indices into `catalog`.

    Data that came without splits has all its facts in `train`. `false_facts` holds the known-false facts of
    each split that has some.
    """

    catalog: Catalog
    train: np.ndarray
    valid: np.ndarray = field(default_factory=no_facts)
    test: np.ndarray = field(default_factory=no_facts)
    false_facts: dict[str, np.ndarray] = field(default_factory=dict)

    def graph(self, *splits: str) -> Graph:
        """The graph of the named splits; of all three when none is named."""
        facts = np.concatenate([getattr(self, split) for split in splits or ("train", "valid", "test")])
        return Graph(facts, len(self.catalog.entities), len(self.catalog.relations))
