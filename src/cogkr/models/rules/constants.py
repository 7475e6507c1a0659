"""Mining rules with constants: for each head r(X,c), count the bodies that its X's share. The counts are exact."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cogkr.core.stage import TrainingSet
from cogkr.graph.graph import places_in, row_offsets, stored
from cogkr.models.rules import kernels
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.index import Index
from cogkr.models.rules.table import ITSELF, NONE, RuleTable

_HUB = 4_096  # edges
_WORK_PER_STEP = 20_000_000  # edges read
_WORK_PER_HEAD = 10_000  # what a head's own set-up costs, in edges


class ConstantMiner:
    """Goes once through all heads: those of the target relations first, and the commonest first."""

    def __init__(self, data: TrainingSet, config: RulesConfig) -> None:
        self.data, self.config = data, config
        facts = data.graph.facts
        ids = np.flatnonzero(facts[:, 0] == facts[:, 2])
        self.graph = data.graph.without(ids) if len(ids) else data.graph  # no body may use a loop
        self.index = Index.of(self.graph)
        slots = self.index.slots

        # The X's of r(X,c) are the targets of a slot of c. Those of r(X,X) follow them, as one more slot for each r.
        loops = facts[ids[np.argsort(facts[ids, 1], kind="stable")]]
        relations = np.arange(self.graph.num_relations)
        self.members = np.concatenate([slots.target, loops[:, 0]])
        self.offsets = np.append(slots.edges[:-1], len(slots.target) + row_offsets(loops[:, 1], len(relations)))
        self.heads = np.concatenate([slots.relation ^ 1, 2 * relations])
        self.constants = np.concatenate([self.index.owner, np.full(len(relations), ITSELF)])

        sizes = np.diff(self.offsets)
        order = np.flatnonzero(sizes >= config.min_support)
        self.order = order[np.lexsort((-sizes[order], ~np.isin(self.heads[order] >> 1, data.targets)))]
        read = np.append(0, np.cumsum(np.minimum(self.graph.degree, _HUB)[self.members]))
        work = np.cumsum(np.diff(read[self.offsets])[self.order] + _WORK_PER_HEAD)
        self.bounds = np.append(np.unique(work // _WORK_PER_STEP, return_index=True)[1], len(work))
        self.steps = len(self.bounds) - 1

    @cached_property
    def _bodies(self) -> np.ndarray:
        """The body s(X,d) that each edge satisfies, as `count_shared` numbers them: the slot of its inverse edge."""
        edges, sizes = self.graph.edges, np.diff(self.index.slots.edges)
        sides, slot_of = 2 * edges.fact + (edges.relation & 1), np.empty(len(edges.fact), np.int32)
        slot_of[sides] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return slot_of[sides ^ 1]

    @cached_property
    def _body_sizes(self) -> np.ndarray:
        """How many entities satisfy each body."""
        return np.concatenate([np.diff(self.index.slots.edges), np.diff(self.index.holders.offsets)])

    @cached_property
    def _sole(self) -> np.ndarray:
        """For each body s(X,d), how many of its X's have no other s. The last entry, which NONE picks, is 0."""
        edges = self.index.slots.edges
        return np.bincount(self._bodies[edges[:-1][np.diff(edges) == 1]], minlength=len(edges))

    def step(self, number: int) -> RuleTable:
        heads = self.order[self.bounds[number] : self.bounds[number + 1]]
        counts, touched = np.zeros((2, len(self._body_sizes) + 1), np.int32)
        found = [self._best_bodies(head, counts, touched) for head in heads.tolist()]
        heads = np.repeat(heads, [len(bodies) for bodies, _ in found])
        bodies, support = (np.concatenate(column) for column in zip(*found, strict=True))
        return self._rules(heads, bodies, support)

    def _best_bodies(self, head: int, counts: np.ndarray, touched: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        members = self.members[self.offsets[head] : self.offsets[head + 1]]
        members = members[np.argsort(self.graph.degree[members] > _HUB, kind="stable")]
        size = kernels.count_shared(
            self.index.slots, self._bodies, members, int(self.constants[head]), _HUB, counts, touched
        )
        bodies = touched[:size]
        support = counts[bodies]
        counts[bodies] = 0
        common = support >= self.config.min_support
        bodies, support = bodies[common], support[common]
        groundings = self._body_sizes[bodies]
        # A rule that always holds predicts nothing new in this graph, and a small one most likely holds by chance.
        merit = np.where((support < groundings) | (support >= 10), self.config.confidence(support, groundings), 0)
        quota = min(self.config.rules_per_constant, len(members) + 2)  # a rare head is rarely asked for
        best = np.argsort(-merit, kind="stable")[: min(quota, np.count_nonzero(merit))]
        return bodies[best], support[best]

    def _rules(self, heads: np.ndarray, bodies: np.ndarray, support: np.ndarray) -> RuleTable:
        """The table of these rules, with the groundings that object identity forbids taken out."""
        slots, graph = self.index.slots, self.graph
        head, constant = self.heads[heads], self.constants[heads]
        free = bodies >= len(slots.relation)
        body, end = bodies - len(slots.relation), np.full(len(bodies), NONE)
        body[~free], end[~free] = slots.relation[bodies[~free]] ^ 1, self.index.owner[bodies[~free]]
        groundings = self._body_sizes[bodies]

        rows = np.flatnonzero(~free & (constant != ITSELF))  # X is not c
        groundings[rows] -= graph.find(stored(np.column_stack([constant, body, end])[rows])) >= 0
        rows = np.flatnonzero(free & (constant != ITSELF))  # nor is A
        groundings[rows] -= self._slot(constant[rows], body[rows]) != NONE
        groundings[rows] -= self._sole[self._slot(constant[rows], body[rows] ^ 1)]

        confidence = self.config.confidence(support, groundings)
        keep = self.config.keeps(support, confidence)
        keep &= (end != constant) | ((body != head) & (not self.data.pairs_unlinked))
        rules = np.column_stack([head, constant, body, end])
        return RuleTable.with_constants(rules[keep], support[keep], groundings[keep], confidence[keep])

    @cached_property
    def _slot_keys(self) -> np.ndarray:
        return self.index.owner.astype(np.int64) << 32 | self.index.slots.relation

    def _slot(self, entities: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """Each entity's slot of that relation, or NONE."""
        return places_in(self._slot_keys, entities.astype(np.int64) << 32 | relations)
