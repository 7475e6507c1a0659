"""Finds and describes entities and relations. It never uses the model, so it never waits for it."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from cogkr.tasks.trained import Trained
from cogkr.web.search import Index

_MOST_QUESTIONS = 12


class Lookup:
    def __init__(self, trained: Trained) -> None:
        self._catalog, self._graph = trained.catalog, trained.graph
        self._sizes = np.bincount(self._graph.facts[:, 1], minlength=self._graph.num_relations)
        # Millions of names take seconds to index, and only type-ahead has to wait for that.
        pool = ThreadPoolExecutor(1, "names")
        self._entities = pool.submit(Index, self._catalog.entities, self._catalog.labels, self._graph.degree)
        pool.shutdown(wait=False)
        self._relations = Index(self._catalog.relations, self._catalog.relation_labels, self._sizes)

    def entity(self, index: int) -> dict[str, Any]:
        key = self._catalog.entities[index]
        return {
            "id": key,
            "label": self._catalog.label(index),
            "facts": int(self._graph.degree[index]),
            "types": list(self._catalog.types.get(key, ())),
            "description": self._catalog.descriptions.get(key, ""),
        }

    def relation(self, index: int) -> dict[str, Any]:
        catalog = self._catalog
        return {
            "id": catalog.relations[index],
            "label": catalog.relation_label(index),
            "facts": int(self._sizes[index]),
        }

    def search(self, kind: str, text: str, k: int) -> list[dict[str, Any]]:
        if kind == "entity":
            return list(map(self.entity, self._entities.result().find(text, k)))
        return list(map(self.relation, self._relations.find(text, k)))

    def describe(self, kind: str, name: str) -> dict[str, Any]:
        """An entity comes with the `questions` that it has most stored answers to."""
        if kind == "relation":
            return self.relation(self._catalog.relation(name))
        index, edges = self._catalog.entity(name), self._graph.edges
        relations, counts = np.unique(edges.relation[slice(*edges.offsets[index : index + 2])], return_counts=True)
        order = np.argsort(-counts, kind="stable")[:_MOST_QUESTIONS]
        questions = [
            {**self.relation(relation >> 1), "facts": count, "asks": "head" if relation & 1 else "tail"}
            for relation, count in zip(relations[order].tolist(), counts[order].tolist(), strict=True)
        ]
        return {**self.entity(index), "questions": questions}
