"""Files that only benchmarks have: OpenKE's ids, and one-shot tasks and candidates."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from cogkr.data.options import Options
from cogkr.data.parts import Parts
from cogkr.data.quoting import split_lines
from cogkr.data.records import json_document
from cogkr.data.streams import text_blocks, uncompressed
from cogkr.errors import CogKRError


def _matches(path: Path, pattern: str, expected: str, parts: Parts) -> pl.DataFrame:
    """The named groups of `pattern` in each line. The file may start with the number of its rows."""
    blocks = [split_lines(first, block) for first, block in text_blocks(path, None, parts.note)]
    lines = pl.concat(blocks or [split_lines(1, "")]).with_columns(pl.col("text").str.strip_chars())
    lines = lines.filter(pl.col("text") != "")
    if lines.height and (count := lines["text"][0]).isdigit():
        lines = lines.slice(1)
        if count != str(lines.height):
            raise CogKRError(f"{path} announces {count} rows but has {lines.height}")
    rows = lines.select("line", pl.col("text").str.extract_groups(pattern)).unnest("text")
    if (broken := rows.filter(pl.nth(1).is_null())).height:
        raise CogKRError(f"{path}, line {broken['line'][0]}: expected {expected}")
    return rows


def openke_facts(path: Path, parts: Parts) -> pl.DataFrame:
    """Rows of numbers, in head, tail, relation order, named by entity2id and relation2id in the same folder."""
    rows = _matches(path, r"^(?<head>\d+)\s+(?<tail>\d+)\s+(?<relation>\d+)$", "three numbers", parts)
    for stem, roles in (("entity2id", ("head", "tail")), ("relation2id", ("relation",))):
        index = next((other for other in sorted(path.parent.iterdir()) if uncompressed(other).stem == stem), None)
        if index is None:
            raise CogKRError(f"{path} holds OpenKE ids, but {stem}.txt is not beside it")
        parts.sources.append(index)
        names = _matches(index, r"^(?<name>.*\S)\s+(?<id>\d+)$", "a name and a number", parts)
        if (repeated := names.filter(~pl.col("id").is_first_distinct())).height:
            raise CogKRError(f"{index}, line {repeated['line'][0]}: the number {repeated['id'][0]} is given twice")
        rows = rows.with_columns(pl.col(roles).replace_strict(names["id"], names["name"], default=None))
        if (unknown := rows.filter(pl.any_horizontal(pl.col(roles).is_null()))).height:
            raise CogKRError(f"{path}, line {unknown['line'][0]}: a number is not in {index.name}")
    return rows


def by_relation(path: Path, options: Options, parts: Parts, item: type) -> dict[str, list]:
    """A JSON object with a list for each relation: of facts (`list`) or of entities (`str`)."""
    match json_document(path, options, parts):
        case [dict(lists)] if all(
            isinstance(items, list) and all(isinstance(one, item) for one in items) for items in lists.values()
        ):
            return lists
    raise CogKRError(f"{path} should be a JSON object with a list for each relation")
