"""The list of methods. It imports none of them."""

from cogkr.models import DEFAULT, METHODS
from cogkr.tasks.results import Table


def methods() -> Table:
    """Every name that `train` takes as `model`."""
    return Table(["name", "default", "summary"], ((name, name == DEFAULT, m.summary) for name, m in METHODS.items()))
