"""Mines rules from the training facts, for reading rather than for answering."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cogkr.core.settings import parse_settings
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import Progress, Trainer
from cogkr.data import check_output, files
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph import Graph
from cogkr.models.rules.model import Rules
from cogkr.models.rules.syntax import write_rules
from cogkr.tasks.explain import rule_record
from cogkr.tasks.results import Table

_TABLE_ENDINGS = {".csv", ".tsv", ".jsonl", ".parquet"}
RULE_KEYS = ("confidence", "support", "groundings", "rule", "text")


def graph_to_mine(data: Dataset, k: int | None) -> Graph:
    if k is not None and k < 1:
        raise CogKRError(f"-k must be at least 1, not {k}")
    graph = data.graph("train")
    if not len(graph):
        raise CogKRError("the data has no training facts")
    return graph


def mine(
    data: Dataset,
    output: Path | None,
    k: int | None,
    limits: tuple[float | None, int | None],
    seed: int,
    settings: Mapping[str, Any],
    targets: list[str],
    on_progress: Callable[[Progress], None] | None,
) -> Table:
    """The `k` most confident rules, mined within `limits` of (seconds, steps). `output` gets all of them."""
    tabular = bool(output and _TABLE_ENDINGS.intersection(output.suffixes))
    if output and tabular:
        check_output(output, data.sources, facts=False)
    elif output:
        files.check_writable(output, data.sources)
    graph = graph_to_mine(data, k)
    training = TrainingSet(graph, targets=tuple(map(data.catalog.relation, targets)), seed=seed)
    config = Rules.Config(**Rules.defaults(training, limits[0] or 0) | parse_settings(Rules.Config, settings))
    model = Rules(config, graph.num_entities, graph.num_relations)
    Trainer(model, training, *limits, on_progress).run()
    rules = model.rules(None if output or targets else k)
    rules = [rule for rule in rules if not targets or rule.head[0] in training.targets]

    def table(limit: int | None) -> Table:
        return Table(RULE_KEYS, ([*rule_record(rule, data.catalog).values()] for rule in rules[:limit]))

    if output and tabular:
        table(None).save(output)
    elif output:
        write_rules(rules, data.catalog, output)
    return table(k)
