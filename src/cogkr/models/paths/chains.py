"""Reads chain rules out of Neural LP's attentions, and counts how often they hold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from cogkr.blocks.search import group_rows, sight
from cogkr.core.explanation import Atom, Rule
from cogkr.core.query import Query
from cogkr.graph.graph import Graph
from cogkr.kernels.forms import host
from cogkr.kernels.lookups import stored_answers
from cogkr.kernels.paths import NONE, allocate

_HEADS = 100  # that a rule is counted on
_FLOOR = 1e-3


class Attention(NamedTuple):
    """The methods read the first row."""

    operators: torch.Tensor  # [rows, hops, directed relations]
    memories: torch.Tensor  # [rows, hops + 1, hops + 1]: what each step reads of the vectors before it

    def weights(self, paths: np.ndarray) -> np.ndarray:
        """Of each padded path of relations: the sum over all the ways to spread it over the steps."""
        operators, memories = (host(part[0]).astype(float) for part in self)
        held = np.zeros((len(paths), len(memories)))
        held[:, 0] = 1
        for column in paths.T:
            longer = np.pad((held @ memories[:-1].T) * operators[:, column].T, ((0, 0), (1, 0)))
            held = np.where(column[:, None] == NONE, held, longer)
        return held @ memories[-1]

    def heaviest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The `count` heaviest paths that a beam search finds, and their weights, heaviest first."""
        operators, memories = (host(part[0]).astype(float) for part in self)
        memory = [(np.full((1, len(operators)), NONE, np.int32), np.ones(1))]

        def read(step: int, first: int) -> tuple[np.ndarray, np.ndarray]:
            paths = np.concatenate([paths for paths, _ in memory[first:]])
            weights = np.concatenate([memories[step, at] * part for at, (_, part) in enumerate(memory)][first:])
            groups, firsts = group_rows(paths)
            weights = np.bincount(groups, weights)
            best = np.argsort(-weights, kind="stable")[:count]
            return paths[firsts[best]], weights[best]

        for step, chances in enumerate(operators):
            (paths, weights), relations = read(step, 0), np.argsort(-chances)[:count]
            longer = np.repeat(paths, len(relations), 0)
            longer[np.arange(len(longer)), (longer != NONE).sum(1)] = np.tile(relations, len(paths))
            memory.append((longer, np.outer(weights, chances[relations]).ravel()))
        return read(len(operators), 1)


def _atom(relation: int, source: str, target: str) -> Atom:
    return (relation >> 1, target, source) if relation & 1 else (relation >> 1, source, target)


def counted_rules(graph: Graph, relation: int, paths: np.ndarray) -> list[Rule]:
    """The rule `relation <= path` for each path, counted from a sample of the entities that have the relation."""
    offsets, ids = graph.by_relation
    sample = ids[offsets[relation >> 1] : offsets[(relation >> 1) + 1]][:_HEADS]
    heads = np.unique(graph.facts[sample, 2 * (relation & 1)])
    asked = sight(graph, Query.of(heads, np.full(len(heads), relation)))
    found = allocate(asked._replace(relations=0 * asked.relations), np.ascontiguousarray(paths[None], np.int32), _FLOOR)
    true = stored_answers(asked, found.row, found.end)
    counts = (np.bincount(part, minlength=len(paths)).tolist() for part in (found.path[true], found.path))
    rules = []
    for padded, support, groundings in zip(paths.tolist(), *counts, strict=True):
        path = [step for step in padded if step != NONE]
        if relation & 1:  # a rule's head is always written forwards
            path = [step ^ 1 for step in reversed(path)]
        terms = ["X", *"ABCDE"[: len(path) - 1], "Y"]
        body = tuple(map(_atom, path, terms, terms[1:]))
        rules.append(Rule((relation >> 1, "X", "Y"), body, support, groundings, support / (groundings + 1)))
    return rules
