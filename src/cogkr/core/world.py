"""The processes that share a job. Outside a `job` of `together`, and in any other thread, there is only this one.

A function here that exchanges something must be called by all the job's processes, in the same order.
"""

from __future__ import annotations

import io
import json
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed

from cogkr.core.group import Group
from cogkr.errors import CogKRError

T = TypeVar("T")

_JOINING = timedelta(minutes=5)


class _Here(threading.local):
    joined: Group | None = None
    working: Group | None = None


_here = _Here()


@contextmanager
def _being(joined: Group | None, working: Group | None) -> Iterator[None]:
    before = _here.joined, _here.working
    _here.joined, _here.working = joined, working
    try:
        yield
    finally:
        _here.joined, _here.working = before


@contextmanager
def together() -> Iterator[bool]:
    """Within the block, all processes share each `train`, `evaluate`, `complete` and `audit`. It gives True in one.

    The processes are those of torch's default process group, or else those that `torchrun` started.
    """
    with ExitStack() as stack:
        if not distributed.is_initialized() and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            try:
                distributed.init_process_group("gloo", timeout=_JOINING)
            except (RuntimeError, ValueError) as error:
                raise CogKRError(f"cannot join the other processes: {error}") from None
            stack.callback(distributed.destroy_process_group)
        if not distributed.is_initialized() or distributed.get_world_size() == 1:
            yield True
            return
        group = Group()
        stack.callback(group.close)
        if threading.current_thread() is threading.main_thread():
            # A scheduler or `torchrun` stops a job by SIGTERM, which should cost no more than Ctrl-C.
            handlers = {signal.SIGINT: group.interrupt, signal.SIGTERM: lambda *_: signal.raise_signal(signal.SIGINT)}
            for number, handler in handlers.items():
                stack.callback(signal.signal, number, signal.signal(number, handler))
        with _being(group, None), group.scope():
            yield group.rank == 0


@contextmanager
def job() -> Iterator[None]:
    """Work that all the joined processes share. If it fails in one, it fails in all."""
    if not (group := _here.joined):
        yield
        return
    with _being(group, group), group.scope():
        yield


@contextmanager
def alone() -> Iterator[None]:
    """Work that this process does by itself, whatever it calls."""
    with _being(None, None):
        yield


def size() -> int:
    return _here.working.size if _here.working else 1


def rank() -> int:
    return _here.working.rank if _here.working else 0


def first() -> bool:
    """Whether this is the process that writes files."""
    return rank() == 0


def part(count: int) -> slice:
    """This process's run out of `count` items."""
    return slice(count * rank() // size(), count * (rank() + 1) // size())


def gathered(value: Any) -> list[Any]:
    """Each process's `value`, which JSON must be able to hold."""
    if not _here.working:
        return [value]
    return [json.loads(message) for message in _here.working.meet(json.dumps(value).encode())]


def agreed(value: T) -> T:
    """The first process's `value`: for anything that follows from a clock."""
    return gathered(value)[0]


def _gathered_arrays(arrays: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    """Each process's `arrays`, of any number and shapes."""
    if not _here.working:
        return [list(arrays)]
    packed = io.BytesIO()
    for array in arrays:
        np.save(packed, array, allow_pickle=False)
    return [list(_unpacked(message)) for message in _here.working.meet(packed.getvalue())]


def _unpacked(message: bytes) -> Iterator[np.ndarray]:
    file = io.BytesIO(message)
    while file.tell() < len(message):
        yield np.load(file, allow_pickle=False)


def by_rows(work: Callable[[np.ndarray], Sequence[np.ndarray]], rows: np.ndarray) -> list[np.ndarray]:
    """The arrays that `work` makes of `rows`, which are not empty. Each process works on its `part`."""
    own = rows[part(len(rows))]
    results = filter(None, _gathered_arrays(alone()(work)(own) if len(own) else ()))
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def handed_out(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The first process's `arrays`. Those of the others are ignored."""
    given = {}
    for key, kind, shape in agreed([(key, array.dtype.str, array.shape) for key, array in arrays.items()]):
        # Not as a message, which is copied several times.
        own = np.require(arrays[key], None, ["C", "W"]).reshape(-1).view(np.uint8) if first() else np.empty(0, np.uint8)
        [data] = pooled(torch.empty(0), [torch.from_numpy(own)])
        given[key] = arrays[key] if first() else data.numpy().view(kind).reshape(shape)
    return given


def pooled(total: torch.Tensor, parts: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Sum `total` over the processes in place, and give each of `parts` joined with theirs. All are on the CPU."""
    return _here.working.pool(total, parts) if _here.working else list(parts)


def mapped(work: Callable[[T], np.ndarray], items: Sequence[T], turns: int | None = None) -> Iterator[np.ndarray]:
    """`map`, with the processes taking `items` in turn. All get every result: after so many `turns`, or at the end.

    Every process does a lone item, which keeps a call that only warms up the kernels true to its purpose.
    """
    if size() == 1 or len(items) == 1:
        yield from map(alone()(work), items)
        return
    count = size() * (turns or len(items) + 1)
    for start in range(0, len(items), count):
        some = items[start : start + count]
        results = _gathered_arrays(list(map(alone()(work), some[rank() :: size()])))
        yield from (results[place % len(results)][place // len(results)] for place in range(len(some)))
