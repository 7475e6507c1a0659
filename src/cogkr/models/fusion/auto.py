"""The default model."""

from __future__ import annotations

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, get_type_hints

import numpy as np
import torch

from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import PIECES, Evidence, Explanation
from cogkr.core.model import Model, load_weights, under
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores, SparseScores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Catalog
from cogkr.graph.graph import Graph, ragged_range
from cogkr.models.cognitive.wide import Wide
from cogkr.models.embedding.bilinear import ComplEx
from cogkr.models.fusion.fitting import SHORTLIST, Fitting
from cogkr.models.fusion.mixer import MEMBERS, Mixer, Opinions
from cogkr.models.rules.model import FLOOR, Rules

log = logging.getLogger(__name__)

_PREFIXES: dict[type[Model], str] = {Wide: "", ComplEx: "prior_", Rules: "rules_"}
_SHARES: dict[type[Model], float] = {Wide: 1.0, ComplEx: 0.3, Rules: 0.05}
_CERTAIN = -1e-3  # the log-probability past which rules are no surer
_EXCLUDED = -1e4


def _member_config(config: Any, member: type[Model]) -> Any:
    names = (field.name for field in dataclasses.fields(member.Config))
    return member.Config(**{name: getattr(config, _PREFIXES[member] + name) for name in names})


def _check(config: Any) -> None:
    check_bounds(config, prior_share=(0.001, 100), rules_share=(0.001, 100), fusion_share=(0.001, 100))
    for member in _PREFIXES:
        _member_config(config, member)


AutoConfig = dataclasses.make_dataclass(
    "AutoConfig",
    [
        *(
            (prefix + field.name, get_type_hints(member.Config)[field.name], field.default)
            for member, prefix in _PREFIXES.items()
            for field in dataclasses.fields(member.Config)
        ),
        # Time for each stage, where the reasoner has 1.
        ("prior_share", float, _SHARES[ComplEx]),
        ("rules_share", float, _SHARES[Rules]),
        ("fusion_share", float, 0.06),
    ],
    namespace={"__post_init__": _check},
    frozen=True,
)


class Auto(Model):
    """A wide cognitive graph, a ComplEx prior and mined rules, each trained alone, then added up by a `Mixer`.

    With `shortlist` there is no prior, and only the entities that the search or a rule reaches are scored.
    """

    name = "auto"
    Config = AutoConfig

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.reasoner = Wide(_member_config(config, Wide), num_entities, num_relations)
        self.dense = self.reasoner.dense
        self.prior = ComplEx(_member_config(config, ComplEx), num_entities, num_relations) if self.dense else None
        self.rules = Rules(_member_config(config, Rules), num_entities, num_relations)
        self.mixer = Mixer(num_relations)
        self._scored: dict[tuple, Opinions] = {}  # the last lone query, which is usually explained next

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        return {
            prefix + key: value
            for member, prefix in _PREFIXES.items()
            for key, value in member.defaults(data, seconds * _SHARES[member] / sum(_SHARES.values())).items()
        }

    def batch_floats(self, graph: Graph) -> float:
        """The reasoner has a matrix for each query, and a gradient of it."""
        matrices = 2 * self.config.batch_size * self.reasoner.shared.numel()
        return max(matrices, self.prior.batch_floats(graph) if self.prior else 0)

    def stages(self, data: TrainingSet) -> list[Stage]:
        """The reasoner comes after the members that may finish early, to inherit their time."""
        self._scored = {}
        stages = {"rules": self.rules.stages(data)[0]}
        if self.prior:
            [stages["prior"]] = self.prior.stages(data)
        else:
            log.info("There is no embedding prior: answers come from the shortlist that the search and rules reach.")
        [stages["reasoner"]] = self.reasoner.stages(data)
        if len(data.valid):
            stages["fusion"] = Fitting(self, self.mixer, self.opinions, data)
        for name, stage in stages.items():
            stage.name, stage.share = name, getattr(self.config, f"{name}_share", 1.0)
        return list(stages.values())

    def opinions(self, graph: Graph, query: Query) -> Opinions:
        fired = self.rules.score(graph, query)
        shortlist = None if self.prior else self.reasoner.listed(graph, query, fired)
        width = np.diff(shortlist.offsets).max(initial=SHORTLIST) if shortlist else graph.num_entities
        scores = np.empty((len(MEMBERS), len(query), width), np.float32)
        opinions = Opinions(scores, np.zeros(scores.shape[1:], np.bool_), scores, query.relations, shortlist)
        reasoner, prior, rules = scores
        if shortlist:
            reasoner[:] = _EXCLUDED
            reasoner[_listed(shortlist, width)] = shortlist.values
        elif self.prior:
            reasoner[:] = self.reasoner.score(graph, query).dense()
            prior[:] = self.prior.score(graph, query).dense()
        rules[:] = _log_odds(np.float32(fired.rest))
        rules[opinions.cells(fired.rows, fired.entities)] = _log_odds(fired.values)

        # Normalisers and traits leave out the known answers, which training never taught a member to rank.
        known = query.known(graph)
        rows, columns = opinions.cells(*known)
        stored = scores[:, rows, columns]
        scores[:, rows, columns] = _EXCLUDED
        if self.prior:
            log_mass = torch.from_numpy(prior[:, : self.num_entities]).logsumexp(1).clamp(min=-100).numpy()
            prior -= log_mass[:, None]
            stored[1] -= log_mass[rows]
        self._defer(prior, reasoner, query)
        best = scores.max(2).clip(-10, 10)
        scores[:, rows, columns] = stored
        self._defer(prior, reasoner, query)

        owners, places = ragged_range(graph.edges.offsets[query.heads], graph.edges.offsets[query.heads + 1])
        visible = ~query.hides(owners, graph.edges.fact[places])
        opinions.linked[opinions.cells(owners[visible], graph.edges.target[places[visible]])] = True
        sizes = [np.log1p(np.bincount(part, minlength=len(query))) for part in (owners[visible], known[0])]
        traits = np.stack([sizes[0] - 2.5, sizes[1] - 1, *(best + 1.5)], 1) / 2
        return opinions._replace(traits=traits.astype(np.float32))

    def _defer(self, prior: np.ndarray, reasoner: np.ndarray, query: Query) -> None:
        """The prior knows nothing of a new head or answer, so there it repeats the reasoner."""
        known = self.num_entities if self.prior else 0
        new = query.heads >= known
        prior[new], prior[:, known:] = reasoner[new], reasoner[:, known:]

    def score(self, graph: Graph, query: Query) -> Scores:
        opinions = self.opinions(graph, query)
        self._scored = {_key(graph, query): opinions} if len(query) == 1 else {}
        fused, shortlist = self.mixer.combine(opinions), opinions.shortlist
        if shortlist is None:
            return DenseScores(fused)
        return dataclasses.replace(shortlist, values=fused[_listed(shortlist, fused.shape[1])].clip(shortlist.rest + 1))

    def auditor(self, catalog: Catalog) -> Model:
        return self.reasoner

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return self.prior.embeddings(graph) if self.prior else {}

    def searched(self, graph: Graph, query: Query) -> tuple[np.ndarray, np.ndarray]:
        self.check(graph, query)
        return self.reasoner.searched(graph, query)

    @torch.no_grad()
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """Each member's own evidence, weighted by how far the member lifts the answer above a typical entity."""
        self.check(graph, query, answer)
        opinions = self._scored.get(_key(graph, query)) or self.opinions(graph, query)
        if opinions.shortlist:  # nearly every entity is outside it
            chance = -np.log(graph.num_entities)
            typical = np.array([[chance], [chance], [_log_odds(np.log(FLOOR))]], np.float32)
        else:
            typical = np.median(opinions.scores[:, :, :: graph.num_entities // 512 + 1], axis=2)
        _, column = opinions.cells(np.zeros(1, int), np.array([answer]))
        own = opinions.scores[:, :, column[0]] if len(column) else typical
        pair = opinions._replace(scores=np.stack([own, typical], 2), linked=np.zeros((1, 2), np.bool_))
        terms = self.mixer.terms(pair)[: len(MEMBERS), 0].double()
        lifts = dict(zip(MEMBERS, (terms[:, 0] - terms[:, 1]).clamp(min=0).tolist(), strict=True))
        parts = {name: getattr(self, name).explain(graph, query, answer) for name in ("reasoner", "rules")}
        if not self.prior or max(query.heads[0], answer) >= self.num_entities:
            lifts["reasoner"], lifts["prior"] = lifts["reasoner"] + lifts["prior"], 0.0
        for name, part in parts.items():
            if not part.evidence:  # a reasoner with no path went by the answer's profile, which is a prior too
                lifts["prior"], lifts[name] = lifts["prior"] + lifts[name], 0.0
        if not lifts["reasoner"] + lifts["rules"]:
            return Explanation("prior", shares={"reasoner": 0.0, "prior": 1.0, "rules": 0.0})

        shares = {name: lift / sum(lifts.values()) for name, lift in lifts.items()}
        pieces: dict[frozenset[int], Evidence] = {}
        subgraph: dict[int, float] = defaultdict(float)
        for name, part in parts.items():
            for piece in part.evidence if shares[name] else ():
                same = pieces.get(frozenset(piece.facts), Evidence(0.0, piece.facts))
                weight = same.weight + shares[name] * piece.weight
                pieces[frozenset(piece.facts)] = Evidence(weight, same.facts, same.rule or piece.rule)
            for fact, weight in part.subgraph.items() if shares[name] else ():
                subgraph[fact] += shares[name] * weight
        evidence = sorted(pieces.values(), key=lambda piece: -piece.weight)[:PIECES]
        return Explanation("reasoning", tuple(evidence), dict(subgraph), shares)

    def _members(self) -> list[tuple[str, Model]]:
        return [(name, member) for name in MEMBERS if (member := getattr(self, name))]

    def arrays(self) -> dict[str, np.ndarray]:
        mixer = {f"mixer.{key}": value.numpy().copy() for key, value in self.mixer.state_dict().items()}
        return mixer | {f"{name}.{key}": value for name, one in self._members() for key, value in one.arrays().items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._scored = {}
        for name, member in self._members():
            member.restore(under(f"{name}.", arrays))
        load_weights(self.mixer, under("mixer.", arrays))


def _listed(shortlist: SparseScores, width: int) -> np.ndarray:
    """Which cells of a padded matrix the shortlist fills."""
    return np.arange(width) < np.diff(shortlist.offsets)[:, None]


def _key(graph: Graph, query: Query) -> tuple:
    return graph, query.heads[0], query.relations[0], *query.hidden


def _log_odds(log_p: Any) -> Any:
    log_p = np.minimum(log_p, _CERTAIN)
    return log_p - np.log(-np.expm1(log_p))
