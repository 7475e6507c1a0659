"""The way out: tables and datasets, in the format that a file's ending names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from cogkr.data.dataset import SPLITS, Dataset
from cogkr.data.files import PathLike, atomic, check_writable
from cogkr.data.parts import named


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), *, facts: bool = True) -> None:
    check_writable(path, inputs)


def write_table(columns: Mapping[str, Sequence[Any]], path: PathLike) -> None:
    with atomic(path) as temporary:
        pl.DataFrame(dict(columns)).write_csv(temporary, separator="," if str(path).endswith(".csv") else "\t")


def write(dataset: Dataset, path: PathLike) -> None:
    check_output(path, dataset.sources)
    with atomic(path) as temporary:
        named(dataset.catalog, dataset.graph().facts).write_csv(temporary, separator="\t", include_header=False)


def write_splits(dataset: Dataset, folder: PathLike) -> None:
    Path(folder).mkdir(exist_ok=True)
    for split in SPLITS:
        write(Dataset(dataset.catalog, getattr(dataset, split), sources=dataset.sources), Path(folder, f"{split}.tsv"))
