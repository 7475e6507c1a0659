"""A model's scores for a batch of queries, over all entities."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from cogkr.graph.graph import among, distinct, row_offsets


def best(scores: np.ndarray, candidates: np.ndarray, count: int) -> np.ndarray:
    """The `count` highest-scored of `candidates`, best first. Ties go to the earlier one."""
    values = scores[candidates]
    if count < len(values):
        kept = values >= np.partition(values, -count)[-count]
        candidates, values = candidates[kept], values[kept]
    return candidates[np.argsort(-values, kind="stable")[:count]]


def places_in(listed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of `wanted` stands in the sorted keys `listed`, or -1."""
    if not len(listed):
        return np.full(len(wanted), -1)
    places = listed.searchsorted(wanted)
    return np.where(listed.take(places, mode="clip") == wanted, places, -1)


@dataclass(frozen=True, eq=False)
class Row:
    """A value for each of `size` entities, such as one query's scores. Those that are not listed share `rest`."""

    entities: np.ndarray  # int64, sorted
    values: np.ndarray
    rest: float
    size: int

    def places(self, entities: np.ndarray) -> np.ndarray:
        """Where each of `entities` is listed, or -1."""
        return entities if len(self.entities) == self.size else places_in(self.entities, entities)

    def __getitem__(self, entities: np.ndarray) -> np.ndarray:
        values, places = np.full(len(entities), self.rest, self.values.dtype), self.places(entities)
        values[places >= 0] = self.values[places[places >= 0]]
        return values

    def best(self, count: int, barred: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        """The `count` entities with the highest values, best first: of the `allowed` ones, and none of `barred`.

        Ties go to the earlier entity.
        """
        pool = self._contenders(count + len(barred)) if allowed is None else allowed
        pool = pool[~among(pool, np.sort(barred))]
        return pool[best(self[pool], np.arange(len(pool)), count)]

    def _contenders(self, count: int) -> np.ndarray:
        """Sorted entities, among which are the `count` best."""
        least = np.partition(self.values, -count)[-count] if count <= len(self.values) else -np.inf
        leading = self.entities[self.values >= least]
        if least > self.rest or len(self.entities) == self.size:
            return leading
        return distinct(np.concatenate([leading, np.arange(min(count + len(self.entities), self.size))]))


class Rankable(ABC):
    """As much of some scores as it takes to rank answers."""

    @abstractmethod
    def at(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """The score of each (row, entity) pair."""

    @abstractmethod
    def compare(self, rows: np.ndarray, thresholds: np.ndarray, allowed: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """For each of `rows`, how many allowed entities (a mask; None for all) score above, and at, its threshold."""


class Scores(Rankable):
    """A finite score for each (query row, entity). Higher is likelier."""

    @abstractmethod
    def dense(self) -> np.ndarray:
        """float32 [batch, entities]."""

    @abstractmethod
    def has_nan(self) -> bool: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...


@dataclass(frozen=True, eq=False)
class DenseScores(Scores):
    values: np.ndarray  # float32 [batch, entities]

    def dense(self) -> np.ndarray:
        return self.values

    def at(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        return self.values[rows, entities]

    def compare(self, rows: np.ndarray, thresholds: np.ndarray, allowed: np.ndarray | None) -> tuple[np.ndarray, ...]:
        values = self.values if allowed is None else self.values[:, allowed]
        pairs = list(zip(rows, thresholds, strict=True))
        return (
            np.array([np.count_nonzero(values[row] > threshold) for row, threshold in pairs]),
            np.array([np.count_nonzero(values[row] == threshold) for row, threshold in pairs]),
        )

    def has_nan(self) -> bool:
        return bool(np.isnan(self.values.max(initial=0)))

    def __iter__(self) -> Iterator[Row]:
        entities = np.arange(self.values.shape[1])
        return (Row(entities, values, -np.inf, len(entities)) for values in self.values)


@dataclass(frozen=True, eq=False)
class SparseScores(Scores):
    """Scores of the entities that a search reached. The others tie at `rest`, and cost nothing."""

    rows: np.ndarray  # int64 [reached], sorted by (row, entity)
    entities: np.ndarray  # int64 [reached]
    values: np.ndarray  # float32 [reached]
    rest: float
    shape: tuple[int, int]

    def dense(self) -> np.ndarray:
        values = np.full(self.shape, self.rest, np.float32)
        values[self.rows, self.entities] = self.values
        return values

    @cached_property
    def offsets(self) -> np.ndarray:
        return self.rows.searchsorted(np.arange(self.shape[0] + 1))

    @cached_property
    def _flat(self) -> Row:
        return Row(self.rows * self.shape[1] + self.entities, self.values, self.rest, self.shape[0] * self.shape[1])

    def places(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Where each (row, entity) pair is listed, or -1."""
        return self._flat.places(rows.astype(np.int64) * self.shape[1] + entities)

    def at(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        return self._flat[rows.astype(np.int64) * self.shape[1] + entities]

    def compare(self, rows: np.ndarray, thresholds: np.ndarray, allowed: np.ndarray | None) -> tuple[np.ndarray, ...]:
        values, offsets = self.values, self.offsets
        if allowed is not None:
            keep = allowed[self.entities]
            values, offsets = values[keep], row_offsets(self.rows[keep], self.shape[0])
        pairs = [(values[offsets[row] : offsets[row + 1]], limit) for row, limit in zip(rows, thresholds, strict=True)]
        unreached = (self.shape[1] if allowed is None else np.count_nonzero(allowed)) - np.diff(offsets)[rows]
        rest = np.float32(self.rest)
        return (
            np.array([np.count_nonzero(part > limit) for part, limit in pairs]) + unreached * (rest > thresholds),
            np.array([np.count_nonzero(part == limit) for part, limit in pairs]) + unreached * (rest == thresholds),
        )

    def has_nan(self) -> bool:
        return bool(np.isnan(self.values).any())

    def __iter__(self) -> Iterator[Row]:
        rest = float(np.float32(self.rest))
        for start, stop in pairwise(self.offsets.tolist()):
            yield Row(self.entities[start:stop], self.values[start:stop], rest, self.shape[1])


def stacked(parts: Sequence[Scores]) -> Scores:
    """One model's scores for several batches, as those of one."""
    sparse = [part for part in parts if isinstance(part, SparseScores)]
    if len(sparse) < len(parts):
        return DenseScores(np.concatenate([part.dense() for part in parts]))
    starts = np.cumsum([0, *(part.shape[0] for part in sparse)]).tolist()
    lists = [(part.rows + start, part.entities, part.values) for part, start in zip(sparse, starts, strict=False)]
    rows, entities, values = map(np.concatenate, zip(*lists, strict=True))
    return SparseScores(rows, entities, values, sparse[0].rest, (starts[-1], sparse[0].shape[1]))
