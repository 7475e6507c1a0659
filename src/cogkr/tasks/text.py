"""Plain text that is safe to print, whatever the names in it hold."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

# Control codes, line and paragraph separators, marks that reorder text, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` on one line, with control codes spelled out as escapes."""
    return _UNPRINTABLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def named(identifier: str, label: str) -> str:
    """A label with its id beside it, or the id alone when it has no other label."""
    return printable(identifier if label == identifier else f"{label} ({identifier})")


def cell(value: Any) -> str:
    """How one value reads in a table."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return printable(str(value))


def table(columns: Mapping[str, Sequence[Any]], header: bool = True) -> str:
    """Aligned columns, numbers to the right. Nothing is cut short or wrapped."""
    padded = []
    for name, values in columns.items():
        cells = [printable(name)] * header + [cell(value) for value in values]
        width = max(map(cell_len, cells), default=0)
        right = all(isinstance(value, int | float | None) and not isinstance(value, bool) for value in values)
        gaps = [" " * (width - cell_len(text)) for text in cells]
        padded.append([gap + text if right else text + gap for text, gap in zip(cells, gaps, strict=True)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"
    )
