"""Facts as read, with their names and splits."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph

_log = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
SPLIT_NAMES = {split: split for split in SPLITS} | {"training": "train", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("validation", "val", "dev"), "valid")


def no_facts() -> np.ndarray:
    return np.empty((0, 3), np.int32)


def _inside(indices: np.ndarray, limit: int) -> bool:
    return not indices.size or (indices.dtype.kind in "iu" and 0 <= indices.min() <= indices.max() < limit)


def checked_facts(name: str, facts: np.ndarray, catalog: Catalog) -> np.ndarray:
    """`facts` as int32 [n, 3]. Kernels do not check bounds, so indices from outside are checked here."""
    facts, entities = np.asarray(facts), len(catalog.entities)
    if not facts.size:
        return no_facts()
    shaped = facts.ndim == 2 and facts.shape[1] == 3 and _inside(facts[:, 1], len(catalog.relations))
    # The whole array is many times quicker to scan than two of its columns, and nearly always settles it.
    if not (shaped and (_inside(facts, entities) or _inside(facts[:, ::2], entities))):
        raise CogKRError(f"{name} must be rows of a head, a relation and a tail, each an index into the catalog")
    return facts.astype(np.int32, copy=False)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array of facts is int32 [n, 3] of (head, relation, tail) indices into `catalog`.

    Data that came without splits has all its facts in `train`. A split's facts are distinct and sorted.
    `false_facts` holds the known-false facts of each split that has some.

    One-shot data also has `tasks`: for each split, the facts of its task relations in the order given, so that a
    relation's first fact is its example. `candidates` maps a relation to the entities that may answer it.

    `notes` says what was skipped, merged or assumed, and `sources` lists the files that were read.
    """

    catalog: Catalog
    train: np.ndarray
    valid: np.ndarray = field(default_factory=no_facts)
    test: np.ndarray = field(default_factory=no_facts)
    false_facts: dict[str, np.ndarray] = field(default_factory=dict)
    tasks: dict[str, np.ndarray] = field(default_factory=dict)
    candidates: dict[int, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    # The graphs that reading built to merge repeats. A copy made with `replace` starts without them.
    _graphs: list[Graph] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        catalog = self.catalog
        for name in SPLITS:
            object.__setattr__(self, name, checked_facts(name, getattr(self, name), catalog))
        for name in ("false_facts", "tasks"):
            parts = {split: checked_facts(name, facts, catalog) for split, facts in getattr(self, name).items()}
            object.__setattr__(self, name, parts)
        listed = (_inside(np.asarray(entities), len(catalog.entities)) for entities in self.candidates.values())
        if not (_inside(np.array(list(self.candidates)), len(catalog.relations)) and all(listed)):
            raise CogKRError("candidates must map relations to entities, each an index into the catalog")

    def __repr__(self) -> str:
        sizes = ", ".join(f"{split}={len(getattr(self, split))}" for split in SPLITS)
        return f"Dataset(entities={len(self.catalog.entities)}, relations={len(self.catalog.relations)}, {sizes})"

    def remember(self, graphs: Iterable[Graph]) -> Dataset:
        """Spare `graph` from sorting again the splits that are the very facts of these graphs."""
        self._graphs.extend(graphs)
        return self

    def graph(self, *splits: str) -> Graph:
        """The graph of the named splits; of all three when none is named."""
        parts = [facts for split in splits or SPLITS if len(facts := getattr(self, split))]
        for graph in self._graphs:
            if len(parts) == 1 and graph.facts is parts[0]:
                return graph
        return Graph(np.concatenate([no_facts(), *parts]), len(self.catalog.entities), len(self.catalog.relations))


def as_dataset(source: Any, reading: Mapping[str, Any] | None = None) -> Dataset:
    """A Dataset as it is. Anything else is read, and the notes on that are logged."""
    if isinstance(source, Dataset) and not reading:
        return source
    from cogkr.data.reading import read

    dataset = read(source, **(reading or {}))
    for note in dataset.notes:
        _log.info(note)
    return dataset
