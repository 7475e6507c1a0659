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
    held, own = counts.sign(), counts[:, 2 * relations].tocoo()
    more = habits.repeats[relations][own.col] * np.log2(1 + own.data) / 2
    found, kinds = [(own.row.astype(np.int64) << 32 | relations[own.col], more)], np.maximum(np.diff(held.indptr), 1)

    # A head's empty slots are no more plausible than its ceiling, so in a large graph most heads are passed over.
    others = shares.tocoo()
    others.data = np.where(others.row == 2 * relations[others.col], 0, others.data)
    ceilings = held @ others.max(axis=1).toarray().ravel().astype(float) / kinds
    heads, size = np.argsort(-ceilings, kind="stable"), _CELLS // len(relations) + 1
    bar = _trim(found, limit)
    for start in range(0, len(heads), size):
        block = heads[start : start + size]
        if ceilings[block[0]] < bar:
            break
        usual = (held[block] @ shares).toarray() / kinds[block, None]
        usual[held[block][:, 2 * relations].nonzero()] = 0
        rows, columns = np.nonzero(usual >= bar)
        found.append((block[rows] << 32 | relations[columns], usual[rows, columns]))
        if sum(len(keys) for keys, _ in found) > 2 * limit:
            bar = _trim(found, limit)
    _trim(found, limit)
    keys = np.sort(found[0][0] << 32 | found[0][0] >> 32)
    return np.column_stack([keys & 0xFFFFFFFF, keys >> 32])


def _trim(found: list[tuple[np.ndarray, np.ndarray]], limit: int) -> float:
    """Leave one (keys, values) of the best, ties going to the lower key. Gives the value that it takes to join them."""
    keys, values = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(keys)
    kept = best(values, order[values[order] >= _LEAST], limit)
    found[:] = [(keys[kept], values[kept])]
    return values[kept[-1]] if len(kept) == limit else _LEAST
