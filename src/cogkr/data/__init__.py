"""Readers, writers, splitting and named benchmarks. No torch.

Names are imported on first use, so that loading a model does not load the table libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cogkr.data.dataset import Dataset
    from cogkr.data.pairs import read_pairs
    from cogkr.data.reading import read, read_descriptions, read_facts, read_names
    from cogkr.data.splitting import split
    from cogkr.data.summary import inspect
    from cogkr.data.writing import check_output, write, write_splits, write_table

__all__ = [
    "Dataset",
    "check_output",
    "inspect",
    "read",
    "read_descriptions",
    "read_facts",
    "read_names",
    "read_pairs",
    "split",
    "write",
    "write_splits",
    "write_table",
]
_HOMES = {"Dataset": "dataset", "inspect": "summary", "read_pairs": "pairs", "split": "splitting"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES.get(name, "reading" if name.startswith("read") else "writing")
    return getattr(import_module(f"{__name__}.{home}"), name)
