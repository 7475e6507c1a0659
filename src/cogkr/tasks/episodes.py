"""One-shot evaluation: each relation is shown by its first facts, and its other facts are ranked."""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np

from cogkr.blocks.analogy import Analogy, with_relation
from cogkr.core.evaluation import popularity_ranks
from cogkr.core.ranking import metrics, rank_triples
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph.graph import Graph, directed
from cogkr.tasks.evaluate import DIRECTIONS, Evaluation, choose, splits_of
from cogkr.tasks.names import translated
from cogkr.tasks.results import Table
from cogkr.tasks.teach import check_examples
from cogkr.tasks.trained import Trained


class Protocol(NamedTuple):
    split: str
    direction: str
    examples: int
    raw: bool
    all_entities: bool


def evaluate(trained: Trained, data: Dataset, protocol: Protocol, relations: list[str]) -> Evaluation:
    check_examples(protocol.examples)
    choose("--direction", [protocol.direction], tuple(DIRECTIONS))
    title, splits = splits_of(data, protocol.split)
    data = translated(data, trained.catalog)
    catalog, every = data.catalog, data.graph().facts
    listed = np.concatenate([data.tasks.get(split, getattr(data, split)) for split in splits])
    tasks = np.unique([catalog.relation(name) for name in relations] or listed[:, 1])
    lists = {} if protocol.all_entities else data.candidates
    if lists and protocol.direction != "tail":
        raise CogKRError("the candidate lists are of tails; give --direction tail, or --all-entities")
    facts = trained.graph.facts
    base = Graph(facts[~np.isin(facts[:, 1], tasks)], len(catalog.entities), trained.graph.num_relations)
    model = trained.model if trained.model.by_example else Analogy(trained.model)

    rows, ranks, baseline, seconds = [], [], [], 0.0
    for relation in tasks.tolist():
        examples, asked = np.split(listed[listed[:, 1] == relation], [protocol.examples])
        if np.count_nonzero(trained.learned[:, 1] == relation) > 1:
            raise CogKRError(f"the model was trained on {catalog.relations[relation]!r}, so it is no new relation")
        if not len(asked):
            continue
        graph, triples = (
            with_relation(base, examples[:, ::2]),
            directed(np.insert(asked[:, ::2], 1, base.num_relations, 1), protocol.direction),
        )
        empty = Graph(facts[:0], base.num_entities, base.num_relations)
        known = None if protocol.raw else with_relation(empty, every[every[:, 1] == relation, ::2])
        allowed = np.isin(np.arange(base.num_entities), lists[relation]) if relation in lists else None
        rank_triples(model, graph, triples[:1], known, allowed)  # off the clock: kernels, and the graph's indices
        started = time.perf_counter()
        ranks.append(rank_triples(model, graph, triples, known, allowed))
        seconds += time.perf_counter() - started
        baseline.append(popularity_ranks(graph, triples, known, allowed))
        count = base.num_entities if allowed is None else int(allowed.sum())
        rows.append({"relation": catalog.relations[relation], "candidates": count, **metrics(ranks[-1])})
    if not rows:
        raise CogKRError(f"no relation has more facts than its {protocol.examples} examples")

    result = Evaluation(metrics(np.concatenate(ranks)), model=trained.model.name, examples=protocol.examples)
    result.update(queries_per_second=result.queries / seconds, popularity=metrics(np.concatenate(baseline)))
    result.update(split=title, direction=protocol.direction, filtered=not protocol.raw, cognitive_graph=None)
    result.update(facts=result.queries // (1 + (protocol.direction == "both")), by_relation=Table.of(rows))
    result.update(candidates=max(row["candidates"] for row in rows), candidate_lists=bool(lists))
    among = "the data's candidate list" if lists else "all entities"
    shown = "fact" if protocol.examples == 1 else f"{protocol.examples} facts"
    result["notes"] = [f"Each relation is shown by its first {shown}, and ranked among {among}."]
    return result
