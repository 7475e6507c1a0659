"""The integer programme of Wang, Wang and Guo 2015, "Knowledge Base Completion Using Embeddings and Rules".

With a 0/1 variable x for each fact, it maximises `sum(gain * x)` over proposed facts less `slack * (1 - x)` over
stored ones, such that x is 0 for a fact with a mistyped end, the x of an at-most-one slot add up to 1 at most, and the
x of a premise is no more than that of its consequence.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.graph.graph import directed, edge_hashes, stored
from cogkr.models.ilp.constraints import Constraints
from cogkr.models.ilp.types import Types

_SCALE = 1e6  # a millionth of a gain is then far above the solver's tolerances, and breaks ties


def solve(gains: np.ndarray, allowed: np.ndarray, slots: np.ndarray, implications: np.ndarray) -> np.ndarray:
    """The choice of most gain among the `allowed` variables.

    `slots` [n, 2] of (slot, variable) lets each slot hold one, and `implications` [n, 2] is (premise, consequence).
    """
    chosen = allowed & (gains > 0)
    slots = slots[np.bincount(slots[:, 0])[slots[:, 0]] > 1]
    _, slot_rows = np.unique(slots[:, 0], return_inverse=True)
    limits = np.repeat([1, 0], [slot_rows.max(initial=-1) + 1, len(implications)])
    rows = np.concatenate([slot_rows, np.repeat(np.flatnonzero(limits == 0), 2)])
    involved, columns = np.unique(np.concatenate([slots[:, 1], implications.ravel()]), return_inverse=True)
    values = np.concatenate([np.ones(len(slots)), np.tile([1, -1], len(implications))])
    matrix: Any = sparse.csr_array((values, (rows, columns)), (len(limits), len(involved)))
    if (matrix @ chosen[involved] > limits).any():
        result = milp(
            -gains[involved],
            integrality=1,
            bounds=Bounds(0, allowed[involved]),
            constraints=LinearConstraint(matrix, ub=limits),
            options={"mip_rel_gap": 0},
        )
        chosen[involved] = result.x > 0.5
    return chosen


@dataclass(frozen=True, eq=False)
class Programme:
    """Each row of `query` has a programme of its own, over the graph as that row sees it. They are solved together."""

    constraints: Constraints
    graph: Graph
    types: Types
    query: Query

    def decide(
        self, rows: np.ndarray, triples: np.ndarray, gains: np.ndarray, slack: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each proposed directed triple is accepted, and whether a stored fact that was kept implies it.

        A triple that is proposed twice has its first gain. With no `slack`, stored facts stand whatever they break.
        """
        count = len(rows)
        owners, related = self._related(rows, triples)
        rows, facts = np.concatenate([rows, rows[owners]]), np.concatenate([stored(triples), related])
        first, variable = _numbered(rows, *facts.T)
        rows, facts = rows[first], facts[first]
        is_stored = self.visible(rows, facts) >= 0
        gains = np.where(is_stored, 1 if slack is None else slack, np.append(gains, np.zeros(len(owners)))[first])

        edges, members = directed(facts), np.tile(np.arange(len(facts)), 2)
        mistyped = self.constraints.mistyped(self.types, self.query, rows[members], edges[:, 0], edges[:, 1])
        allowed = is_stored | ~mistyped.reshape(2, -1).any(0)
        single = self.constraints.single[edges[:, 1]]
        slots = np.column_stack([_numbered(rows[members[single]], *edges[single, :2].T)[1], members[single]])
        implications = self._implications(rows, facts)
        if slack is None:
            slots, taken = slots[~is_stored[slots[:, 1]]], slots[is_stored[slots[:, 1]], 0]
            allowed[slots[np.isin(slots[:, 0], taken), 1]] = False
            implications = implications[~is_stored[implications[:, 0]]]

        # A fact's own hash settles ties, so that a row's result does not depend on the rows solved with it.
        chosen = solve(gains * _SCALE + edge_hashes(*facts.T) / 2**31, allowed, slots, implications)
        implied = np.zeros(len(facts), bool)
        implied[implications[(is_stored & chosen)[implications[:, 0]], 1]] = True
        return chosen[variable[:count]], implied[variable[:count]]

    def visible(self, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
        """The id of each fact that its row can see in the graph, or -1."""
        ids = self.graph.find(facts)
        return np.where(self.query.hides(rows, ids.clip(0)), -1, ids)

    def _related(self, rows: np.ndarray, triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The stored facts that imply one of `triples`, or hold a slot that it needs: (which triple, the fact)."""
        implied, _, premises = self.constraints.follow(triples, backwards=True)
        edges = directed(stored(triples))
        single = np.flatnonzero(self.constraints.single[edges[:, 1]])
        rivalled, places = self.graph.answers(edges[single, 0], edges[single, 1])
        owners = np.concatenate([implied, np.tile(np.arange(len(triples)), 2)[single[rivalled]]])
        facts = np.concatenate([stored(premises), self.graph.facts[self.graph.edges.fact[places]]])
        seen = self.visible(rows[owners], facts) >= 0
        return owners[seen], facts[seen]

    def _implications(self, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
        """(premise, consequence) among these distinct variables."""
        premises, _, consequences = self.constraints.follow(directed(facts, "tail"))
        every = np.concatenate([facts, stored(consequences)])
        first, number = _numbered(np.concatenate([rows, rows[premises]]), *every.T)
        pairs = np.column_stack([premises, first[number[len(facts) :]]])
        return pairs[pairs[:, 1] < len(facts)]


def _numbered(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first place of each distinct row, and each row's number among those. Much quicker than `np.unique`."""
    order = np.lexsort(columns)
    new = np.any([np.diff(column[order], prepend=-1) != 0 for column in columns], 0)
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(new) - 1
    return order[new], numbers
