"""How kernels are compiled: on first use, cached on disk, and without the GIL."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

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


class _Files(IndexDataCacheFile):
    """Numba writes a kernel's index before its code. After a kill or a full disk between the two, the index leads to
    the code of an older source, or of other types. So the code carries its own key. A damaged file counts as none.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):
            stamp, own, data = super().load(key)
            if (stamp, own) == (self._source_stamp, key):
                return data
        return None

    def _load_index(self) -> dict:
        with contextlib.suppress(Exception):
            return super()._load_index()
        return {}


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, _stamp(function))

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def _compiler(cached: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**_OPTIONS, **options)(function)
        if cached:
            with contextlib.suppress(RuntimeError):  # no writable cache folder: compile in each process
                dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_lazily


kernel = _compiler()
"""A kernel allocates nothing: its caller does. So it counts no references, which threads would contend for."""
inner = _compiler(cached=False, no_cpython_wrapper=True)
"""For a function that only kernels call."""
