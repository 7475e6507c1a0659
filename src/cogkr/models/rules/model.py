"""The `rules` method."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cogkr.core.bounds import check_array
from cogkr.core.explanation import Evidence, Explanation, Rule
from cogkr.core.model import Model
from cogkr.core.query import Query
from cogkr.core.scores import SparseScores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.parallel import in_parallel
from cogkr.models.rules.config import RulesConfig, default_settings
from cogkr.models.rules.index import Index
from cogkr.models.rules.kernels import UNUSED
from cogkr.models.rules.mining import Miner
from cogkr.models.rules.search import Search
from cogkr.models.rules.table import RuleTable

FLOOR = 1e-4
"""The probability of an entity that no rule predicts."""


class Rules(Model):
    """Path rules, with and without constants, after AnyBURL (Meilicke et al. 2019, "Anytime Bottom-Up Rule Learning
    for Knowledge Graph Completion").

    With c_0 >= c_1 >= ... the confidences of the best `top_rules` rules that predict an answer, its score is
    log(1 - (1 - FLOOR) * prod_k (1 - c_k)^(decay^k)): a noisy-or in which each further rule counts for less.
    """

    name = "rules"
    Config = RulesConfig
    dense = False
    config: RulesConfig

    def __init__(self, config: RulesConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self._replace(RuleTable.of([], num_entities, num_relations))

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        return default_settings(data)

    @classmethod
    def from_rules(
        cls, rules: Iterable[Rule], num_entities: int, num_relations: int, config: RulesConfig | None = None
    ) -> Rules:
        """A model that applies these rules, with the confidences that they carry."""
        model = cls(config or RulesConfig(), num_entities, num_relations)
        model.restore(RuleTable.of(rules, num_entities, num_relations).columns())
        return model

    def rules(self, limit: int | None = None) -> list[Rule]:
        """The rules, most confident first."""
        return list(self.table.rules(slice(limit)))

    @property
    def table(self) -> RuleTable:
        if len(self._tables) > 1:
            self._replace(RuleTable.merged(self._tables))
        return self._tables[0]

    def add(self, table: RuleTable) -> None:
        """Take more rules. Sorting them in waits until they are needed."""
        self._replace(*self._tables, table)

    def _replace(self, *tables: RuleTable) -> None:
        self._tables = tables
        self._search: Search | None = None

    def _searcher(self) -> Search:
        if self._search is None:
            self._search = Search(self.table, self.num_relations)
        return self._search

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Mining(self, data)]

    def score(self, graph: Graph, query: Query) -> SparseScores:
        self.check(graph, query)
        search = self._searcher()
        Index.of(graph)  # once, before the threads would each build it

        def score_row(row: int) -> tuple[np.ndarray, np.ndarray]:
            entities, best = search.run(graph, *_row(query, row), self.config)
            order = np.argsort(entities)
            return entities[order], search.evidence(best, self.config.decay).sum(1)[order]

        parts = in_parallel(lambda part: [score_row(row) for row in range(len(query))[part]], len(query), 8)
        found = [(np.empty(0, np.int64), np.empty(0)), *(row for part in parts for row in part)]
        entities, evidence = (np.concatenate(column) for column in zip(*found, strict=True))
        rows = np.repeat(np.arange(len(query)), [len(row) for row, _ in found[1:]])
        values = np.log1p((FLOOR - 1) * np.exp(-evidence)).astype(np.float32)
        return SparseScores(rows, entities, values, float(np.log(FLOOR)), (len(query), graph.num_entities))

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        self.check(graph, query, answer)
        search, asked = self._searcher(), _row(query, 0)
        entities, best = search.run(graph, *asked, self.config)
        best = best[entities == answer]
        weights = search.evidence(best, self.config.decay)[best != UNUSED].astype(float)
        rules, weights = best[best != UNUSED][weights > 0], weights[weights > 0]
        if not len(rules):
            return Explanation("prior")
        evidence = tuple(
            Evidence(weight, search.grounding(graph, *asked, self.config, row, int(answer)), rule)
            for row, rule, weight in zip(
                rules.tolist(), self.table.rules(rules), (weights / weights.sum()).tolist(), strict=True
            )
        )
        return Explanation.of("reasoning", evidence)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: column.copy() for name, column in self.table.columns().items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._replace(RuleTable.checked(arrays, self.num_entities, self.num_relations))


class _Mining(Stage):
    name = "rules"
    validated = False
    model: Rules

    def __init__(self, model: Rules, data: TrainingSet) -> None:
        self.model, self.miner = model, Miner(data, model.config)
        self.max_steps = self.miner.max_steps

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        self.model.add(found := self.miner.step(rng))
        return found.doubt, self.miner.closed.batch

    def arrays(self) -> dict[str, np.ndarray]:
        return {"steps": np.array([self.miner.steps]), "tried": self.miner.closed.tried.view(np.int64)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        check_array("steps", arrays["steps"], np.int64, (1,), (0, np.inf))
        check_array("tried", arrays["tried"], np.int64, (None,))
        self.miner.steps = int(arrays["steps"][0])
        self.miner.closed.tried = np.array(arrays["tried"], np.int64).view(np.uint64)


def _row(query: Query, row: int) -> tuple[int, int, np.ndarray]:
    """One row's head, relation and hidden facts, in the types that the kernels are compiled for."""
    hidden = query.hidden[query.hidden_offsets[row] : query.hidden_offsets[row + 1]]
    return int(query.heads[row]), int(query.relations[row]), hidden.astype(np.int32)
