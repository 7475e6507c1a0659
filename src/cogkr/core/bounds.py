"""Range checks for a method's settings."""

from __future__ import annotations

from cogkr.errors import CogKRError


def check_bounds(config: object, **bounds: tuple[float, float]) -> None:
    for key, (low, high) in bounds.items():
        if not low <= getattr(config, key) <= high:
            raise CogKRError(f"the setting {key} must be between {low:g} and {high:g}, not {getattr(config, key)}")


def check_choices(config: object, **choices: tuple[str, ...]) -> None:
    for key, allowed in choices.items():
        if getattr(config, key) not in allowed:
            raise CogKRError(f"the setting {key} must be one of {', '.join(allowed)}, not {getattr(config, key)!r}")
