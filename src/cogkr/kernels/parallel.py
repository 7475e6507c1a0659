"""Runs kernels on several threads.

Kernels release the GIL, so any threads would do. These are Numba's, which on Linux are also torch's: a pool of our
own would have to compete with torch's workers, which spin for a while after each operation. One `prange` loop serves
all kernels, by calling back into Python, because each such loop takes seconds to compile.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numba

from cogkr.kernels.jit import compiler

T = TypeVar("T")

_team = threading.Lock()  # some of Numba's threading layers abort when two threads enter at once
_job: list[Callable[[], None]] = []
_CALLBACK = ctypes.CFUNCTYPE(None)(lambda: _job[0]())


@compiler(parallel=True)
def _fork(callback: Any, threads: int) -> None:
    for _ in numba.prange(threads):
        callback()


def threads() -> int:
    return numba.get_num_threads()


def in_parallel(work: Callable[[slice], T], count: int, size: int | None = None) -> list[T]:
    """The results of `work` on each run of `size` out of `count` items. By default each thread gets one run."""
    size = size or -(-max(count, 1) // threads())
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if len(parts) < 2 or threads() == 1 or not _team.acquire(blocking=False):
        return [work(part) for part in parts]
    waiting, results, errors = iter(enumerate(parts)), {}, []

    def take_parts() -> None:
        try:
            for index, part in waiting:
                results[index] = work(part)
        except BaseException as error:  # it cannot pass through compiled code
            errors.append(error)

    try:
        _job[:] = [take_parts]
        _fork(_CALLBACK, min(threads(), len(parts)))
    finally:
        _job.clear()
        _team.release()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(parts))]
