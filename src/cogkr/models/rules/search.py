"""Applying rules to a query: which rules predict which entities, and through which facts."""

from __future__ import annotations

import numpy as np

from cogkr.graph import Graph
from cogkr.graph.graph import row_offsets, stored
from cogkr.models.rules import kernels
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.index import Index
from cogkr.models.rules.table import ITSELF, NONE, RuleTable, reversed_paths

_CERTAIN = 1 - 1e-6


class Search:
    """A table's rules, indexed by the queries that they answer. A rule is known by its row, so lower is better."""

    def __init__(self, table: RuleTable, num_relations: int) -> None:
        self.table = table
        # Evidence adds up where noisy-or multiplies. The last entry stands for UNUSED.
        self.strength = np.append(-np.log1p(-np.minimum(table.confidence, _CERTAIN)), 0).astype(np.float32)
        width = 2 * num_relations

        rules = np.flatnonzero(table.constant == NONE)
        paths = table.paths[table.body[rules]]
        relations = np.concatenate([table.head[rules], table.head[rules] ^ 1])
        rows = np.column_stack([np.tile(rules, 2), np.concatenate([paths, reversed_paths(paths)])])
        self.closed = _for_kernels(rows[np.argsort(relations, kind="stable")])
        self.closed_offsets = row_offsets(relations, width)

        # r(X,c) answers (X, r, ?) with its constant; r(X,X) does so in both directions.
        rules, loops = np.flatnonzero(table.constant != NONE), np.flatnonzero(table.constant == ITSELF)
        relations, rules = np.concatenate([table.head[rules], table.head[loops] ^ 1]), np.concatenate([rules, loops])
        atoms = relations.astype(np.int64) * (width + 1) + table.body[rules] + 1
        rules = rules[np.argsort(atoms * (int(table.end.max(initial=0)) + 2) + table.end[rules], kind="stable")]
        self.to_constant = _for_kernels(np.stack([table.body[rules], table.end[rules], table.constant[rules], rules]))
        self.to_constant_offsets = row_offsets(relations, width)

        # It answers (c, inverse of r, ?) with each X of its body. An empty body favours no X over another.
        rules = np.flatnonzero((table.constant >= 0) & (table.body != NONE))
        keys = table.constant[rules].astype(np.int64) << 32 | table.head[rules] ^ 1
        order = np.argsort(keys, kind="stable")
        rules, self.from_constant_keys = rules[order], keys[order]
        self.from_constant = _for_kernels(np.column_stack([rules, table.body[rules], table.end[rules]]))

    def run(
        self, graph: Graph, head: int, relation: int, hidden: np.ndarray, config: RulesConfig
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predicted entities, and the best rules of each: [entities, top_rules], padded with UNUSED."""
        index = Index.of(graph)
        # The first two kernels cannot fill more than a third of the room each.
        entities = np.empty(min(3 * (config.query_work + config.rule_work), graph.num_entities), np.int32)
        best = np.empty((len(entities), config.top_rules), np.int32)
        closed = self.closed[self.closed_offsets[relation] : self.closed_offsets[relation + 1]]
        start, stop = self.to_constant_offsets[relation : relation + 2].tolist()
        key = head << 32 | relation
        from_constant = self.from_constant[slice(*self.from_constant_keys.searchsorted([key, key + 1]))]
        budgets, slots, found = (config.query_work, config.rule_work), index.slots, (entities, best)
        with index.scratch() as scratch:
            size = kernels.apply_closed(slots, scratch, hidden, head, closed, *budgets, *found, 0)
            size = kernels.apply_from_constant(
                slots, index.holders, scratch.place, hidden, head, from_constant, *budgets, *found, size
            )
            size = kernels.apply_to_constant(
                slots, scratch.place, hidden, head, self.to_constant, start, stop, config.rule_work, *found, size
            )
        return entities[:size], best[:size]

    def evidence(self, best: np.ndarray, decay: float) -> np.ndarray:
        """What each of an entity's best rules adds to -log(1 - its probability)."""
        return self.strength.take(best, mode="clip") * np.float32(decay) ** np.arange(best.shape[1], dtype=np.float32)

    def grounding(
        self, graph: Graph, head: int, relation: int, hidden: np.ndarray, config: RulesConfig, rule: int, answer: int
    ) -> tuple[int, ...]:
        """The facts through which `run` found that `rule` predicts `answer`, in order from the head."""
        index, table = Index.of(graph), self.table
        forwards = table.head[rule] == relation
        constant, body, end = int(table.constant[rule]), int(table.body[rule]), int(table.end[rule])
        if constant == NONE:
            path = table.paths[body] if forwards else _for_kernels(reversed_paths(table.paths[body : body + 1])[0])
            with index.scratch() as scratch:
                kernels.walk(index.slots, scratch, hidden, path, head, answer, config.rule_work)
                edges = scratch.stack[kernels.NEXT, path != NONE] - 1
            return tuple(index.slots.fact[edges].tolist())
        subject = head if forwards else answer
        if body == NONE:
            return ()
        if end == NONE:
            return (kernels.witness(index.slots, hidden, subject, body, constant),)
        return (int(graph.find(stored(np.array([[subject, body, end]])))[0]),)


def _for_kernels(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.int32)
