"""Keeps entities, types, relations or single facts from a model, by handing it a graph without them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.tasks.names import Fact, Names, entity_mask, fact_indices, listed
from cogkr.tasks.trained import Trained


@dataclass(frozen=True)
class Bars:
    """What the search may not pass through, by name."""

    entities: Names = ()
    types: Names = ()
    relations: Names = ()
    facts: Iterable[Fact] = ()

    def apply(self, trained: Trained, asked: list[int]) -> tuple[Graph, np.ndarray]:
        """The graph to search, and the entities that are barred. Those `asked` about never are."""
        graph, catalog = trained.graph, trained.catalog
        entities, types, named = listed(self.entities), listed(self.types), list(self.facts)
        relations = [catalog.relation(name) for name in listed(self.relations)]
        if not (entities or types or relations or named):
            return graph, np.empty(0, np.int64)
        barred = entity_mask(catalog, entities, types)
        barred[asked] = False
        hidden = graph.find(np.array([fact_indices(catalog, fact) for fact in named], np.int64).reshape(-1, 3))
        if (hidden < 0).any():
            raise CogKRError(f"cannot hide {' '.join(named[np.argmin(hidden)])}: the graph does not store that fact")
        dropped = barred[graph.facts[:, ::2]].any(1) | np.isin(graph.facts[:, 1], relations)
        dropped[hidden] = True
        return graph.without(np.flatnonzero(dropped)), np.flatnonzero(barred)
