"""Text tables: CSV, TSV and other separators."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import polars as pl

from cogkr.data.columns import find_roles
from cogkr.data.options import Options
from cogkr.data.parts import Parts
from cogkr.data.quoting import raw_cells, split_cells
from cogkr.data.streams import ending, text_blocks
from cogkr.data.table import Table
from cogkr.errors import CogKRError

_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SAMPLE = 1 << 18


def delimited_table(path: Path, options: Options, parts: Parts, width: int) -> Table:
    """`width` is the fewest columns that make sense in this file."""
    separator = _NAMED.get(options.separator or "", options.separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise CogKRError(f"--separator takes one character, or tab or space, not {options.separator!r}")
    blocks = text_blocks(path, options.encoding, parts.note)
    first, block = next(blocks, (1, ""))
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=\n)', block):  # a hint that Excel reads
        separator, block = separator or declared[1], block[declared.end() :]
    separator = separator or _separator(path, block[:_SAMPLE], width)
    batches = (split_cells(line, text, separator, width, parts.count) for line, text in chain([(first, block)], blocks))
    return Table(str(path), _ahead(batches), bare=separator in "\t " or ending(path) == ".txt")


def _ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Split the next block on another core while the caller numbers the names of this one."""
    pool = ThreadPoolExecutor(1)  # its thread ends when the pool is collected, also after an error
    coming = pool.submit(next, batches, None)
    while (batch := coming.result()) is not None:
        coming = pool.submit(next, batches, None)
        yield batch


def _separator(path: Path, sample: str, width: int) -> str:
    lines = [line for line in sample.split("\n") if line.strip()][:500]
    text = pl.DataFrame({"text": lines}, {"text": pl.String})
    rows = {mark: text.select(raw_cells(mark, width)).to_series().to_list() for mark in "\t,;| " if mark in sample}
    for mark, cells in rows.items():
        if mark != " " and find_roles(cells[0] if cells else []):
            return mark

    def agreeing(mark: str, least: int) -> int:
        """How many lines have the commonest number of cells."""
        return max(Counter(len(cells) for cells in rows.get(mark, ()) if len(cells) >= least).values(), default=0)

    tabs = agreeing("\t", 2)
    if tabs and (ending(path) == ".tsv" or agreeing("\t", width) * 2 >= len(lines) or tabs == len(lines)):
        return "\t"
    scores = {mark: (agreeing(mark, width), agreeing(mark, 2)) for mark in "\t,;|"}
    best = max(scores.values())
    # Names often hold spaces, so a space separates only where nothing else could.
    if not tabs and best[1] * 2 <= len(lines) and agreeing(" ", width) > best[0] and ending(path) != ".csv":
        return " "
    tied = [mark for mark, score in scores.items() if score == best]
    if len(tied) > 1 and best[0]:
        raise CogKRError(f"{path} could be separated by {' or '.join(map(repr, tied))}; pass --separator")
    return tied[0]
