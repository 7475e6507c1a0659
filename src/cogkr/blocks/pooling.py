"""Adds up the gradients of processes that each took a part of one batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from cogkr.core import world
from cogkr.kernels.forms import put

Rows = tuple[np.ndarray, Tensor]
"""Ids, which may repeat, and a gradient for each."""

_WORTH_MERGING = 0.8  # where more of the ids are distinct, sending the repeats costs less than adding them up


def pool(loss: Tensor, dense: Sequence[Tensor], tables: Mapping[str, Rows]) -> tuple[Tensor, dict[str, Rows]]:
    """The summed loss, and all processes' rows of each table. Each of `dense` is left with the sum as its `grad`.

    Gradients on a GPU travel through the host.
    """
    # A weight that no process used must stay without a gradient, or Adam would move it.
    used = torch.tensor([weight.grad is not None for weight in dense], dtype=torch.float32)
    grads = (torch.zeros(weight.shape) if weight.grad is None else weight.grad.cpu() for weight in dense)
    total = torch.cat([torch.tensor([loss.item()]), used, *(grad.flatten() for grad in grads)])
    merged = [_merged(*rows) for rows in tables.values()]
    # The ids of all tables travel as one, each marked with its table: an exchange costs more than its bytes.
    marked = np.concatenate([np.empty(0, np.int64), *(n << 32 | ids for n, (ids, _) in enumerate(merged))])
    everyone, *joined = world.pooled(total, [torch.from_numpy(marked), *(rows.cpu() for _, rows in merged)])
    joined = [rows.to(own.device) for rows, (_, own) in zip(joined, merged, strict=True)]
    loss, used, *sums = total.split([1, len(dense), *(weight.numel() for weight in dense)])
    for weight, users, grad in zip(dense, used.tolist(), sums, strict=True):
        weight.grad = grad.to(weight.device).view_as(weight) if users else None
    ids = everyone.numpy()
    return loss, {key: (ids[ids >> 32 == n] & 0xFFFFFFFF, joined[n]) for n, key in enumerate(tables)}


def _merged(ids: np.ndarray, grads: Tensor) -> Rows:
    distinct, places = np.unique(ids, return_inverse=True)
    if len(distinct) > _WORTH_MERGING * len(ids):
        return ids, grads
    sums = grads.new_zeros(len(distinct), grads.shape[1])
    return distinct, sums.index_add_(0, put(places, grads.device), grads)
