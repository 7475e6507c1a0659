"""Tables that arrive in columns: data frames, Parquet files and workbooks."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from cogkr.data import limits
from cogkr.data.options import Options
from cogkr.data.parts import Parts
from cogkr.data.streams import check_expansion, read_bytes
from cogkr.data.table import Table
from cogkr.errors import CogKRError, require

_BATCH = 200_000


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # One missing value turns whole numbers into floats; the id is still 7, not 7.0.
        column = column.fill_nan(None)
        return column.cast(pl.String).str.strip_suffix(".0").fill_null("")
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join("|").fill_null("")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        return pl.Series(column.name, ["" if value is None else str(value) for value in column.to_list()], pl.String)
    return column.cast(pl.String, strict=False).fill_null("")


def _rows(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    line = 1
    for frame in frames:
        if frame.width:
            texts = pl.DataFrame([_text(column).alias(str(place)) for place, column in enumerate(frame)])
            rows = texts.select(cells=pl.concat_list(pl.all()), filled=pl.any_horizontal(pl.all() != ""))
            yield rows.with_row_index("line", line).filter("filled").drop("filled")
        line += frame.height


def _table(name: str, columns: list[str], frames: Iterable[pl.DataFrame]) -> Table:
    unnamed = all(re.fullmatch(r"(column_)?\d+", column) for column in columns)
    return Table(name, _rows(frames), None if unnamed else columns, "row", bare=unnamed)


def frame_table(frame: Any) -> Table:
    """A Polars or pandas data frame. A pandas index that has a name counts as a column."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return _table("the data frame", frame.columns, frame.iter_slices(_BATCH))
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = [
        pl.Series(str(place), column.to_numpy(float, na_value=float("nan")))
        if column.dtype.kind == "f"
        else pl.Series(str(place), column.astype("string").to_numpy(object, na_value="").tolist(), pl.String)
        for place, (_, column) in enumerate(frame.items())
    ]
    return _table("the data frame", list(map(str, frame.columns)), pl.DataFrame(columns).iter_slices(_BATCH))


def parquet_table(path: Path) -> Table:
    def frames() -> Iterator[pl.DataFrame]:
        try:
            scan = pl.scan_parquet(
                path.resolve() if path.suffix.lower() == ".parquet" else read_bytes(path), glob=False
            )
            rows, empty = scan.select(pl.len()).collect().item(), scan.head(0).collect()
            # Parquet packs a repeated value into almost nothing, so each cell is counted as one byte.
            check_expansion(path, path.stat().st_size, rows * empty.width, limits.MAX_BYTES)
            yield empty
            yield from scan.collect_batches(chunk_size=_BATCH)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise CogKRError(f"cannot read {path} as Parquet: {error}") from None

    batches = frames()
    return _table(str(path), next(batches).columns, batches)


def _check_workbook(path: Path, content: bytes) -> None:
    """A sheet is laid out as a dense grid, so one far-off cell can ask for all the memory there is."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_expansion(path, len(content), sum(item.file_size for item in archive.infolist()), limits.MAX_DOCUMENT)
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                xml = pl.Series([archive.read(name).decode("latin-1")])
                places = xml.str.extract_all(r"""\sr=["'][A-Za-z]+\d+["'][^>]*[^/>]>|\sr=["'][A-Za-z]+\d+["']>""")[0]
                rows = places.str.extract(r"(\d+)").cast(pl.Float64).to_list()
                columns = places.str.extract("""["']([A-Za-z]+)""").str.to_uppercase().unique()
                width = max(
                    (sum((ord(c) - 64) * 26**i for i, c in enumerate(text[::-1])) for text in columns), default=0
                )
                if width * max(rows, default=0) > limits.MAX_CELLS:
                    raise CogKRError(f"{path} has a sheet past the limit of {limits.MAX_CELLS:,} cells")


def workbook_tables(path: Path, options: Options, parts: Parts) -> list[Table]:
    """The sheet that was asked for, or else the visible ones that have more than one column."""
    fastexcel, content = require("fastexcel", "excel"), read_bytes(path)
    tables = []
    try:
        _check_workbook(path, content)
        book = fastexcel.read_excel(content)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise CogKRError(f"{path} has no sheet {options.sheet!r}; it has {', '.join(book.sheet_names)}")
        for name in book.sheet_names if options.sheet is None else [options.sheet]:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            only = options.sheet or len(book.sheet_names) == 1
            if not only and sheet.height and (sheet.visible != "visible" or sheet.width < 2):
                parts.note(f"{path}: skipped the sheet {name!r}, which is hidden or has one column")
            elif sheet.height:
                frame = sheet.to_polars().select(pl.all().str.strip_chars())
                tables.append(Table(f"{path}, sheet {name!r}", _rows(frame.iter_slices(_BATCH)), unit="row"))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise CogKRError(f"cannot read {path} as a workbook: {str(error).splitlines()[0]}") from None
    return tables
