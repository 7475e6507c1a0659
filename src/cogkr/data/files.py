"""Writing files so that a failure never damages what was there."""

from __future__ import annotations

import logging
import os
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from cogkr.errors import CogKRError

if TYPE_CHECKING:
    import numpy as np

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
_TEMPORARY = re.compile(r"\.[0-9a-f]{8}-[0-9a-f]{12}\.part(\.[^.]*)?")
_STARTED = time.time()


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Report a failure of the file system as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise CogKRError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def dispensable() -> Iterator[None]:
    """For saving progress. A failure is only a warning, as there may be room again by the end of the work."""
    try:
        yield
    except CogKRError as error:
        log.warning(f"The progress so far is not saved: {error}")


@cache
def _temporaries(folder: Path) -> list[Path]:
    """Listed once, or writing many files to one folder would take quadratic time."""
    return [path for path in folder.glob(".*.part*") if _TEMPORARY.fullmatch(path.name)]


def _sweep(folder: Path, prefix: str) -> None:
    """Remove what killed writers of one file left. One that has written since this process began may be alive."""
    for path in _temporaries(folder):
        with suppress(OSError):
            if path.name.startswith(prefix) and path.stat().st_mtime < _STARTED:
                path.unlink()


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """The file that `path` leads to, and a new empty file beside it that is removed afterwards."""
    with writing(path):
        target = Path(os.path.realpath(Path(path).expanduser()))
        if target.is_dir():
            raise CogKRError(f"cannot write {path}: it is a folder")
        if not target.parent.is_dir():
            raise CogKRError(f"cannot write {path}: the folder {target.parent} does not exist")
        # A rename would replace a device or a read-only file without complaint.
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise CogKRError(f"cannot write {path}: it is read-only, or not an ordinary file")
        prefix = f".{zlib.crc32(os.fsencode(target.name)):08x}-"
        _sweep(target.parent, prefix)
        temporary = target.with_name(f"{prefix}{secrets.token_hex(6)}.part{target.suffix}")
        temporary.touch(exist_ok=False)
        try:
            yield target, temporary
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write. It replaces `path` only when the block ends without an error."""
    if _TEMPORARY.fullmatch(Path(path).name):  # an outer call puts it in place, and names it in an error
        yield Path(path)
        return
    with _beside(path) as (target, temporary):
        yield temporary
        _flush(temporary, os.O_RDWR)
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
        with suppress(OSError):  # not every system flushes folders
            _flush(target.parent, os.O_RDONLY)  # or a power cut could undo the rename after the checkpoint is deleted


def save_array(array: np.ndarray, path: PathLike) -> None:
    import numpy as np

    with atomic(path) as temporary, temporary.open("wb") as file:
        # Given a real file, NumPy writes through C and misses a full disk in its last buffer.
        np.save(SimpleNamespace(write=file.write), array)


def make_folder(path: Path) -> None:
    if path.is_file():
        raise CogKRError(f"cannot write {path}: it is a file, and the output is a folder")
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)


def check_picture(path: Path, endings: Collection[str], inputs: Iterable[PathLike] = ()) -> None:
    if path.suffix.lower() not in endings:
        raise CogKRError(f"cannot tell the format of {path}: end its name with {', '.join(endings)}")
    check_writable(path, inputs)


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of `inputs`."""
    with _beside(path) as (target, _):
        if target.exists() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise CogKRError(f"cannot write {path}: it is also an input; choose another name")
