"""ComplEx with N3 regularisation: the default model's embedding prior."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from cogkr.blocks.gradient import reuse_freed_memory, training_dtype
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.bilinear import complex_gradients, complex_products, softmax_gradient
from cogkr.kernels.optimizer import adagrad_rows
from cogkr.kernels.simd import LANES

_PRODUCTS_A_SECOND = 1e11  # of width x rivals x queries, on two cores
_MAX_FLOATS = 1 << 25  # training holds about six copies of the table


@dataclass(frozen=True)
class ComplExConfig:
    width: int = 256  # floats in a vector, rounded up to a multiple of 32
    negatives: int = 2048  # entities that a batch shares as rivals
    batch_size: int = 1024
    learning_rate: float = 0.1
    n3: float = 0.05
    relation_loss: float = 0.0  # the weight of predicting the relation from the pair
    epochs: float = 50.0  # at most

    def __post_init__(self) -> None:
        check_bounds(self, width=(2, 8192), negatives=(1, 65536), batch_size=(1, 16384), learning_rate=(1e-8, 10))
        check_bounds(self, n3=(0, 10), relation_loss=(0, 100), epochs=(0.01, 1e4))


class ComplEx(Model):
    """Scores `Re(sum(head * relation * conj(tail)))`, with separate vectors for inverse relations.

    Trouillon et al. 2016; N3 and inverse relations from Lacroix et al. 2018; the relation loss from Chen et al. 2021.
    """

    name = "prior"
    Config = ComplExConfig
    entities: torch.Tensor
    relations: torch.Tensor

    def __init__(self, config: ComplExConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        width = -(-config.width // (2 * LANES)) * 2 * LANES
        self.register_buffer("entities", torch.empty(num_entities, width).normal_(std=1e-3))
        self.register_buffer("relations", torch.empty(2 * num_relations, width).normal_(std=1e-3))

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        """As wide as time and memory allow. With more entities there is more to overfit, so N3 grows with them."""
        entities = data.graph.num_entities
        negatives, epochs = (1024, 80) if data.sparse else (2048, 15)  # an epoch of a sparse graph teaches little
        products = epochs * 2 * len(data.graph) * (min(negatives, entities) + 1024)
        width = min(seconds * _PRODUCTS_A_SECOND / max(products, 1), _MAX_FLOATS / entities, 8 * entities**0.5 + 128)
        return {
            "width": int(np.clip(width // 64 * 64, 32, 2048)),
            "negatives": negatives,
            "epochs": 4.0 * epochs,
            "n3": min(round(4e-4 * entities**0.5, 4), 0.1),
            "learning_rate": 0.3 if data.sparse else 0.1,
            "relation_loss": 0.0 if data.sparse else 0.5,
        }

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Training(self, data)]

    def score(self, graph: Graph, query: Query) -> Scores:
        """An entity that is new to the model has a zero vector."""
        seen = query.heads < self.num_entities
        triples = np.stack([query.heads * seen, query.relations, 0 * query.heads], 1)
        asked, _ = complex_products(triples, self.entities, self.relations)
        scores = (asked * torch.from_numpy(seen)[:, None]) @ self.entities.T
        extra = graph.num_entities - self.num_entities
        return DenseScores((torch.nn.functional.pad(scores, (0, extra)) if extra else scores).numpy())

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        return Explanation("prior")


class _Training(Stage):
    """Adagrad on a sampled softmax. The gradient is written out, in a few matrix products and fused passes."""

    name = "prior"
    model: ComplEx

    def __init__(self, model: ComplEx, data: TrainingSet) -> None:
        reuse_freed_memory()
        self.model, self.data, self.dtype = (
            model,
            replace(data, targets=()),
            training_dtype(),
        )  # every fact shapes the vectors
        self.squares = {key: np.zeros_like(weights.numpy()) for key, weights in model.named_buffers()}
        self.max_steps = max(1000, int(model.config.epochs * self.data.epoch) // model.config.batch_size)

    def _softmax(
        self, asked: torch.Tensor, table: torch.Tensor, answers: np.ndarray, rivals: np.ndarray
    ) -> tuple[float, torch.Tensor, torch.Tensor, torch.Tensor]:
        """Each row's answer against the `rivals`: the mean loss, and the gradients of `asked`, answers and rivals."""
        padded = np.pad(rivals, (0, -len(rivals) % LANES))
        right, others = (table.index_select(0, torch.from_numpy(ids)) for ids in (answers, padded))
        low_asked, low_others = asked.to(self.dtype), others.to(self.dtype)
        logits = (low_asked @ low_others.T).float()
        loss, pull = softmax_gradient(logits, torch.linalg.vecdot(asked, right), answers, rivals, len(table))
        d_logits = logits.to(self.dtype)
        d_asked = (d_logits @ low_others).float().addcmul_(right, pull)
        return loss, d_asked, asked * pull, (d_logits.T @ low_asked)[: len(rivals)].float()

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        model, config = self.model, self.model.config
        triples = self.data.sample(rng, config.batch_size)
        heads, relations, tails = np.ascontiguousarray(triples.T)
        asked, paired = complex_products(triples, model.entities, model.relations)
        rivals = np.sort(rng.choice(model.num_entities, min(config.negatives, model.num_entities), replace=False))
        loss, d_asked, d_tails, d_rivals = self._softmax(asked, model.entities, tails, rivals)
        kinds = np.arange(len(model.relations))
        _, *by_relation = self._softmax(paired, model.relations, relations, kinds)
        d_paired, d_relations, d_kinds = (grad.mul_(config.relation_loss) for grad in by_relation)
        d_heads = complex_gradients(
            triples, model.entities, model.relations, config.n3, d_asked, d_paired, d_relations, d_tails
        )
        rate = config.learning_rate * min(1.0, 2 * (1 - progress))
        for key, ids, grads in (
            ("entities", (heads, tails, rivals), (d_heads, d_tails, d_rivals)),
            ("relations", (relations, kinds), (d_relations, d_kinds)),
        ):
            adagrad_rows(
                np.concatenate(ids), torch.cat(grads).numpy(), getattr(model, key).numpy(), self.squares[key], rate
            )
        return loss, config.batch_size

    def arrays(self) -> dict[str, np.ndarray]:
        return self.squares

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.squares = {key: np.array(arrays[key]) for key in self.squares}
