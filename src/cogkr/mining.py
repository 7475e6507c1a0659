"""The call that mines rules. It stands apart from `api`, as it needs no model, and so no torch."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cogkr.core.progress import OnProgress
from cogkr.core.settings import budget_seconds
from cogkr.data.dataset import as_dataset
from cogkr.data.files import PathLike
from cogkr.errors import CogKRError
from cogkr.tasks.mine import mine
from cogkr.tasks.mine_contexts import mine_contexts
from cogkr.tasks.names import Names, listed
from cogkr.tasks.results import Table

_SECONDS = 10.0  # when no budget is given


def rules(
    data: Any,
    output: PathLike | None = None,
    *,
    k: int | None = 100,
    time: str | float | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    target: Names = (),
    context: bool = False,
    given: str | None = None,
    on_progress: OnProgress | None = None,
) -> Table:
    """Mine rules from the training facts: the `k` most confident are returned, and `output` gets them all.

    With `context`, they are rules that hold in one context and not elsewhere. A type or an entity that is `given`,
    such as "X=Company", asks for the rules that hold for it.
    """
    limits, dataset = (budget_seconds(time, steps, seed, _SECONDS), steps), as_dataset(data)
    if not len(dataset.train):
        raise CogKRError("the data has no training facts")
    path = None if output is None else Path(output).expanduser()
    if context or given:
        return mine_contexts(dataset, path, k, limits, settings or {}, listed(target), given)
    return mine(dataset, path, k, limits, seed, settings or {}, listed(target), on_progress)
