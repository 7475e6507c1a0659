"""Counts the relation paths that link each relation's pairs, and keeps the best."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from cogkr.blocks.search import group_rows, links
from cogkr.core.bounds import check_array
from cogkr.core.model import Model
from cogkr.core.stage import Stage, TrainingSet
from cogkr.kernels.paths import NONE

_MOST = 1 << 20  # paths remembered
_BATCH, _PAIRS = 256, 600  # pairs in a step, and for each directed relation
FAN, FOUND = 24, 128
"""Of a search for examples: the edges followed out of an entity, and the paths of each length."""


class Tally:
    """The summed merit of each (directed relation, path), in bounded memory."""

    def __init__(self, longest: int) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray]] = [(np.empty((0, 1 + longest), np.int32), np.empty(0))]

    def add(self, relations: np.ndarray, paths: np.ndarray, merits: np.ndarray) -> None:
        self._parts.append((np.column_stack([relations, paths]).astype(np.int32), merits))
        if sum(len(part) for _, part in self._parts[1:]) > _MOST // 2:
            self._merged()

    def _merged(self) -> tuple[np.ndarray, np.ndarray]:
        keys, merits = map(np.concatenate, zip(*self._parts, strict=True))
        groups, firsts = group_rows(keys)
        keys, merits = keys[firsts], np.bincount(groups, merits, len(firsts))
        if len(merits) > _MOST:
            kept = np.argpartition(_ranks(keys[:, 0], merits), _MOST)[:_MOST]
            keys, merits = keys[kept], merits[kept]
        self._parts = [(keys, merits)]
        return keys, merits

    def table(self, num_directed: int, count: int) -> np.ndarray:
        """Each relation's `count` best paths, as `allocate` takes them."""
        keys, merits = self._merged()
        keys = keys[_ranks(keys[:, 0], merits) < count]
        keys = keys[np.lexsort(keys.T[::-1])]
        table = np.full((num_directed, count, keys.shape[1] - 1), NONE, np.int32)
        table[keys[:, 0], np.arange(len(keys)) - np.searchsorted(keys[:, 0], keys[:, 0])] = keys[:, 1:]
        return table

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(zip(("tally.paths", "tally.merits"), self._merged(), strict=True))

    def restore(self, arrays: Mapping[str, np.ndarray], num_directed: int) -> None:
        keys, merits = arrays["tally.paths"], arrays["tally.merits"]
        check_array("tally.paths", keys, np.int32, (len(merits), self._parts[0][0].shape[1]), (NONE, num_directed - 1))
        check_array("tally.paths", keys[:, 0], np.int32, (None,), (0, num_directed - 1))
        self._parts = [(keys, merits.astype(float).reshape(len(keys)))]


def _ranks(relations: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """Each path's rank among those of its relation, from 0."""
    order, ranks = np.lexsort((-merits, relations)), np.empty(len(merits), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(relations[order], relations[order])
    return ranks


class PathSearch(Stage):
    """Links training pairs, each with its own fact hidden. A path earns the root of its resource from each pair."""

    name = "path search"
    share = 0.25
    validated = False

    def __init__(self, model: Model, data: TrainingSet, keep: Callable[[Tally], None], known: bool) -> None:
        self.model, self.data, self.keep, self.tally = model, data, keep, Tally(model.config.hops)
        pairs = min(3 * data.epoch, _PAIRS * 2 * model.num_relations)
        self.max_steps = 1 if known else pairs // _BATCH + 1

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        graph, triples = self.data.graph, self.data.sample(rng, _BATCH, evenly=True)
        found = links(graph, self.data.query(triples, graph), triples[:, 2], self.model.config.hops, FAN, FOUND)
        groups, firsts = group_rows(found.pair, found.relations)
        merits = np.sqrt(np.bincount(groups, found.resource, len(firsts)))
        self.tally.add(triples[found.pair[firsts], 1], found.relations[firsts], merits)
        return 1 - len(np.unique(found.pair)) / _BATCH, _BATCH

    def finish(self) -> None:
        self.keep(self.tally)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.tally.arrays()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.tally.restore(arrays, 2 * self.model.num_relations)
