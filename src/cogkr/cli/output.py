"""Results go to standard output, and notes to standard error. Names are never read as markup or control codes."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from cogkr.tasks import text
from cogkr.tasks.results import Table


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_rows(key: str, rows: Table, output: Path | None, as_json: bool) -> None:
    """Write a result to `output` if there is one, and print it otherwise. JSON is printed either way."""
    if output:
        rows.save(output)
    if as_json:
        print_json({key: rows})
    elif output:
        # Nobody reads a whole file, and the end of a long list may be far less likely than its start.
        known = [row.probability for row in rows if row.probability is not None]
        span = f", with probabilities from {min(known):.3f} to {max(known):.3f}" if len(known) > 1 else ""
        note(f"Wrote {len(rows):,} row{'s' * (len(rows) != 1)} to {output}{span}.")
    elif rows:
        print(rows)
    else:
        note(f"There are no {key} to list.")


def print_table(columns: Mapping[str, Sequence[Any]]) -> None:
    print(text.table(columns))


def print_fields(fields: Mapping[str, Any]) -> None:
    """One name and its value to a line."""
    print(text.table({"name": list(fields), "value": [text.cell(value) for value in fields.values()]}, header=False))


def note(message: str) -> None:
    _send(sys.stdout, "")  # results come first; those that cannot be written must not fail again as Python exits
    status("")
    _send(sys.stderr, "\n".join(map(text.printable, message.split("\n"))) + "\n")


def status(line: str) -> None:
    """On a terminal, a line that the next status or note overwrites."""
    if sys.stderr.isatty():
        _send(sys.stderr, f"\r\x1b[K{text.printable(line)}")


def _send(stream: TextIO, words: str) -> None:
    """A stream that fails is given up. A full log or a closed pipe is no reason to lose a run."""
    try:
        print(words, end="", file=stream, flush=True)
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
