"""Methods that can build an entity from words."""

from __future__ import annotations

import copy
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cogkr.blocks.candidates import Candidates
from cogkr.blocks.embedder import Embedder, EmbedderConfig
from cogkr.blocks.words import LONGEST, Texts, Vocabulary
from cogkr.core.bounds import check_bounds, check_choices
from cogkr.core.query import Query
from cogkr.core.stage import Stage, TrainingSet
from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph
from cogkr.kernels.forms import put
from cogkr.kernels.segments import group_sums, take
from cogkr.models.embedding.translation import DistanceConfig


class Textual(Embedder):
    """Holds the texts of a catalog, and a vector for each of `config.vocabulary` words."""

    texts: Texts
    catalog: Catalog | None = None

    def __init__(self, config: Any, num_entities: int, num_relations: int, reads: bool = True) -> None:
        super().__init__(config, num_entities, num_relations)
        self.reads = reads
        self.vocabulary = Vocabulary(config.vocabulary if reads else 1, self.width, self.scale)

    @abstractmethod
    def text(self, catalog: Catalog) -> list[str]:
        """That of each entity."""

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        words = int(np.clip(2 * data.graph.num_entities, 4096, 200_000))
        return super().defaults(data, seconds) | {"vocabulary": words, "negatives": 512}

    def about(self, catalog: Catalog) -> Self:
        if catalog is self.catalog or not self.reads:
            return self
        other = copy.copy(self)
        other.catalog, other.texts, other._table = catalog, Texts.of(self.text(catalog)), None
        return other

    def stages(self, data: TrainingSet) -> list[Stage]:
        if self.reads:
            self.vocabulary.fill(self.texts.take(np.flatnonzero(data.graph.degree))[1])
        return super().stages(data)

    def knows(self, entities: np.ndarray) -> np.ndarray:
        return super().knows(entities) | (self.reads and np.diff(self.vocabulary.read(self.texts, entities)[0]) > 0)


@dataclass(frozen=True)
class NTNConfig(EmbedderConfig):
    optimizer: str = "adam"
    slices: int = 4
    words: bool = False  # whether an entity is the mean of its name's words
    vocabulary: int = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, width=(2, 1024), slices=(1, 16), vocabulary=(1, 1e7))


class NTN(Textual):
    """Scores `u . tanh(head' W tail + V [head; tail] + b)`, where W has several slices. Socher et al. 2013.

    For each slice, a relation holds a matrix over `[head; 1]` and `[tail; 1]`, which is W, V and b together; then u.
    """

    name = "ntn"
    Config = NTNConfig
    group, scale, widest, rates = 32, 0.1, 64, (0.01, 0.01)

    def __init__(self, config: NTNConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations, config.words)
        self.relations.weight[:, -config.slices :] = 2

    def sizes(self, width: int) -> tuple[int, int]:
        return 1 if self.config.words else width, self.config.slices * ((width + 1) ** 2 + 1)

    def regularised(self, head: Tensor, relation: Tensor, asked: Tensor, tail: Tensor) -> list[Tensor]:
        return [head, tail]

    def text(self, catalog: Catalog) -> list[str]:
        return [catalog.labels.get(name, name) for name in catalog.entities]

    def encode(self, graph: Graph, entities: np.ndarray, query: Query | None = None) -> Tensor:
        return (
            self.vocabulary.mean(*self.vocabulary.read(self.texts, entities)) if self.reads else self.entities(entities)
        )

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        tensor = relation[:, 0, : -self.config.slices].unflatten(1, (self.width + 1, -1))
        return (nn.functional.pad(head, (0, 1), value=1) @ tensor).unflatten(-1, (self.config.slices, -1))

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        slices = zip(asked.unbind(-2), relation[..., -self.config.slices :].split(1, -1), strict=True)
        return sum((u * (tails.dot(row[..., :-1]) + row[..., -1:]).tanh_() for row, u in slices), torch.zeros(()))


@dataclass(frozen=True)
class DKRLConfig(DistanceConfig):
    batch_size: int = 512
    encoder: str = "cbow"
    vocabulary: int = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, vocabulary=(1, 1e7))
        check_choices(self, encoder=("cbow", "cnn"))


class DKRL(Textual):
    """TransE's energy, summed over both ends as their structure and as their description. Xie et al. 2016.

    An entity that lacks either of its two vectors has the other in its place.
    """

    name = "dkrl"
    Config = DKRLConfig
    scale, widest, rates = 0.05, 128, (0.1, 0.3)
    linked: Tensor

    def __init__(self, config: DKRLConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.register_buffer("linked", torch.zeros(num_entities + 1, dtype=torch.bool))  # the last is any new entity
        layers = 2 * (config.encoder == "cnn")
        self.convolutions = nn.ModuleList(nn.Linear(2 * self.width, self.width) for _ in range(layers))

    def text(self, catalog: Catalog) -> list[str]:
        if not catalog.descriptions:
            raise CogKRError("dkrl needs descriptions of the entities, and the data has none; give --descriptions FILE")
        return [catalog.descriptions.get(name, "") for name in catalog.entities]

    def stages(self, data: TrainingSet) -> list[Stage]:
        self.linked[:-1] = torch.from_numpy(data.graph.degree > 0)
        return super().stages(data)

    def _convolved(self, offsets: np.ndarray, words: np.ndarray) -> Tensor:
        """Windows of two words, the greatest of each four, windows of two again, and the mean."""
        used = np.arange(LONGEST) < np.diff(offsets)[:, None]
        kinds, items = np.unique(words, return_inverse=True)
        vectors, present = take(self.vocabulary.vectors(kinds), items), put(used, self.device)
        hidden = group_sums(vectors, np.flatnonzero(used), used.size).unflatten(0, used.shape)
        for layer, pooled in zip(self.convolutions, (4, 1), strict=True):
            windows = torch.cat([hidden, nn.functional.pad(hidden[:, 1:], (0, 0, 0, 1))], -1)
            hidden = layer(windows).masked_fill(~present[..., None], -1e4).unflatten(1, (-1, pooled)).amax(2)
            present = present[:, ::pooled]
            hidden = hidden.tanh() * present[..., None]
        return hidden.float().sum(1) / present.sum(1, keepdim=True).clamp(min=1)

    def encode(self, graph: Graph, entities: np.ndarray, query: Query | None = None) -> Tensor:
        offsets, words = self.vocabulary.read(self.texts, entities)
        described = (self._convolved if self.convolutions else self.vocabulary.mean)(offsets, words)
        structure, linked = (
            self.entities(entities),
            put(self.linked.numpy()[entities.clip(max=self.num_entities)], self.device),
        )
        has_words = put(np.diff(offsets) > 0, self.device)
        return torch.cat(
            [structure.where(linked[:, None], described), described.where(has_words[:, None], structure)], 1
        )

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return head + relation.repeat(1, 1, 2)

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        ends = [type(tails)(half) for half in tails.vectors.chunk(2, -1)]
        energies = (end.distance(start, self.config.norm) for start in asked.chunk(2, -1) for end in ends)
        return -sum(energies, torch.zeros(()))
