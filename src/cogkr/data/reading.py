"""The way in: any mix of sources becomes one Dataset."""

from __future__ import annotations

import glob
import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cogkr.data import benchmarks, cypher, frames, layouts, rdf, records
from cogkr.data.dataset import Dataset
from cogkr.data.delimited import delimited_table
from cogkr.data.files import PathLike
from cogkr.data.folders import Role, folder_files, roles_of
from cogkr.data.options import Options
from cogkr.data.parts import Parts, text_frame
from cogkr.data.rows import read_table, read_texts
from cogkr.data.streams import ending, read_text
from cogkr.data.table import Table
from cogkr.errors import CogKRError

_log = logging.getLogger(__name__)

_TEXT = {".tsv", ".csv", ".txt", ".tab", ".sif", ".psv", ".triples"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_JSON_LINES = {".jsonl", ".ndjson"}
_CYPHER = {".cypher", ".cql"}
_ENDINGS = {*_TEXT, *_WORKBOOKS, *_JSON_LINES, *_CYPHER, *rdf.FORMATS, ".json", ".parquet"}
_NO_TABLES = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z"), "is an archive; unpack it, and give the folder"),
    ".pairs": "belongs to a fact-prediction task; give its folder to `cogkr evaluate`",
    ".cogkr": "is a model, where data was expected",
}
_TEXTS = ("labels", "relation_labels", "types", "descriptions")


def read(*sources: Any, **options: Any) -> Dataset:
    """Read files, folders, benchmarks by name, data frames, NetworkX graphs and iterables of triples as one Dataset.

    The keyword arguments are the fields of `Options`: columns, wide, header, separator, encoding, sheet, labels,
    types, descriptions and false_facts. Neither the order of sources nor that of rows changes the result.
    """
    chosen = _options(options)
    if len(sources) == 1 and isinstance(sources[0], Dataset) and all(value is None for value in options.values()):
        return sources[0]
    parts = _collect(sources, chosen)
    for what in ("labels", "types", "descriptions"):
        if (side := getattr(chosen, what)) is not None:
            _read_side(side, what, chosen, parts, override=True)
    if chosen.false_facts is not None:
        _read_source(chosen.false_facts, Options(encoding=chosen.encoding), parts, "train", "false")
    return parts.build()


def read_facts(source: Any, **options: Any) -> list[tuple[str, str, str]]:
    """Every row of the source in its own order, with repeats and known-false facts kept."""
    return _collect([source], _options(options), in_order=True).rows()


def read_names(path: PathLike, encoding: str | None = None) -> list[str]:
    """The names in a file that has one to a line."""
    lines = read_text(Path(path).expanduser(), encoding, Parts().note).split("\n")
    if not (names := [name for line in lines if (name := line.strip())]):
        raise CogKRError(f"{path} has no names")
    return names


def read_descriptions(source: Any, encoding: str | None = None) -> dict[str, str]:
    """Ids with their descriptions, from a table or a mapping. The ids need be in no fact."""
    parts = Parts()
    _read_side(source, "descriptions", Options(encoding=encoding), parts)
    if not (texts := parts.described("descriptions")):
        raise CogKRError(f"no descriptions in {source if _is_path(source) else 'the data'}")
    for note in parts.notes():
        _log.info(note)
    return texts


def _options(given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    if unknown := given.keys() - known:
        raise CogKRError(f"unknown reading option {min(unknown)!r}; the options are {', '.join(known)}")
    return Options(**given)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_data(name: PathLike) -> bool:
    return os.path.exists(os.path.expanduser(name)) or bool(benchmarks.find_benchmark(os.fspath(name)))


def _collect(sources: Iterable[Any], options: Options, *, in_order: bool = False) -> Parts:
    parts = Parts(in_order=in_order)
    paths, others = [], []
    for source in sources:
        if _is_path(source):
            paths.append(source)
        elif isinstance(source, list | tuple) and source and all(map(_is_path, source)):
            if isinstance(source, tuple) and len(source) == 3 and not any(map(_is_data, source)):
                raise CogKRError(f"{source!r} names no file; if it is a fact, put it in a list")
            paths += source
        else:
            others.append(source)
    sides = [getattr(options, what) for what in ("labels", "types", "descriptions", "false_facts")]
    taken = {Path(side).expanduser().resolve() for side in sides if _is_path(side)}
    files = {file.resolve(): file for path in paths for file in _files(path, parts)}
    # A side file that was named by its flag is not also facts, though it lies in the folder.
    for path, role in sorted(roles_of([file for key, file in files.items() if key not in taken]), key=_supports_first):
        _read_file(path, role, options, parts)
    for source in others:
        _read_source(source, options, parts, "train", "true")
    if not parts.has_facts():
        names = ", ".join(map(str, paths)) or "the data"
        raise CogKRError(f"no facts in {names}" + "".join(f": {hint}" for hint in parts.node_tables[:1]))
    return parts


def _supports_first(item: tuple[Path, Role]) -> bool:
    return item[1].kind != "support"


def _files(name: PathLike, parts: Parts) -> list[Path]:
    path = Path(name).expanduser()
    if os.path.isdir(path) and os.fspath(name):
        return folder_files(path, _ENDINGS, parts)
    if os.path.exists(path) and os.fspath(name):
        return [path]
    if benchmark := benchmarks.find_benchmark(os.fspath(name)):
        return benchmarks.fetch(benchmark)
    if "://" in os.fspath(name):
        raise CogKRError(f"{name}: addresses are not fetched; download the file, and give its path")
    if path.name and (longer := min(glob.glob(f"{glob.escape(str(path))}.*"), default=None)):
        raise CogKRError(f"{name}: no such file or folder; did you mean {longer}?")
    known = "" if path.suffix or len(path.parts) > 1 else f"; the benchmarks are {', '.join(benchmarks.published())}"
    raise CogKRError(f"{name}: no such file or folder{known}")


def _read_file(path: Path, role: Role, options: Options, parts: Parts) -> None:
    split = role.split or "train"
    if role.kind in _TEXTS:
        _read_side(path, role.kind, options, parts)
    elif role.kind == "openke":
        parts.sources.append(path)
        parts.add(layouts.openke_facts(path, parts), split)
    elif role.kind == "candidates":
        parts.sources.append(path)
        for relation, entities in layouts.by_relation(path, options, parts, str).items():
            parts.add_candidates(relation, entities)
    elif role.kind in ("tasks", "support"):
        source: Any = path
        if ending(path) == ".json":
            parts.sources.append(path)
            source = [fact for facts in layouts.by_relation(path, options, parts, list).values() for fact in facts]
        _read_source(source, replace(options, header=False), parts, split, role.kind)
    elif role.kind != "index":
        _read_source(path, options, parts, split, "false" if role.kind == "false" else "true")


def _read_source(source: Any, options: Options, parts: Parts, split: str, kind: str) -> None:
    if isinstance(source, Dataset):
        parts.add_dataset(source)
    elif _is_path(source) and ending(source) in (*rdf.FORMATS, *_CYPHER):
        parts.sources.append(path := Path(source).expanduser())
        if ending(path) in _CYPHER:
            cypher.read_cypher(path, options, parts, split, kind)
        else:
            rdf.read_rdf(path, parts, split, kind)
    else:
        two_columns = options.wide or "=" in str(options.columns)
        tables = _tables(source, options, parts, 2 if two_columns else 3)
        for table in tables:
            # Triples in memory have no header row, whatever the first of them says.
            own = replace(options, header=bool(options.header)) if table.unit == "item" else options
            try:
                read_table(table, own, parts, split, kind)
            except CogKRError as error:
                several = len(tables) > 1 and _is_path(source) and ending(source) in _WORKBOOKS
                raise CogKRError(f"{error}; --sheet reads one sheet only") if several else error from None


def _read_side(source: Any, what: str, options: Options, parts: Parts, *, override: bool = False) -> None:
    if isinstance(source, Mapping):
        parts.describe(what, text_frame(dict(source)), override=override)
        return
    for table in _tables(source, Options(encoding=options.encoding), parts, 2):
        read_texts(table, what, parts, override=override)


def _tables(source: Any, options: Options, parts: Parts, width: int) -> list[Table]:
    if hasattr(source, "is_multigraph"):
        return records.networkx_tables(source)
    if hasattr(source, "itertuples") or hasattr(source, "collect_schema"):
        return [frames.frame_table(source)]
    if not _is_path(source):
        if not isinstance(source, Iterable):
            raise CogKRError(f"cannot read facts from {type(source).__name__}; give a path, a data frame or triples")
        return [records.records_table("the triples", enumerate(source, 1), "item")]
    parts.sources.append(path := Path(source).expanduser())
    if ending(path) in _NO_TABLES:
        raise CogKRError(f"{path} {_NO_TABLES[ending(path)]}")
    if ending(path) in _WORKBOOKS:
        return frames.workbook_tables(path, options, parts)
    if ending(path) in _JSON_LINES:
        return [records.json_lines_table(path, options, parts)]
    if ending(path) == ".json":
        return records.json_tables(path, options, parts)
    if ending(path) == ".parquet":
        return [frames.parquet_table(path)]
    return [delimited_table(path, options, parts, width)]
