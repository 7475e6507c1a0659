"""The questions (head, relation, ?) that are likeliest to have an answer that the graph lacks."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cogkr.core.features import Habits, relation_counts
from cogkr.core.scores import best
from cogkr.graph import Graph

_LEAST = 0.01
_CELLS = 1 << 22


def plausible_slots(graph: Graph, habits: Habits, relations: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` rows of (head, relation), sorted by relation.

    An empty slot is as plausible as the relation is usual for entities like the head. One with answers is as
    plausible as the relation's heads tend to have several, and more so the more it has.
    """
    counts = relation_counts(graph)
    shape = (2 * graph.num_relations, graph.num_relations)
    shares = sparse.csc_array((habits.shares, (habits.pairs & 0xFFFFFFFF, habits.pairs >> 32)), shape)[:, relations]
    keys, values = np.empty(0, np.int64), np.empty(0)
    size = _CELLS // len(relations) + 1
    for start in range(0, graph.num_entities, size):
        block = counts[start : start + size]
        usual = (block.sign() @ shares).toarray() / np.maximum(np.diff(block.indptr), 1)[:, None]
        known = block[:, 2 * relations].toarray()
        plausibility = np.where(known, habits.repeats[relations] * np.log2(1 + known) / 2, usual)
        heads, columns = np.nonzero(plausibility >= _LEAST)
        keys = np.concatenate([keys, relations[columns] << 32 | heads + start])
        values = np.concatenate([values, plausibility[heads, columns]])
        kept = best(values, np.arange(len(keys)), limit)
        keys, values = keys[kept], values[kept]
    keys.sort()
    return np.column_stack([keys & 0xFFFFFFFF, keys >> 32])
