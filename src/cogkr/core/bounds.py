"""Range checks for a method's settings, and for the arrays that a file gives it."""

from __future__ import annotations

import numpy as np

from cogkr.errors import CogKRError


def check_bounds(config: object, **bounds: tuple[float, float]) -> None:
    for key, (low, high) in bounds.items():
        if not low <= getattr(config, key) <= high:
            raise CogKRError(f"the setting {key} must be between {low:g} and {high:g}, not {getattr(config, key)}")


def check_choices(config: object, **choices: tuple[str, ...]) -> None:
    for key, allowed in choices.items():
        if getattr(config, key) not in allowed:
            raise CogKRError(f"the setting {key} must be one of {', '.join(allowed)}, not {getattr(config, key)!r}")


def check_array(
    name: str, array: np.ndarray, dtype: type, shape: tuple[int | None, ...], span: tuple[float, float] | None = None
) -> None:
    """None in `shape` is any length, and `span` holds its ends. `modelfile.blaming` reports the error as damage."""
    fits = array.ndim == len(shape) and all(size in (None, own) for size, own in zip(shape, array.shape, strict=True))
    if array.dtype != dtype or not fits:
        raise ValueError(f"the array {name} has the wrong type or shape")
    if span and array.size and not span[0] <= array.min() <= array.max() <= span[1]:
        raise ValueError(f"the array {name} has a value out of range")
