"""The one exception that stands for a user's mistake, such as a missing extra."""

from importlib import import_module
from typing import Any


class CogKRError(ValueError):
    """Bad input or a bad request. The message names the cause; the command prints it and exits with status 2."""


def require(module: str, extra: str, user: str = "this format") -> Any:
    """Import a library that comes with an extra."""
    try:
        return import_module(module)
    except ImportError:
        raise CogKRError(f"{user} needs {module}; install it with: pip install 'cogkr[{extra}]'") from None
