"""A walker's rollout in plain, padded PyTorch: the oracle for the fast path's tests, and its speed baseline."""

from __future__ import annotations

import numpy as np
import torch

from cogkr.core.query import Query
from cogkr.graph.graph import Graph, ragged_range
from cogkr.models.walkers.walker import Walker


class PaddedWalker:
    """Reads the weights of `model`. Every rollout has its own state, and every state `width` edges after STOP."""

    def __init__(self, model: Walker, graph: Graph, width: int) -> None:
        self.model, self.graph, edges = model, graph, graph.shuffled_edges
        nodes, places = ragged_range(edges.offsets[:-1], np.minimum(edges.offsets[1:], edges.offsets[:-1] + width))
        table = np.zeros((4, graph.num_entities, width + 1), np.int64)
        table[0, :, 0], table[1, :, 0], table[2:, :, 0] = 2 * graph.num_relations, np.arange(len(table[0])), [[-1], [1]]
        columns = [edges.relation[places], edges.target[places], edges.fact[places], np.ones(len(places))]
        table[:, nodes, places - edges.offsets[nodes] + 1] = columns
        self.table = torch.from_numpy(table)

    def rollout(self, query: Query, rollouts: int) -> tuple[torch.Tensor, ...]:
        """Each walk's end, log-probability and facts, and the summed entropy. A dead end has the end -1."""
        policy, hops = self.model.policy, self.model.config.hops
        rows = torch.arange(len(query)).repeat_interleave(rollouts)
        here, asked = torch.from_numpy(query.heads)[rows], policy.queries[query.relations][rows]
        vectors = policy.entities.weight if policy.entities else torch.zeros(self.graph.num_entities, 0)
        barred = torch.zeros(len(query), self.graph.num_entities, dtype=torch.bool)
        barred[np.arange(len(query)), query.heads] = ~self.model.reflexive[query.relations]
        barred[query.known(self.graph)] = True
        hidden = torch.full((len(query), int(np.diff(query.hidden_offsets).max())), -2)
        hidden[query.hidden_rows, np.arange(len(query.hidden)) - query.hidden_offsets[query.hidden_rows]] = (
            torch.from_numpy(query.hidden)
        )
        walking, log_p, entropy, facts = torch.ones(len(rows), dtype=torch.bool), 0, 0, []
        inputs, state = asked, None
        for hop in range(hops):
            state = policy.lstm(torch.cat([inputs, vectors[here]], 1), state)
            wanted = policy.w2(policy.w1(torch.cat([state[0], vectors[here], asked], 1)).relu())
            relation, target, fact, real = self.table[:, here]
            mask = real.bool() & (fact[..., None] != hidden[rows, None]).all(-1)
            mask &= ~(barred[rows[:, None], target] & ((fact < 0) | (hop == hops - 1)))
            crowd = torch.zeros(len(rows), len(policy.relations)).scatter_add(1, relation, mask.float())
            tables = (policy.relations, relation), (vectors, target)
            actions = torch.cat(
                [torch.nn.functional.embedding(ids, table) for table, ids in tables if table.numel()], -1
            )
            logits = (actions @ wanted[..., None])[..., 0] - crowd.gather(1, relation).clamp(min=1).log()
            choices = logits.masked_fill(~mask, -1e30).log_softmax(1)
            chosen = torch.multinomial(choices.exp(), 1)
            here = torch.where(walking, torch.where(mask.any(1), target.gather(1, chosen)[:, 0], -1), here)
            facts.append(torch.where(walking, fact.gather(1, chosen)[:, 0], -1))
            log_p = log_p + choices.gather(1, chosen)[:, 0] * walking
            entropy = entropy - ((choices.exp() * choices).sum(1) * walking).sum()
            walking = walking & mask.any(1) & (facts[-1] >= 0)
            inputs = policy.relations[relation.gather(1, chosen)[:, 0]]
        return here, log_p, torch.stack(facts, 1), entropy

    def loss(self, query: Query, answers: np.ndarray, rollouts: int) -> torch.Tensor:
        """REINFORCE, with a baseline for each query."""
        ends, log_p, _, entropy = self.rollout(query, rollouts)
        rewards = (ends.view(len(query), rollouts) == torch.from_numpy(answers)[:, None]).float()
        return -((rewards - rewards.mean(1, keepdim=True)).flatten() @ log_p + 0.01 * entropy) / len(log_p)
