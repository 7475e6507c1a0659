"""CogKR's System 2 (Equations 2, 4 and 5): a GRU message along each edge, averaged at its destination."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from cogkr.kernels.expansion import by_columns
from cogkr.kernels.forms import Fused
from cogkr.kernels.jit import kernel
from cogkr.kernels.segments import group_means, take
from cogkr.kernels.simd import LANES, add_to, load, prefetch, sigmoid, store, total, zeros


@kernel
def _messages(first: int, last: int, links: tuple, values: tuple, result: np.ndarray, grads: tuple) -> None:
    """Columns [first, last) of the mean messages into `result` or, if `grads` has rows, their gradient from it."""
    offsets, sources, kinds = links
    entities, relations, gates, states = values
    d_entities, d_relations, d_gates, d_states = grads
    width = states.shape[1]
    for node in range(len(offsets) - 1):
        share = np.float32(1 / (offsets[node + 1] - offsets[node]))
        for r in range(first, last, LANES):
            prefetch(entities, node + 1, r)
            prefetch(entities, node + 1, r + width)
            prefetch(entities, node + 1, r + 2 * width)
            z, n = r + width, r + 2 * width
            if len(d_entities) and total(load(result, node, r) * load(result, node, r)) == 0:
                continue
            mean, d_r, d_z, d_n = zeros(), zeros(), zeros(), zeros()
            for edge in range(offsets[node], offsets[node + 1]):
                source, kind = sources[edge], kinds[edge]
                reset = sigmoid(load(entities, node, r) + load(relations, kind, r) + load(gates, source, r))
                update = sigmoid(load(entities, node, z) + load(relations, kind, z) + load(gates, source, z))
                carried = load(gates, source, n)
                new = sigmoid((load(entities, node, n) + load(relations, kind, n) + reset * carried) * 2) * 2 - 1
                change = load(states, source, r) - new
                mean += new + update * change
                if len(d_entities):
                    d_message = load(result, node, r) * share
                    d_new = d_message * (1 - update) * (1 - new * new)
                    d_update = d_message * change * update * (1 - update)
                    d_reset = d_new * carried * reset * (1 - reset)
                    d_r, d_z, d_n = d_r + d_reset, d_z + d_update, d_n + d_new
                    add_to(d_states, source, r, d_message * update)
                    add_to(d_gates, source, r, d_reset)
                    add_to(d_gates, source, z, d_update)
                    add_to(d_gates, source, n, d_new * reset)
                    add_to(d_relations, kind, r, d_reset)
                    add_to(d_relations, kind, z, d_update)
                    add_to(d_relations, kind, n, d_new)
            if len(d_entities):
                store(d_entities, node, r, d_r)
                store(d_entities, node, z, d_z)
                store(d_entities, node, n, d_n)
            else:
                store(result, node, r, mean * share)


class _Messages(Fused):
    @staticmethod
    def forward(ctx: Any, links: tuple, *inputs: torch.Tensor) -> torch.Tensor:
        ctx.links, ctx.values = links, tuple(part.detach().numpy() for part in inputs)
        result = torch.empty(len(inputs[0]), inputs[-1].shape[1])
        forward_only = (np.empty((0, 0), np.float32),) * 4
        by_columns(_messages, result.shape, links, ctx.values, result.numpy(), forward_only)
        return result

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        grads = [torch.zeros(part.shape) for part in ctx.values]
        arrays = tuple(part.numpy() for part in grads)
        by_columns(_messages, grad.shape, ctx.links, ctx.values, grad.contiguous().numpy(), arrays)
        return None, *grads


def mean_messages(
    links: tuple[np.ndarray, np.ndarray, np.ndarray],
    entities: torch.Tensor,
    relations: torch.Tensor,
    gates: torch.Tensor,
    states: torch.Tensor,
) -> torch.Tensor:
    """The new state [destinations, width] of each destination.

    `links` is (offsets by destination, source, relation). The GRU's gates come projected already, as [reset, update,
    new] side by side: by destination (`entities`), by relation, and by source (`gates`, from its row of `states`).
    """
    if states.is_cpu:
        return _Messages.run(links, entities, relations, gates, states)
    offsets, sources, kinds = links
    targets = np.repeat(np.arange(len(entities)), np.diff(offsets))
    given, carried = (take(entities, targets) + take(relations, kinds)).chunk(3, 1), take(gates, sources).chunk(3, 1)
    reset, update = ((given[gate] + carried[gate]).sigmoid() for gate in range(2))
    new = (given[2] + reset * carried[2]).tanh()
    return group_means(new.lerp(take(states, sources), update), targets, len(entities))
