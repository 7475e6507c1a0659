"""Between the user's names and the model's indices."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

import numpy as np

from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph import Catalog

Names = str | Iterable[str]
Fact = Sequence[str]


def listed(names: Names) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) else [str(name) for name in names]


def fact_ids(catalog: Catalog, fact: Sequence[int]) -> list[str]:
    return [catalog.entities[fact[0]], catalog.relations[fact[1]], catalog.entities[fact[2]]]


def fact_labels(catalog: Catalog, fact: Sequence[int]) -> list[str]:
    return [catalog.label(fact[0]), catalog.relation_label(fact[1]), catalog.label(fact[2])]


def fact_indices(catalog: Catalog, fact: Fact) -> tuple[int, int, int]:
    if isinstance(fact, str) or len(fact) != 3:
        raise CogKRError(f"a fact is a head, a relation and a tail, not {fact!r}")
    head, relation, tail = map(str, fact)
    return catalog.entity(head), catalog.relation(relation), catalog.entity(tail)


def entity_mask(catalog: Catalog, names: Names = (), types: Names = ()) -> np.ndarray:
    """Which entities are named, or have one of the types."""
    mask = np.zeros(len(catalog.entities), bool)
    mask[[catalog.entity(name) for name in listed(names)]] = True
    for name in listed(types):
        for kind in _spellings(catalog, name):
            mask[catalog.members[kind]] = True
    return mask


def _spellings(catalog: Catalog, name: str) -> set[str]:
    kinds = catalog.members.keys()
    if not kinds:
        raise CogKRError(f"unknown type {name!r}: the model's data gave no types; name the entities instead")
    matches = kinds & {name} or {kind for kind in kinds if kind.casefold() == name.casefold()}
    if not matches:
        close = difflib.get_close_matches(name, kinds, 5, 0.3) or sorted(kinds)[:5]
        raise CogKRError(f"unknown type {name!r}; close matches: {', '.join(close)}")
    return matches


def translated(data: Dataset, catalog: Catalog) -> Dataset:
    """`data` in the indices of `catalog`, which gains its new names at the end."""
    merged = catalog.merged(data.catalog)
    if (catalog.entities, catalog.relations) == (data.catalog.entities, data.catalog.relations):
        return Dataset(merged, data.train, data.valid, data.test, data.false_facts, data.tasks, data.candidates)
    entities = np.array([merged.entity_index[name] for name in data.catalog.entities], np.int32)
    relations = np.array([merged.relation_index[name] for name in data.catalog.relations], np.int32)

    def moved(facts: np.ndarray) -> np.ndarray:
        return np.column_stack([entities[facts[:, 0]], relations[facts[:, 1]], entities[facts[:, 2]]])

    false_facts = {split: moved(facts) for split, facts in data.false_facts.items()}
    tasks = {split: moved(facts) for split, facts in data.tasks.items()}
    candidates = {int(relations[relation]): entities[listed] for relation, listed in data.candidates.items()}
    return Dataset(merged, moved(data.train), moved(data.valid), moved(data.test), false_facts, tasks, candidates)
