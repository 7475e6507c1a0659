"""Fact-prediction tasks in DeepPath's layout: a folder for each relation, with lines of `head,tail: +` or `-`."""

from __future__ import annotations

import logging
from collections.abc import Container
from pathlib import Path

from cogkr.data.files import PathLike
from cogkr.data.streams import ending, read_text, uncompressed
from cogkr.errors import CogKRError
from cogkr.graph import Catalog

_log = logging.getLogger(__name__)

Pair = tuple[str, str, bool]
_STEMS = {"test": ("sort_test", "test"), "valid": ("valid", "train")}  # in order of preference
_PREFIX = "thing$"


def _pair_files(folder: Path) -> dict[str, Path]:
    return {uncompressed(path).stem: path for path in sorted(folder.glob("*")) if ending(path) == ".pairs"}


def task_folders(path: Path) -> list[Path]:
    """`path` if it is one task, or else the tasks in it. There are none in any other kind of data."""
    if not path.is_dir():
        return []
    return [path] if _pair_files(path) else [folder for folder in sorted(path.glob("*")) if _pair_files(folder)]


def _relation(folder: Path, catalog: Catalog) -> int:
    """A folder's name has underscores where its relation has colons or slashes, or `@` for slashes."""
    name = folder.resolve().name
    spelled = str.maketrans(":/@", "___")
    alike = [
        other
        for other in catalog.relations
        if other.translate(spelled).strip("_") == name.translate(spelled).strip("_")
    ]
    return catalog.relation(alike[0] if len(alike) == 1 else name)


def _parse(line: str, known: Container[str]) -> Pair | None:
    pair, _, sign = (part.strip() for part in line.rpartition(":"))
    cuts = [(pair[:place].strip(), pair[place + 1 :].strip()) for place, mark in enumerate(pair) if mark == ","]
    # A name may hold commas. Of the cuts, the likeliest gives known names, or else names with the prefix.
    cuts.sort(key=lambda cut: not cut[1].startswith(_PREFIX))
    ends = [[name if name in known else name.removeprefix(_PREFIX) for name in cut] for cut in cuts]
    if sign not in ("+", "-") or not (ends := [cut for cut in ends if all(cut)]):
        return None
    head, tail = max(ends, key=lambda cut: sum(name in known for name in cut))
    return head, tail, sign == "+"


def read_pairs(path: PathLike, known: Container[str] = ()) -> list[Pair]:
    """One `.pairs` file, as (head, tail, whether the fact is true). `known` ids settle where a name ends."""
    pairs = []
    for number, line in enumerate(read_text(Path(path).expanduser(), None, _log.info).split("\n"), 1):
        if pair := _parse(line, known):
            pairs.append(pair)
        elif line.strip():
            raise CogKRError(f"{path}, line {number}: expected `head,tail: +` or `head,tail: -`")
    return pairs


def read_tasks(path: Path, split: str, catalog: Catalog) -> dict[int, list[Pair]]:
    """The pairs of each task's relation, by entity id."""
    if split not in _STEMS:
        raise CogKRError(f"for fact prediction --split takes test or valid, not {split!r}")
    tasks: dict[int, list[Pair]] = {}
    for folder in task_folders(path):
        files = _pair_files(folder)
        if (file := next((files[stem] for stem in _STEMS[split] if stem in files), None)) is None:
            raise CogKRError(f"{folder} has no {' or '.join(f'{stem}.pairs' for stem in _STEMS[split])}")
        if not (pairs := read_pairs(file, catalog.entity_index)):
            raise CogKRError(f"{file} has no pairs")
        tasks.setdefault(_relation(folder, catalog), []).extend(pairs)
    return tasks
