"""Methods in which a relation moves the head to near the tail."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cogkr.blocks.candidates import Candidates
from cogkr.blocks.embedder import Embedder, EmbedderConfig
from cogkr.core.bounds import check_bounds
from cogkr.core.stage import TrainingSet
from cogkr.kernels.bilinear import complex_product


@dataclass(frozen=True)
class DistanceConfig(EmbedderConfig):
    margin: float = 4.0
    norm: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, norm=(1, 2))


class TransE(Embedder):
    """Scores `-|head + relation - tail|`, in the L1 or the L2 norm. Bordes et al. 2013."""

    name = "transe"
    Config = DistanceConfig
    scale, widest, rates = 0.05, 256, (0.2, 1.0)

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return head + relation

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        return -tails.distance(asked, self.config.norm, self.paired)


class RotatE(TransE):
    """Scores `-|head * exp(i relation) - tail|` over complex vectors. Sun et al. 2019."""

    name = "rotate"
    paired, widest, rates = True, 512, (0.5, 1.0)

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.relations.weight.uniform_(-math.pi, math.pi)

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        return super().defaults(data, seconds) | {"l2": 0.0 if data.sparse else 0.003}

    def sizes(self, width: int) -> tuple[int, int]:
        return width, width // 2

    def regularised(self, head: Tensor, relation: Tensor, asked: Tensor, tail: Tensor) -> list[Tensor]:
        return [head, tail]

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return complex_product(head, torch.cat([relation.cos(), relation.sin()], -1))


@dataclass(frozen=True)
class ProjectionConfig(EmbedderConfig):
    margin: float = 4.0


class Projection(Embedder):
    """Scores `-|P(head) + translation - P(tail)|^2`. A relation holds its translation, then what defines its P."""

    Config = ProjectionConfig
    group, scale, widest, rates = 64, 0.05, 128, (0.1, 0.3)

    @abstractmethod
    def project(self, entity: Tensor, operator: Tensor) -> Tensor: ...

    def sizes(self, width: int) -> tuple[int, int]:
        return width, 2 * width

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return self.project(head, relation[..., self.width :]) + relation[..., : self.width]

    def projected(self, relation: Tensor, tails: Candidates) -> Candidates:
        return tails.map(lambda tail: self.project(tail, relation[..., self.width :]))

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        return -self.projected(relation, tails).l2(asked, squared=True)


class TransH(Projection):
    """Projects onto a hyperplane: `P(e) = e - (w . e) w`, with a unit normal for each relation. Wang et al. 2014."""

    name = "transh"

    def project(self, entity: Tensor, operator: Tensor) -> Tensor:
        normal = normalize(operator, dim=-1)
        return entity - (entity @ normal.mT) * normal


class TransR(Projection):
    """`P(e) = e M`, with a matrix for each relation. Lin et al. 2015.

    What is stored is `width * (M - I)`, so that M starts as the identity, and moves no faster than the vectors.
    """

    name = "transr"

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.relations.weight[:, self.width :] = 0

    def sizes(self, width: int) -> tuple[int, int]:
        return width, width + width * width

    def project(self, entity: Tensor, operator: Tensor) -> Tensor:
        matrices = operator[:, 0, : self.width**2].unflatten(1, (self.width, self.width))
        return entity @ (matrices / self.width + torch.eye(self.width, device=entity.device))


class TransD(Projection):
    """`P(e) = e + (e_p . e) r_p`: each entity and relation has a second vector, and no matrix. Ji et al. 2015."""

    name = "transd"

    def sizes(self, width: int) -> tuple[int, int]:
        return 2 * width, 2 * width

    def project(self, entity: Tensor, operator: Tensor) -> Tensor:
        meaning, projector = entity.chunk(2, -1)
        return torch.addcmul(meaning, (meaning * projector).sum(-1, keepdim=True), operator)
