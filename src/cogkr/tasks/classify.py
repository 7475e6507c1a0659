"""Triple classification: a fact is called true when its score is above its relation's threshold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cogkr.core.ranking import score_triples
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.graph.graph import directed, stored
from cogkr.tasks import text
from cogkr.tasks.evaluate import Setting, broken_down, notes_on
from cogkr.tasks.results import Record
from cogkr.tasks.trained import Trained

_DRAWS = 16  # for each false fact: among the relation's own entities, and then as many among all
_FEWEST = 5  # true facts, and false ones, that a relation needs for a threshold of its own


class Classification(Record):
    """The accuracy, with what it was measured on."""

    def __repr__(self) -> str:
        shown = {"": [self.model], **{key: [self[key]] for key in ("accuracy", "precision", "recall", "f1")}}
        lines = [
            f"Classifying {self.facts:,} {self.split} facts, and {self.false_facts:,} {self.negatives} false ones",
            "",
            text.table(shown),
            "",
            f"Thresholds were chosen on {self.thresholds_from}, against {self.threshold_negatives} false ones.",
            *self.notes,
        ]
        return "\n".join(lines + [f"\n{self[key]}" for key in ("by_relation", "by_distance") if key in self])


class _Cases(NamedTuple):
    facts: np.ndarray
    truth: np.ndarray
    scores: np.ndarray

    def part(self, members: np.ndarray) -> _Cases:
        return _Cases(*(column[members] for column in self))


def classify(trained: Trained, setting: Setting, valid: Setting | None, breakdowns: list[str]) -> Classification:
    """Without `valid`, a random half of the facts chooses the thresholds, and the other half is classified."""
    rng = np.random.default_rng(0)
    cases = _cases(trained, setting, rng)
    if valid:
        fitting = _cases(trained, valid, rng)
    else:
        shuffled = rng.permutation(len(cases.truth))
        order = shuffled[np.argsort(cases.truth[shuffled], kind="stable")]
        fitting, cases = cases.part(order[::2]), cases.part(order[1::2])
    if any(part.truth.all() or not part.truth.any() for part in (fitting, cases)):
        raise CogKRError("there are too few true and false facts to choose thresholds on some and classify the others")

    thresholds = np.full(len(setting.catalog.relations), best_threshold(fitting.scores, fitting.truth))
    for relation in np.unique(fitting.facts[:, 1]):
        _, truth, scores = fitting.part(fitting.facts[:, 1] == relation)
        if min(truth.sum(), (~truth).sum()) >= _FEWEST:
            thresholds[relation] = best_threshold(scores, truth)
    called = cases.scores > thresholds[cases.facts[:, 1]]

    def measure(members: np.ndarray) -> dict[str, float]:
        said, truth = called[members], cases.truth[members]
        hits, calls, true = int((said & truth).sum()), int(said.sum()), int(truth.sum())
        return {
            "accuracy": float(np.mean(said == truth)),
            "precision": hits / max(calls, 1),
            "recall": hits / max(true, 1),
            "f1": 2 * hits / max(calls + true, 1),
            "facts": true,
            "false_facts": len(truth) - true,
        }

    result = Classification(measure(np.arange(len(called))), model=trained.model.name, task="triple")
    result.update(split=setting.split, negatives=_source(setting), threshold_negatives=_source(valid or setting))
    result.update(thresholds_from="the validation facts" if valid else "the other half of the facts")
    result.update(setting.counts, notes=notes_on(setting.counts, "they count as called false"))
    result.update(broken_down(breakdowns, setting, cases.facts, measure))
    return result


def _source(setting: Setting) -> str:
    return "supplied" if len(setting.false_facts) else "sampled"


def _cases(trained: Trained, setting: Setting, rng: np.random.Generator) -> _Cases:
    true, false, relations = setting.facts, setting.false_facts, setting.graph.num_relations
    if not len(false):
        known = Graph(np.concatenate(setting.true), setting.graph.num_entities, relations)
        false = sampled_false(true[true[:, 1] < relations], known, rng)
    facts = np.concatenate([true, false])
    scores, askable = np.full(len(facts), -np.inf), facts[:, 1] < relations
    model = trained.model.about(setting.catalog)
    scores[askable] = score_triples(model, setting.graph, directed(facts[askable], "tail"))
    return _Cases(facts, np.arange(len(facts)) < len(true), scores)


def sampled_false(facts: np.ndarray, known: Graph, rng: np.random.Generator) -> np.ndarray:
    """For each fact, one that `known` lacks: its head or its tail replaced by an entity that the relation has there.

    Any entity serves where those run out.
    """
    found = []
    for draw in range(2 * _DRAWS):
        triples = directed(facts)[np.arange(len(facts)) + len(facts) * rng.integers(2, size=len(facts))]
        usual = known.drawn_answers(rng, triples[:, 1])
        triples[:, 2] = usual if draw < _DRAWS else rng.choice(known.answerers[1], len(facts))
        false = known.find(stored(triples)) < 0
        found.append(stored(triples[false]))
        facts = facts[~false]
    return np.concatenate(found)


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The one that gets most cases right, halfway between two scores. Of equally good ones, the middle one."""
    values, levels = np.unique(scores, return_inverse=True)
    gains = np.append(0, np.cumsum(np.bincount(levels, np.where(truth, -1, 1))))
    cuts = np.concatenate([[-np.inf], (values[:-1] + values[1:]) / 2, [np.inf]])[gains == gains.max()]
    return float(cuts[len(cuts) // 2])
