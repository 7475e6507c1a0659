"""The wide reasoner's search on a CPU: hands the weights and a batch to the fused kernel, and reads what it wrote."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import TYPE_CHECKING

import numpy as np
import torch

from cogkr.blocks.flow import Hop
from cogkr.core.query import Query
from cogkr.graph.graph import Graph, row_offsets, sort_with_places
from cogkr.kernels import workspace as layout
from cogkr.kernels.backpropagation import run_batch
from cogkr.kernels.forms import precomputed
from cogkr.kernels.workspace import Batch, Budget, Weights, Workspace, most_nodes
from cogkr.models.cognitive.profiles import census, changed_profiles

if TYPE_CHECKING:
    from cogkr.models.cognitive.wide import Wide

_NONE, _NO_NODES = np.empty(0), np.empty(0, np.int64)


@dataclass(frozen=True)
class FusedSearch:
    """`PlainSearch` has the same methods. A node is the key `row << 32 | entity`."""

    model: Wide
    graph: Graph
    query: Query
    budget: Budget

    def loss(self, answers: np.ndarray, offsets: np.ndarray) -> torch.Tensor:
        """The summed cross-entropy of `answers`. Uniform `offsets` draw the rivals that pass a gradient."""
        batch, workspaces, tensors = self._run(layout.LEARN, answers, offsets)
        shared = zip(*((w.d_relations, w.d_matrices, w.d_profiles) for w in workspaces), strict=True)
        grads = (batch.d_queries, *(reduce(iadd, parts) for parts in shared))
        return precomputed(-batch.scores.sum(), grads, *tensors)

    def dense(self) -> np.ndarray:
        """The log-probabilities of all entities: [rows, entities]."""
        return self._run(layout.SCORE)[0].scores

    def listed(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that are reached or among the sorted `wanted`, in order, and their log-probabilities."""
        batch = self._run(layout.LIST, wanted=wanted)[0]
        nodes, values = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        for row, (listed, scores, count) in enumerate(zip(batch.listed, batch.scores, batch.counts, strict=True)):
            entities = listed[:count].astype(np.int64)
            values.append(scores[sort_with_places(entities)])
            nodes.append(row << 32 | entities)
        return np.concatenate(nodes), np.concatenate(values)

    def followed(self) -> np.ndarray:
        """The fact of each edge that a query of one row followed."""
        _, [w], _ = self._run(layout.LIST)
        return self.graph.shuffled_edges.fact[w.place[: w.first_edge[-1]]]

    def relevance(self, answer: int) -> list[Hop]:
        """For a query of one row: what each message, and each state that it was added to, gave the answer's score."""
        _, [w], _ = self._run(layout.EXPLAIN, np.array([answer]))
        entity = w.entity[w.owner[1 : w.first_version[-1]]]  # of version 1 onwards
        hops, facts = [], self.graph.shuffled_edges.fact
        for step in range(len(self.model.relations)):
            edges = w.first_edge[step] + np.flatnonzero(w.relevance[w.first_edge[step] : w.first_edge[step + 1]] > 0)
            updated = np.unique(w.target[edges])
            hops.append(
                Hop(
                    entity[np.concatenate([w.source[edges], updated]) - 1],
                    entity[np.concatenate([w.target[edges], updated]) - 1],
                    np.concatenate([facts[w.place[edges]], np.full(len(updated), -1)]),
                    np.concatenate([w.relevance[edges], w.kept[updated]]),
                )
            )
        return hops

    def _run(
        self, mode: int, answers: np.ndarray = _NONE, offsets: np.ndarray = _NONE, wanted: np.ndarray = _NO_NODES
    ) -> tuple[Batch, list[Workspace], tuple[torch.Tensor, ...]]:
        """Call the kernel: the batch and workspaces that it wrote, and the tensors that it read."""
        model, graph, query, size = self.model, self.graph, self.query, len(self.query)
        coarse = model.config.shortlist
        common, idle = census(graph, coarse), graph.derived(("marks", coarse), deque[np.ndarray])
        changed, own = changed_profiles(graph, query, coarse)
        profiles = common.profiles.followed_by(own)
        if mode == layout.LEARN:
            kinds, matrices = np.arange(size), model.query_matrices(query.relations)
        else:  # one relation at a time, so that rounding, and with it the search, does not depend on the batch
            relations, kinds = np.unique(query.relations, return_inverse=True)
            matrices = torch.cat([model.query_matrices(one) for one in relations[:, None]])
        tensors = (matrices, model.relations, model.matrices, model.encode_profiles(profiles.bags))
        queries, relations, layers, vectors = (tensor.detach().numpy() for tensor in tensors)
        transposed = model.matrices.detach().mT.contiguous().numpy()
        weights = Weights(queries, relations, layers, transposed, vectors, profiles.unseen, profiles.damping)

        known_rows, known = query.known(graph)
        wanted_offsets, width = row_offsets(wanted >> 32, size), graph.num_entities if mode == layout.SCORE else 1
        if mode == layout.LIST:
            width = most_nodes(self.budget, graph.num_entities, 2 * len(graph)) + np.diff(wanted_offsets).max(initial=0)
        batch = Batch(
            query.heads,
            kinds,
            query.hidden_offsets,
            query.hidden,
            row_offsets(known_rows, size),
            known,
            row_offsets(changed >> 32, size),
            changed & 0xFFFFFFFF,
            common.profile_of,
            np.concatenate([common.members, np.zeros(len(changed), np.float32)]),
            wanted_offsets,
            wanted & 0xFFFFFFFF,
            np.array(answers, np.int64),
            offsets,
            scores=np.empty((size, width), np.float32),
            listed=np.empty((size if mode == layout.LIST else 0, width), np.int32),
            counts=np.empty(size, np.int64),
            d_queries=torch.empty(size if mode >= layout.LEARN else 0, *queries.shape[1:]).numpy(),
        )
        return batch, run_batch(mode, graph.shuffled_edges, self.budget, weights, batch, idle), tensors
