"""Mines rules that hold in a context, and puts them in the user's names."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cogkr.core.settings import parse_settings
from cogkr.data import check_output
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.models.rules.contexts import Context, contexts_of
from cogkr.models.rules.contextual import ContextConfig, ContextMiner, ContextRule
from cogkr.models.rules.syntax import format_atom
from cogkr.models.rules.table import NONE, directed_atom
from cogkr.tasks.results import Table, check_count
from cogkr.tasks.rulebook import RULE_KEYS, rule_record

log = logging.getLogger(__name__)

_KEYS = (*RULE_KEYS, "context", "context_text", "elsewhere", "similarity")


def mine_contexts(
    data: Dataset,
    output: Path | None,
    k: int | None,
    limits: tuple[float | None, int | None],
    settings: Mapping[str, Any],
    targets: list[str],
    given: str | None,
) -> Table:
    """The `k` most confident rules, within `limits` of (seconds, contexts). `output` gets all of them."""
    deadline, catalog = time.monotonic() + (limits[0] or math.inf), data.catalog
    if k is not None:
        check_count(k)
    if output:
        check_output(output, data.sources, facts=False)
    graph, heads = data.graph("train"), set(map(catalog.relation, targets))
    # Whoever gives a context wants all the rules that hold there, whether or not they hold elsewhere.
    config = ContextConfig(**({"contrast": 0} if given else {}) | parse_settings(ContextConfig, settings))
    contexts, variables = contexts_of(graph, catalog, config.min_members), "XY"
    if given:
        variables, kind, entity = _parsed(given, catalog)
        contexts = (one for one in contexts if (one.type == kind if kind else np.any(one.members == entity)))

    miner, found, tried = ContextMiner(graph, config), [], 0
    for context in islice(contexts, limits[1]):
        found += [one for one in miner.rules_in(context) if one.variable in variables]
        tried += 1
        if time.monotonic() > deadline:
            break
    if next(contexts, None):
        log.info(f"Tried the first {tried:,} contexts, largest first; a longer --time or more --steps tries others.")
    rules = miner.distinct(one for one in found if not heads or one.rule.head[0] in heads)
    rows = [_row(one, catalog) for one in rules[: None if output else k]]
    if output:
        Table(_KEYS, rows).save(output)
    return Table(_KEYS, rows[:k])


def _parsed(given: str, catalog: Catalog) -> tuple[str, str | None, int | None]:
    """The variables that `[X=|Y=]NAME` is about, and the type or else the entity that it names."""
    variables, name = (given[0], given[2:]) if given[:2] in ("X=", "Y=") else ("XY", given)
    if name in catalog.members:
        return variables, name, None
    try:
        return variables, None, catalog.entity(name)
    except CogKRError as error:
        raise CogKRError(f"--given takes a type or an entity: {error}") from None


def _row(found: ContextRule, catalog: Catalog) -> list[Any]:
    contexts = [_worded(found.context, found.variable, catalog, labels) for labels in (False, True)]
    return [*rule_record(found.rule, catalog).values(), *contexts, found.elsewhere, found.similarity]


def _worded(context: Context, variable: str, catalog: Catalog, labels: bool) -> str:
    if context.type is not None:
        return f"{variable} is {context.type}"
    atom = directed_atom(context.relation, variable, "A" if context.value == NONE else context.value)
    return format_atom(atom, catalog, labels)
