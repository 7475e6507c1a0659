"""The three kinds of constraint, and how they are mined from a graph. Relations are directed (see `Edges`)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cogkr.core.bounds import check_array
from cogkr.core.query import Query
from cogkr.data.twins import twin_relations
from cogkr.graph import Graph
from cogkr.graph.graph import ragged_range
from cogkr.models.ilp.config import MiningConfig
from cogkr.models.ilp.types import Types


@dataclass(frozen=True, eq=False)
class Constraints:
    admitted: np.ndarray  # int64 [n, 2], sorted by role: a role, and the key of a type that it admits
    single: np.ndarray  # bool [directed relations]: an entity has at most one answer
    implications: np.ndarray  # int64 [n, 4]: premise, consequence, support, groundings; each in both directions

    @staticmethod
    def none(num_relations: int) -> Constraints:
        return Constraints(np.empty((0, 2), np.int64), np.zeros(2 * num_relations, bool), np.empty((0, 4), np.int64))

    @staticmethod
    def mined(graph: Graph, types: Types, config: MiningConfig) -> Constraints:
        counts = types.counts[:, : types.roles]
        sizes, holders = counts.sum(0).astype(int), counts.sign().sum(0)
        single = (holders >= config.min_support) & ((counts == 1).sum(0) >= config.single_confidence * holders)
        implications = [
            (2 * relation + side, 2 * other + (side ^ inverse), round(share * size), size)
            for relation, other, inverse, share in (twin_relations(graph) if config.implications else ())
            if (size := sizes[2 * relation]) >= config.min_support and share >= config.implication_confidence
            for side in (0, 1)
        ]
        return Constraints(
            types.admitted(config.type_tolerance, config.min_support) if config.types else np.empty((0, 2), np.int64),
            single & config.at_most_one,
            np.array(implications, np.int64).reshape(-1, 4),
        )

    def check(self, num_relations: int) -> None:
        """For those that come from a file."""
        roles, (relations, counts) = (0, 2 * num_relations - 1), np.split(self.implications, 2, 1)
        check_array("single", self.single, np.bool_, (2 * num_relations,))
        check_array("admitted", self.admitted, np.int64, (None, 2))
        check_array("implications", relations, np.int64, (None, 2), roles)
        check_array("implications", counts, np.int64, (None, 2), (1, 2**53))

    def follow(self, triples: np.ndarray, backwards: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What directed `triples` imply, or if `backwards` are implied by: (which triple, which rule, the triple)."""
        order = np.argsort(self.implications[:, int(backwards)], kind="stable")
        keys = self.implications[order, int(backwards)]
        owners, places = ragged_range(*(np.searchsorted(keys, triples[:, 1], side) for side in ("left", "right")))
        found = triples[owners]
        found[:, 1] = self.implications[order[places], int(not backwards)]
        return owners, order[places], found

    def mistyped(
        self, types: Types, query: Query, rows: np.ndarray, entities: np.ndarray, roles: np.ndarray
    ) -> np.ndarray:
        """Whether each entity, as its query row sees it, may not fill its role."""
        wrong, order = np.zeros(len(rows), bool), np.argsort(roles, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(roles[order])) + 1) if len(rows) else ():
            if len(admitted := self.admitted_by(roles[group[0]])):
                wrong[group] = types.misfits(admitted, query, rows[group], entities[group])
        return wrong

    def admitted_by(self, role: int) -> np.ndarray:
        """The keys of the types that a role admits. None at all means that it takes any entity."""
        return self.admitted[slice(*np.searchsorted(self.admitted[:, 0], [role, role + 1])), 1]
