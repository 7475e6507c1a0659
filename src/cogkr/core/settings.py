"""What users type for a model's settings and its time budget, checked."""

from __future__ import annotations

import dataclasses
import difflib
import math
import re
from collections.abc import Mapping
from typing import Any, get_type_hints

from cogkr.errors import CogKRError

_UNITS = {"h": 3600, "m": 60, "min": 60, "s": 1}
_PART = r"(\d+\.?\d*|\.\d+)\s*(h|min|m|s)\s*"
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a finite number"}


def parse_seconds(time: str | float) -> float:
    """Seconds from a number, or from text such as "90s", "10m" or "1h30m"."""
    text = str(time).strip().lower()
    if re.fullmatch(f"({_PART})+", text):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))
    else:
        seconds = float(text) if re.fullmatch(r"\d+\.?\d*", text) else 0.0
    if not 0 < seconds < math.inf:
        raise CogKRError(f"--time takes a duration above zero, such as 90s, 10m or 1h30m, not {time!r}")
    return seconds


def check_limits(steps: int | None, seed: int) -> None:
    if steps is not None and steps < 1:
        raise CogKRError(f"--steps must be at least 1, not {steps}")
    if not 0 <= seed < 2**63:
        raise CogKRError(f"--seed must be between 0 and 2^63, not {seed}")


def budget_seconds(time: str | float | None, steps: int | None, seed: int, default: float) -> float | None:
    """The seconds that a job may take: the `default`, unless it is given a time or a number of steps."""
    check_limits(steps, seed)
    return parse_seconds(time) if time is not None else None if steps else default


def parse_settings(config: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings`, each converted to the type of its field in the dataclass `config`."""
    hints = get_type_hints(config)
    kinds = {field.name: hints[field.name] for field in dataclasses.fields(config)}
    parsed = {}
    for given, value in settings.items():
        key = given.strip().replace("-", "_")
        if key not in kinds:
            close = difflib.get_close_matches(key.lower(), kinds)
            hint = f"close matches: {', '.join(close)}" if close else f"this model has: {', '.join(kinds)}"
            raise CogKRError(f"unknown setting {given!r}; {hint}")
        parsed[key] = _convert(key, str(value).strip(), kinds[key])
    return parsed


def _convert(key: str, text: str, kind: type) -> Any:
    try:
        if kind is bool:
            return _TRUTH[text.lower()]
        if kind not in (int, float):
            return text
        if math.isfinite(number := kind(text)):
            return number
    except (KeyError, ValueError, OverflowError):
        pass
    raise CogKRError(f"the setting {key} takes {_WANTED[kind]}, not {text!r}")
