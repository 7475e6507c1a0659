"""What the single-step methods share: tables of vectors, scoring against all entities, and training."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from cogkr.blocks.candidates import Candidates, Own, Shared
from cogkr.blocks.folds import Folds
from cogkr.blocks.gradient import Embedding, GradientStage, training_dtype
from cogkr.blocks.losses import LOSSES, SAMPLERS, Rivals, contrast
from cogkr.blocks.search import linking_paths
from cogkr.core.bounds import check_bounds, check_choices
from cogkr.core.devices import seeded
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model, named_vectors
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Catalog, Graph
from cogkr.kernels.bilinear import penalty
from cogkr.kernels.forms import host, put
from cogkr.kernels.simd import WIDE

_PRODUCTS_A_SECOND = 1e11  # of width x rivals x queries, on two cores
_MAX_FLOATS = 1 << 25  # training holds about six copies of a table
_RATES = {"adagrad": 0.1, "adam": 0.01}
_TABLES = ("entities", "relations")


@dataclass(frozen=True)
class EmbedderConfig:
    width: int = 256  # floats in an entity's vector, rounded up to a multiple of 32
    negatives: int = 1024  # entities that a batch shares as rivals
    sampler: str = "uniform"
    batch_size: int = 1024
    loss: str = "softmax"
    margin: float = 0.0  # of every loss but the softmax
    optimizer: str = "adagrad"
    learning_rate: float = 0.1
    n3: float = 0.0
    l2: float = 0.0
    epochs: float = 50.0  # at most

    def __post_init__(self) -> None:
        check_bounds(self, width=(2, 8192), negatives=(1, 65536), batch_size=(1, 16384), learning_rate=(1e-8, 10))
        check_bounds(self, margin=(0, 1000), n3=(0, 10), l2=(0, 10), epochs=(0.01, 1e4))
        check_choices(self, loss=LOSSES, sampler=SAMPLERS, optimizer=tuple(_RATES))


class Embedder(Model):
    """A score function over vectors. A subclass gives `ask`, and `match` unless that is a dot product.

    Each relation and its inverse have a vector of their own. Tensors are [groups, rows, width], where the rows of a
    group share their relation, so that what is derived from a relation is derived once.
    """

    Config: ClassVar[type] = EmbedderConfig
    group: ClassVar[int] = 1
    """Rows in a group, in training."""
    paired: ClassVar[bool] = False
    """Whether vectors are complex."""
    scale: ClassVar[float] = 1e-3
    """The deviation of the initial weights."""
    widest: ClassVar[int] = 2048
    """The most floats that it is given by default."""
    n3: ClassVar[float] = 0.0
    l2: ClassVar[float] = 0.0
    """Its default weights of the two penalties, as shares of the N3 that suits ComplEx."""
    rates: ClassVar[tuple[float, float]] = (0.1, 0.1)
    """Its default learning rate on a dense graph, and on a sparse one."""

    @classmethod
    def configured(cls, data: TrainingSet, seconds: float, settings: Mapping[str, Any]) -> Any:
        """`rates` suit a method's own optimiser, loss and norm. With others, it gets the optimiser's usual rate."""
        config, own = super().configured(data, seconds, settings), cls.Config()
        changed = any(getattr(config, key, 0) != getattr(own, key, 0) for key in ("optimizer", "loss", "norm"))
        if changed and "learning_rate" not in settings:
            return replace(config, learning_rate=_RATES[config.optimizer])
        return config

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.width = -(-config.width // WIDE) * WIDE
        entity, relation = self.sizes(self.width)
        self.entities = Embedding(num_entities, entity, self.scale)
        self.relations = Embedding(2 * num_relations, relation, self.scale)
        self._table: tuple[Graph, Tensor] | None = None
        self.training = False

    def sizes(self, width: int) -> tuple[int, int]:
        """The floats of an entity, and of a relation."""
        return width, width

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        """As wide as time and memory allow. Penalties grow with the entities, as there is more to overfit."""
        entities = data.graph.num_entities
        # An epoch of a sparse graph teaches little.
        sampler, epochs = ("uniform", 80) if data.sparse else ("degree", 20)
        products = epochs * 2 * len(data.graph) * (min(EmbedderConfig.negatives, entities) + 1024)
        width = min(seconds * _PRODUCTS_A_SECOND / max(products, 1), _MAX_FLOATS / entities, 8 * entities**0.5 + 128)
        weight = min(4e-4 * entities**0.5, 0.1)
        return {
            "width": int(np.clip(width // 64 * 64, 32, cls.widest)),
            "sampler": sampler,
            "epochs": 4.0 * epochs,
            "n3": round(cls.n3 * weight, 4),
            "l2": round(cls.l2 * weight, 4),
            "learning_rate": cls.rates[data.sparse],
        }

    def batch_floats(self, graph: Graph) -> float:
        """The scores of the rivals, and each row's vectors with their gradients."""
        rivals = min(self.config.negatives, graph.num_entities)
        return self.config.batch_size * (rivals + 6 * self.width + 2 * self.relations.weight.shape[1] / self.group)

    @abstractmethod
    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        """All that does not depend on the tail. `relation` is [groups, 1, floats]."""

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        """The scores [groups, rows, candidates]."""
        return tails.dot(asked)

    def pair(self, head: Tensor, tail: Tensor) -> Tensor:
        """For a method with a `relation_loss`: the vector whose product with a relation's scores that relation."""
        raise NotImplementedError

    def regularised(self, head: Tensor, relation: Tensor, asked: Tensor, tail: Tensor) -> list[Tensor]:
        """The factors that N3 and L2 penalise. 32 divides their widths."""
        return [head, relation, tail]

    def encode(self, graph: Graph, entities: np.ndarray, query: Query | None = None) -> Tensor:
        """The vectors [n, floats] of `entities`, each as the same row of `query` sees it."""
        return self.entities(entities)

    def table(self, graph: Graph) -> Tensor:
        """The vectors of all the graph's entities, kept until the weights or the graph change."""
        if type(self).encode is Embedder.encode and graph.num_entities == self.num_entities:
            return self.entities.weight
        if not self._table or self._table[0] is not graph:
            parts = np.array_split(np.arange(graph.num_entities), -(-graph.num_entities // 2048))
            self._table = graph, torch.cat([self.encode(graph, part) for part in parts])
        return self._table[1]

    def train(self, mode: bool = True) -> Embedder:
        self._table = None
        return super().train(mode)

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        self._table = None
        return super()._apply(*arguments, **options)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._table = None
        super()._load_from_state_dict(*arguments)

    def knows(self, entities: np.ndarray) -> np.ndarray:
        return entities < self.num_entities

    def auditor(self, catalog: Catalog) -> Model:
        return Folds(self, catalog)

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [Contrasting(self, data)]

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        """An entity that the model does not know comes last as an answer, and as a head gives a tie of all."""
        self.check(graph, query)
        heads, tails = self.encode(graph, query.heads, query), Shared(self.table(graph))

        def scored(head: Tensor, relations: np.ndarray) -> Tensor:
            relation = self.relations(relations)[:, None]
            return self.match(self.ask(head, relation), relation, tails).flatten(0, 1)

        if self.group == 1:
            scores = host(scored(heads[:, None], query.relations))
        else:
            parts = heads.new_empty(len(query), graph.num_entities)
            for relation in np.unique(query.relations)[:, None]:
                rows = put(np.flatnonzero(query.relations == relation), heads.device)
                parts.index_copy_(0, rows, scored(heads[None, rows], relation))
            scores = host(parts)
        new = np.arange(self.num_entities, graph.num_entities)
        if len(unknown := new[~self.knows(new)]):
            scores[:, unknown] = scores.min(1, keepdims=True) - 1
            scores[np.isin(query.heads, unknown)] = 0
        return DenseScores(scores)

    @torch.no_grad()
    def score_triples(self, graph: Graph, triples: np.ndarray, query: Query | None = None) -> np.ndarray:
        """The score of each directed triple, at a cost that does not depend on the number of entities."""
        head, tail = (self.encode(graph, ends, query)[:, None] for ends in (triples[:, 0], triples[:, 2]))
        relation = self.relations(triples[:, 1])[:, None]
        return host(self.match(self.ask(head, relation), relation, Own(tail)).flatten())

    @torch.no_grad()
    def score_relations(self, graph: Graph, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """At a cost that does not depend on the number of entities. An entity that is not known gives a tie of all."""
        head, tail = (self.encode(graph, ends).unsqueeze(int(self.group == 1)) for ends in (heads, tails))
        if self.learns_relations:
            scores = Shared(self.relations.weight[::2]).dot(self.pair(head, tail)).flatten(0, 1)
        else:
            kinds = (relation.expand(len(head), 1, -1) for relation in self.relations.weight[::2])
            scores = torch.stack([self.match(self.ask(head, kind), kind, Own(tail)).flatten() for kind in kinds], 1)
        return host(scores) * (self.knows(heads) & self.knows(tails))[:, None]

    @torch.no_grad()
    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return named_vectors(self.table(graph), self.relations.weight)

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        return linking_paths(graph, query, answer)

    def arrays(self) -> dict[str, np.ndarray]:
        return _as_stored(super().arrays())

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(_as_held(arrays))


def _as_stored(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The model file calls the two tables by their plain names."""
    names = {f"{table}.weight": table for table in _TABLES}
    return {names.get(key, key): value for key, value in arrays.items()}


def _as_held(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {key + ".weight" * (key in _TABLES): value for key, value in arrays.items()}


class Contrasting(GradientStage):
    """Sets each fact of a batch against the rivals that the batch shares."""

    name = "embedding"
    summed = True
    model: Embedder

    def __init__(self, model: Embedder, data: TrainingSet) -> None:
        config = model.config
        # Every fact shapes the vectors, so no relation is favoured.
        super().__init__(model, replace(data, targets=()), config.learning_rate, adagrad=config.optimizer == "adagrad")
        self.max_steps = max(1000, int(config.epochs * self.data.epoch) // config.batch_size)
        self.dtype = training_dtype(model.device)

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        self.model.train()
        try:
            loss, size = super().step(rng, progress)
        finally:
            self.model.eval()
        return loss / size, size

    def batch(self, rng: np.random.Generator) -> np.ndarray:
        """Directed triples [groups, rows, 3]. Every fact is as likely as any other."""
        graph, size = self.data.graph, self.model.config.batch_size
        rows = min(self.model.group, size)
        first = self.data.sample(rng, size // rows)
        if rows == 1:
            return first[:, None]
        kinds = first[:, 1:2]
        facts = graph.facts[graph.drawn(rng, (kinds >> 1).repeat(rows, 1))]
        triples = np.where(kinds[..., None] & 1, facts[..., ::-1], facts).astype(np.int64)
        triples[..., 1] = kinds
        return triples

    def loss(self, rng: np.random.Generator) -> tuple[Tensor, int]:
        """Summed over the batch."""
        triples, config = self.batch(rng), self.model.config
        triples = triples[self.own_part(len(triples))]
        rivals = Rivals.drawn(rng, self.data.graph, config.negatives, config.sampler)
        dropout = seeded(int(rng.integers(2**63)), self.model.device)
        with dropout, torch.autocast("cpu", enabled=self.dtype == torch.bfloat16):
            return self.loss_of(triples, rivals, rng), triples[..., 0].size

    def hiding(self, triples: np.ndarray) -> Query | None:
        """What each row may not see, for a method that reads the graph."""
        return None

    def loss_of(self, triples: np.ndarray, rivals: Rivals, rng: np.random.Generator) -> Tensor:
        model, config, graph = self.model, self.model.config, self.data.graph
        heads, relations, answers = triples.reshape(-1, 3).T
        query = self.hiding(triples.reshape(-1, 3))
        head, tail = (model.encode(graph, ends, query).unflatten(0, triples.shape[:2]) for ends in (heads, answers))
        relation = model.relations(triples[:, 0, 1])[:, None]
        asked = model.ask(head, relation)
        own = model.match(asked, relation, Own(tail)).flatten()
        others = model.match(asked, relation, Shared(model.encode(graph, rivals.ids))).flatten(0, 1)
        loss = contrast(own, others, answers, rivals, config.loss, config.margin)
        if weight := getattr(config, "relation_loss", 0):
            kinds, pair = Rivals.of(np.arange(2 * model.num_relations)), model.pair(head, tail)
            others = Shared(model.relations(kinds.ids)).dot(pair).flatten(0, 1)
            loss = loss + weight * contrast(Own(relation).dot(pair).flatten(), others, relations, kinds)
        for factor in model.regularised(head, relation, asked, tail) if config.n3 or config.l2 else ():
            uses = triples.shape[1] / factor.shape[1]
            loss = loss + penalty(factor, model.paired, config.n3 * uses, config.l2 * uses)
        return loss

    def arrays(self) -> dict[str, np.ndarray]:
        return _as_stored(super().arrays())

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(_as_held(arrays))
