"""Ranks held-out facts against all candidates. See docs/evaluation.md."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogkr.core.calibration import classification
from cogkr.core.evaluation import FAR, distances, popularity_ranks, search_reach
from cogkr.core.ranking import metrics, rank_both_ways, rank_triples
from cogkr.data.dataset import SPLITS, Dataset, no_facts
from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph
from cogkr.graph.graph import directed, stored
from cogkr.tasks import text
from cogkr.tasks.names import Names, listed, translated
from cogkr.tasks.results import Record, Table
from cogkr.tasks.trained import Trained

SHOWN = ("mrr", "hits@1", "hits@3", "hits@5", "hits@10", "mean_rank")
BREAKDOWNS = ("relation", "distance")
DIRECTIONS = {"both": "heads and tails", "tail": "tails", "head": "heads"}


class Evaluation(Record):
    """The metrics, with what they were measured on."""

    def __repr__(self) -> str:
        rows = {self.model: self, "popularity": self.popularity}
        if self.filtered and "raw" in self:
            rows[f"{self.model}, raw"] = self.raw
        asked, among = (DIRECTIONS[self.direction], "entities") if "direction" in self else ("relations",) * 2
        lines = [
            f"{'Filtered' if self.filtered else 'Raw'} ranking of the {asked} of "
            f"{self.facts:,} {self.split} facts, among {self.candidates:,} {among}",
            "",
            text.table({"": list(rows), **{key: [row[key] for row in rows.values()] for key in SHOWN}}),
            "",
            f"{self.queries:,} queries, {self.queries_per_second:,.0f} a second",
        ]
        if reach := self.get("cognitive_graph"):
            lines.append(f"Cognitive graphs: {reach['nodes']:,.0f} nodes, with the answer in {reach['recall']:.1%}")
        if "ece" in self:
            lines.append(
                f"Against {self.false_facts:,} known-false facts: AUROC {self.auroc:.3f}, "
                f"accuracy {self.accuracy:.3f}, expected calibration error {self.ece:.3f}"
            )
        lines += self.notes
        return "\n".join(lines + [f"\n{self[key]}" for key in ("by_relation", "by_distance") if key in self])


@dataclass(frozen=True)
class Setting:
    """What is evaluated, on what. `facts` may hold relations that the model lacks; the graphs do not."""

    catalog: Catalog
    split: str
    facts: np.ndarray
    false_facts: np.ndarray
    graph: Graph
    true: list[np.ndarray]  # all that is known to be true, in parts that may overlap
    allowed: np.ndarray | None
    counts: dict[str, int]

    @cached_property
    def known(self) -> Graph:
        """The true facts that share an entity with `facts`: all that it takes to filter their ranks."""
        ends = np.zeros(self.graph.num_entities, bool)
        ends[self.facts[:, ::2]] = True
        near = [part.compress(ends[part[:, 0]] | ends[part[:, 2]], 0) for part in self.true]
        return Graph(np.concatenate(near), self.graph.num_entities, self.graph.num_relations)


def evaluate(
    trained: Trained,
    data: Dataset,
    split: str = "test",
    direction: str = "both",
    graph: Dataset | None = None,
    raw: bool = False,
    by: Names = (),
    relations: Names = (),
) -> Evaluation:
    breakdowns = listed(by)
    choose("--direction", [direction], tuple(DIRECTIONS))
    choose("--by", breakdowns, BREAKDOWNS)
    setting = set_up(trained, data, split, graph, listed(relations))
    model, over, allowed = trained.model.about(setting.catalog), setting.graph, setting.allowed
    known = None if raw else setting.known
    candidates = over.num_entities if allowed is None else int(allowed.sum())

    triples = directed(setting.facts, direction)
    askable = triples[:, 1] < 2 * over.num_relations
    asked = triples[askable]
    raw_ranks, ranks, baseline = np.full((3, len(triples)), (1 + candidates) / 2)  # for a new relation, all tie
    rank_triples(model, over, asked[:1], known, allowed)  # off the clock, as it may compile kernels
    started = time.perf_counter()
    raw_ranks[askable], ranks[askable] = rank_both_ways(model, over, asked, known, allowed)
    seconds = time.perf_counter() - started
    baseline[askable] = popularity_ranks(over, asked, known, allowed)

    result = Evaluation(metrics(ranks), queries_per_second=len(asked) / seconds, model=model.name)
    result.update(split=setting.split, direction=direction, filtered=not raw, candidates=candidates)
    result.update(facts=len(setting.facts), **setting.counts, notes=notes_on(setting.counts))
    if graph is None and result.facts_with_unseen_entities == result.facts:
        result.notes.append("For data about other entities, --graph FILE gives the facts to reason over.")
    result.update(
        raw=metrics(raw_ranks), popularity=metrics(baseline), cognitive_graph=search_reach(model, over, asked)
    )
    if len(setting.false_facts):
        true = setting.facts[setting.facts[:, 1] < over.num_relations]
        both = trained.calibration.of_facts(model, over, np.concatenate([true, setting.false_facts]))
        result.update(classification(both[: len(true)], both[len(true) :]), false_facts=len(setting.false_facts))
        result["calibration"] = trained.calibration.summary

    result.update(broken_down(breakdowns, setting, stored(triples), beside_popularity(ranks, baseline)))
    return result


def beside_popularity(ranks: np.ndarray, baseline: np.ndarray) -> Callable[[np.ndarray], dict[str, float]]:
    return lambda members: {**metrics(ranks[members]), "popularity_mrr": metrics(baseline[members])["mrr"]}


def broken_down(
    breakdowns: list[str], setting: Setting, facts: np.ndarray, measure: Callable[[np.ndarray], dict[str, float]]
) -> dict[str, Table]:
    """`by_relation` and `by_distance`, as asked for. `measure` gives the metrics of a mask over `facts`."""

    def table(keys: np.ndarray, name: Callable[[int], dict[str, str]]) -> Table:
        return Table.of([{**name(key), **measure(keys == key)} for key in np.unique(keys).tolist()])

    names, tables = setting.catalog, {}
    if "relation" in breakdowns:
        tables["by_relation"] = table(
            facts[:, 1], lambda key: {"relation": names.relations[key], "relation_label": names.relation_label(key)}
        )
    if "distance" in breakdowns:
        hops = distances(setting.graph, facts[:, 0], facts[:, 2])
        tables["by_distance"] = table(hops, lambda key: {"distance": f"{key}{'+' * (key == FAR)}"})
    return tables


def choose(flag: str, given: list[str], choices: tuple[str, ...]) -> None:
    for value in given:
        if value not in choices:
            raise CogKRError(f"{flag} takes {', '.join(choices[:-1])} or {choices[-1]}, not {value!r}")


def splits_of(data: Dataset, split: str) -> tuple[str, list[str]]:
    """What to call the evaluated facts, and the splits that they come from."""
    wanted = split.split(",")
    choose("--split", wanted, SPLITS)
    present = [name for name in SPLITS if len(getattr(data, name))]
    if len(present) == 1:
        return "held-out", present
    if missing := [name for name in wanted if name not in present]:
        raise CogKRError(f"the data has no {missing[0]} facts; give --split {present[-1]}")
    return split, wanted


def set_up(trained: Trained, data: Dataset, split: str, other: Dataset | None, relations: list[str]) -> Setting:
    title, splits = splits_of(data, split)
    data = translated(data, trained.catalog)
    catalog, base, true = data.catalog, trained.graph.facts, [data.train, data.valid, data.test]
    if other is not None:
        other = translated(other, catalog)
        parts = [other.train, other.valid, other.test]
        catalog, base, true = other.catalog, next(part for part in parts if len(part)), true + parts
    sizes = len(catalog.entities), trained.graph.num_relations

    def usable(facts: np.ndarray) -> np.ndarray:
        return facts if len(catalog.relations) == sizes[1] else facts[facts[:, 1] < sizes[1]]

    facts = data.graph(*splits).facts
    false = usable(np.concatenate([data.false_facts.get(name, no_facts()) for name in splits]))
    # Hiding is not enough for these: an embedding remembers the facts that it was trained on.
    learned = trained.has_learned(facts)
    # Facts of every relation leave the graph, as one may be the inverse twin of a fact that is evaluated.
    as_stored = other is None and sizes[0] == trained.graph.num_entities
    graph = trained.graph if as_stored else Graph(usable(base), *sizes)
    places = graph.find(facts[~learned])
    graph = graph.without(places[places >= 0]) if (places >= 0).any() else graph
    if relations:
        chosen = [catalog.relation(name) for name in relations]
        kept = np.isin(facts[:, 1], chosen)
        facts, learned, false = facts[kept], learned[kept], false[np.isin(false[:, 1], chosen)]
    if not len(usable(facts)):
        wanted = "a relation that is both asked for and the model's" if relations else "a relation that the model has"
        raise CogKRError(f"none of the {title} facts has {wanted}")
    if not len(usable(facts[~learned])):
        raise CogKRError(
            "the model was trained on every fact to evaluate, so its metrics would be leaked; evaluate on other "
            "facts, or run `cogkr split DATA -o DIR`, then train and evaluate on DIR"
        )
    facts = facts[~learned]

    allowed = None
    if other is not None:
        allowed = np.zeros(sizes[0], bool)
        allowed[np.concatenate(true)[:, ::2]] = True
    counts = {
        "facts_with_unseen_entities": (graph.degree[facts[:, ::2]] == 0).any(1).sum(),
        "facts_with_unseen_relations": len(facts) - len(usable(facts)),
        "facts_hidden": (places >= 0).sum(),
        "facts_trained_on": learned.sum(),
        "graph_facts_ignored": len(base) - len(usable(base)),
    }
    true = [usable(part) for part in (base, *true)]
    return Setting(catalog, title, facts, false, graph, true, allowed, {key: int(n) for key, n in counts.items()})


def notes_on(counts: dict[str, int], unaskable: str = "they count as a tie of all candidates") -> list[str]:
    wording = {
        "facts_with_unseen_entities": "have an entity with no fact in the graph; they count like the others",
        "facts_with_unseen_relations": f"have a relation that the model lacks; {unaskable}",
        "facts_hidden": "were in the graph, and were taken out of it for this evaluation. Facts that `train` held "
        "out also guided its choices; `cogkr split` makes an independent test set",
        "facts_trained_on": "are left out, because the model was trained on them",
        "graph_facts_ignored": "of the graph are ignored, because the model lacks their relations",
    }
    return [f"{count:,} facts {wording[key]}." for key, count in counts.items() if count]
