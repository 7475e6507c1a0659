"""Which file of a set is which: splits, side files, and the layouts of published benchmarks."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from cogkr.data.dataset import SPLIT_NAMES
from cogkr.data.parts import Parts
from cogkr.data.streams import ending, uncompressed
from cogkr.errors import CogKRError


class Role(NamedTuple):
    """`kind` is "facts" or what else the file holds. `split` is set where the file's name gives one."""

    kind: str
    split: str | None = None


_SPLIT = "|".join(SPLIT_NAMES)
_PATTERNS = {
    "false": rf"(?:({_SPLIT})[_.-])?(?:negatives?|false[_-]facts)",
    "openke": rf"({_SPLIT})2id",
    "tasks": rf"({_SPLIT})_tasks",
    "support": rf"({_SPLIT})_support",
    "candidates": "rel2candidates()",
    "background": "(?:background|path_graph)()",
    "labels": "(?:(?:entity[_-])?(?:labels|names)|entity2text|entity2name)()",
    "relation_labels": "(?:relation[_-](?:labels|names)|relation2text)()",
    "types": "(?:(?:entity[_-])?types|entity2types?)()",
    "descriptions": "(?:(?:entity[_-])?descriptions|entity2textlong)()",
    "index": "(?:(?:ent|entity|rel|relation)2(?:ids?|vec)|e1rel_e2)()",
    "facts": rf"(?:.*[_.-])?({_SPLIT})(?:[_.-](?:eval|triples|facts|edges|set|data))?",
}
_ABOUT = re.compile(r"(readme|licen[cs]e|notice|changelog|citation)\b|[.~]|_success")


def file_role(path: Path) -> Role:
    stem = uncompressed(path).stem
    for kind, pattern in _PATTERNS.items():
        if found := re.fullmatch(pattern, stem):
            return Role(kind, SPLIT_NAMES.get(found[1] or ""))
    return Role("facts")


def roles_of(paths: list[Path]) -> list[tuple[Path, Role]]:
    """A name gives a file its role only in company: test.tsv alone is simply facts."""
    roles = {path: file_role(path) for path in paths}
    if not any(role.kind in ("facts", "openke", "background", "tasks") for role in roles.values()):
        return [(path, Role("facts")) for path in paths]
    trained = any(role.split == "train" or role.kind == "background" for role in roles.values())
    return [(path, role if trained else Role(role.kind)) for path, role in roles.items()]


def folder_files(folder: Path, endings: set[str], parts: Parts) -> list[Path]:
    """The files of a folder that are to be read. What is passed over gets a note."""
    if not any(file_role(path).split for path in folder.iterdir()) and (folder / "data" / "train.txt").exists():
        folder = folder / "data"  # the CogKR authors' layout
    entries = [path for path in sorted(folder.iterdir()) if not _ABOUT.match(path.name.lower())]
    roles = {path: file_role(path) for path in entries if path.is_file()}
    roles = {path: role for path, role in roles.items() if ending(path) in endings or role.kind == "background"}
    found = set(roles.values())
    if found & {Role("facts", "train"), Role("openke", "train"), Role("background")}:
        # Beside splits, other files are vocabularies, results or the whole graph again, which would leak.
        def belongs(path: Path, role: Role) -> bool:
            if role.kind == "openke":
                return Role("facts", "train") not in found
            name = uncompressed(path)
            background = name.name == "facts.txt" and any(uncompressed(other).name == "train.txt" for other in entries)
            return role != Role("facts") or name.stem.endswith("nodes") or background

        roles = {path: role for path, role in roles.items() if belongs(path, role)}
    skipped = [path.name + "/" * path.is_dir() for path in entries if path not in roles]
    listed = ", ".join(skipped[:12]) + (", ..." if len(skipped) > 12 else "")
    if not roles:
        raise CogKRError(f"{folder} has no data files" + (f"; it holds {listed}" if skipped else ""))
    if skipped:
        parts.note(f"{folder}: not read: {listed}")
    return list(roles)
