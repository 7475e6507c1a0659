"""Results are plain lists and dictionaries, as `--json` prints them, that also know how to show themselves."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cogkr.errors import CogKRError
from cogkr.tasks import text

if TYPE_CHECKING:
    import polars

MAX_ROWS = 10_000_000
_ROLES = ("head", "relation", "tail")
_SPREAD = {"fact": _ROLES, "labels": tuple(f"{role}_label" for role in _ROLES)}
_FACT_LISTS = ("inferred", "stored_facts")


def check_count(k: int) -> None:
    if not (hasattr(k, "__index__") and 1 <= k <= MAX_ROWS):
        raise CogKRError(f"-k must be a whole number, at least 1 and at most {MAX_ROWS:,}, not {k!r}")


class Record(dict[str, Any]):
    """A dictionary whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return self[key]


class Table(list[Record]):
    """Rows with the same keys."""

    def __init__(self, keys: Sequence[str], rows: Iterable[Sequence[Any]] = ()) -> None:
        super().__init__(Record(zip(keys, row, strict=True)) for row in rows)
        self._keys = keys

    def __getitem__(self, place: Any) -> Any:
        """A slice is a table too."""
        found = super().__getitem__(place)
        return (
            Table(self._keys, ([row[key] for key in self._keys] for row in found))
            if isinstance(place, slice)
            else found
        )

    @staticmethod
    def of(rows: Sequence[Mapping[str, Any]]) -> Table:
        return Table(list(rows[0]) if rows else [], (list(row.values()) for row in rows))

    def columns(self) -> dict[str, list[Any]]:
        """Flat columns: a fact takes three, and an explanation becomes its strongest reason."""
        columns: dict[str, list[Any]] = {}
        for key in self._keys:
            if key in _SPREAD:
                columns |= {name: [row[key][place] for row in self] for place, name in enumerate(_SPREAD[key])}
            elif key in _FACT_LISTS:
                columns[key] = ["; ".join(map(" ".join, row[key])) for row in self]
            elif key in ("suggestion", "suggestion_labels"):
                columns[key] = [row[key] and " ".join(row[key]) for row in self]
            elif key == "explanation":
                columns["reason"] = [row[key].reason() for row in self]
            else:
                columns[key] = [row[key] for row in self]
        return columns

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self.columns())

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table in the format that the file's ending names."""
        from cogkr.data import write_table

        write_table(self.columns(), Path(path))

    def _shown(self) -> dict[str, list[Any]]:
        """The columns, less those of labels that only repeat their ids."""
        columns = self.columns()
        twins = {"label": "id", "rule": "text", "context": "context_text", "names": "file"}
        twins["suggestion_labels"] = "suggestion"
        twins |= dict(zip(_SPREAD["labels"], _ROLES, strict=True))
        return {name: values for name, values in columns.items() if values != columns.get(twins.get(name, ""))}

    def __repr__(self) -> str:
        return text.table(self._shown())

    def _repr_html_(self) -> str:
        columns = self._shown()
        lines = [html_row(columns, "th"), *(html_row(row) for row in zip(*columns.values(), strict=True))]
        return f"<table>{''.join(lines)}</table>"


def markup(value: Any) -> str:
    """A value as HTML or SVG text."""
    return html.escape(text.cell(value))


def html_row(values: Iterable[Any], tag: str = "td") -> str:
    return f"<tr>{''.join(f'<{tag}>{markup(value)}</{tag}>' for value in values)}</tr>"
