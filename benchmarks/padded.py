"""Algorithm 1 of CogKR in plain, padded PyTorch: the oracle for the fast path's tests, and its speed baseline."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn.functional import leaky_relu

from cogkr.core.query import Query
from cogkr.graph import Graph
from cogkr.models.cognitive.cogkr import CogKR


class Padded:
    """Reads the weights of `model`. Every node has `neighbours + 1` edges, and every edge its own product with W1.

    `spare` is the most edges of one node that a query may hide: so many more stand ready to fill the cap.
    """

    def __init__(self, model: CogKR, graph: Graph, spare: int) -> None:
        self.model, self.graph = model, graph
        edges, nodes = model.edges(graph), np.arange(graph.num_entities)[:, None]
        places = edges.offsets[nodes] + np.arange(model.config.neighbours + spare)
        real = places < edges.offsets[nodes + 1]
        places = np.where(real, places, 0)

        def with_self_loop(loop: np.ndarray | int, values: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(np.hstack([np.broadcast_to(loop, nodes.shape), values]).astype(np.int64))

        self.target = with_self_loop(nodes, edges.target[places])
        self.relation = with_self_loop(2 * graph.num_relations, edges.relation[places])
        self.fact = with_self_loop(-1, edges.fact[places])
        self.real = with_self_loop(1, real).bool()

    def _candidates(self, query: Query, frontier: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """(target, relation, mask), each [batch, frontier, neighbours + 1]."""
        mask, facts = self.real[frontier], self.fact[frontier]
        for row, fact in zip(query.hidden_rows, query.hidden, strict=True):
            mask[row] &= facts[row] != fact
        first = torch.argsort(~mask, dim=2, stable=True)[..., : self.model.config.neighbours + 1]
        return tuple(part.gather(2, first) for part in (self.target[frontier], self.relation[frontier], mask))

    def attention(self, query: Query) -> torch.Tensor:
        """The attention after the last step: [batch, entities]."""
        model, config, size = self.model, self.model.config, len(query)
        entities, rows = model.entities.weight, torch.arange(size)[:, None]
        frontier, attention = torch.from_numpy(query.heads)[:, None], torch.ones(size, 1)
        asked = model.relations[query.relations][:, None]
        states = torch.zeros(size, 1, config.hidden)  # row 0 stays zero, for entities outside the cognitive graph
        state_of = torch.zeros(size, self.graph.num_entities + 1, dtype=torch.long)
        links = torch.zeros(size, 0, 4, dtype=torch.long)  # (source, relation, target, whether it counts)

        for hop in range(1, config.hops + 1):
            target, relation, mask = self._candidates(query, frontier)
            if hop == config.hops and config.skip_known:
                known = torch.zeros(size, self.graph.num_entities, dtype=torch.bool)
                known[query.known(self.graph)] = True
                mask = mask & ~known[rows[..., None], target]
            reached = states[rows[..., None], state_of[rows[..., None], target]]
            keys = leaky_relu(model.w1(torch.cat([entities[target], model.relations[relation], reached], -1)))
            own = [states[rows, state_of[rows, frontier]], entities[frontier], asked.expand(-1, frontier.shape[1], -1)]
            scores = (keys @ leaky_relu(model.w2(torch.cat(own, -1)))[..., None]).squeeze(-1)
            p = (attention[..., None] * scores.masked_fill(~mask, -1e30).softmax(-1) * mask).flatten(1)
            if hop == config.hops:
                break

            p, best = p.topk(min(config.edges_per_step, p.shape[1]))
            source = frontier[..., None].expand_as(target)
            chosen = torch.stack([part.flatten(1).gather(1, best) for part in (source, relation, target)] + [p > 0], -1)
            frontier = chosen[..., 2]
            same = (frontier[:, :, None] == frontier[:, None]) & (p > 0)[:, None]
            first = (p > 0) & ~same.tril(-1).any(-1)
            attention = (same * p[:, None]).sum(-1) * first / p.sum(1, keepdim=True)
            if config.system2:
                chosen[..., 3] *= ~(chosen[:, :, None] == links[:, None]).all(-1).any(-1)
                links = torch.cat([links, chosen], 1)
                inputs = torch.cat([model.relations[links[..., 1]], entities[links[..., 2]]], -1)
                messages = model.gru(inputs.flatten(0, 1), states[rows, state_of[rows, links[..., 0]]].flatten(0, 1))
                into = ((frontier[:, :, None] == links[:, None, :, 2]) * links[:, None, :, 3]).float()
                updated = into @ messages.view(size, -1, config.hidden) / into.sum(-1, keepdim=True).clamp(min=1)
                places = states.shape[1] + torch.arange(frontier.shape[1]).expand_as(frontier)
                state_of = state_of.scatter(1, torch.where(first, frontier, self.graph.num_entities), places)
                states = torch.cat([states, updated], 1)
        return torch.zeros(size, self.graph.num_entities).scatter_add(1, target.flatten(1), p)

    def loss(self, query: Query, answers: np.ndarray) -> torch.Tensor:
        """The sum of Equation 7 over the batch."""
        reached = self.attention(query)[np.arange(len(query)), answers]
        return -reached[reached > 0].log().sum()
