"""The contexts in which a rule may hold: sets of entities that share a feature."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cogkr.graph import Catalog, Graph
from cogkr.models.rules.index import Index
from cogkr.models.rules.table import NONE


class Context(NamedTuple):
    """The entities of a declared `type`, or those with an edge of a directed `relation`: to `value`, or to any."""

    members: np.ndarray
    type: str | None = None
    relation: int = NONE
    value: int = NONE


def contexts_of(graph: Graph, catalog: Catalog, fewest: int) -> Iterator[Context]:
    """Those with at least `fewest` members: declared types, then the others. The largest of each come first."""
    for kind, members in sorted(catalog.members.items(), key=lambda item: (-len(item[1]), item[0])):
        if len(members) >= fewest:
            yield Context(members, kind)

    # Those with an edge to one value are the targets of one of its slots, and those with any edge own a slot.
    index = Index.of(graph)
    slots, holders = index.slots, index.holders
    sizes = np.concatenate([np.diff(slots.edges), np.diff(holders.offsets)])
    for place in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= fewest)].tolist():
        if (relation := place - len(slots.relation)) < 0:
            members = slots.target[slice(*slots.edges[place : place + 2])]
            yield Context(members, None, int(slots.relation[place]) ^ 1, int(index.owner[place]))
        else:
            yield Context(holders.entity[slice(*holders.offsets[relation : relation + 2])], None, relation)
