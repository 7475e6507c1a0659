"""The stage that mines the constraints, and learns on validation facts how far to trust each verdict."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cogkr.core.query import Query
from cogkr.core.ranking import batch_size
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph.graph import directed
from cogkr.models.ilp.constraints import Constraints
from cogkr.models.ilp.types import Types
from cogkr.models.ilp.verdicts import ACCEPTED, IMPLIED, MISTYPED, TAKEN, VERDICTS

if TYPE_CHECKING:
    from cogkr.models.ilp.model import ILP

_MAX_QUERIES = 8192
_RIVALS = 32  # kept for each verdict: an answer that more of them beat adds next to nothing to the MRR
_SIGNS = {IMPLIED: 1, TAKEN: -1, MISTYPED: -1, ACCEPTED: 1}
_SIZES = np.append(0, 2.0 ** np.arange(-3, 4.5, 0.5))
_UNFITTED = 2.0  # the size of a bonus when there are no validation facts
_ROUNDS = 2


class Fitting(Stage):
    """Each step judges one batch of validation queries. The bonuses are then those of the best MRR."""

    name = "constraints"
    validated = False
    model: ILP

    def __init__(self, model: ILP, data: TrainingSet) -> None:
        self.model, self.data = model, data
        self.waiting = np.random.default_rng(data.seed).permutation(directed(data.valid))[:_MAX_QUERIES]
        self.max_steps = max(1, -(-len(self.waiting) // batch_size(data.graph)))
        self.leads: list[np.ndarray] = []  # [queries, verdicts, rivals]: how far each rival is ahead of the answer
        self.own: list[np.ndarray] = []  # the answer's verdict

    def step(self, rng: np.random.Generator, progress: float) -> tuple[float, int]:
        """Its loss is the share of true answers that the constraints rule out."""
        model, graph = self.model, self.data.graph
        if not self.own:
            # Where held-out pairs are never linked, no stored fact implies one.
            config = replace(model.config, implications=model.config.implications and not self.data.pairs_unlinked)
            model.constraints = Constraints.mined(graph, Types.of(graph, model.declared), config)
            model.bonuses = np.array([_UNFITTED * _SIGNS.get(verdict, 0) for verdict in VERDICTS], np.float32)
        triples, self.waiting = np.split(self.waiting, [batch_size(graph)])
        if not len(triples):
            return 0.0, 0
        (heads, relations, answers), rows = triples.T, np.arange(len(triples))
        scores, verdicts = model.judged(graph, Query.of(heads, relations))
        self.own.append(verdicts[rows, answers])
        leads = scores - scores[rows, answers, None]
        owners, places = self.data.known.answers(heads, relations)
        leads[owners, self.data.known.edges.target[places]] = -np.inf
        cut = -min(_RIVALS, graph.num_entities)
        tops = [np.partition(np.where(verdicts == verdict, leads, -np.inf), cut)[:, cut:] for verdict in VERDICTS]
        self.leads.append(np.stack(tops, 1))
        return float(np.isin(self.own[-1], (TAKEN, MISTYPED)).mean()), len(triples)

    def finish(self) -> float | None:
        """A search by coordinates from no bonus at all, so the result is never below the base on these queries."""
        if not self.own:
            return None
        leads, own = np.concatenate(self.leads), np.concatenate(self.own)

        def mrr(bonuses: np.ndarray) -> float:
            ahead = leads + (bonuses - bonuses[own, None])[:, :, None]
            return float(np.mean(2 / (2 + (ahead > 0).sum((1, 2)) + (ahead >= 0).sum((1, 2)))))

        bonuses = np.zeros(len(VERDICTS), np.float32)
        for verdict, sign in [*_SIGNS.items()] * _ROUNDS:
            trials = np.tile(bonuses, (len(_SIZES), 1))
            trials[:, verdict] = sign * _SIZES
            bonuses = max(trials, key=mrr)
        self.model.bonuses = bonuses
        return mrr(bonuses)
