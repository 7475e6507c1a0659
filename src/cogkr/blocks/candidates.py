"""The tails that a score function is put to. It is written once, for each row's own answer and for shared rivals.

Query vectors are [groups, rows, width]. The rows of a group have one relation.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor

from cogkr.kernels.distances import euclidean, l1_norm, manhattan


class Candidates(ABC):
    """Each method gives [groups, rows, candidates]."""

    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        """The candidates with other vectors. `function` may broadcast them against [groups, 1, width]."""
        return type(self)(function(self.vectors))

    @abstractmethod
    def dot(self, queries: Tensor) -> Tensor: ...

    @abstractmethod
    def l1(self, queries: Tensor, paired: bool = False) -> Tensor:
        """The sum of the differences' sizes. If `paired`, the vectors are complex."""

    @abstractmethod
    def l2(self, queries: Tensor, squared: bool = False) -> Tensor: ...

    def distance(self, queries: Tensor, norm: int, paired: bool = False) -> Tensor:
        return self.l1(queries, paired) if norm == 1 else self.l2(queries)


class Own(Candidates):
    """One candidate for each row: [groups, rows, width]."""

    def dot(self, queries: Tensor) -> Tensor:
        return (queries * self.vectors).sum(-1, keepdim=True, dtype=torch.float32)

    def l1(self, queries: Tensor, paired: bool = False) -> Tensor:
        return l1_norm((queries - self.vectors).float(), paired)[..., None]

    def l2(self, queries: Tensor, squared: bool = False) -> Tensor:
        lengths = torch.linalg.vector_norm((queries - self.vectors).float(), dim=-1, keepdim=True)
        return lengths.square() if squared else lengths


class Shared(Candidates):
    """The same candidates for all rows: [candidates, width], or [groups, candidates, width] once projected."""

    def dot(self, queries: Tensor) -> Tensor:
        return (queries @ self.vectors.mT).float()

    def l1(self, queries: Tensor, paired: bool = False) -> Tensor:
        return manhattan(queries, self.vectors, paired)

    def l2(self, queries: Tensor, squared: bool = False) -> Tensor:
        return euclidean(queries, self.vectors, squared)
