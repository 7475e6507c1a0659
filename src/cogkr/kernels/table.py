"""Rows that several kernels read, and whose gradient they all add into one buffer."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from cogkr.kernels.forms import Fused
from cogkr.kernels.segments import take

_TOKEN = torch.zeros(())


def _aligned(count: int, width: int) -> np.ndarray:
    return torch.empty(count, width).numpy()  # torch aligns to cache lines, and NumPy does not


class _Storage:
    """Kept apart from `Table` so that autograd nodes can hold it without forming a reference cycle."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.size = 0
        self._grad: torch.Tensor | None = None

    @property
    def grad(self) -> torch.Tensor:
        if self._grad is None:
            self._grad = torch.zeros(self.size, self.values.shape[1])
        return self._grad


class Table:
    """A float32 matrix that grows by blocks of rows.

    Were it a plain tensor, each kernel's backward pass would fill a gradient of the whole matrix, for autograd to add
    up. Instead a kernel takes `token` as its input and adds into `storage.grad`; autograd then reaches each block
    only after every kernel that could have read it.
    """

    def __init__(self, capacity: int, width: int) -> None:
        self.storage = _Storage(_aligned(capacity, width))
        self.token = _TOKEN

    @staticmethod
    def of(rows: torch.Tensor) -> Table:
        table = Table(0, rows.shape[1])
        table.append(rows)
        return table

    def __len__(self) -> int:
        return self.storage.size

    def append(self, rows: torch.Tensor) -> None:
        self.token = _Append.run(self.token, rows, self.storage)

    def take(self, rows: np.ndarray) -> torch.Tensor:
        """A copy of some distinct rows."""
        return _Take.run(self.token, rows, self.storage)


class PlainTable:
    """`Table`, for any other device than the CPU."""

    def __init__(self, width: int, device: torch.device) -> None:
        self.rows = torch.empty(0, width, device=device)

    def __len__(self) -> int:
        return len(self.rows)

    def append(self, rows: torch.Tensor) -> None:
        self.rows = torch.cat([self.rows, rows])

    def take(self, rows: np.ndarray) -> torch.Tensor:
        return take(self.rows, rows)


class _Append(Fused):
    @staticmethod
    def forward(ctx: Any, token: torch.Tensor, rows: torch.Tensor, storage: _Storage) -> torch.Tensor:
        start, stop, old = storage.size, storage.size + rows.shape[0], storage.values
        if not len(old):  # a table of one block needs no copy
            storage.values = rows.detach().contiguous().numpy()
        else:
            if stop > len(old):
                storage.values = _aligned(2 * stop, rows.shape[1])
                storage.values[:start] = old[:start]
            storage.values[start:stop] = rows.detach().numpy()
        storage.size = stop
        ctx.storage, ctx.block = storage, slice(start, stop)
        return torch.zeros(())

    @staticmethod
    def backward(ctx: Any, token: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return token, ctx.storage.grad[ctx.block], None


class _Take(Fused):
    @staticmethod
    def forward(ctx: Any, token: torch.Tensor, rows: np.ndarray, storage: _Storage) -> torch.Tensor:
        ctx.rows, ctx.storage = rows, storage
        return torch.from_numpy(storage.values[rows])

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        ctx.storage.grad.numpy()[ctx.rows] += grad.numpy()
        return torch.zeros(()), None, None
