"""How kernels are compiled: on first use, cached on disk, and without the GIL."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba

# Not "nnan" or "ninf": a diverged model must still show its NaNs.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", **options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # no writable cache folder: compile in each process
            pass
        return dispatcher

    return compile_lazily


serial = _compiler()
threaded = _compiler(parallel=True)
"""For a kernel with a `prange` loop. Keep the loop's body a call to a serial kernel: that compiles far faster."""
