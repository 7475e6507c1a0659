"""The archive that holds a model: a ZIP file of JSON documents and `.npy` arrays. No pickle.

Members are stored uncompressed and aligned, so that they can be memory-mapped. See docs/model-file.md.
"""

from __future__ import annotations

import json
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from cogkr.data import files
from cogkr.data.memory import fits, too_large
from cogkr.errors import CogKRError

VERSION = 1
_FORMAT = "cogkr-model"
_MANIFEST = "manifest.json"
_ALIGNMENT = 64
HUGE = 1 << 28  # bytes
_HEADER = 30  # bytes of a member's header, before its name
_ZIP64_FIELD = 20
_PADDING_TAG = 0xD935  # the extra field that ZIP aligners use


def write(
    path: Path, manifest: Mapping[str, Any], catalog: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Replace `path` atomically. The same contents always give the same bytes."""
    listing = {name: {"dtype": array.dtype.str, "shape": array.shape} for name, array in arrays.items()}
    documents = {
        _MANIFEST: {"format": _FORMAT, "version": VERSION, **manifest, "arrays": listing},
        "catalog.json": catalog,
    }
    with files.atomic(path) as temporary, open(temporary, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, document in documents.items():
            archive.writestr(zipfile.ZipInfo(name), json.dumps(document))
        for name, array in arrays.items():
            with _aligned_member(archive, f"{name}.npy", file.tell()) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _aligned_member(archive: zipfile.ZipFile, name: str, position: int) -> IO[bytes]:
    info = zipfile.ZipInfo(name)
    padding = -(position + _HEADER + len(name.encode()) + 4 + _ZIP64_FIELD) % _ALIGNMENT
    info.extra = struct.pack("<HH", _PADDING_TAG, padding) + bytes(padding)
    return archive.open(info, "w", force_zip64=True)


def is_model(path: Path) -> bool:
    """Whether the file starts as a model does. It may still be damaged."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(128)
    return start.startswith(b"PK") and start[_HEADER:].startswith(f'{_MANIFEST}{{"format": "{_FORMAT}"'.encode())


class NewerError(CogKRError):
    """The file is sound, and a later cogkr wrote it."""


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """Report any failure to make sense of the file as damage. Bad bytes can raise nearly anything in a parser."""
    try:
        yield
    except (NewerError, ImportError):
        raise
    except MemoryError:
        raise CogKRError(f"there is not enough memory to load {path}") from None
    except Exception as error:
        raise CogKRError(f"{path} is truncated or damaged ({error}); copy it again, or train again") from error


def read(path: Path, mapped: bool = False) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
    """The manifest, the catalog and the arrays, each checked against its checksum.

    If `mapped`, a huge table of floats stays in the file. `tasks.trained.opened` then moves it into memory.
    """
    if not path.exists():
        raise CogKRError(f"no model file at {path}")
    if not is_model(path):
        raise CogKRError(f"{path} is not a cogkr model file; `cogkr train DATA -o MODEL` makes one")
    with blaming(path), zipfile.ZipFile(path) as archive:
        members = archive.infolist()  # what they hold must fit in the file, which then bounds the memory taken
        if any(one.compress_type for one in members) or sum(one.file_size for one in members) > path.stat().st_size:
            raise ValueError("its members are compressed, or larger than the file")
        if not fits(size := path.stat().st_size):
            raise too_large(f"opening {path}", size, "use a larger machine")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["version"] > VERSION:
            raise NewerError(
                f"{path} was written by a newer cogkr (format version {manifest['version']}; "
                f"this one reads up to {VERSION}); upgrade cogkr"
            )
        arrays = {name: _array(archive, name, entry, mapped) for name, entry in manifest["arrays"].items()}
        return manifest, json.loads(archive.read("catalog.json")), arrays


def _array(archive: zipfile.ZipFile, name: str, entry: Mapping[str, Any], mapped: bool) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
        # The array must end with its member, since only there is the checksum compared.
        info, size = archive.getinfo(member.name), math.prod(shape) * dtype.itemsize
        fills = member.tell() + size == info.file_size
        if not fills or (dtype.str, list(shape)) != (entry["dtype"], entry["shape"]):
            raise ValueError(f"the array {name} is not as the manifest lists it")
        if mapped and size >= HUGE and dtype == np.float32 and not by_columns:
            return _mapped(archive, info)[-size:].view(dtype).reshape(shape)
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _mapped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    whole = np.memmap(cast(IO[bytes], archive.fp), mode="c")
    start = info.header_offset + _HEADER + sum(struct.unpack_from("<HH", whole.data, info.header_offset + _HEADER - 4))
    member = np.asarray(whole[start : start + info.file_size])
    if zlib.crc32(member.data) != info.CRC:
        raise ValueError(f"{info.filename} fails its checksum")
    return member
