"""Writing files so that a failure never damages what was there."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cogkr.errors import CogKRError

PathLike = str | os.PathLike[str]


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Report a failure of the file system as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise CogKRError(f"cannot write {path}: {error.strerror or error}") from None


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
        temporary = target.with_name(f".{secrets.token_hex(6)}.part{target.suffix}")
        temporary.touch(exist_ok=False)
        try:
            yield target, temporary
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write. It replaces `path` only when the block ends without an error."""
    with _beside(path) as (target, temporary):
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of `inputs`."""
    with _beside(path) as (target, _):
        if target.exists() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise CogKRError(f"cannot write {path}: it is also an input; choose another name")
