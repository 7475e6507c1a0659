"""Methods that keep a few relation paths for each relation, and judge an answer by the paths that lead to it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from cogkr.blocks.gradient import Embedding, GradientStage
from cogkr.blocks.search import path_explanation, reached_scores, sight
from cogkr.blocks.tally import PathSearch, Tally
from cogkr.core.bounds import check_array, check_bounds
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.scores import Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.forms import host, put
from cogkr.kernels.lookups import stored_answers
from cogkr.kernels.paths import NONE, Arrivals, allocate
from cogkr.kernels.ragged import number_distinct
from cogkr.kernels.segments import group_sums, take

_BIAS = -4.0  # where each relation's starts
_ROWS = 32  # scored at once: a row may have a million arrivals


@dataclass(frozen=True)
class RankerConfig:
    hops: int = 3
    paths: int = 200  # for each relation and direction
    floor: float = 5e-4  # the least resource that an edge carries
    negatives: int = 32
    batch_size: int = 64
    learning_rate: float = 0.15
    l2: float = 1e-5
    epochs: float = 20.0  # at most

    def __post_init__(self) -> None:
        check_bounds(self, hops=(1, 6), paths=(1, 5000), floor=(1e-6, 1), negatives=(1, 4096), batch_size=(1, 4096))
        check_bounds(self, learning_rate=(1e-8, 10), l2=(0, 100), epochs=(0.01, 1e4))


class Reached(NamedTuple):
    """Distinct (row, end) pairs, by row, with the arrivals at them. `owner` is each arrival's candidate."""

    rows: np.ndarray
    ends: np.ndarray
    arrivals: Arrivals
    owner: np.ndarray

    @property
    def resource(self) -> np.ndarray:
        return np.bincount(self.owner, self.arrivals.resource, len(self.rows))

    def only(self, chosen: np.ndarray) -> Reached:
        """Those at the rising places `chosen`."""
        number = np.full(len(self.rows), NONE)
        number[chosen] = np.arange(len(chosen))
        kept = np.flatnonzero((number >= 0)[self.owner])
        arrivals = Arrivals(*(column[kept] for column in self.arrivals))
        return Reached(self.rows[chosen], self.ends[chosen], arrivals, number[self.owner[kept]])


class PathRanker(Model):
    """An answer scores `log sigmoid(bias[relation] + logits)`. Entities that no kept path leads to tie."""

    table: torch.Tensor

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        shape = (2 * num_relations, config.paths, config.hops)
        self.register_buffer("table", torch.full(shape, NONE, dtype=torch.int32))
        self.classifier = torch.nn.ModuleDict({"bias": Embedding(2 * num_relations, 1, 0)})

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        return {"hops": 4} if data.sparse else {}

    @abstractmethod
    def logits(self, graph: Graph, found: Reached) -> tuple[torch.Tensor, torch.Tensor]:
        """Of each candidate, and what each arrival gives to that. All that is learned is in `classifier`."""

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [
            PathSearch(self, data, self.keep, known=self.has_paths),
            Classifying(self, data, self.config.learning_rate),
        ]

    @property
    def has_paths(self) -> bool:
        return bool((self.table != NONE).any())

    def keep(self, tally: Tally) -> None:
        """Take the best paths. A model that is trained further keeps its own, which its weights belong to."""
        if not self.has_paths:
            self.table.copy_(torch.from_numpy(tally.table(2 * self.num_relations, self.config.paths)))

    def paths_used(self, relation: int) -> int:
        """For a directed relation."""
        return int((self.table[relation, :, 0] != NONE).sum())

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_array("table", arrays["table"], np.int32, self.table.shape, (NONE, 2 * self.num_relations - 1))
        super().restore(arrays)

    def candidates(self, graph: Graph, query: Query) -> Reached:
        self.check(graph, query)
        arrivals = allocate(sight(graph, query), self.table.numpy(), self.config.floor)
        owner, firsts = number_distinct(arrivals.row, arrivals.end, graph.num_entities)
        return Reached(arrivals.row[firsts], arrivals.end[firsts], arrivals, owner)

    def biased_logits(self, graph: Graph, relations: np.ndarray, found: Reached) -> torch.Tensor:
        return take(self.classifier["bias"](relations)[:, 0] + _BIAS, found.rows) + self.logits(graph, found)[0]

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        parts = []
        for start, part in query.in_parts(_ROWS):
            found = self.candidates(graph, part)
            logits = self.biased_logits(graph, part.relations, found)
            parts.append((found.rows + start, found.ends, host(logsigmoid(logits))))
        return reached_scores(graph, query, parts)

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """One way along each path that speaks for the answer, weighted by what the path gives to its logit."""
        found = self.candidates(graph, query)
        found = found.only(np.flatnonzero(found.ends == answer))
        edges = found.arrivals.edges
        facts = np.where(edges == NONE, NONE, graph.edges.fact[edges])
        return path_explanation(facts, host(self.logits(graph, found)[1]))


class LinearRanker(PathRanker):
    """The logit is a weighted sum of features, one for each path."""

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.classifier["weights"] = Embedding(2 * num_relations, config.paths, 0)

    @abstractmethod
    def features(self, resource: np.ndarray) -> np.ndarray:
        """A path's feature, from the resource that it brings."""

    def asked(self, found: Reached) -> tuple[np.ndarray, np.ndarray]:
        """The distinct relations that are asked, and each arrival's place in a table [those relations, paths]."""
        relations, paths = np.divmod(found.arrivals.path, self.config.paths)
        which, firsts = number_distinct(None, relations, 2 * self.num_relations)
        return relations[firsts], which * self.config.paths + paths

    def logits(self, graph: Graph, found: Reached) -> tuple[torch.Tensor, torch.Tensor]:
        relations, places = self.asked(found)
        weights = take(self.classifier["weights"](relations).flatten(), places)
        parts = weights * put(self.features(found.arrivals.resource), weights.device)
        return group_sums(parts, found.owner, len(found.rows)), parts


class Classifying(GradientStage):
    """Logistic regression: a query's answer against others that its paths reach, half of them drawn by resource."""

    name = "path classifier"
    model: PathRanker

    def __init__(self, model: PathRanker, data: TrainingSet, learning_rate: float) -> None:
        config, trained = model.config, torch.nn.ModuleDict({"classifier": model.classifier})
        super().__init__(model, data, learning_rate, l2=config.l2, trained=trained)
        self.max_steps = max(500, int(config.epochs * data.epoch) // config.batch_size)

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        config, graph, (triples, query) = self.model.config, self.data.graph, self.own_batch(rng)
        found = self.model.candidates(graph, query)
        right = found.ends == triples[found.rows, 2]
        usable = ~stored_answers(sight(graph, query), found.rows, found.ends)
        shares = (
            part / np.bincount(found.rows, part).clip(1e-30)[found.rows] for part in (found.resource * usable, usable)
        )
        chances = np.minimum(config.negatives / 2 * np.add(*shares), 1)
        chosen = np.flatnonzero(usable & (right | (rng.random(len(right)) < chances)))
        logits = self.model.biased_logits(graph, query.relations, found.only(chosen))
        logits = logits - put(chances[chosen], logits.device).float().log()  # as if every wrong answer had been kept
        loss = binary_cross_entropy_with_logits(logits, put(right[chosen], logits.device).float(), reduction="sum")
        return loss / len(query), len(query)
