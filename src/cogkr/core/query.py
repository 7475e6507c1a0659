"""A batch of questions put to a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cogkr.graph import Graph
from cogkr.graph.graph import among, distinct, ragged_range, row_offsets


@dataclass(frozen=True, eq=False)
class Query:
    """Asks (head, relation, ?) for each row. It never holds answers.

    Relations are directed (see `Edges`), so predicting a head is a query on the inverse relation. Row i must be
    answered as if the facts `hidden[hidden_offsets[i]:hidden_offsets[i + 1]]` were not in the graph.
    """

    heads: np.ndarray  # int64 [batch]
    relations: np.ndarray  # int64 [batch]
    hidden_offsets: np.ndarray  # int64 [batch + 1]
    hidden: np.ndarray  # int64 fact ids, distinct and sorted within each row

    @staticmethod
    def of(heads: np.ndarray, relations: np.ndarray, hidden: tuple[np.ndarray, np.ndarray] | None = None) -> Query:
        """`hidden` is (rows, fact ids) in any order. An id of -1, which `Graph.find` may give, hides nothing."""
        rows, facts = (np.asarray(part, np.int64) for part in hidden or ((), ()))
        keys = distinct((rows << 32 | facts)[facts >= 0])
        return Query(
            np.array(heads, np.int64),
            np.array(relations, np.int64),
            row_offsets(keys >> 32, len(heads)),
            keys & 0xFFFFFFFF,
        )

    def __len__(self) -> int:
        return len(self.heads)

    @property
    def hidden_rows(self) -> np.ndarray:
        """The row that each entry of `hidden` belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.hidden_offsets))

    def take(self, rows: np.ndarray) -> Query:
        """These rows, each with its hidden facts. A row may repeat."""
        owners, places = ragged_range(self.hidden_offsets[rows], self.hidden_offsets[rows + 1])
        return Query.of(self.heads[rows], self.relations[rows], (owners, self.hidden[places]))

    def in_parts(self, size: int) -> Iterator[tuple[int, Query]]:
        """Runs of `size` rows, each with the number of its first. An empty query is one run."""
        for start in range(0, max(len(self), 1), size):
            yield start, self.take(np.arange(start, min(start + size, len(self))))

    def hides(self, rows: np.ndarray, facts: np.ndarray) -> np.ndarray:
        """Whether each fact is hidden from its row."""
        return among(rows.astype(np.int64) << 32 | facts, self.hidden_rows << 32 | self.hidden)

    def known(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """The answers that each row can see stored in the graph: (rows, entities), sorted by both."""
        rows, places = graph.answers(self.heads, self.relations)
        visible = ~self.hides(rows, graph.edges.fact[places])
        return rows[visible], graph.edges.target[places[visible]].astype(np.int64)

    def check(self, graph: Graph, answers: np.ndarray | int = 0) -> None:
        """Kernels do not check bounds, so every index is checked here first."""
        if not len(self) == len(self.relations) == len(self.hidden_offsets) - 1:
            raise IndexError("a relation or a hidden fact has no row")
        for name, values, limit in (
            ("entity", np.append(self.heads, answers), graph.num_entities),
            ("relation", self.relations, 2 * graph.num_relations),
            ("fact", self.hidden, len(graph)),
        ):
            if len(values) and not 0 <= values.min() <= values.max() < limit:
                raise IndexError(f"{name} index outside the graph")
