"""Training by gradient descent: embeddings with row-wise updates, and the stage that runs Adam."""

from __future__ import annotations

import ctypes
import math
import platform
from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
import torch

from cogkr.blocks.pooling import Rows, pool
from cogkr.core import world
from cogkr.core.bounds import check_array
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.stage import Stage, TrainingSet
from cogkr.kernels.forms import host, put
from cogkr.kernels.optimizer import adagrad_rows, adam_rows

_BETAS = (0.9, 0.999)
_WARMUP_STEPS = 30


def training_dtype(device: torch.device) -> torch.dtype:
    """The type for matrix products in training: bfloat16 on a CPU that has it. Scoring is always float32."""
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def reuse_freed_memory() -> None:
    """Keep glibc from handing large temporaries back to the system, which costs a page fault for every 4 kB reused."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 28)


class Embedding(torch.nn.Module):
    """Vectors whose gradient and update cost only as much as the rows that a batch took."""

    def __init__(self, count: int, width: int, scale: float) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.empty(count, width).normal_(std=scale), requires_grad=False)
        self._taken: list[tuple[np.ndarray | torch.Tensor, torch.Tensor]] = []

    def forward(self, ids: np.ndarray | torch.Tensor) -> torch.Tensor:
        """The vectors [n, width] of `ids`. An id past the last is an entity new to the model, and gets zeros."""
        weight = self.weight
        new, device = ids >= weight.shape[0], weight.device
        if isinstance(new, torch.Tensor) or new.any():  # asking a device would wait for it
            rows = weight.index_select(0, put(ids * ~new, device)).masked_fill_(put(new, device)[:, None], 0)
        else:
            rows = weight.index_select(0, put(np.ascontiguousarray(ids), device))
        if torch.is_grad_enabled():
            self._taken.append((ids, rows.requires_grad_()))
        return rows

    def take_gradient(self) -> tuple[np.ndarray, torch.Tensor]:
        """The (ids, gradients) of the rows taken since the last call. An id may repeat."""
        taken, self._taken = self._taken, []
        ids = [host(ids) if isinstance(ids, torch.Tensor) else ids for ids, rows in taken if rows.grad is not None]
        grads = [rows.grad for _, rows in taken if rows.grad is not None]
        return np.concatenate([np.empty(0, np.int64), *ids]), torch.cat([self.weight[:0], *grads])


class GradientStage(Stage):
    """Adam on `loss`, with a short warm-up and a learning rate that falls linearly to zero.

    `l2` penalises the embedding rows that a batch took; `weight_decay` shrinks all other weights, as in AdamW.
    A batch's gradient is scaled down until its norm over those other weights is within `clip`.
    `trained` is the part of the model to update, if not all of it. With `adagrad`, that optimiser takes Adam's place,
    with no penalties, at a rate that falls over the second half.

    Several processes all draw the same batch. A loss that keeps only its `own_part` has its gradients pooled.
    """

    summed = False
    """Whether the loss is a sum over its rows, and not their mean."""

    def __init__(
        self,
        model: Model,
        data: TrainingSet,
        learning_rate: float,
        weight_decay: float = 0.0,
        l2: float = 0.0,
        clip: float | None = None,
        trained: torch.nn.Module | None = None,
        adagrad: bool = False,
    ) -> None:
        reuse_freed_memory()
        self.model, self.data = model, data
        self.learning_rate, self.weight_decay, self.l2 = learning_rate, weight_decay, l2
        self.clip, self.adagrad = clip, adagrad
        self.parameters = dict((trained or model).named_parameters())
        self.embeddings = {f"{key}.weight": part for key, part in model.named_modules() if isinstance(part, Embedding)}
        kept = () if adagrad else (2,)
        self.moments = {
            key: put(np.zeros((*kept, *value.shape), np.float32), value.device)
            for key, value in self.parameters.items()
        }
        self.updates = 0
        self._parts = 1, 1  # the rows of the batch that this process took, and all its rows

    @abstractmethod
    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        """The loss of one random batch, and how many queries it held."""

    def own_part(self, count: int) -> slice:
        """The rows of a batch that this process works on: all of them, if there are too few to go round."""
        part = world.part(count) if count >= world.size() else slice(0, count)
        self._parts = part.stop - part.start, count
        return part

    def own_batch(self, rng: np.random.Generator, evenly: bool = False) -> tuple[np.ndarray, Query]:
        """This process's part of a random batch of `batch_size` triples, and their queries."""
        triples = self.data.sample(rng, self.model.config.batch_size, evenly=evenly)
        triples = triples[self.own_part(len(triples))]
        return triples, self.data.query(triples, self.data.graph)

    def _gradients(self, rng: np.random.Generator) -> tuple[torch.Tensor, int, dict[str, Rows]]:
        """Of a whole batch: its loss, its queries and each embedding's rows. Other weights have their `grad`."""
        loss, queries = self.loss(rng)
        own, whole = self._parts
        if own < whole and not self.summed:
            loss = loss * (own / whole)
        loss.backward()
        tables = {key: part.take_gradient() for key, part in self.embeddings.items() if key in self.parameters}
        if own < whole:
            dense = [parameter for key, parameter in self.parameters.items() if key not in tables]
            loss, tables = pool(loss, dense, tables)
        return loss, queries * whole // own, tables

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        loss, queries, tables = self._gradients(rng)
        self.updates += 1
        rate = self.learning_rate * min(1 - progress, self.updates / _WARMUP_STEPS)
        unbiased = rate * math.sqrt(1 - _BETAS[1] ** self.updates) / (1 - _BETAS[0] ** self.updates)
        dense = [parameter.grad for parameter in self.parameters.values() if parameter.grad is not None]
        scale = self.clip / max(torch.nn.utils.get_total_norm(dense).item(), self.clip) if self.clip else 1
        for key, parameter in self.parameters.items():
            weights = parameter.detach().view(-1, parameter.shape[-1])
            if key in tables:
                ids, grad = tables[key]
            elif parameter.grad is None:
                continue
            else:
                ids, grad, parameter.grad = None, parameter.grad.contiguous(), None
            grads, moments = grad.view(-1, weights.shape[1]), self.moments[key].view(-1, *weights.shape)
            if self.adagrad:
                adagrad_rows(ids, grads, weights, moments[0], self.learning_rate * min(1.0, 2 * (1 - progress)))
                continue
            penalties = (1, self.l2) if key in self.embeddings else (1 - rate * self.weight_decay, 0)
            adam_rows(ids, grads, weights, moments, [unbiased, *penalties, *_BETAS, scale])
        return loss.item(), queries

    def arrays(self) -> dict[str, np.ndarray]:
        moments = {key: host(value) for key, value in self.moments.items()}
        return moments if self.adagrad else {**moments, "updates": np.array([self.updates])}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        if not self.adagrad:
            check_array("updates", arrays["updates"], np.int64, (1,), (0, np.inf))
            self.updates = int(arrays["updates"][0])
        for key, moments in self.moments.items():
            check_array(key, arrays[key], np.float32, moments.shape)
            moments.copy_(torch.from_numpy(arrays[key]))
