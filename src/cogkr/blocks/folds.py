"""Judges a training fact by vectors that never saw it. Hiding a fact does not make an embedding forget it."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from cogkr.core import world
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model, build
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Catalog
from cogkr.graph.graph import Graph, edge_hashes

log = logging.getLogger(__name__)

_FOLDS, _WIDTH, _NEGATIVES = 4, 128, 512
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 8, 100, 4000


class Folds(Model):
    """Small copies of an embedding method, each trained on the graph less one fold of its facts.

    A row is answered by the copy that lacks the row's first hidden fact. Copies are trained when first needed.
    """

    name = "folds"

    def __init__(self, original: Model, catalog: Catalog) -> None:
        config = original.config
        small = replace(config, width=min(config.width, _WIDTH), negatives=min(config.negatives, _NEGATIVES))
        super().__init__(small, original.num_entities, original.num_relations)
        self.kind, self.catalog, self.place = type(original), catalog, original.device
        self._copies: dict[Graph, list[Model]] = {}

    @world.alone()  # processes come to need the copies at different moments
    def _trained(self, graph: Graph) -> Model:
        model = build(self.kind, self.config, graph.num_entities, graph.num_relations).to(self.place)
        model, rng = model.about(self.catalog), np.random.default_rng(0)
        steps = int(np.clip(_EPOCHS * 2 * len(graph) // self.config.batch_size, _FEWEST_STEPS, _MOST_STEPS))
        for stage in model.stages(TrainingSet(graph)):
            for step in range(steps):
                stage.step(rng, step / steps)
            stage.finish()
        return model

    def score(self, graph: Graph, query: Query) -> Scores:
        if graph not in self._copies:
            log.info(f"Training {_FOLDS} small {self.kind.name} models, so that none judges a fact that it has seen.")
            folds = edge_hashes(*graph.facts.T) % _FOLDS
            parts = (graph.without(np.flatnonzero(folds == fold)) for fold in range(_FOLDS))
            self._copies[graph] = [self._trained(part if len(part) else graph) for part in parts]
        folds = edge_hashes(query.heads, query.relations, query.heads) % _FOLDS
        hiding = np.flatnonzero(np.diff(query.hidden_offsets))
        folds[hiding] = edge_hashes(*graph.facts[query.hidden[query.hidden_offsets[hiding]]].T) % _FOLDS
        scores = np.empty((len(query), graph.num_entities), np.float32)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            scores[rows] = self._copies[graph][fold].score(graph, query.take(rows)).dense()
        return DenseScores(scores)

    def stages(self, data: TrainingSet) -> list[Stage]:
        return []

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        return Explanation("prior")
