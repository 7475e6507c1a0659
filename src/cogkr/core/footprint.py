"""The memory that training takes, and the setting that would make a job fit. See docs/scale.md."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import torch

from cogkr.core.model import Blank, Model, TooLargeError, build
from cogkr.data.memory import fits, memory_limit, too_large
from cogkr.errors import CogKRError
from cogkr.graph import Graph

_PROCESS, _FACT, _ENTITY = 4e8, 100, 150  # bytes: Python and torch; adjacency arrays; a name and its offsets
_WEIGHT = 4 * 5  # itself, two moments, the best state, and the copy that is being validated or saved
_MARGIN = 1.2  # for what the estimate leaves out


def _graph_bytes(facts: int, entities: int) -> float:
    return _PROCESS + _FACT * facts + _ENTITY * entities


def check_graph(facts: int, entities: int) -> None:
    """Refuse a graph that no method could reason over."""
    if not fits(need := _graph_bytes(facts, entities)):
        raise too_large(f"a graph of {facts:,} facts", need, "use fewer facts, or a larger machine")


def _training_bytes(model: Model, graph: Graph) -> float:
    weights = sum(weight.numel() for weight in model.parameters())
    return _graph_bytes(len(graph), graph.num_entities) + _WEIGHT * weights + 4 * model.batch_floats(graph)


def check_training(kind: type[Model], config: Any, graph: Graph) -> None:
    """Refuse a job that cannot fit, before any table is filled."""
    sizes, limit = (graph.num_entities, graph.num_relations), memory_limit()

    def need(config: Any) -> float:
        with torch.device("meta"):  # it allocates nothing, but its first use takes a second
            return _training_bytes(kind(config, *sizes), graph)

    try:
        with Blank(limit / _WEIGHT):
            if fits(_training_bytes(build(kind, config, *sizes), graph)):
                return
    except TooLargeError:
        pass
    job, whole = f"training {kind.name} on this graph", need(config)
    changes: dict[str, tuple[float, int, Any]] = {}  # for each setting that helps: how far it gets, and at what value
    for key in asdict(config):
        last = whole
        for turn, smaller in enumerate(_smaller(config, key)):
            if (bytes_ := need(smaller)) > 0.95 * last or last * _MARGIN <= limit:
                break
            changes[key], last = (max(bytes_ * _MARGIN, limit), turn, getattr(smaller, key)), bytes_
    if not changes:
        raise too_large(job, whole, "use --model auto, which needs no vector for each entity")
    key = min(changes, key=lambda key: changes[key][:2])
    reached, _, value = changes[key]
    if reached <= limit:
        raise too_large(job, whole, f"use --set {key}={str(value).lower()} (it is {str(getattr(config, key)).lower()})")
    raise too_large(job, whole, f"lower {' and '.join(changes)} with --set, or use --model auto")


def _smaller(config: Any, key: str) -> Iterator[Any]:
    """`config` with a flag flipped, or with a count halved again and again, for as long as it is valid."""
    value = getattr(config, key)
    halves = [value >> shift for shift in range(1, value.bit_length())] if type(value) is int else []
    for changed in [not value] if isinstance(value, bool) else halves:
        try:
            yield replace(config, **{key: changed})
        except CogKRError:
            return
