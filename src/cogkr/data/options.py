"""The choices that settle what a file leaves open."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read`. The last four are each a file or a data frame; three may be a mapping."""

    columns: str | Sequence[str | int] | None = None
    wide: bool = False
    header: bool | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    labels: Any = None
    types: Any = None
    descriptions: Any = None
    false_facts: Any = None
