"""Lists edges on a device, for the plain forms of the searches. A node is the key `row << 32 | entity`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cogkr.graph.graph import Edges
from cogkr.kernels.forms import put
from cogkr.kernels.segments import look_up, running_sums, spread, take

ENTITY = 0xFFFFFFFF


class DeviceEdges(NamedTuple):
    """As `Edges`."""

    offsets: Tensor
    relation: Tensor
    target: Tensor
    fact: Tensor

    @staticmethod
    def of(edges: Edges, device: torch.device) -> DeviceEdges:
        return DeviceEdges(*(put(column, device) for column in edges))

    def degrees(self, entities: Tensor) -> Tensor:
        return take(self.offsets, entities + 1) - take(self.offsets, entities)

    def first(self, entities: Tensor, most: Tensor | int) -> tuple[Tensor, Tensor, Tensor]:
        """The first `most` edges of each entity: its place in `entities`, and the edge's rank and place."""
        counts = self.degrees(entities).clamp(max=most)
        owners, ranks = spread(counts, int(counts.sum()))
        return owners, ranks, take(take(self.offsets, entities), owners) + ranks


def keys_of(offsets: np.ndarray, values: np.ndarray, device: torch.device) -> Tensor:
    """`row << 32 | value` for the `values` that `offsets` cut into rows."""
    return put(np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)) << 32 | values, device)


class Visible:
    """The edges that each row of a query can see."""

    def __init__(self, edges: DeviceEdges, hidden_offsets: np.ndarray, hidden: np.ndarray) -> None:
        self.edges, device = edges, edges.offsets.device
        self.hidden = keys_of(hidden_offsets, hidden, device)
        self.spare = put(2 * np.diff(hidden_offsets), device)  # a loop is two edges of one node

    def out_of(self, nodes: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The first `most` edges of each node: its place in `nodes`, and the edge's end node, relation and fact."""
        owners, ranks, places = self.edges.first(nodes & ENTITY, take(self.spare, nodes >> 32) + most)
        rows = take(nodes & ~ENTITY, owners)
        facts = take(self.edges.fact, places).long()
        visible = ~look_up(rows | facts, self.hidden)[0]
        starts = torch.arange(len(ranks), device=ranks.device) - ranks
        kept = (visible & (running_sums(visible, starts) <= most)).nonzero()[:, 0]
        owners, rows, places, facts = (take(column, kept) for column in (owners, rows, places, facts))
        return owners, rows | take(self.edges.target, places).long(), take(self.edges.relation, places).long(), facts
