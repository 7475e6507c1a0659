"""The recurrent policy of the walkers that answer queries."""

from __future__ import annotations

import numpy as np
import torch

from cogkr.blocks.gradient import Embedding
from cogkr.core.query import Query
from cogkr.kernels.actions import Actions
from cogkr.kernels.forms import put
from cogkr.kernels.ragged import number_distinct, paired_dots
from cogkr.kernels.segments import take
from cogkr.kernels.simd import LANES
from cogkr.models.walkers.walk import Policy, States


class LSTMPolicy(Policy):
    """An LSTM h reads each step's relation and entity. The memory is `[h, v_here, v_query, cell]`.

    An edge's logit is `[v_relation, v_target] . W2 relu(W1 [h, v_here, v_query])`, less the logarithm of the number of
    edges with its relation, which would otherwise gain by having many. Widths are rounded up to a multiple of 16.
    """

    def __init__(self, num_entities: int, num_relations: int, relation: int, entity: int, hidden: int) -> None:
        super().__init__()
        relation, entity = (-(-width // LANES) * LANES for width in (relation, entity))
        self.relations = torch.nn.Parameter(0.3 * torch.randn(2 * num_relations + 1, relation))  # the last is STOP
        self.queries = torch.nn.Parameter(torch.randn(2 * num_relations, relation))
        self.entities = Embedding(num_entities, entity, 0.03) if entity else None
        self.lstm = torch.nn.LSTMCell(relation + entity, hidden)
        self.w1 = torch.nn.Linear(hidden + entity + relation, 2 * hidden)
        self.w2 = torch.nn.Linear(2 * hidden, relation + entity)
        self.widths = [hidden, entity, relation, hidden]

    def _step(
        self, inputs: torch.Tensor, entities: np.ndarray, asked: torch.Tensor, state: tuple | None
    ) -> torch.Tensor:
        here = self.entities(entities) if self.entities else inputs[:, :0]
        hidden, cell = self.lstm(torch.cat([inputs, here], 1), state)
        return torch.cat([hidden, here, asked, cell], 1)

    def begin(self, query: Query, goals: np.ndarray | None) -> torch.Tensor:
        asked = take(self.queries, query.relations)
        return self._step(asked, query.heads, asked, None)

    def remember(self, memory: torch.Tensor, relations: np.ndarray, entities: np.ndarray) -> torch.Tensor:
        hidden, _, asked, cell = memory.split(self.widths, 1)
        return self._step(take(self.relations, relations), entities, asked, (hidden, cell))

    def logits(self, states: States, actions: Actions) -> torch.Tensor:
        wanted = self.w2(self.w1(states.memory[:, : -self.widths[-1]]).relu())
        by_relation, by_entity = wanted.split([self.widths[2], self.widths[1]], 1)
        logits = paired_dots(by_relation, actions.state, self.relations, actions.relation)
        if self.entities:
            slots, firsts = number_distinct(None, actions.target, int(actions.target.max(initial=0)) + 1)
            logits = logits + paired_dots(by_entity, actions.state, self.entities(actions.target[firsts]), slots)
        return logits - put(actions.crowd, logits.device)
