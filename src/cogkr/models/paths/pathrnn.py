"""One recurrent network for the paths of all relations."""

from __future__ import annotations

import copy
import zlib
from dataclasses import dataclass

import numpy as np
import torch

from cogkr.blocks.gradient import Embedding
from cogkr.blocks.ranker import PathRanker, RankerConfig, Reached
from cogkr.blocks.search import group_rows
from cogkr.core.bounds import check_bounds, check_choices
from cogkr.core.model import named_vectors
from cogkr.core.query import Query
from cogkr.graph import Catalog
from cogkr.graph.graph import Graph, ragged_range
from cogkr.kernels.forms import host, put
from cogkr.kernels.paths import NONE
from cogkr.kernels.ragged import best_in_rows, number_distinct
from cogkr.kernels.segments import group_maxima, group_means, group_sums, take

_TYPE_BUCKETS = 4096


@dataclass(frozen=True)
class PathRNNConfig(RankerConfig):
    width: int = 32
    pooling: str = "logsumexp"
    top_k: int = 3
    types: bool = True
    shortlist: int = 256  # candidates that are scored: those that get the most resource
    negatives: int = 16
    learning_rate: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, width=(1, 1024), top_k=(1, 1024), shortlist=(1, 65536))
        check_choices(self, pooling=("logsumexp", "top-k", "mean"))


class TypeSets:
    """Each entity's set of types. Types are hashed by name, so that their vectors do not depend on the catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, numbers = catalog, {frozenset[str](): 0}
        self.set_of = np.zeros(len(catalog.entities) + 1, np.int64)  # the last stands for any later entity
        for name, kinds in catalog.types.items():
            if name in catalog.entity_index:
                self.set_of[catalog.entity_index[name]] = numbers.setdefault(frozenset(kinds), len(numbers))
        names = (kind.encode(errors="replace") for kinds in numbers for kind in sorted(kinds))
        self.buckets = np.array([zlib.crc32(name) % _TYPE_BUCKETS for name in names], np.int64)
        self.offsets = np.cumsum([0, *map(len, numbers)])

    def vectors(self, sets: np.ndarray, table: torch.nn.Module) -> torch.Tensor:
        """The mean vector of each set's types."""
        which, firsts = number_distinct(None, sets, len(self.offsets))
        rows, places = ragged_range(self.offsets[sets[firsts]], self.offsets[sets[firsts] + 1])
        return take(group_means(table(self.buckets[places]), rows, len(firsts)), which)


class PathRNN(PathRanker):
    """Das et al. 2017, "Chains of Reasoning over Entities, Relations, and Text using Recurrent Neural Networks".

    One network, `h = tanh(W h + v_relation + v_types)`, reads each step of a path with the types of the entity that
    it leads to. A path scores `h . v_query`, and an answer pools the scores of its paths.
    """

    name = "path-rnn"
    Config = PathRNNConfig

    def __init__(self, config: PathRNNConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.classifier["steps"] = Embedding(2 * num_relations, config.width, 0.5)
        self.classifier["types"] = Embedding(_TYPE_BUCKETS if config.types else 1, config.width, 0)
        self.classifier["recurrence"] = torch.nn.Linear(config.width, config.width)
        self.classifier["goals"] = Embedding(2 * num_relations, config.width, 0.1)
        self.type_sets: TypeSets | None = None

    def about(self, catalog: Catalog) -> PathRNN:
        held = self.type_sets and self.type_sets.catalog
        if not self.config.types or held is catalog or not (held or catalog.types):
            return self
        model = copy.copy(self)
        model.type_sets = TypeSets(catalog)
        return model

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return named_vectors(None, self.classifier["steps"].get_parameter("weight"))

    def candidates(self, graph: Graph, query: Query) -> Reached:
        found = super().candidates(graph, query)
        return found.only(best_in_rows(found.rows, found.resource, self.config.shortlist))

    def path_scores(self, graph: Graph, found: Reached) -> torch.Tensor:
        """Of each arrival. The network runs once for each distinct path of relations and types."""
        parts, (_, paths, _, _, edges) = self.classifier, found.arrivals
        if self.type_sets:
            set_of = self.type_sets.set_of
            sets = np.where(edges == NONE, 0, set_of[graph.edges.target[edges].clip(max=len(set_of) - 1)])
            which, firsts = group_rows(paths, sets)
        else:
            which, firsts = number_distinct(None, paths, self.table.numel())
        relations = self.table.flatten(0, 1).numpy()[paths[firsts]].astype(np.int64)
        kinds = np.arange(2 * self.num_relations)
        steps, state = parts["steps"](kinds), torch.zeros(len(firsts), self.config.width, device=self.device)
        for step, column in enumerate(relations.T):
            inputs = take(steps, column.clip(0)) + (parts["recurrence"](state) if step else 0)
            if self.type_sets:
                inputs = inputs + self.type_sets.vectors(sets[firsts, step], parts["types"])
            state = torch.where(put(column[:, None] == NONE, state.device), state, inputs.tanh())
        goals = take(parts["goals"](kinds), paths[firsts] // self.config.paths)
        return take((state * goals).sum(1), which)

    def logits(self, graph: Graph, found: Reached) -> tuple[torch.Tensor, torch.Tensor]:
        return pooled(self.path_scores(graph, found), found.owner, len(found.rows), self.config)


def pooled(
    scores: torch.Tensor, owner: np.ndarray, count: int, config: PathRNNConfig
) -> tuple[torch.Tensor, torch.Tensor]:
    """The pooled score of each of `count` candidates, and the softmax weight of each path that counts."""
    top = group_maxima(scores.detach(), owner, count)
    weights = (scores - take(top, owner)).exp()
    if config.pooling == "logsumexp":
        return top + group_sums(weights, owner, count).log(), weights
    counted = torch.ones_like(scores)
    if config.pooling == "top-k":
        order = np.argsort(owner, kind="stable")
        best = order[best_in_rows(owner[order], host(scores)[order], config.top_k)]
        counted = torch.zeros_like(scores).index_fill(0, put(best, scores.device), 1)
    return group_sums(scores * counted, owner, count) / group_sums(counted, owner, count), weights * counted
