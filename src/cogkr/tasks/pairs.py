"""Fact prediction: each head's labelled tails are ranked among themselves. See docs/evaluation.md."""

from __future__ import annotations

import time
from pathlib import Path

import numpy as np

from cogkr.blocks.ranker import PathRanker
from cogkr.core.ranking import score_triples
from cogkr.data.pairs import Pair, read_tasks
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.graph.graph import Graph, directed
from cogkr.tasks import text
from cogkr.tasks.agreement import check_same
from cogkr.tasks.results import Record, Table
from cogkr.tasks.trained import Trained

_NOTES = {
    "facts_trained_on": "pairs are left out, because the model was trained on them as facts",
    "facts_hidden": "pairs were facts of the graph, and were taken out of it for this evaluation",
    "facts_with_unseen_entities": "true pairs have an entity with no fact in the graph; they count like the others",
    "queries_without_rivals": "heads have no false tail, so any model scores 1 on them",
}


class FactPrediction(Record):
    """Mean average precision, for each relation and as the mean of those."""

    def __repr__(self) -> str:
        title = f"Fact prediction by {self.model} on {self.queries:,} heads of the {self.split} pairs"
        summary = f"MAP {self.map:.3f}, the mean over relations; a random order gets {self.random_map:.3f}"
        shown = {key: values for key, values in self.by_relation.columns().items() if values[0] is not None}
        return "\n".join([title, "", text.table(shown), "", summary, *self.notes])


def average_precisions(groups: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of each group, numbered from 0, each with a true member: the exact mean over all orders of its tied scores."""
    order = np.lexsort((-scores, groups))
    groups, scores, truth = groups[order], scores[order], truth[order]
    opens = np.append(True, (groups[1:] != groups[:-1]) | (scores[1:] != scores[:-1]))
    tie, places, earlier = np.cumsum(opens) - 1, np.arange(len(groups)), np.cumsum(truth) - truth
    tie_start, group_start = np.flatnonzero(opens)[tie], np.searchsorted(groups, groups)
    size, true = np.bincount(tie)[tie], np.bincount(tie, truth)[tie]
    # A place in a tie holds a true member with chance true / size. The other true ones are then spread evenly.
    above = earlier[tie_start] - earlier[group_start] + (places - tie_start) * (true - 1) / np.maximum(size - 1, 1)
    return np.bincount(groups, true / size * (above + 1) / (places - group_start + 1)) / np.bincount(groups, truth)


def _indexed(catalog: Catalog, tasks: dict[int, list[Pair]]) -> tuple[Catalog, np.ndarray]:
    """The catalog with any new names, and distinct rows of (head, relation, tail, truth)."""
    names = dict.fromkeys(name for pairs in tasks.values() for pair in pairs for name in pair[:2])
    if not any(name in catalog.entity_index for name in names):
        raise CogKRError(f"the model knows none of the entities of the pairs, such as {next(iter(names))!r}")
    if any(name not in catalog.entity_index for name in names):
        catalog = catalog.merged(Catalog(list(names), []))
    index = catalog.entity_index
    rows = [(index[head], kind, index[tail], true) for kind, pairs in tasks.items() for head, tail, true in pairs]
    return catalog, np.unique(np.array(rows, np.int64), axis=0)


def evaluate(trained: Trained, path: Path, split: str, relations: list[str]) -> FactPrediction:
    tasks = read_tasks(path, split, trained.catalog)
    for name in relations:
        if trained.catalog.relation(name) not in tasks:
            raise CogKRError(f"{path} has no pairs of the relation {name!r}")
    wanted = set(map(trained.catalog.relation, relations)) or set(tasks)
    catalog, rows = _indexed(trained.catalog, {kind: pairs for kind, pairs in tasks.items() if kind in wanted})
    check_same(pairs=rows)
    learned = trained.has_learned(rows[:, :3])
    rows = rows[~learned]
    asked = rows[:, 1] << 32 | rows[:, 0]
    answerable = np.isin(asked, asked[rows[:, 3] == 1])
    if not answerable.any():
        raise CogKRError("no true pair is left to evaluate: there is none, or the model was trained on them all")
    facts, truth = rows[answerable, :3], rows[answerable, 3] == 1
    asked, groups = np.unique(asked[answerable], return_inverse=True)

    stored = trained.graph.find(facts)
    kept = np.delete(trained.graph.facts, stored[stored >= 0], axis=0)
    model, graph = trained.model.about(catalog), Graph(kept, len(catalog.entities), trained.graph.num_relations)
    triples = directed(facts, "tail")
    score_triples(model, graph, triples[:1])  # off the clock, as it may compile kernels
    started = time.perf_counter()
    precisions = average_precisions(groups, score_triples(model, graph, triples), truth)
    seconds = time.perf_counter() - started
    chance = average_precisions(groups, np.zeros(len(facts)), truth)

    table = Table(["relation", "map", "random_map", "queries", "paths"])
    for kind in np.unique(asked >> 32).tolist():
        own, paths = asked >> 32 == kind, model.paths_used(2 * kind) if isinstance(model, PathRanker) else None
        means = {"map": float(precisions[own].mean()), "random_map": float(chance[own].mean())}
        table.append(Record(relation=catalog.relations[kind], **means, queries=int(own.sum()), paths=paths))
    counts = {
        "facts_trained_on": int(learned.sum()),
        "facts_hidden": int((stored >= 0).sum()),
        "facts_with_unseen_entities": int((graph.degree[facts[truth, ::2]] == 0).any(1).sum()),
        "queries_without_rivals": int((np.bincount(groups, ~truth) == 0).sum()),
    }
    result = FactPrediction({key: float(np.mean([row[key] for row in table])) for key in ("map", "random_map")})
    result["paths"] = float(np.mean([row.paths for row in table])) if isinstance(model, PathRanker) else None
    result.update(model=model.name, split=split, queries=len(asked), queries_per_second=len(asked) / seconds, **counts)
    result.update(by_relation=table, notes=[f"{count:,} {_NOTES[key]}." for key, count in counts.items() if count])
    return result
