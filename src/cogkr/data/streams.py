"""A file's bytes and text: decompressed, decoded and held to the limits."""

from __future__ import annotations

import bz2
import gzip
import io
import logging
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cogkr.data import limits
from cogkr.data.files import PathLike
from cogkr.errors import CogKRError

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK = 8 << 20
# A quoted cell may span this many lines.
CELL_LINES = 200


def uncompressed(path: PathLike) -> Path:
    """The file's name in lower case, less the ending of its compression."""
    name = Path(Path(path).name.lower())
    return name.with_suffix("") if name.suffix in _DECOMPRESSORS else name


def ending(path: PathLike) -> str:
    return uncompressed(path).suffix


def check_expansion(name: PathLike, packed: int, unpacked: int, limit: int) -> None:
    if unpacked > limit:
        raise CogKRError(f"{name} is past the limit of {limit >> 30} GiB for its format")
    if unpacked > max(limits.EXPANSION_ALLOWANCE, limits.MAX_EXPANSION * packed):
        raise CogKRError(
            f"{name} expands more than {limits.MAX_EXPANSION} times, past the limit; if it is sound, unpack it first"
        )


class _Metered(io.RawIOBase):
    """Counts the bytes that come out of a decompressor against those that went in."""

    def __init__(self, path: Path, file: IO[bytes], limit: int) -> None:
        self._path, self._file, self._limit, self._count = path, file, limit, 0
        self._stream = _DECOMPRESSORS.get(path.suffix.lower(), lambda plain: plain)(file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self._count += size
        packed = self._count if self._stream is self._file else self._file.tell()
        check_expansion(self._path, packed, self._count, self._limit)
        return size


@contextmanager
def open_bytes(path: Path, limit: int = limits.MAX_BYTES) -> Iterator[io.BufferedReader[Any]]:
    try:
        check_expansion(path, size := path.stat().st_size, size, limit)
        with path.open("rb") as file, io.BufferedReader(_Metered(path, file, limit), _BLOCK) as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise CogKRError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_bytes(path: Path) -> bytes:
    with open_bytes(path, limits.MAX_DOCUMENT) as stream:
        return stream.read()


def _encoding(sample: bytes) -> str:
    """That of the byte-order mark; else UTF-8 where that fits; else Windows-1252."""
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # bytes that fit nothing are reported when decoded
    if len(sample) == _BLOCK and b"\0" not in sample:  # the cut must not fall inside a character
        sample = sample[: sample.rfind(b"\n") + 1]
    return UnicodeDammit(sample or b" ", user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


def text_blocks(
    path: Path, encoding: str | None, note: Callable[[str], None], limit: int = limits.MAX_BYTES
) -> Iterator[tuple[int, str]]:
    """The file in blocks of whole lines, each with the number of its first line. Line ends become newlines."""
    with open_bytes(path, limit) as stream:
        chosen = encoding or _encoding(stream.peek())
        if not encoding and not chosen.startswith("utf"):
            note(f"{path} is not UTF-8 and was read as {chosen}; if names look wrong, pass --encoding")
        try:
            text = io.TextIOWrapper(stream, chosen)
        except LookupError:
            raise CogKRError(f"--encoding {chosen!r} is not a known text encoding") from None
        line = 1
        try:
            while block := text.read(_BLOCK):
                pieces = [block, _line(text, path, limit)]
                quotes = sum(piece.count('"') for piece in pieces if '"' in piece)
                while quotes % 2 and len(pieces) <= CELL_LINES:  # a block should not end inside a quoted cell
                    pieces.append(_line(text, path, limit))
                    quotes += pieces[-1].count('"')
                block = "".join(pieces)
                if "\0" in block:
                    raise CogKRError(
                        f"{path}, line {line + block.count(chr(10), 0, block.index(chr(0)))}: not text; "
                        "give the file its format's ending, or pass --encoding if it is UTF-16"
                    )
                yield line, block.removeprefix("\ufeff") if line == 1 else block
                line += block.count("\n")
        except UnicodeError:
            raise CogKRError(f"{path} is not {chosen} text at or after line {line}; pass --encoding") from None


def _line(text: IO[str], path: Path, limit: int) -> str:
    # A document that is parsed whole may be one long line.
    longest = limit if limit == limits.MAX_DOCUMENT else limits.MAX_LINE
    line = text.readline(longest)
    if len(line) == longest:
        raise CogKRError(f"{path} has a line past the limit of {longest >> 20} MiB")
    return line


def read_text(path: Path, encoding: str | None, note: Callable[[str], None]) -> str:
    return "".join(block for _, block in text_blocks(path, encoding, note, limits.MAX_DOCUMENT))
