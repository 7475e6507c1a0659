"""The way in: any mix of sources becomes one Dataset."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import polars as pl

from cogkr.data.dataset import SPLITS, Dataset
from cogkr.data.files import PathLike
from cogkr.data.parts import ROLES, Parts, fact_frame
from cogkr.errors import CogKRError


def _collect(parts: Parts, source: Any, split: str = "train") -> None:
    if isinstance(source, Dataset):
        parts.add_dataset(source)
    elif not isinstance(source, str | Path):
        items = list(source)
        if all(isinstance(item, str | Path) for item in items):
            for item in items:
                _collect(parts, item)
        else:
            parts.add(fact_frame(items))
    elif Path(source).is_dir():
        for name in SPLITS:
            for path in Path(source).glob(f"{name}.*"):
                _collect(parts, path, name)
    elif not Path(source).exists():
        raise CogKRError(f"{source} does not exist")
    else:
        parts.sources.append(Path(source))
        schema = dict.fromkeys(ROLES, pl.String)
        parts.add(pl.read_csv(source, separator="\t", has_header=False, quote_char=None, schema=schema), split)


def read(*sources: Any, **options: Any) -> Dataset:
    parts = Parts()
    for source in sources:
        _collect(parts, source)
    return parts.build()


def read_facts(source: Any, **options: Any) -> list[tuple[str, str, str]]:
    parts = Parts()
    _collect(parts, source)
    return parts.rows()


def read_names(path: PathLike) -> list[str]:
    return Path(path).read_text().splitlines()
