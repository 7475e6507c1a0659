"""Refuses a job whose processes were not all given the same things."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from cogkr.core import world
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.tasks.trained import Trained


def check_same(**given: Any) -> None:
    """Compare each value's fingerprint with the other processes'. Its keyword names it in the message."""
    if world.size() == 1:
        return
    expected, *others = world.gathered({name: _digest(value).hex() for name, value in given.items()})
    for rank, found in enumerate(others, 1):
        if name := next((name for name in expected | found if expected.get(name) != found.get(name)), None):
            raise CogKRError(
                f"processes 0 and {rank} differ in their {name}; "
                "run the same command on every machine, with the same files and the same version of cogkr"
            )


def _digest(value: Any) -> bytes:
    """Of what was read, and not of where from."""
    match value:
        case np.ndarray():
            return hashlib.sha256(np.ascontiguousarray(value).data).digest()
        case Trained():
            calibration = value.calibration.weights, value.calibration.biases
            value = value.model.config, value.model.arrays(), value.catalog, value.graph.facts, *calibration
        case Dataset():
            value = (
                value.catalog,
                value.train,
                value.valid,
                value.test,
                value.false_facts,
                value.tasks,
                value.candidates,
            )
        case Catalog():
            parts = (getattr(value, field.name) for field in fields(Catalog))
            value = [sorted(part.items()) if isinstance(part, Mapping) else list(part) for part in parts]
        case Mapping():
            value = tuple(sorted(value.items()))
    return hashlib.sha256(b"".join(map(_digest, value)) if isinstance(value, tuple) else repr(value).encode()).digest()
