"""Names, labels and types of a graph's entities and relations."""

from __future__ import annotations

import difflib
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cogkr.errors import CogKRError

_SUGGESTIONS = 5
_FUZZY_POOL = 2_000


@dataclass(frozen=True, eq=False)
class Catalog:
    """Maps the user's ids (text) to the indices that graphs and models use.

    `labels`, `descriptions` and `types` are keyed by entity id, and `relation_labels` by relation id.
    """

    entities: Sequence[str]
    relations: Sequence[str]
    labels: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, Sequence[str]] = field(default_factory=dict)
    relation_labels: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def entity_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.entities)}

    @cached_property
    def relation_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.relations)}

    def label(self, entity: int) -> str:
        """The entity's label, or its id when it has none."""
        return self.labels.get(self.entities[entity], self.entities[entity])

    def relation_label(self, relation: int) -> str:
        return self.relation_labels.get(self.relations[relation], self.relations[relation])

    def entity(self, name: str) -> int:
        """The index of the entity with this id or label."""
        found = self.entity_with_id(name)
        return _find("entity", name, self.entity_index, self.labels) if found is None else found

    def entity_with_id(self, name: str) -> int | None:
        """Ids are sorted unless the model was updated, so most are found without an index of millions."""
        place = bisect_left(self.entities, name)
        return place if place < len(self.entities) and self.entities[place] == name else self.entity_index.get(name)

    def relation(self, name: str) -> int:
        """The index of the relation with this id or label."""
        return _find("relation", name, self.relation_index, self.relation_labels)

    def merged(self, other: Catalog) -> Catalog:
        """This catalog followed by the new names of `other`. Every existing index keeps its meaning."""
        others = () if other.entities == self.entities else other.entities
        return Catalog(
            [*self.entities, *(name for name in others if name not in self.entity_index)],
            [*self.relations, *(name for name in other.relations if name not in self.relation_index)],
            {**self.labels, **other.labels},
            {**self.descriptions, **other.descriptions},
            {**self.types, **other.types},
            {**self.relation_labels, **other.relation_labels},
        )


def _find(kind: str, name: str, index: Mapping[str, int], labels: Mapping[str, str]) -> int:
    """Look a name up as an id, then as a label, then as either in another letter case."""
    if name in index:
        return index[name]
    folded = name.casefold()
    matches = [key for key, label in labels.items() if label == name and key in index] or [
        key for key in index if folded in (key.casefold(), labels.get(key, key).casefold())
    ]
    if len(matches) == 1:
        return index[matches[0]]
    if matches:
        more = f" and {len(matches) - 20} more" if len(matches) > 20 else ""
        raise CogKRError(f"{name!r} names more than one {kind}; give one of these ids: {', '.join(matches[:20])}{more}")
    close = _close_matches(folded, [*index, *(label for key, label in labels.items() if key in index)])
    hint = f"; close matches: {', '.join(close)}" if close else ""
    raise CogKRError(f"unknown {kind} {name!r}{hint}")


def _close_matches(folded: str, names: list[str]) -> list[str]:
    """Names that contain the text, then names spelled like it."""
    spelling = {name.casefold(): name for name in names}
    containing = sorted((key for key in spelling if folded in key), key=len)[:_SUGGESTIONS]
    pool = list(spelling)
    if len(pool) > _FUZZY_POOL:  # difflib is slow, so it only sees the names that share most trigrams
        grams = {folded[i : i + 3] for i in range(max(1, min(len(folded) - 2, 32)))}
        pool = sorted(pool, key=lambda key: -sum(gram in key for gram in grams))[:_FUZZY_POOL]
    alike = difflib.get_close_matches(folded, pool, _SUGGESTIONS)
    return [spelling[key] for key in dict.fromkeys(containing + alike)][:_SUGGESTIONS]
