"""Methods whose score is linear in the head and in the tail."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout

from cogkr.blocks.embedder import Embedder, EmbedderConfig
from cogkr.core.bounds import check_bounds
from cogkr.core.stage import TrainingSet
from cogkr.kernels.bilinear import complex_product


@dataclass(frozen=True)
class DistMultConfig(EmbedderConfig):
    relation_loss: float = 0.0  # the weight of predicting the relation from the pair

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, relation_loss=(0, 100))


class DistMult(Embedder):
    """Scores `sum(head * relation * tail)`. Yang et al. 2015.

    N3 and inverse relations are from Lacroix et al. 2018, and the relation loss from Chen et al. 2021.
    """

    name = "distmult"
    Config = DistMultConfig
    n3, rates = 1.0, (0.1, 0.3)

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        return super().defaults(data, seconds) | {"relation_loss": 0.0 if data.sparse else 0.5}

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return head * relation

    def pair(self, head: Tensor, tail: Tensor) -> Tensor:
        return head * tail


class ComplEx(DistMult):
    """Scores `Re(sum(head * relation * conj(tail)))`. Trouillon et al. 2016."""

    name = "complex"
    paired = True

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return complex_product(head, relation)

    def pair(self, head: Tensor, tail: Tensor) -> Tensor:
        return complex_product(head, tail, conjugate=True)


class Rescal(Embedder):
    """Scores `head' M tail`, with a matrix for each relation. Nickel et al. 2011."""

    name = "rescal"
    group, scale, widest, n3 = 16, 0.01, 128, 0.5

    def sizes(self, width: int) -> tuple[int, int]:
        return width, width * width

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return head @ relation.view(-1, self.width, self.width)


@dataclass(frozen=True)
class TuckERConfig(EmbedderConfig):
    relation_width: int = 64
    dropout: float = 0.3  # of the head

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, width=(2, 1024), batch_size=(2, 16384), relation_width=(1, 512), dropout=(0, 0.9))


class TuckER(Embedder):
    """Scores `head' (core . relation) tail`, with batch norm before and after the product. Balazevic et al. 2019."""

    name = "tucker"
    Config = TuckERConfig
    group, scale, widest, l2 = 16, 0.005, 192, 0.35

    def __init__(self, config: TuckERConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.relations.weight.mul_(10)
        self.core = torch.nn.Parameter(0.3 * torch.randn(self.relations.weight.shape[1], self.width**2))
        self.before, self.after = (torch.nn.BatchNorm1d(self.width) for _ in range(2))
        self.after.weight.data.fill_(0.3)
        self.eval()

    def sizes(self, width: int) -> tuple[int, int]:
        return width, -(-self.config.relation_width // 32) * 32

    def regularised(self, head: Tensor, relation: Tensor, asked: Tensor, tail: Tensor) -> list[Tensor]:
        return [asked, tail]  # batch norm would undo a penalty on the head and the relation

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        matrices = (relation[:, 0] @ self.core).view(-1, self.width, self.width)
        turned = (
            dropout(self.before(head.flatten(0, 1)), self.config.dropout, self.training).view(head.shape) @ matrices
        )
        return self.after(turned.flatten(0, 1).float()).view(head.shape)
