"""Cells to lines and back. The two directions sit together because each undoes the other.

A CSV parser does not fit: in triples a quote is often part of a name, and must not swallow the lines after it.
Here a cell counts as quoted only when it is well formed from end to end.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

import polars as pl

from cogkr.data.streams import CELL_LINES
from cogkr.errors import CogKRError

_INSIDE = '(?:[^"]|"")*'
_QUOTED = f'^"{_INSIDE}"$'
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = r"""['"\s]*[=+\-@]"""
_NUMBER = r"^-\d+(\.\d+)?([eE][+-]?\d+)?$"
_BATCH = 200_000


def _escaped(separator: str) -> str:
    return f"\\x{{{ord(separator):x}}}"


def raw_cells(separator: str, least: int) -> pl.Expr:
    """The cells of the column `text`, still in their quotes. A sound row has at least `least` cells."""
    text, mark = pl.col("text"), _escaped(separator)
    if separator == " ":
        return text.str.extract_all(rf'"{_INSIDE}"\B|\S+')
    cells = (text + separator).str.extract_all(f' *"{_INSIDE}" *{mark}|[^{mark}]*{mark}')
    cells = cells.list.eval(pl.element().str.strip_suffix(separator))
    if separator != "\t":
        return cells
    # Tabs are rare in names, so quotes that would make the row short belong to the names.
    plain, width = text.str.split(separator), cells.list.len()
    return pl.when((width < least) | (plain.list.len() == width.max())).then(plain).otherwise(cells)


def _join_quoted_lines(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Put the lines of a cell with line breaks back together, leaving the later ones empty."""
    mark = _escaped(separator)
    cell = f' *(?:"{_INSIDE}" *|[^{mark}" ][^{mark}]*|)'
    starts = lines["text"].str.contains(f'^(?:{cell}{mark})* *"{_INSIDE}$').arg_true()
    if starts.is_empty():
        return lines
    texts, mark = lines["text"].to_list(), re.escape(separator)
    quoted = '"(?:[^"]++|"")*+"'
    whole = re.compile(f'(?: *+(?:{quoted} *|[^{mark}"\n][^{mark}\n]*+|){mark})*+')
    full = max(2, texts[0].count(separator))
    odd = (lines["text"].str.count_matches('"', literal=True) % 2 == 1).arg_true()
    for start, place in zip(starts, odd.search_sorted(starts, side="right"), strict=True):
        if not texts[start] or place == len(odd) or odd[place] - start > CELL_LINES:
            continue
        span = texts[start : odd[place] + 1]
        joined = "\n".join(span)
        width = span[0].count(separator)
        rows_already = width >= full and all(line.count(separator) == width for line in span if line)
        same_width = separator != "\t" and re.sub(quoted, "", joined).count(separator) == width
        if whole.fullmatch(joined + separator) and (same_width or not rows_already):
            texts[start : start + len(span)] = [joined, *[""] * (len(span) - 1)]
    return lines.with_columns(text=pl.Series(texts))


def split_lines(first: int, block: str) -> pl.DataFrame:
    return pl.Series("text", [block]).str.split("\n")[0].to_frame("text").with_row_index("line", first)


def split_cells(first: int, block: str, separator: str, least: int, count: Callable[[str, int], None]) -> pl.DataFrame:
    """A block of text as rows of (line, cells), without its empty rows."""
    lines, has_quotes = split_lines(first, block), '"' in block
    if has_quotes and separator != " ":
        lines = _join_quoted_lines(lines, separator)
    mark = _escaped(separator)
    lines = lines.filter(pl.col("text").str.contains(rf"[^\s{mark}]"))
    simple = not has_quotes and separator != " "
    rows = lines.select("line", cells=pl.col("text").str.split(separator) if simple else raw_cells(separator, least))

    def change(what: str | None, pattern: str, changed: pl.Expr) -> pl.DataFrame:
        if what:
            count(what, int(rows["cells"].explode().str.contains(pattern).sum()))
        cell = pl.element()
        return rows.with_columns(
            pl.col("cells").list.eval(pl.when(cell.str.contains(pattern)).then(changed).otherwise(cell))
        )

    if not block.isascii() or (separator != " " and " " in block) or (separator != "\t" and "\t" in block):
        rows = change("cells trimmed of surrounding spaces", r"^\s|\s$", pl.element().str.strip_chars())
    if has_quotes:
        inside = pl.element().str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
        rows = change("tab-separated cells taken out of quotes" if separator == "\t" else None, _QUOTED, inside)
        rows = rows.filter(pl.col("cells").list.join("") != "")
    if "'" in block:
        rows = change("cells that lost a spreadsheet's leading apostrophe", f"^'{_FORMULA}", pl.element().str.slice(1))
    return rows


def _guarded(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text)


def _as_text(table: pl.DataFrame) -> pl.DataFrame:
    nested = [name for name, kind in table.schema.items() if kind.is_nested()]
    encoded = (
        pl.struct(v=name).struct.json_encode().str.slice(len('{"v":')).str.head(-1).alias(name) for name in nested
    )
    return table.with_columns(encoded).select(_guarded(pl.all().cast(pl.String).fill_null("")).name.keep())


def _anywhere(table: pl.DataFrame, pattern: str) -> bool:
    return any(column.cast(pl.String).str.contains(pattern).any() for column in table if not column.dtype.is_nested())


def delimited_text(table: pl.DataFrame, separator: str, header: bool = True) -> Iterator[bytes]:
    """The table as CSV or TSV that `split_cells` reads back unchanged, and in which no cell is a formula."""
    lines = rf"(?s)(?:\n.*){{{CELL_LINES}}}"
    if _anywhere(table, rf"[\r\x00]|{lines}" + (r"|\t.*\n|\n.*\t" if separator == "\t" else "")):
        raise CogKRError("a name has control characters that a text table cannot hold; write .jsonl or .parquet")
    # Other tools split TSV at tabs and know no quoting, so it is quoted only where reading back depends on that.
    # A semicolon is quoted in CSV because many spreadsheets split at it, which could bare a formula.
    needs = rf"[\t\n\x{{feff}}]|^\s|\s$|{_QUOTED}"
    if separator != "\t":
        needs += '|[,;|"]'
    elif _anywhere(table, needs):
        needs += '|"'
    names = pl.DataFrame([table.columns], table.columns, orient="row")
    for batch in [*([names] if header else []), *table.iter_slices(_BATCH)]:
        cell = pl.all()
        quoted = pl.when(cell.str.contains(needs)).then('"' + cell.str.replace_all('"', '""') + '"').otherwise(cell)
        cells = _as_text(batch).select(quoted.name.keep())
        yield cells.write_csv(separator=separator, include_header=False, quote_style="never").encode()
