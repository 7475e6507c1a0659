"""How kernels are compiled: on first use, cached on disk, and without the GIL."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},  # not "nnan": a diverged model must show its NaNs
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
int64: Any = np.int64
"""A cast for kernels. Numba compiles a callee again for each integer type, and for each literal."""


def _stamp(function: Callable[..., Any]) -> list[float]:
    """When the kernel's file, and those that it imports kernels from, last changed. Numba watches only the first."""
    modules = {str(getattr(value, "__module__", "")) for value in function.__globals__.values()}
    ours = {name for name in modules if name.startswith("cogkr.kernels.")} | {function.__module__}
    return [os.stat(str(sys.modules[name].__file__)).st_mtime for name in sorted(ours)]


def _compiler(cached: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**_OPTIONS, **options)(function)
        if cached:
            with contextlib.suppress(RuntimeError):  # no writable cache folder: compile in each process
                dispatcher.enable_caching()
                dispatcher._cache._cache_file._source_stamp = _stamp(function)
        return dispatcher

    return compile_lazily


kernel = _compiler()
"""A kernel allocates nothing: its caller does. So it counts no references, which threads would contend for."""
inner = _compiler(cached=False, no_cpython_wrapper=True)
"""For a function that only kernels call."""
