"""Tables that arrive row by row: JSON, JSON Lines, Python iterables and NetworkX graphs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cogkr.data.limits import MAX_COLUMNS
from cogkr.data.options import Options
from cogkr.data.parts import ROLES, Parts
from cogkr.data.streams import read_text, text_blocks
from cogkr.data.table import Table
from cogkr.errors import CogKRError

# Numbers stay as they were spelled, because ids are text.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_SPACE = re.compile(r"\s*")
_BATCH = 50_000
_SEQUENCES = (list, tuple, np.ndarray)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, (*_SEQUENCES, set, frozenset)):
        return "|".join(map(_text, value))
    return "" if value is None or value != value else str(value)


def _flat(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flat(value, prefix if key == "properties" else f"{prefix}{key}.")
        elif key in ("fact", "triple") and isinstance(value, _SEQUENCES) and len(value) == len(ROLES):
            yield from zip(ROLES, map(_text, value), strict=True)
        else:
            yield f"{prefix}{key}", _text(value)


def records_table(name: str, records: Iterable[tuple[int, Any]], unit: str) -> Table:
    """Numbered records: all mappings, whose keys name the columns, or all sequences."""
    table = Table(name, iter(()), unit=unit, bare=True)
    places: dict[str, int] = {}
    keyed: bool | None = None

    def cells(line: int, record: Any) -> list[str]:
        nonlocal keyed
        keyed = isinstance(record, Mapping) if keyed is None else keyed
        if not isinstance(record, Mapping if keyed else _SEQUENCES):
            raise table.error(line, f"expected a head, a relation and a tail, found {repr(record)[:80]}")
        if not isinstance(record, Mapping):
            return list(map(_text, record))
        found: dict[int, str] = {}
        for key, text in _flat(record):
            found.setdefault(places.setdefault(key, len(places)), text)
        if len(places) > MAX_COLUMNS:
            raise table.error(line, f"past the limit of {MAX_COLUMNS:,} keys")
        return [found.get(place, "") for place in range(max(found, default=-1) + 1)]

    batches, records = [], iter(records)
    while batch := list(islice(records, _BATCH)):
        try:
            rows = [(line, row) for line, record in batch if any(row := cells(line, record))]
            flat = pl.Series([text for _, row in rows for text in row], dtype=pl.String)
        except RecursionError:
            raise CogKRError(f"{name} is nested too deeply") from None
        except (UnicodeError, TypeError):
            raise CogKRError(f"{name} has a name that is not valid Unicode") from None
        lines = np.repeat(np.array([line for line, _ in rows], np.uint32), [len(row) for _, row in rows])
        batches.append(pl.DataFrame({"line": lines, "cells": flat}).group_by("line", maintain_order=True).agg("cells"))
    table.batches, table.header = iter(batches), list(places) if keyed else None
    return table


def _values(path: Path, first: int, text: str) -> Iterator[Any]:
    """Each JSON value in a text that starts at line `first`."""
    end = 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        try:
            value, end = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise CogKRError(f"{path}, line {first + error.lineno - 1}: not valid JSON: {error.msg}") from None
        except RecursionError:
            raise CogKRError(f"{path}: the JSON is nested too deeply") from None
        yield value


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def json_document(path: Path, options: Options, parts: Parts) -> list[Any]:
    return list(_values(path, 1, read_text(path, options.encoding, parts.note)))


def json_lines_table(path: Path, options: Options, parts: Parts) -> Table:
    blocks = text_blocks(path, options.encoding, parts.note)
    values = chain.from_iterable(_values(path, first, block) for first, block in blocks)
    records = chain.from_iterable(value if _are_records(value) else [value] for value in values)
    return records_table(str(path), enumerate(records, 1), "record")


def json_tables(path: Path, options: Options, parts: Parts) -> list[Table]:
    """A list of records, records one after another, or an object with lists of records such as nodes and edges."""
    values = json_document(path, options, parts)
    lists = {str(path): values}
    if len(values) == 1 and _are_records(values[0]):
        lists = {str(path): values[0]}
    elif len(values) == 1 and isinstance(values[0], dict):
        lists = {f"{path}, {key!r}": value for key, value in values[0].items() if _are_records(value)} or lists
    return [records_table(name, enumerate(records, 1), "record") for name, records in lists.items()]


def networkx_tables(graph: Any) -> list[Table]:
    """The edges and the nodes. An undirected edge is a fact in both directions."""
    keyed = graph.is_multigraph()
    edges = []
    for head, tail, *key, attributes in graph.edges(keys=True, data=True) if keyed else graph.edges(data=True):
        # Unless someone set it, a key only counts parallel edges.
        own = {**attributes, **({"key": key[0]} if keyed and isinstance(key[0], str) else {})}
        for ends in [(head, tail)] if graph.is_directed() else dict.fromkeys([(head, tail), (tail, head)]):
            edges.append({**own, "head": str(ends[0]), "tail": str(ends[1])})
    nodes = ({"label": None, **attributes, "id": str(node)} for node, attributes in graph.nodes(data=True))
    return [
        records_table("the graph", enumerate(edges, 1), "edge"),
        records_table("the graph", enumerate(nodes, 1), "node"),
    ]
