"""The `ilp` method."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from cogkr.core.bounds import check_array
from cogkr.core.explanation import Evidence, Explanation, Rule
from cogkr.core.model import Model, under
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Catalog, Graph
from cogkr.graph.graph import stored
from cogkr.models.ilp.config import ILPConfig
from cogkr.models.ilp.constraints import Constraints
from cogkr.models.ilp.fitting import Fitting
from cogkr.models.ilp.programme import Programme
from cogkr.models.ilp.types import Types, declared_types
from cogkr.models.ilp.verdicts import IMPLIED, VERDICTS, judged

_FITTING_SHARE = 0.1  # of the base's time


class ILP(Model):
    """Wang, Wang and Guo 2015, "Knowledge Base Completion Using Embeddings and Rules".

    An integer programme decides which of a base model's answers can be true together with the stored facts. The score
    is the base's, plus a bonus for the programme's verdict on the answer. See docs/ilp.md.
    """

    name = "ilp"
    Config = ILPConfig
    config: ILPConfig

    def __init__(self, config: ILPConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.base = config.base_kind()(config.base_config(), num_entities, num_relations)
        self.constraints = Constraints.none(num_relations)
        self.bonuses = np.zeros(len(VERDICTS), np.float32)
        self.catalog: Catalog | None = None
        self.declared = np.empty((0, 2), np.int64)

    @classmethod
    def configured(cls, data: TrainingSet, seconds: float, settings: Mapping[str, Any]) -> ILPConfig:
        config = ILPConfig(**settings)
        given = config.parsed(config.base_settings)
        chosen = asdict(config.base_kind().configured(data, seconds / (1 + _FITTING_SHARE), given))
        return replace(config, base_defaults=",".join(f"{key}={chosen[key]}" for key in chosen if key not in given))

    def about(self, catalog: Catalog) -> Model:
        if catalog is self.catalog:
            return self
        twin = copy.copy(self)
        twin._modules = {"base": self.base.about(catalog)}  # a shallow copy would share this dictionary
        twin.catalog, twin.declared = catalog, declared_types(catalog)
        return twin

    def stages(self, data: TrainingSet) -> list[Stage]:
        stages, fitting = self.base.stages(data), Fitting(self, data)
        fitting.share = _FITTING_SHARE * sum(stage.share for stage in stages)
        return [*stages, fitting]

    def _programme(self, graph: Graph, query: Query) -> Programme:
        return Programme(self.constraints, graph, Types.of(graph, self.declared), query)

    def judged(self, graph: Graph, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The base's scores, and the verdict on each answer."""
        return judged(self.base, self._programme(graph, query), self.config)

    def score(self, graph: Graph, query: Query) -> Scores:
        scores, verdicts = self.judged(graph, query)
        return DenseScores(scores + self.bonuses[verdicts])

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """The stored facts that imply the answer, if they raised its score. Otherwise the base's evidence."""
        if not self.bonuses[IMPLIED] or self.judged(graph, query)[1][0, answer] != IMPLIED:
            return self.base.explain(graph, query, answer)
        asked = np.array([[query.heads[0], query.relations[0], answer]])
        rows, rules, premises = self.constraints.follow(asked, backwards=True)
        facts = self._programme(graph, query).visible(rows, stored(premises))
        found = [
            Rule.between(premise, consequence, support, groundings, support / groundings)
            for premise, consequence, support, groundings in self.constraints.implications[rules[facts >= 0]].tolist()
        ]
        total = sum(rule.confidence for rule in found)
        pieces = zip(facts[facts >= 0].tolist(), found, strict=True)
        return Explanation.of("reasoning", (Evidence(rule.confidence / total, (fact,), rule) for fact, rule in pieces))

    def searched(self, graph: Graph, query: Query) -> tuple[np.ndarray, np.ndarray] | None:
        return self.base.searched(graph, query)

    def knows(self, entities: np.ndarray) -> np.ndarray:
        return self.base.knows(entities)

    def auditor(self, catalog: Catalog) -> Model:
        auditor = self.base.auditor(catalog)
        return self if auditor is self.base else auditor

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return self.base.embeddings(graph)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {key: value.copy() for key, value in (vars(self.constraints) | {"bonuses": self.bonuses}).items()}
        return own | {f"base.{key}": value for key, value in self.base.arrays().items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.base.restore(under("base.", arrays))
        self.constraints = Constraints(*(np.array(arrays[field.name]) for field in fields(Constraints)))
        self.constraints.check(self.num_relations)
        check_array("bonuses", arrays["bonuses"], np.float32, self.bonuses.shape)
        self.bonuses = np.array(arrays["bonuses"])
