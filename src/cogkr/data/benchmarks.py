"""Benchmarks by name: downloaded once, checked against their checksums, and cached."""

from __future__ import annotations

import logging
import os
import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from cogkr.errors import CogKRError

_log = logging.getLogger(__name__)


@cache
def published() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("benchmarks.toml").read_text("utf-8"))


def find_benchmark(name: str) -> str | None:
    """The benchmark of this name, in any case and with or without its hyphen."""
    return {own.replace("-", ""): own for own in published()}.get(name.lower().replace("-", "").replace("_", ""))


def fetch(name: str) -> list[Path]:
    """The benchmark's files. COGKR_CACHE moves the cache, and COGKR_MIRROR names a server with NAME/FILE on it."""
    import pooch

    entry, mirror = published()[name], os.environ.get("COGKR_MIRROR")
    folder = Path(os.environ.get("COGKR_CACHE") or pooch.os_cache("cogkr")).expanduser() / name
    url = f"{mirror.rstrip('/')}/{name}/" if mirror else entry["url"]
    pooch.get_logger().setLevel(logging.WARNING)
    for file, checksum in entry["files"].items():
        if not (folder / file).exists():
            _log.info("downloading %s%s", url, file)
        try:
            pooch.retrieve(url + file, f"sha256:{checksum}", file, folder)
        except OSError as error:
            cause, cure = error.strerror or type(error).__name__, f"put it in {folder}, or move that with COGKR_CACHE"
            raise CogKRError(f"cannot download {url}{file} ({cause}); {cure}") from None
        except ValueError as error:
            problem = "does not match its published checksum" if "SHA256" in str(error) else f"failed: {error}"
            raise CogKRError(f"the download of {url}{file} {problem}") from None
    return [folder / file for file in entry["files"]]
