"""Adds up the members' scores, with weights that depend on the query."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import torch

from cogkr.core.scores import SparseScores
from cogkr.kernels.jit import kernel

MEMBERS = ("reasoner", "prior", "rules")
_KNEES = np.array([-1e4, -7, -3.5, -1.5], np.float32)
_START = [[0.6, 0.03, 0.03, 0.03], [0.2, 0.03, 0.03, 0.03], [0.08, 0.03, 0.03, 0.03]]
_TRAITS = 2 + len(MEMBERS)


class Opinions(NamedTuple):
    """What the members make of a batch of queries."""

    scores: np.ndarray  # float32 [members, batch, entities]: two log-probabilities, and the rules' log-odds
    linked: np.ndarray  # bool [batch, entities]: whether a stored fact links the entity to the head already
    traits: np.ndarray  # float32 [batch, traits]: the head's degree, its known answers, and each member's best score
    relations: np.ndarray
    shortlist: SparseScores | None = None  # if given, a row's columns are the entities listed here, then padding

    def cells(self, rows: np.ndarray, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (rows, columns) of those of the pairs that have an opinion."""
        if self.shortlist is None:
            return rows, entities
        places = self.shortlist.places(rows, entities)
        return rows[places >= 0], (places - self.shortlist.offsets[rows])[places >= 0]


@kernel
def _add_terms(scores: np.ndarray, weights: np.ndarray, knees: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for member in range(len(scores)):
            for k in range(len(knees)):
                weight, knee = weights[row, member, k], knees[k]
                for entity in range(out.shape[1]):
                    score = scores[member, row, entity]
                    out[row, entity] += weight * (knee if score < knee else score)


class Mixer(torch.nn.Module):
    """A member's term is `sum_k weight_k * max(score, knee_k)`, so that a confident member can count for more.

    Weights are positive: the exponential of a shared part, a part for the relation and a linear function of the
    query's traits. One more weight, of either sign, goes to entities that are linked to the head.
    """

    def __init__(self, num_relations: int) -> None:
        super().__init__()
        self.shared = torch.nn.Parameter(torch.tensor(_START).log())
        self.linked = torch.nn.Parameter(torch.zeros(1))
        self.by_relation = torch.nn.Parameter(torch.zeros(2 * num_relations, len(MEMBERS) + 1))
        self.by_trait = torch.nn.Parameter(torch.zeros(_TRAITS, self.shared.numel() + 1))

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        """It stays on the CPU, with the scores that it adds up."""
        return self

    def weights(self, relations: np.ndarray, traits: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Those of the members [batch, members, knees], and that of a link [batch]."""
        own, varied = self.by_relation[torch.from_numpy(relations)], torch.from_numpy(traits) @ self.by_trait
        members = self.shared + own[:, :-1, None] + varied[:, :-1].view(-1, *self.shared.shape)
        return members.exp(), 4 * (self.linked + own[:, -1] + varied[:, -1])

    def terms(self, opinions: Opinions) -> torch.Tensor:
        """[members + 1, batch, entities], with a gradient. They sum to `combine`."""
        members, link = self.weights(opinions.relations, opinions.traits)
        bent = torch.from_numpy(np.maximum(opinions.scores[:, :, None], _KNEES[:, None]))
        terms = (members.transpose(0, 1)[:, :, None] @ bent).squeeze(2)
        return torch.cat([terms, (link[:, None] * torch.from_numpy(opinions.linked))[None]])

    @torch.no_grad()
    def combine(self, opinions: Opinions) -> np.ndarray:
        """The fused scores [batch, entities]."""
        members, link = self.weights(opinions.relations, opinions.traits)
        fused = link.numpy()[:, None] * opinions.linked
        _add_terms(opinions.scores, members.numpy(), _KNEES, fused)
        return fused
