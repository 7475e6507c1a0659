"""Rows of text, whatever format they came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from cogkr.data.limits import MAX_COLUMNS
from cogkr.errors import CogKRError


@dataclass
class Table:
    """`batches` has the columns `line` and `cells` (a list of text, "" where empty), and no empty rows.

    `header` is set when the format itself names the columns. `bare` marks formats that usually have no header.
    """

    name: str
    batches: Iterator[pl.DataFrame]
    header: list[str] | None = None
    unit: str = "line"
    bare: bool = False

    def peek(self) -> pl.DataFrame:
        """The first batch that has rows, left in place."""
        first = next((batch for batch in self.batches if batch.height), None)
        if first is None:
            return pl.DataFrame(schema={"line": pl.UInt32, "cells": pl.List(pl.String)})
        if first["cells"].list.len().gt(MAX_COLUMNS).any():
            raise CogKRError(f"{self.name} is past the limit of {MAX_COLUMNS:,} columns")
        self.batches = chain([first], self.batches)
        return first

    def skip(self, rows: int) -> None:
        """Drop rows from the start of the batch that `peek` gave."""
        if rows:
            self.batches = chain([next(self.batches).slice(rows)], self.batches)

    def error(self, line: int, problem: str) -> CogKRError:
        return CogKRError(f"{self.name}, {self.unit} {line}: {problem}")


def cell(place: int) -> pl.Expr:
    return pl.col("cells").list.get(place, null_on_oob=True).fill_null("")


def shown(cells: list[str]) -> str:
    """A row, short enough for a message."""
    return ", ".join(repr(text[:40]) for text in cells[:12]) + (", ..." if len(cells) > 12 else "")
