"""Context-sensitive rules, after Han and Sun 2016, "Context-Sensitive Inference Rule Discovery: A Graph-Based Method".

In a context, the relations and their argument features form a graph. A random walk with restart gives each relation a
vector over the features, and two relations with like vectors make a rule there, if the facts bear it out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Rule
from cogkr.graph import Graph
from cogkr.graph.graph import ragged_range, row_offsets
from cogkr.models.rules.contexts import Context


@dataclass(frozen=True)
class ContextConfig:
    min_members: int = 5  # entities in a context
    min_support: int = 5
    min_confidence: float = 0.5
    min_similarity: float = 0.5
    contrast: float = 0.3  # how much more often a rule must hold in its context than elsewhere
    smoothing: float = 5.0  # false groundings added to every rule's count
    restart: float = 0.5
    relation_step: float = 0.3  # the chance that a walk at a relation goes to a related one, and not to a feature

    def __post_init__(self) -> None:
        check_bounds(self, min_members=(1, 1e9), min_support=(1, 1e9), min_confidence=(0, 1), min_similarity=(0, 1))
        check_bounds(self, contrast=(0, 1), smoothing=(0, 1e9), restart=(0.01, 0.99), relation_step=(0, 0.99))


class ContextRule(NamedTuple):
    """`rule` holds where its `variable` is in the `context`. `elsewhere` is the share of other groundings that hold."""

    rule: Rule
    variable: str
    context: Context
    similarity: float
    elsewhere: float | None


class ContextMiner:
    """Relations are directed here, so a context of the second argument is one of the first, with both inverted."""

    def __init__(self, graph: Graph, config: ContextConfig) -> None:
        self.graph, self.config = graph, config
        edges = graph.edges
        apart = edges.source != edges.target
        pairs, rows = np.unique((edges.source << 32 | edges.target)[apart], return_inverse=True)
        self.ends = np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF])
        self.offsets = row_offsets(self.ends[:, 0], graph.num_entities)
        shape = (len(pairs), 2 * graph.num_relations)
        self.links: Any = sparse.csr_array((np.ones(len(rows)), (rows, edges.relation[apart])), shape)
        self.shared = (self.links.T @ self.links).tocsr()
        self.sizes = self.shared.diagonal()

    def rules_in(self, context: Context) -> Iterator[ContextRule]:
        config = self.config
        _, pairs = ragged_range(self.offsets[context.members], self.offsets[context.members + 1])
        links = self.links[pairs]
        shared = (links.T @ links).tocoo()
        # A context that names one of the rule's own relations would only restate the rule.
        fair = (shared.row != shared.col) & (np.stack(shared.coords) >> 1 != context.relation >> 1).all(0)
        if not (fair := fair & (shared.data >= config.min_support)).any():
            return
        bodies, heads, support = shared.row[fair], shared.col[fair], shared.data[fair]
        groundings = shared.diagonal()[bodies]
        confidence, others = support / (groundings + config.smoothing), self.sizes[bodies] - groundings
        elsewhere = (self.shared[bodies, heads] - support) / np.maximum(others, 1)
        kept = confidence >= config.min_confidence
        if config.contrast:
            kept &= (others >= config.min_support) & (confidence - elsewhere >= config.contrast)
        if not kept.any():
            return
        active = np.flatnonzero(shared.diagonal())
        alike = similarities(links[:, active], self.ends[pairs], config.restart, config.relation_step)
        similarity = alike[np.searchsorted(active, bodies), np.searchsorted(active, heads)]
        for at in np.flatnonzero(kept & (similarity >= config.min_similarity)):
            body, head = int(bodies[at]), int(heads[at])
            rule = Rule.between(body, head, int(support[at]), int(groundings[at]), float(confidence[at]))
            outside = float(elsewhere[at]) if others[at] else None
            yield ContextRule(rule, "XY"[head & 1], context, float(similarity[at]), outside)

    def distinct(self, found: Iterable[ContextRule]) -> list[ContextRule]:
        """Most confident first. Of a rule's contexts, one that a better one mostly covers is left out."""
        groups, kept = defaultdict(list), []
        for one in found:
            groups[one.rule.head, one.rule.body].append(one)
        for (_, ((relation, first, _),)), group in groups.items():
            covered = np.empty(0, np.int64)
            for one in sorted(group, key=lambda one: one.rule.groundings - 2 * one.rule.support):
                members = one.context.members
                _, places = self.graph.answers(members, np.full(len(members), 2 * relation + (one.variable != first)))
                facts = self.graph.edges.fact[places]
                if np.isin(facts, covered).mean() < 0.5:
                    covered = np.union1d(covered, facts)
                    kept.append(one)
        return sorted(kept, key=lambda one: -one.rule.confidence)


def similarities(links: Any, ends: np.ndarray, restart: float, relation_step: float) -> np.ndarray:
    """The cosine between every two relations' relevance to the features "first argument e" and "second argument e".

    `links` is sparse [pairs, relations], and `ends` [pairs, 2]. From a relation, the walk goes to another by the pairs
    that they share, or to a feature by how often the two occur together; from a feature it goes back likewise. Features
    are summed out, so the stationary state takes one small linear system.
    """
    features = np.unique(2 * ends + np.arange(2), return_inverse=True)[1].ravel()
    together = links.T @ sparse.csr_array((np.ones(len(features)), features, 2 * np.arange(len(ends) + 1)))
    to_feature = together / together.sum(1)[:, None]
    to_relation = (together / together.sum(0)).T
    related = (links.T @ links).toarray()
    go = 1 - restart
    step = go * relation_step * related / related.sum(1, keepdims=True)
    step += go**2 * (1 - relation_step) * (to_feature @ to_relation).toarray()
    visits = np.linalg.inv(np.eye(len(step)) - step)
    products = visits @ (to_feature @ to_feature.T).toarray() @ visits.T
    lengths = np.sqrt(products.diagonal())
    return products / np.outer(lengths, lengths)
