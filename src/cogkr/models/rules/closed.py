"""Mining closed rules: sample paths between the ends of facts, then count the commonest new ones."""

from __future__ import annotations

import numpy as np

from cogkr.core.stage import TrainingSet
from cogkr.graph import Graph
from cogkr.graph.graph import stored
from cogkr.kernels.parallel import in_parallel
from cogkr.models.rules import kernels
from cogkr.models.rules.config import RulesConfig
from cogkr.models.rules.index import Index
from cogkr.models.rules.table import MAX_LENGTH, NONE, RuleTable, fingerprints, reversed_paths

_FACTS_PER_STEP = 2_048
_RULES_PER_STEP = 1_024
_WALKS = 128
_FINDS_PER_FACT = 32


class ClosedMiner:
    def __init__(self, data: TrainingSet, config: RulesConfig) -> None:
        self.data, self.config = data, config
        self.batch = min(_FACTS_PER_STEP, len(data.graph))
        self.tried = np.empty(0, np.uint64)  # sorted fingerprints of the rules counted so far, kept or not

    def step(self, rng: np.random.Generator) -> RuleTable:
        graph = self.data.graph
        facts = stored(self.data.sample(rng, self.batch))
        facts = facts[facts[:, 0] != facts[:, 2]]
        rows, paths = self._paths(facts, rng)
        rules = np.column_stack([2 * facts[rows, 1], paths]).astype(np.int32)
        rules = rules[self._most_promising(rules, rows, np.bincount(facts[:, 1])[facts[rows, 1]])]
        support, groundings, scale = count(graph, rules, self.config.count_work, rng)
        # Smoothing applies to what was seen, so that a small sample is trusted no more than a small rule.
        confidence = self.config.confidence(support, groundings)
        keep = self.config.keeps(support, confidence)
        support, groundings = np.rint(support * scale), np.rint(groundings * scale)
        return RuleTable.closed(rules[keep], support[keep], groundings[keep], confidence[keep])

    def _paths(self, facts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Paths from the head of a fact to its tail: (rows of `facts`, padded paths)."""
        graph, length = self.data.graph, self.config.max_length
        index, (heads, relations, tails) = Index.of(graph), facts.T
        # The kernel reads all the edges of a walk's goal, so that must be the smaller end.
        swap = graph.degree[tails] > graph.degree[heads]
        pairs = np.column_stack([np.where(swap, tails, heads), np.where(swap, heads, tails)])
        found = np.full((len(facts) * _FINDS_PER_FACT, 1 + MAX_LENGTH), NONE, np.int32)
        size = 0
        if length > 1 and len(facts):
            with index.scratch() as scratch:
                draws = rng.random((len(facts), _WALKS, length - 1))
                size = kernels.propose(index.slots, scratch, pairs, draws, length, found)
        rows, paths = found[:size, 0], found[:size, 1:]
        paths[swap[rows]] = reversed_paths(paths[swap[rows]])
        if self.data.pairs_unlinked:  # no held-out pair has a direct link, so one-atom rules would only mislead
            return rows, paths
        linked, ids = graph.between(heads, tails)
        single = np.full((len(ids), MAX_LENGTH), NONE, np.int32)
        single[:, 0] = 2 * graph.facts[ids, 1] + (graph.facts[ids, 0] != heads[linked])
        other = single[:, 0] != 2 * relations[linked]
        return np.concatenate([linked[other], rows]), np.concatenate([single[other], paths])

    def _most_promising(self, rules: np.ndarray, facts: np.ndarray, peers: np.ndarray) -> np.ndarray:
        """The rows of the untried rules that explain most facts. They count as tried from now on.

        `peers` is the number of sampled facts of each row's relation: a rare relation's rules need fewer finds.
        """
        keys = fingerprints(rules.T)
        rows = np.unique(fingerprints([keys, facts]), return_index=True)[1]
        keys, first, finds = np.unique(keys[rows], return_index=True, return_counts=True)
        rows, places = rows[first], np.searchsorted(self.tried, keys)
        fresh = np.flatnonzero(places == np.searchsorted(self.tried, keys, "right"))
        length = (rules[rows, 1:] != NONE).sum(1)
        promise = finds / np.sqrt(peers[rows] + 10) / 2.0**length
        chosen = np.sort(fresh[np.argsort(-promise[fresh], kind="stable")[:_RULES_PER_STEP]])
        self.tried = np.insert(self.tried, places[chosen], keys[chosen])
        return rows[chosen]


def count(
    graph: Graph, rules: np.ndarray, budget: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The support and groundings seen for each row (head, path), and the factor that scales a sample up."""
    index = Index.of(graph)
    starts = np.diff(index.holders.offsets)
    # From the end with more entities, a budget covers more of them, and the sample is the steadier.
    backwards = np.column_stack([rules[:, 0] ^ 1, reversed_paths(rules[:, 1:])])
    rules = np.where((starts[backwards[:, 1]] > starts[rules[:, 1]])[:, None], backwards, rules)
    rules = np.ascontiguousarray(rules, np.int32)
    draws, counts, nothing = rng.random(len(rules)), np.zeros((len(rules), 3), np.int64), np.empty(0, np.int32)

    def work(part: slice) -> None:
        with index.scratch() as scratch:
            kernels.count_closed(
                index.slots, index.holders, scratch, nothing, rules[part], draws[part], budget, counts[part]
            )

    in_parallel(work, len(rules), 32)
    support, groundings, tried = counts.T
    return support, groundings, starts[rules[:, 1]] / np.maximum(tried, 1)
