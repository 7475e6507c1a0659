"""The way out: tables and datasets, in the format that a file's ending names."""

from __future__ import annotations

import gzip
import io
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from cogkr.data import cypher, rdf
from cogkr.data.dataset import SPLITS, Dataset, as_dataset
from cogkr.data.files import PathLike, atomic, check_writable, make_folder
from cogkr.data.folders import file_role
from cogkr.data.headers import starts_like_a_header
from cogkr.data.parts import ROLES, named, text_frame
from cogkr.data.quoting import delimited_text
from cogkr.data.streams import ending
from cogkr.errors import CogKRError, require
from cogkr.graph import Catalog

_log = logging.getLogger(__name__)
_BATCH = 200_000


def _json_lines(table: pl.DataFrame) -> Iterable[bytes]:
    return (batch.write_ndjson().encode() for batch in table.iter_slices(_BATCH))


def _json(table: pl.DataFrame) -> Iterable[bytes]:
    yield b"["
    for number, batch in enumerate(table.iter_slices(_BATCH)):
        yield b"," * bool(number) + batch.write_json()[1:-1].encode()
    yield b"]\n"


def _parquet(table: pl.DataFrame) -> Iterable[bytes]:
    # Through memory, so that a full disk is an OSError of our own write.
    table.write_parquet(buffer := io.BytesIO())
    return [buffer.getvalue()]


_TABLES: dict[str, Callable[[pl.DataFrame], Iterable[bytes]]] = {
    ".tsv": partial(delimited_text, separator="\t"),
    ".txt": partial(delimited_text, separator="\t"),
    ".csv": partial(delimited_text, separator=","),
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
_GRAPHS: dict[str, Callable[[pl.DataFrame, Catalog], Iterable[bytes]]] = {
    ".nt": rdf.ntriples,
    ".ttl": rdf.ntriples,  # which are Turtle too
    ".cypher": cypher.statements,
    ".cql": cypher.statements,
}


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), *, facts: bool = True) -> None:
    """`check_writable`, and that the ending names a format: one that holds any table, unless there are `facts`."""
    endings = [*_TABLES, *(_GRAPHS if facts else ())]
    if ending(path) not in endings or Path(path).suffix.lower() not in (ending(path), ".gz"):
        raise CogKRError(f"cannot write {path}: its ending must be one of {', '.join(endings)}, with or without .gz")
    if ending(path) in rdf.FORMATS:
        require("pyoxigraph", "rdf")
    check_writable(path, inputs)


def _save(chunks: Iterable[bytes], temporary: Path, path: PathLike) -> None:
    with temporary.open("wb") as file:
        zipped = Path(path).suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if zipped else file as stream:
            stream.writelines(chunks)


def write_table(columns: Mapping[str, Sequence[Any]], path: PathLike) -> None:
    """Write named columns. With `head`, `relation` and `tail` among them, N-Triples and Cypher are possible too."""
    table = pl.DataFrame(dict(columns), strict=False)
    check_output(path, facts=set(ROLES) <= set(table.columns))
    if ending(path) in _GRAPHS:
        table = table.with_columns(pl.col(ROLES).cast(pl.String))
        labels = {
            name: label
            for end in ROLES[::2]
            if f"{end}_label" in table.columns
            for name, label in table.select(end, f"{end}_label").iter_rows()
            if label and label != name
        }
        chunks = _GRAPHS[ending(path)](table, Catalog([], [], labels))
    else:
        chunks = _TABLES[ending(path)](table)
    with atomic(path) as temporary:
        _save(chunks, temporary, path)


def _plain(facts: pl.DataFrame) -> Iterable[bytes]:
    """Three columns and no header, unless the first fact would be taken for one."""
    return delimited_text(facts, "\t", header=starts_like_a_header(facts))


def _annotated(facts: pl.DataFrame, catalog: Catalog) -> pl.DataFrame:
    types = {name: "|".join(kinds) for name, kinds in catalog.types.items()}
    columns = [(end, "label", catalog.labels) for end in ROLES[::2]] + [("relation", "label", catalog.relation_labels)]
    columns += [(end, "type", types) for end in ROLES[::2]]
    columns += [(end, "description", catalog.descriptions) for end in ROLES[::2]]
    return facts.with_columns(
        pl.col(role).replace_strict(dict(texts), default=None).alias(f"{role}_{what}")
        for role, what, texts in columns
        if texts
    )


def write(dataset: Any, path: PathLike) -> None:
    """Write the distinct true facts of all splits, with the names' labels where the format has room for them."""
    dataset = as_dataset(dataset)
    check_output(path, dataset.sources)
    catalog = dataset.catalog
    facts = named(catalog, dataset.graph().facts)
    left_out = ["known-false facts"] if dataset.false_facts else []
    if ending(path) in _GRAPHS:
        chunks = _GRAPHS[ending(path)](facts, catalog)
    elif ending(path) in (".tsv", ".txt"):
        chunks = _plain(facts)
        left_out += [what for what in ("labels", "types", "descriptions") if getattr(catalog, what)]
    else:
        chunks = _TABLES[ending(path)](_annotated(facts, catalog))
    with atomic(path) as temporary:
        _save(chunks, temporary, path)
    if left_out:
        _log.info("%s does not hold the %s; the folder that split writes does", path, ", ".join(left_out))


def write_splits(dataset: Dataset, folder: PathLike) -> None:
    """Write train.tsv, valid.tsv and test.tsv, and side files for labels, types, descriptions and false facts."""
    folder, catalog = Path(folder).expanduser(), dataset.catalog
    files = {f"{split}.tsv": _plain(named(catalog, getattr(dataset, split))) for split in SPLITS}
    files |= {f"{split}_negatives.tsv": _plain(named(catalog, facts)) for split, facts in dataset.false_facts.items()}
    for what in ("labels", "relation_labels", "types", "descriptions"):
        if texts := getattr(catalog, what):
            column = what.rpartition("_")[2].removesuffix("s")
            files[f"{what}.tsv"] = delimited_text(text_frame(texts).rename({"text": column}), "\t")
    make_folder(folder)
    for name in files:
        check_writable(folder / name, dataset.sources)
    for other in sorted(folder.iterdir()):
        if other.name not in files and other.is_file() and file_role(other).split:
            raise CogKRError(f"cannot write {folder}: {other.name} there would be read as part of the new splits")
    # No file is replaced until all are written, so that old and new splits never mix.
    with ExitStack() as stack:
        for name, chunks in files.items():
            _save(chunks, stack.enter_context(atomic(folder / name)), name)
