"""Keeps the results of a slow function on the disk, so that a stopped job need not compute them again."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cogkr.data import files


def remembering(compute: Callable[..., np.ndarray], folder: Path) -> Callable[..., np.ndarray]:
    """`compute`, a function of arrays. The folder must serve no other function."""

    def recalled(*arrays: np.ndarray) -> np.ndarray:
        path = folder / f"{hashlib.sha256(b'|'.join(array.tobytes() for array in arrays)).hexdigest()}.npy"
        if path.exists():
            return np.load(path)
        result = compute(*arrays)
        with files.dispensable():
            files.save_array(result, path)
        return result

    return recalled
