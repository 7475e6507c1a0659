"""The types of entities: those that the data declares, and the roles that an entity fills in the graph.

A role is a directed relation, and an entity fills it when it has an edge of it: the heads of `lives in` fill one role,
and its tails another. A type's key is the role's index, or a negative hash of the declared name, which stays the same
when a catalog gains names.
"""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

from cogkr.core.features import relation_counts
from cogkr.core.query import Query
from cogkr.graph import Catalog, Graph
from cogkr.graph.graph import directed


def declared_types(catalog: Catalog) -> np.ndarray:
    """int64 [n, 2] of (entity, type key)."""
    pairs = [np.empty((0, 2), np.int64)]
    for name, members in catalog.members.items():
        key = -1 - int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest())
        pairs.append(np.column_stack([members, np.full(len(members), key)]))
    return np.concatenate(pairs)


class Types:
    """`counts` is sparse [entities, types]: the edges of each role, then 1 for each declared type."""

    def __init__(self, graph: Graph, declared: np.ndarray) -> None:
        self.facts, self.roles, self.declared = graph.facts, 2 * graph.num_relations, declared
        declared = declared[declared[:, 0] < graph.num_entities]
        names, columns = np.unique(declared[:, 1], return_inverse=True)
        named = sparse.csr_array((np.ones(len(declared)), (declared[:, 0], columns)), (graph.num_entities, len(names)))
        self.keys = np.concatenate([np.arange(self.roles), names])
        self.counts: Any = sparse.hstack([relation_counts(graph), named], "csr")
        self.totals = self.counts.sum(1)

    @staticmethod
    def of(graph: Graph, declared: np.ndarray) -> Types:
        # The result holds `declared`, so its id is not reused while the entry lives.
        return graph.derived((Types, id(declared)), lambda: Types(graph, declared))

    def admitted(self, tolerance: float, min_support: int) -> np.ndarray:
        """(role, type key) for the types that each role admits. A role that takes all kinds of entities has no rows.

        A role admits the types whose holders fill it most often, as far down as it takes to cover all but `tolerance`
        of its facts, each judged as if it were not stored.
        """
        holds, by_role = self.counts.sign(), self.counts.tocsc()
        holders, found = holds.sum(0), [np.empty((0, 2), np.int64)]
        for role in range(self.roles):
            span = slice(*by_role.indptr[role : role + 2])
            members, uses = by_role.indices[span], by_role.data[span]
            if uses.sum() < min_support:
                continue
            together = holds[members].sum(0)
            shares = (together - 1) / np.maximum(holders, 1)
            shares[role] = 0
            # An entity that fills the role twice still fills it, and one that is left with no type fits any role.
            alone = members[(uses == 1) & (self.totals[members] > 1)]
            fits = np.sort(holds[alone].multiply(shares).max(1).toarray()) if len(alone) else np.empty(0)
            least = np.append(fits, np.inf)[min(int(tolerance * uses.sum()), len(fits))]
            if least > 0:
                keys = self.keys[(together / (holders + 1) >= least) | (self.keys == role)]
                found.append(np.column_stack([np.full(len(keys), role), keys]))
        return np.concatenate(found)

    def held(self, keys: np.ndarray, query: Query, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """How often each entity has one of these types, as its query row sees it. `rows` and `entities` broadcast."""
        wanted = np.isin(self.keys, keys)
        if wanted.all():
            counts = self.totals[entities]
        else:  # a product over the whole graph for each role's few entities would cost roles x facts
            counts = (
                (self.counts @ wanted)[entities]
                if len(entities) >= len(self.totals)
                else self.counts[entities] @ wanted
            )
        if not len(query.hidden):
            return counts
        ends, roles, _ = directed(self.facts[query.hidden]).T
        hidden, asked = np.sort((np.tile(query.hidden_rows, 2) << 32 | ends)[wanted[roles]]), rows << 32 | entities
        return counts - (np.searchsorted(hidden, asked, "right") - np.searchsorted(hidden, asked))

    def misfits(self, admitted: np.ndarray, query: Query, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Whether each entity has types, but none of the keys `admitted`."""
        return (self.held(admitted, query, rows, entities) == 0) & (self.held(self.keys, query, rows, entities) > 0)
