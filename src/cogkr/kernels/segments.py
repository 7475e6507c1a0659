"""Plain torch over flat values that fall into numbered groups, on the values' device. None of it waits for a GPU."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from cogkr.kernels.forms import put


def take(values: Tensor, places: np.ndarray | Tensor) -> Tensor:
    """`values[places]`, with a quicker backward pass."""
    return values.index_select(0, put(places, values.device))


def group_sums(values: Tensor, groups: np.ndarray | Tensor, count: int) -> Tensor:
    """Added up in a fixed order, so that a query gets the same answer each time."""
    sums, groups = values.new_zeros(count, *values.shape[1:]), put(groups, values.device)
    # Each of these two keeps to one order only on its own kind of device.
    return sums.index_add_(0, groups, values) if values.is_cpu else sums.index_put_((groups,), values, accumulate=True)


def group_means(values: Tensor, groups: np.ndarray, count: int) -> Tensor:
    """The mean of each group's rows; zero for an empty group."""
    return group_sums(values, groups, count) / put(np.bincount(groups, minlength=count).clip(1), values.device)[:, None]


def group_maxima(values: Tensor, groups: np.ndarray | Tensor, count: int) -> Tensor:
    """Zero for an empty group."""
    return values.new_zeros(count).scatter_reduce(0, put(groups, values.device), values, "amax", include_self=False)


def group_logsumexp(values: Tensor, groups: np.ndarray | Tensor, count: int) -> Tensor:
    groups = put(groups, values.device)
    top = group_maxima(values.detach(), groups, count)
    return group_sums((values - take(top, groups)).exp(), groups, count).log() + top


def group_log_softmax(values: Tensor, groups: Tensor, count: int) -> Tensor:
    values = values - take(group_maxima(values.detach(), groups, count), groups)
    return values - take(group_sums(values.exp(), groups, count), groups).log()


def group_starts(groups: Tensor) -> Tensor:
    """For each member of the sorted `groups`, the place of its group's first."""
    return torch.searchsorted(groups, groups)


def group_ranks(groups: Tensor) -> Tensor:
    """For each member of the sorted `groups`, how many of its group come before it."""
    return torch.arange(len(groups), device=groups.device) - group_starts(groups)


def running_sums(values: Tensor, starts: Tensor) -> Tensor:
    """Of whole numbers, within each group, up to and with each member. `starts` is from `group_starts`."""
    sums = values.cumsum(0)
    return sums - take(sums - values.long(), starts)


def spread(counts: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Groups of `counts` members, `size` in all: each member's group, and its rank in it."""
    groups = torch.repeat_interleave(counts, output_size=size)
    return groups, torch.arange(size, device=counts.device) - take(counts.cumsum(0) - counts, groups)


def look_up(keys: Tensor, sorted_keys: Tensor) -> tuple[Tensor, Tensor]:
    """Whether each of `keys` is in `sorted_keys`, and if so its place."""
    places = torch.searchsorted(sorted_keys, keys)
    return places < torch.searchsorted(sorted_keys, keys, right=True), places
