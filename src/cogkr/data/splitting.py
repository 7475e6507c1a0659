"""Holding out facts without leaks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cogkr.data.dataset import Dataset, as_dataset
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.graph.graph import distinct

_TRAIN, _VALID, _TEST = range(3)


def split(
    dataset: Any,
    *,
    valid: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    targets: Sequence[str] | str = (),
    entities: bool = False,
) -> Dataset:
    """Hold out validation and test facts. A size under 1 is a share; from 1 up it is a count.

    Every entity and relation keeps a fact in train, and a fact stays with its mirror and its inverse twin. With
    `targets`, only those relations (and their twins) are held out. With `entities`, the sizes count entities, and
    all the facts of a chosen entity are held out.

    Supplied splits come back as they are; only `test=0` adds validation facts to data that has just train and test.
    Whatever could not be done is explained by a new entry in `notes`.
    """
    _check(valid, test, seed)
    dataset = as_dataset(dataset)
    relations = [dataset.catalog.relation(name) for name in ([targets] if isinstance(targets, str) else targets)]
    if len(dataset.valid) or (len(dataset.test) and test):
        return replace(dataset, notes=(*dataset.notes, "the data came with splits, which are left as they are"))
    graph = dataset.graph("train")
    wanted = np.isin(graph.facts[:, 1], relations) if relations else np.ones(len(graph), bool)
    choose = _by_entity if entities else _by_fact
    place, notes = choose(graph, wanted, (valid, test), np.random.default_rng(seed))
    return replace(
        dataset,
        train=graph.facts[place == _TRAIN],
        valid=graph.facts[place == _VALID],
        test=graph.facts[place == _TEST] if test else dataset.test,
        notes=(*dataset.notes, *notes),
    )


def _check(valid: float, test: float, seed: int) -> None:
    for name, size in (("valid", valid), ("test", test)):
        if not (0 <= size < 1 or (size >= 1 and float(size).is_integer())):
            raise CogKRError(f"the {name} size must be a share under 1 or a whole count, not {size}")
    if sum(size for size in (valid, test) if size < 1) >= 1:
        raise CogKRError(f"shares of {valid} for valid and {test} for test leave nothing to train on")
    if seed < 0:
        raise CogKRError(f"the seed must not be negative, but is {seed}")


def _counts(sizes: tuple[float, float], total: int) -> list[int]:
    return [round(size * total if size < 1 else size) for size in sizes]


def _by_fact(
    graph: Graph, wanted: np.ndarray, sizes: tuple[float, float], random: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    """Shuffle the groups of twins, and hold out the first ones that no entity or relation depends on."""
    from cogkr.data.twins import twin_groups

    group = twin_groups(graph)
    count = int(group.max(initial=-1)) + 1
    turn = random.permutation(count)[group]
    weight = np.bincount(turn[wanted], minlength=count)
    # Each entity and relation keeps its last group, unless it has one that is never held out anyway.
    lateness = np.where(weight[turn] > 0, turn, count)
    heads, relations, tails = graph.facts.T
    last = np.full(graph.num_entities + graph.num_relations, -1)
    for owner in (heads, tails, relations + graph.num_entities):
        np.maximum.at(last, owner, lateness)
    weight[last[(last >= 0) & (last < count)]] = 0

    valid, test = _counts(sizes, int(wanted.sum()))
    asked, spare = valid + test, int(weight.sum())
    if spare < asked:
        test = spare * test // asked
        valid = spare - test
    before = np.cumsum(weight) - weight
    place = np.select([weight == 0, before < test, before < test + valid], [_TRAIN, _TEST, _VALID], _TRAIN)[turn]
    if spare < asked:
        held = f"only {spare:,} of the {asked:,} facts asked for" if spare else "any facts"
        verb = "allows holding out" if spare else "is too sparse to hold out"
        return place, [f"the graph {verb} {held}: every entity and relation must keep a fact in train"]
    return place, _unfilled(place, sizes, f"{wanted.sum():,} facts")


def _by_entity(
    graph: Graph, wanted: np.ndarray, sizes: tuple[float, float], random: np.random.Generator
) -> tuple[np.ndarray, list[str]]:
    pool = random.permutation(distinct(graph.facts[wanted][:, ::2].ravel()))
    valid, test = _counts(sizes, len(pool))
    home = np.full(graph.num_entities, _TRAIN)
    home[pool[:test]], home[pool[test : test + valid]] = _TEST, _VALID
    place = home[graph.facts[:, ::2]].max(axis=1)
    if not (place == _TRAIN).any():
        return np.full_like(place, _TRAIN), ["nothing is held out: the chosen entities take part in every fact"]
    return place, _unfilled(place, sizes, f"{len(pool):,} entities")


def _unfilled(place: np.ndarray, sizes: tuple[float, float], pool: str) -> list[str]:
    asked = zip(("valid", "test"), (_VALID, _TEST), sizes, strict=True)
    empty = [name for name, code, size in asked if size and not (place == code).any()]
    return [f"{pool} are too few to hold out any for {' or '.join(empty)}"] if empty else []
