"""Lets a model that knows only its own relations answer for a new one, from examples and with no training."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cogkr.blocks.search import short_paths
from cogkr.core.explanation import Evidence, Explanation
from cogkr.core.features import relation_counts
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.ranking import batch_size, checked_scores
from cogkr.core.scores import DenseScores, Row, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph.graph import Graph
from cogkr.kernels.paths import NONE

_PATHS, _RELATIONS = 24, 4  # guesses of each kind that are kept
_STEP = 0.5  # the prior chance that a path goes on
_SOFTEN = 0.6  # a power on the guesses' weights: no single guess is likely to be the whole relation
_LIKENESS = 4.0  # a power on the cosine between a candidate's profile and those of the examples' answers
_TINY = 1e-6
_STORED = -1e4  # the score that a stored answer is given
_BASE = "without the new relation"


def with_relation(graph: Graph, pairs: np.ndarray) -> Graph:
    """The graph with one more relation, whose facts are `pairs` [n, 2]."""
    facts = np.concatenate([graph.facts, np.insert(pairs, 1, graph.num_relations, axis=1)])
    taught = Graph(facts, graph.num_entities, graph.num_relations + 1)
    taught.derived(_BASE, lambda: graph)  # with the indexes that the model has built on it already
    return taught


class _Plan(NamedTuple):
    """Guesses at what the new relation is, and their weights."""

    paths: dict[tuple[int, ...], float]
    steps: dict[int, Any]  # the `_walk` of each relation in those paths
    relations: dict[int, float]
    usual: np.ndarray  # [entities]: that its answers are the examples' own, or any well-connected entity
    likeness: np.ndarray  # [entities]


class Analogy(Model):
    """A mixture of guesses at the new relation, each weighted by the chance that it gives the examples.

    A guess is a path of relations that links an example, followed by a random walk; one of the model's relations,
    answered by the model; or that the answer is the same for every head. The mixture is multiplied by how like the
    examples' answers a candidate is. The new relation is the graph's last, and its facts there are the examples.
    """

    by_example = True

    def __init__(self, model: Model) -> None:
        super().__init__(model.config, model.num_entities, model.num_relations)
        self.model = model

    def stages(self, data: TrainingSet) -> list[Stage]:
        return []

    def _base(self, graph: Graph) -> Graph:
        """The graph without the examples."""
        facts, sizes = graph.facts, (graph.num_entities, self.num_relations)
        return graph.derived(_BASE, lambda: Graph(facts[facts[:, 1] < self.num_relations], *sizes))

    def _plan(self, graph: Graph, relation: int) -> _Plan:
        def plan() -> _Plan:
            pairs = graph.facts[graph.facts[:, 1] == relation >> 1][:, :: -2 if relation & 1 else 2]
            return self._make_plan(self._base(graph), pairs)

        return graph.derived(("plan", self, relation), plan)

    def _make_plan(self, graph: Graph, pairs: np.ndarray) -> _Plan:
        kinds = np.arange(2 * self.num_relations)
        found = [_path_chances(graph, *pair) for pair in pairs.tolist()]
        paths = {
            path: _STEP ** len(path) * _agreement([one.get(path, 0) for one in found]) for one in found for path in one
        }
        given = np.zeros((len(pairs), len(kinds)))
        for row, (head, answer) in enumerate(pairs):
            for part in np.array_split(kinds, len(kinds) // batch_size(graph, self.model.dense) + 1):
                rows = self._chances(graph, np.full(len(part), head), part)
                given[row, part] = [chances[np.array([answer])][0] for chances in rows]
        relations = {int(kind): _agreement(given[:, kind]) / len(kinds) ** 0.5 for kind in kinds}
        paths, relations = _strongest(paths, _PATHS), _strongest(relations, _RELATIONS)

        popularity = graph.degree / max(2 * len(graph), 1)
        usual = popularity * _TINY**_SOFTEN
        for answer in set(pairs[:, 1].tolist()):
            usual[answer] += (popularity[answer] * _agreement(pairs[:, 1] == answer)) ** _SOFTEN
        profiles = relation_counts(graph).log1p()
        profiles = sparse.diags_array(1 / np.sqrt(profiles.power(2).sum(1)).clip(_TINY)) @ profiles
        likeness = (profiles @ profiles[pairs[:, 1]].T).toarray().max(1, initial=0)
        steps = {relation: _walk(graph, relation) for relation in set().union(*paths)}
        return _Plan(paths, steps, relations, usual, likeness**_LIKENESS + _TINY**0.5)

    def _chances(self, graph: Graph, heads: np.ndarray, relations: np.ndarray) -> Iterator[Row]:
        """The model's distribution over the answers that are not stored. The stored ones belong to a one-step path."""
        query = Query.of(heads, relations)
        owners, known = query.known(graph)
        for row, scores in enumerate(checked_scores(self.model, graph, query)):
            stored = known[owners == row]
            entities = scores.entities if (scores.places(stored) >= 0).all() else np.union1d(scores.entities, stored)
            unlisted = scores.size - len(entities)
            logits = np.append(scores[entities], scores.rest if unlisted else -np.inf)
            logits[entities.searchsorted(stored)] = _STORED
            weights = np.exp(logits - logits.max(), dtype=np.float32)
            weights /= weights[:-1].sum() + unlisted * weights[-1]
            yield Row(entities, weights[:-1], weights[-1], scores.size)

    def _guesses(self, graph: Graph, plan: _Plan, heads: np.ndarray) -> dict[Any, Any]:
        """Each guess's weighted chances [batch, entities]: sparse for a path, dense for a relation."""
        guesses: dict[Any, Any] = {}
        for path, weight in plan.paths.items():
            reached = plan.steps[path[0]][heads]
            for relation in path[1:]:
                reached = reached @ plan.steps[relation]
            guesses[path] = weight * reached
        for relation, weight in plan.relations.items():
            guesses[relation] = dense = np.empty((len(heads), graph.num_entities), np.float32)
            for row, chances in zip(dense, self._chances(graph, heads, np.full(len(heads), relation)), strict=True):
                row[:] = weight * chances.rest
                row[chances.entities] = weight * chances.values
        return guesses

    def score(self, graph: Graph, query: Query) -> Scores:
        mixture = np.empty((len(query), graph.num_entities), np.float32)
        for relation in np.unique(query.relations).tolist():
            plan, rows = self._plan(graph, relation), query.relations == relation
            guesses = self._guesses(self._base(graph), plan, query.heads[rows])
            mixture[rows] = (sum(guesses.values()) + plan.usual) * plan.likeness
        mixture[np.arange(len(query)), query.heads] *= _TINY  # walks return to the head, which is rarely the answer
        return DenseScores(np.log(mixture + 1e-30))

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        base, plan = self._base(graph), self._plan(graph, int(query.relations[0]))
        parts = {guess: float(chances[0, answer]) for guess, chances in self._guesses(base, plan, query.heads).items()}
        whole = sum(parts.values()) + plan.usual[answer] + 1e-30
        pieces: dict[tuple[int, ...], Evidence] = {}  # by their facts, as two guesses may lead along one path
        paths = short_paths(base, Query.of(query.heads, 0 * query.heads), answer)
        for guess, part in parts.items():
            if isinstance(guess, tuple):
                padded = guess + (NONE,) * (paths.facts.shape[1] - len(guess))
                taken = paths.facts[(paths.relations == padded).all(1), : len(guess)]
                own = [Evidence(1 / len(taken), facts) for facts in taken[:3]]
            else:
                own = list(self.model.explain(base, Query.of(query.heads, np.array([guess])), answer).evidence[:3])
            for piece in own:
                facts = tuple(graph.find(base.facts[list(piece.facts)]).tolist())
                earlier = pieces.get(facts, Evidence(0, facts, piece.rule))
                pieces[facts] = Evidence(earlier.weight + piece.weight * part / whole, facts, earlier.rule)
        shares = {
            name: sum(part for guess, part in parts.items() if isinstance(guess, kind)) / whole
            for name, kind in (("example paths", tuple), ("like relations", int))
        }
        return Explanation.of("reasoning", pieces.values(), {**shares, "prior": float(plan.usual[answer] / whole)})


def _agreement(chances: Any) -> float:
    """One guess's chance of giving all the examples, as a geometric mean that forgives a miss."""
    chances = np.asarray(chances, float)
    return float(np.exp(np.log(chances + 0.01 * chances.mean() + 1e-30).mean()))


def _strongest(weights: dict[Any, float], count: int) -> dict[Any, float]:
    return {guess: weight**_SOFTEN for guess, weight in sorted(weights.items(), key=lambda item: -item[1])[:count]}


def _path_chances(graph: Graph, head: int, answer: int) -> dict[tuple[int, ...], float]:
    """For each path of relations, the chance that a random walk along it leads from the head to the answer."""
    paths = short_paths(graph, Query.of(np.array([head]), np.zeros(1, int)), answer)
    kinds, which = np.unique(paths.relations, axis=0, return_inverse=True)
    chances = np.bincount(which.ravel(), paths.resource)
    return {tuple(kind[kind >= 0].tolist()): chance for kind, chance in zip(kinds, chances, strict=True)}


def _walk(graph: Graph, relation: int) -> Any:
    """One step of a random walk along a directed relation, as a sparse matrix."""
    sources, targets = graph.facts[graph.facts[:, 1] == relation >> 1].T[:: -2 if relation & 1 else 2]
    chances = 1 / np.bincount(sources)[sources]
    return sparse.csr_array((chances.astype(np.float32), (sources, targets)), (graph.num_entities,) * 2)
