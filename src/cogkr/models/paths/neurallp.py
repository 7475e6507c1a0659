"""Neural LP."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from cogkr.blocks.gradient import GradientStage
from cogkr.blocks.search import (
    group_rows,
    links,
    path_explanation,
    reached_scores,
    reflexive_relations,
    sight,
    strongest,
)
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Explanation, Rule
from cogkr.core.model import Model, named_vectors
from cogkr.core.query import Query
from cogkr.core.scores import Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.actions import Menu, list_actions
from cogkr.kernels.forms import host
from cogkr.kernels.lookups import stored_answers
from cogkr.kernels.ragged import best_in_rows, number_distinct
from cogkr.kernels.segments import group_sums, take
from cogkr.models.paths.chains import Attention, counted_rules

_ROWS = 64  # scored at once
_EPSILON = 1e-6  # added to an answer's share in the loss, as one that has underflowed has a huge gradient
_CLIP = 5.0
_FAN, _FOUND, _NAMED = 256, 512, 5  # of an explanation's search, and its pieces that get their rule
_RULES, _LEAST_RULE = 32, 0.01  # for each relation and direction, as a share of its heaviest


@dataclass(frozen=True)
class NeuralLPConfig:
    hops: int = 3
    hidden: int = 64
    nodes: int = 128  # entities that each step goes out from
    neighbours: int = 128  # edges of one relation that an entity offers
    batch_size: int = 64
    learning_rate: float = 0.01
    epochs: float = 10.0  # at most

    def __post_init__(self) -> None:
        check_bounds(self, hops=(1, 6), hidden=(1, 2048), nodes=(1, 4096), neighbours=(1, 65536))
        check_bounds(self, batch_size=(1, 4096), learning_rate=(1e-8, 1), epochs=(0.01, 1e4))


Vector = tuple[np.ndarray, np.ndarray, torch.Tensor]
"""A sparse vector over entities for each query row: (rows, entities, values), by row."""


class NeuralLP(Model):
    """Yang, Yang and Cohen 2017, "Differentiable Learning of Logical Rules for Knowledge Base Reasoning".

    With u_0 the head and M_r a relation's adjacency matrix, `u_t = sum_r a_t[r] M_r sum_s b_t[s] u_s`. An LSTM that
    reads only the query's relation gives the attentions a and b. The answers are one last mixture of the u_s, and each
    scores the logarithm of its share.
    """

    name = "neurallp"
    Config = NeuralLPConfig
    reflexive: torch.Tensor

    def __init__(self, config: NeuralLPConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.queries = torch.nn.Parameter(torch.randn(2 * num_relations + 1, config.hidden))  # the last ends the input
        self.controller = torch.nn.LSTMCell(config.hidden, config.hidden)
        self.operators = torch.nn.Linear(config.hidden, 2 * num_relations)
        self.register_buffer("reflexive", torch.zeros(2 * num_relations, dtype=torch.bool))

    def stages(self, data: TrainingSet) -> list[Stage]:
        self.reflexive.copy_(reflexive_relations(data.graph))
        return [_Training(self, data)]

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return named_vectors(None, self.queries[:-1])

    def attention(self, relations: np.ndarray) -> Attention:
        asked, state, outputs = take(self.queries, relations), None, []
        for step in range(self.config.hops + 1):
            state = self.controller(asked if step < self.config.hops else self.queries[-1].expand_as(asked), state)
            outputs.append(state[0])
        states = torch.stack(outputs, 1)
        later = torch.ones(len(outputs), len(outputs), dtype=torch.bool, device=states.device).triu(1)
        memories = (states @ states.mT).masked_fill(later, -torch.inf).softmax(2)
        return Attention(self.operators(states[:, :-1]).softmax(2), memories)

    def answers(self, graph: Graph, query: Query) -> Vector:
        """Each answer's share. Stored answers have none; nor has the head, unless the relation is reflexive."""
        self.check(graph, query)
        seen, menu = sight(graph, query), Menu.of(graph, self.config.neighbours)
        operators, memories = self.attention(query.relations)

        def summed(rows: np.ndarray, entities: np.ndarray, values: torch.Tensor) -> Vector:
            slots, firsts = number_distinct(rows, entities, graph.num_entities)
            return rows[firsts], entities[firsts], group_sums(values, slots, len(firsts))

        def read(step: int) -> Vector:
            rows, entities = (np.concatenate([vector[column] for vector in memory]) for column in (0, 1))  # type: ignore[misc]
            values = torch.cat([part * take(memories[:, step, at], own) for at, (own, _, part) in enumerate(memory)])
            order = np.argsort(rows, kind="stable")
            return summed(rows[order], entities[order], take(values, order))

        memory: list[Vector] = [(np.arange(len(query)), query.heads, operators.new_ones(len(query)))]
        for step in range(self.config.hops):
            rows, entities, values = read(step)
            kept = best_in_rows(rows, host(values), self.config.nodes)
            edges = list_actions(seen, menu, rows[kept], entities[kept], query.heads, stops=False, last=False)
            sources = kept[edges.state]
            weights = take(operators[:, step].flatten(), rows[sources] * operators.shape[2] + edges.relation)
            memory.append(summed(rows[sources], edges.target, take(values, sources) * weights))
        rows, entities, values = read(self.config.hops)
        looped = (entities == query.heads[rows]) & ~self.reflexive.numpy()[query.relations[rows]]
        kept = np.flatnonzero(~looped & ~stored_answers(seen, rows, entities))
        rows, values = rows[kept], take(values, kept)
        # What reaches no answer still counts a little, so that a lone weak path does not seem certain.
        return rows, entities[kept], values / take(group_sums(values, rows, len(query)) + _EPSILON, rows)

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        parts = [(start, *self.answers(graph, part)) for start, part in query.in_parts(_ROWS)]
        return reached_scores(graph, query, [(start + rows, ends, host(own.log())) for start, rows, ends, own in parts])

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """One grounding of each rule that reaches the answer, weighted by the rule's weight times its groundings."""
        if answer not in self.answers(graph, query)[1]:
            return Explanation("prior")
        found = links(graph, query, np.array([answer]), self.config.hops, _FAN, _FOUND)
        groups, firsts = group_rows(found.relations)
        paths = found.relations[firsts]
        weights = self.attention(query.relations).weights(paths) * np.bincount(groups)
        rules = counted_rules(graph, int(query.relations[0]), paths[strongest(weights)[:_NAMED]])
        return path_explanation(found.facts[firsts], weights, rules)

    @torch.no_grad()
    def weighted_rules(self, graph: Graph, relation: int) -> list[tuple[float, Rule]]:
        """The rules for a directed relation that have a grounding, each weighted relative to the heaviest of them."""
        paths, weights = self.attention(np.array([relation])).heaviest(_RULES)
        rules = zip(weights.tolist(), counted_rules(graph, relation, paths), strict=True)
        grounded = [(weight, rule) for weight, rule in rules if rule.groundings and rule.body != (rule.head,)]
        return [(weight / grounded[0][0], rule) for weight, rule in grounded if weight > _LEAST_RULE * grounded[0][0]]


class _Training(GradientStage):
    name = "controller"
    model: NeuralLP

    def __init__(self, model: NeuralLP, data: TrainingSet) -> None:
        super().__init__(model, data, model.config.learning_rate, clip=_CLIP)
        self.max_steps = max(500, int(model.config.epochs * data.epoch) // model.config.batch_size)

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        triples, query = self.own_batch(rng)
        rows, entities, shares = self.model.answers(self.data.graph, query)
        right = take(shares, np.flatnonzero(entities == triples[rows, 2]))
        return -(right + _EPSILON).log().sum() / len(triples), len(triples)
