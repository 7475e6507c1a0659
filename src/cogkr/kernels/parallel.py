"""Runs kernels on torch's own worker threads.

Kernels release the GIL, so any threads would do. But torch's workers spin for a while after each operation, and a
second pool, such as the one behind Numba's `prange`, loses much of its time to them. Mining rules needs no torch, and
must not pay for importing it: a process that has not done so gets a plain pool.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numba

T = TypeVar("T")

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _openmp_team() -> Any:
    """Calls a task on each thread of the OpenMP runtime that torch links. Some builds of torch have none."""
    return getattr(ctypes.CDLL(sys.modules["torch"]._C.__file__), "GOMP_parallel", None)


def _own_threads() -> int:
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (given.isdecimal() and int(given)) or vars(numba.config)["NUMBA_NUM_THREADS"]


def in_parallel(work: Callable[[slice], T], count: int, size: int | None = None) -> list[T]:
    """The results of `work` on each run of `size` out of `count` items. By default each thread gets one run."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else _own_threads()
    size = size or -(-max(count, 1) // threads)
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if len(parts) < 2 or threads == 1:
        return [work(part) for part in parts]
    if not torch or _openmp_team() is None:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, parts))
    waiting, results, errors = iter(enumerate(parts)), {}, []

    def take_parts(_: object) -> None:
        try:
            for index, part in waiting:
                results[index] = work(part)
        except BaseException as error:  # it cannot pass through the runtime
            errors.append(error)

    _openmp_team()(_Task(take_parts), None, threads, 0)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(parts))]
