"""PRA, with a recurrent network that composes each path's relations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from cogkr.blocks.gradient import Embedding
from cogkr.blocks.ranker import RankerConfig, Reached
from cogkr.core.bounds import check_bounds
from cogkr.core.model import named_vectors
from cogkr.graph import Graph
from cogkr.kernels.forms import put
from cogkr.kernels.paths import NONE
from cogkr.kernels.segments import group_maxima, take
from cogkr.models.paths.pra import PRA


@dataclass(frozen=True)
class RNNPRAConfig(RankerConfig):
    width: int = 16
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, width=(1, 256))


class RNNPRA(PRA):
    """Neelakantan, Roth and McCallum 2015, "Compositional Vector Space Models for Knowledge Base Completion".

    Each asked relation has its own network, `h = tanh(W [h, v_next, 1])`, that folds a path into one vector. The best
    match between such a vector and the relation's is one more feature of PRA's classifier.
    """

    name = "rnn-pra"
    Config = RNNPRAConfig

    def __init__(self, config: RNNPRAConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        width, kinds = config.width, 2 * num_relations
        self.classifier["steps"] = Embedding(kinds, width, 0.5)
        self.classifier["composers"] = Embedding(kinds, (2 * width + 1) * width, (2 * width) ** -0.5)
        self.classifier["goals"] = Embedding(kinds, width, 0.1)

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return named_vectors(None, self.classifier["steps"].get_parameter("weight"))

    def matches(self, relations: np.ndarray) -> torch.Tensor:
        """How well each path of each of the directed relations composes to it: [relations, paths]."""
        paths, width = self.table.numpy()[relations].astype(np.int64), self.config.width
        vectors = self.classifier["steps"](np.arange(2 * self.num_relations))
        steps = take(vectors, paths.clip(0).ravel()).view(*paths.shape, width).unbind(2)
        matrix, bias = self.classifier["composers"](relations).view(-1, 2 * width + 1, width).split(2 * width, 1)
        state = steps[0]
        for step in range(1, self.config.hops):
            composed = torch.baddbmm(bias, torch.cat([state, steps[step]], 2), matrix).tanh()
            state = torch.where(put(paths[:, :, step, None] == NONE, state.device), state, composed)
        return (state * self.classifier["goals"](relations)[:, None]).sum(2)

    def logits(self, graph: Graph, found: Reached) -> tuple[torch.Tensor, torch.Tensor]:
        logits, parts = super().logits(graph, found)
        relations, places = self.asked(found)
        matches = take(self.matches(relations).flatten(), places)
        best = group_maxima(matches, found.owner, len(found.rows))
        return logits + best, parts + matches.clamp(min=0) * (matches == take(best, found.owner))
