"""Explainable knowledge-graph reasoning. Names are imported on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cogkr.errors import CogKRError

if TYPE_CHECKING:
    from cogkr.api import Reasoner, demo, load, train
    from cogkr.core.world import together
    from cogkr.data import Dataset, inspect, read, split
    from cogkr.data import write as convert
    from cogkr.experiments import compare, tune
    from cogkr.mining import rules
    from cogkr.tasks.methods import methods
    from cogkr.web import serve

__version__ = "0.1.0"
__all__ = [
    "CogKRError",
    "Dataset",
    "Reasoner",
    "compare",
    "convert",
    "demo",
    "inspect",
    "load",
    "methods",
    "read",
    "rules",
    "serve",
    "split",
    "together",
    "train",
    "tune",
]
_HOMES = {"methods": "tasks.methods", **dict.fromkeys(("Dataset", "convert", "inspect", "read", "split"), "data")}
_HOMES |= dict.fromkeys(("compare", "tune"), "experiments")
_HOMES |= {"rules": "mining", "serve": "web", "together": "core.world"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), "write" if name == "convert" else name)


def __dir__() -> list[str]:
    return __all__
