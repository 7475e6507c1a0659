"""Facts as Cypher statements, one to a line, and those same statements read back."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from cogkr.data.options import Options
from cogkr.data.parts import ROLES, Parts, fact_frame, text_frame
from cogkr.data.streams import text_blocks
from cogkr.errors import CogKRError
from cogkr.graph import Catalog

_INDEX = "CREATE INDEX IF NOT EXISTS FOR (n:Entity) ON (n.id);"
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"'
_FACT = re.compile(
    rf"MERGE \(h:Entity \{{id: ({_STRING})\}}\) MERGE \(t:Entity \{{id: ({_STRING})\}}\) "
    rf"MERGE \(h\)-\[r:`[^`]*` \{{id: ({_STRING})\}}\]->\(t\)(?: SET .*)?;"
)
_NODE = re.compile(rf"MERGE \(n:Entity \{{id: ({_STRING})\}}\) SET (.*);")
_PROPERTY = re.compile(rf"n\.`(name|description|types)` = ({_STRING}|\[{_STRING}(?:, {_STRING})*\])")
_PROPERTIES = {"name": "labels", "description": "descriptions", "types": "types"}


def _literal(value: Any) -> str:
    """JSON's strings, numbers and lists of them are also Cypher's."""
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    simple = isinstance(value, str | int | float) or (
        isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    )
    text = json.dumps(value if simple else json.dumps(value, default=str), ensure_ascii=False)
    # Some servers expand \uXXXX before they parse, so a backslash of the user's is never followed by a plain u.
    return re.sub(r"\\\\u|\\.", lambda escape: r"\\\u0075" if len(escape[0]) == 3 else escape[0], text)


def _identifier(name: str) -> str:
    """Backticks cannot quote everything safely, so such characters are dropped; the exact id is a property."""
    return "`" + re.sub(r"[`\\\x00-\x1f]", "_", name) + "`"


def _assignments(owner: str, values: dict[str, Any]) -> str:
    pairs = [f"{owner}.{_identifier(key)} = {_literal(value)}" for key, value in values.items() if value is not None]
    return f" SET {', '.join(pairs)}" if pairs else ""


def statements(facts: pl.DataFrame, catalog: Catalog) -> Iterator[bytes]:
    """Columns other than the fact's own and its labels become properties of the relationship."""
    yield f"{_INDEX}\n".encode()
    for name in sorted({*catalog.labels, *catalog.descriptions, *catalog.types}):
        values = {key: getattr(catalog, what).get(name) for key, what in _PROPERTIES.items()}
        yield f"MERGE (n:Entity {{id: {_literal(name)}}}){_assignments('n', values)};\n".encode()
    for row in facts.drop("head_label", "tail_label", "id", strict=False).iter_rows(named=True):
        head, relation, tail = (row.pop(role) for role in ROLES)
        yield (
            f"MERGE (h:Entity {{id: {_literal(head)}}}) MERGE (t:Entity {{id: {_literal(tail)}}}) "
            f"MERGE (h)-[r:{_identifier(relation)} {{id: {_literal(relation)}}}]->(t){_assignments('r', row)};\n"
        ).encode()


def read_cypher(path: Path, options: Options, parts: Parts, split: str, kind: str) -> None:
    for first, block in text_blocks(path, options.encoding, parts.note):
        facts = []
        texts: dict[str, dict[str, Any]] = {what: {} for what in _PROPERTIES.values()}
        for number, line in enumerate((line.strip() for line in block.split("\n")), first):
            if fact := _FACT.fullmatch(line):
                facts.append([json.loads(fact[place]) for place in (1, 3, 2)])
            elif node := _NODE.fullmatch(line):
                for key, value in _PROPERTY.findall(node[2]):
                    texts[_PROPERTIES[key]][json.loads(node[1])] = json.loads(value)
            elif line and line != _INDEX and not line.startswith("//"):
                raise CogKRError(f"{path}, line {number}: only Cypher that cogkr wrote can be read; export CSV instead")
        parts.add(fact_frame(facts), split, kind)
        for what, pairs in texts.items():
            parts.describe(what, text_frame(pairs))
