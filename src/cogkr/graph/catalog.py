"""Names, labels and types of a graph's entities and relations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from cogkr.graph.directory import Directory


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

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        """The entities of each type, in rising order."""
        members = defaultdict(list)
        for index, name in enumerate(self.entities if self.types else ()):
            for kind in self.types.get(name, ()):
                members[kind].append(index)
        return {kind: np.unique(indices) for kind, indices in members.items()}

    @cached_property
    def entity_names(self) -> Directory:
        return Directory("entity", self.entities, self.labels)

    @cached_property
    def relation_names(self) -> Directory:
        return Directory("relation", self.relations, self.relation_labels)

    def entity(self, name: str) -> int:
        """The index of the entity with this id or label."""
        return self.entity_names.find(name)

    def relation(self, name: str) -> int:
        """The index of the relation with this id or label."""
        # Files of facts name the same few again and again.
        return self.relation_index[name] if name in self.relation_index else self.relation_names.find(name)

    def merged(self, other: Catalog) -> Catalog:
        """This catalog followed by the new names of `other`. Every existing index keeps its meaning."""
        if all(getattr(other, part.name) == getattr(self, part.name) for part in fields(self)):
            return self  # with all that was built on it
        others = () if other.entities == self.entities else other.entities
        return Catalog(
            [*self.entities, *(name for name in others if name not in self.entity_index)],
            [*self.relations, *(name for name in other.relations if name not in self.relation_index)],
            {**self.labels, **other.labels},
            {**self.descriptions, **other.descriptions},
            {**self.types, **other.types},
            {**self.relation_labels, **other.relation_labels},
        )
