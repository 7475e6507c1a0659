"""A model's scores for a batch of queries, over all entities."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cogkr.graph.graph import row_offsets


class Scores(ABC):
    """A finite score for each (query row, entity). Higher is likelier."""

    @abstractmethod
    def dense(self) -> np.ndarray:
        """float32 [batch, entities]."""

    @abstractmethod
    def at(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """The score of each (row, entity) pair."""

    @abstractmethod
    def compare(self, rows: np.ndarray, thresholds: np.ndarray, allowed: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """For each of `rows`, how many allowed entities (a mask; None for all) score above, and at, its threshold."""

    @abstractmethod
    def has_nan(self) -> bool: ...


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

    def at(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        keys = np.append(self.rows * self.shape[1] + self.entities, np.iinfo(np.int64).max)
        wanted = rows.astype(np.int64) * self.shape[1] + entities
        places = np.searchsorted(keys, wanted)
        values = np.append(self.values, np.float32(self.rest))
        return values[np.where(keys[places] == wanted, places, -1)]

    def compare(self, rows: np.ndarray, thresholds: np.ndarray, allowed: np.ndarray | None) -> tuple[np.ndarray, ...]:
        keep = slice(None) if allowed is None else allowed[self.entities]
        values, offsets = self.values[keep], row_offsets(self.rows[keep], self.shape[0])
        pairs = [(values[offsets[row] : offsets[row + 1]], limit) for row, limit in zip(rows, thresholds, strict=True)]
        unreached = (self.shape[1] if allowed is None else np.count_nonzero(allowed)) - np.diff(offsets)[rows]
        rest = np.float32(self.rest)
        return (
            np.array([np.count_nonzero(part > limit) for part, limit in pairs]) + unreached * (rest > thresholds),
            np.array([np.count_nonzero(part == limit) for part, limit in pairs]) + unreached * (rest == thresholds),
        )

    def has_nan(self) -> bool:
        return bool(np.isnan(self.values).any())
