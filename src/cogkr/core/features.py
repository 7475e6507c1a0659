"""What a fact's probability is computed from: its place among the answers to (head, relation, ?), and that query."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.ranking import batch_size, checked_scores
from cogkr.core.scores import Row
from cogkr.graph.graph import Graph

_KNOTS = np.array([-24, -12, -8, -4, -1.5, 0])  # the log-softmax counts at its own slope between each two
_FLOOR = 1e-3
RISING = len(_KNOTS) + 2
"""The first features never fall as the score rises. The others are the same for all answers to a query."""
COUNT = RISING + 5


def relation_counts(graph: Graph) -> Any:
    """How many edges of each directed relation each entity has, as a sparse matrix."""
    from scipy import sparse

    shape = (graph.num_entities, 2 * graph.num_relations)
    offsets, relations, edges, *_ = graph.slots
    return sparse.csr_array((np.diff(edges), relations, offsets.astype(np.int32)), shape)


@dataclass(frozen=True, eq=False)
class Habits:
    """How the training graph uses its relations, which tells whether a query is likely to have an answer at all."""

    pairs: np.ndarray  # int64, sorted: relation << 32 | directed relation, for those found at one entity
    shares: np.ndarray  # float32: of the entities with that directed relation, the share that head that relation
    repeats: np.ndarray  # float32 [relations]: of a relation's heads, the share with more than one tail

    @staticmethod
    def of(graph: Graph, backwards: bool = False) -> Habits:
        """If `backwards`, those of the inverse relations."""
        counts, asked = relation_counts(graph), slice(int(backwards), None, 2)
        holds = counts.sign()
        holders = holds.sum(0)
        together = (holds[:, asked].T @ holds).tocoo()
        pairs = together.row.astype(np.int64) << 32 | together.col
        order = np.argsort(pairs)
        shares = (together.data / holders[together.col])[order]
        repeats = ((counts > 1).sum(0)[asked] + 0.5) / (holders[asked] + 1)
        return Habits(pairs[order], shares.astype(np.float32), repeats.astype(np.float32))

    def fit(self, relation: int, incident: np.ndarray) -> float:
        """How usual it is for an entity with these directed relations to head `relation`: from 0 to 1."""
        if not len(incident):
            return 0.0
        wanted = relation << 32 | np.unique(incident).astype(np.int64)
        places = np.minimum(np.searchsorted(self.pairs, wanted), len(self.pairs) - 1)
        return float(np.mean(self.shares[places] * (self.pairs[places] == wanted)))


class Contest:
    """One tail query (a head query if `backwards`), scored. Answers that the graph already stores do not compete."""

    def __init__(
        self,
        graph: Graph,
        habits: Habits,
        head: int,
        relation: int,
        hidden: int,
        scores: Row,
        backwards: bool = False,
    ) -> None:
        span = slice(*graph.edges.offsets[head : head + 2])
        visible = graph.edges.fact[span] != hidden
        incident = graph.edges.relation[span][visible]
        self.known = known = graph.edges.target[span][visible][incident == 2 * relation + backwards]
        self.head, self.relation, self.scores = head, relation, scores
        places = scores.places(known)
        self._rivals = np.sort(np.delete(scores.values, places[places >= 0]) if len(known) else scores.values)
        self._unlisted = scores.size - len(known) - len(self._rivals)  # more rivals, which tie at `scores.rest`
        tops = [*self._rivals[-1:].tolist(), *[scores.rest] * bool(self._unlisted)]
        self._top = max(tops) if tops else float(scores[known].max())
        mass = np.exp(self._rivals - self._top).sum(dtype=np.float64)
        self._spread = math.log(mass + self._unlisted * math.exp(min(scores.rest - self._top, 0)) or 1)
        self._context = [
            1.0,
            np.log1p(len(known)),
            np.log1p(len(incident)),
            0.0 if len(known) else np.log(_FLOOR + habits.fit(relation, incident)),
            np.log(_FLOOR + habits.repeats[relation]) if len(known) else 0.0,
        ]

    def leaders(self, count: int) -> np.ndarray:
        """The best answers that are not stored. The entity that is asked about is none of them."""
        return self.scores.best(count, np.append(self.known, self.head))

    def features(self, tails: np.ndarray) -> np.ndarray:
        """float64 [tails, COUNT]."""
        own = self.scores[tails]
        below = self._rivals.searchsorted(own) + self._unlisted * (self.scores.rest < own)
        through = self._rivals.searchsorted(own, "right") + self._unlisted * (self.scores.rest <= own)
        ranks = len(self._rivals) + self._unlisted - (below + through - 1) / 2
        gaps = own.astype(float) - self._top
        segments = np.clip((gaps - self._spread)[:, None], _KNOTS[:-1], _KNOTS[1:]) - _KNOTS[1:]
        context = np.broadcast_to(self._context, (len(tails), len(self._context)))
        return np.column_stack([segments, -np.log1p(-gaps), -np.log(ranks), np.arcsinh(own), context])


def contests(
    model: Model,
    graph: Graph,
    habits: Habits,
    facts: np.ndarray,
    backwards: bool = False,
    hidden: np.ndarray | None = None,
) -> Iterator[tuple[Contest, np.ndarray]]:
    """The tail queries that judge `facts`, each with the rows that it judges.

    A stored fact is hidden from its own query, unless `hidden` gives each row another fact id, or -1 for none.
    """
    asked, groups = questions(graph, facts, backwards, hidden)
    yield from zip(scored(model, graph, habits, asked, backwards), groups, strict=False)


def questions(
    graph: Graph, facts: np.ndarray, backwards: bool = False, hidden: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """What `contests` asks, as `scored` takes it, and the rows of `facts` that each question judges."""
    keys = np.column_stack([facts[:, 2 * backwards], facts[:, 1], graph.find(facts) if hidden is None else hidden])
    asked, row_of, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    return asked, np.split(np.argsort(row_of.ravel(), kind="stable"), np.cumsum(counts)[:-1])


def scored(model: Model, graph: Graph, habits: Habits, asked: np.ndarray, backwards: bool = False) -> Iterator[Contest]:
    """A contest for each row of `asked`: (entity, stored relation, the id of a fact to hide or -1)."""
    size = batch_size(graph, model.dense)
    for start in range(0, len(asked), size):
        chunk = asked[start : start + size]
        query = Query.of(chunk[:, 0], 2 * chunk[:, 1] + backwards, (np.arange(len(chunk)), chunk[:, 2]))
        for (head, relation, hidden), scores in zip(chunk.tolist(), checked_scores(model, graph, query), strict=True):
            yield Contest(graph, habits, head, relation, hidden, scores, backwards)
