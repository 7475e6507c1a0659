"""Rules for reading rather than for answering: mined from the training facts, or learned by a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cogkr.core.explanation import Rule
from cogkr.core.modelfile import is_model
from cogkr.core.settings import parse_settings
from cogkr.core.stage import TrainingSet
from cogkr.core.trainer import Progress, Trainer
from cogkr.data import check_output, files
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph
from cogkr.models.paths.neurallp import NeuralLP
from cogkr.models.rules.model import Rules
from cogkr.models.rules.syntax import write_rules
from cogkr.tasks.explain import rule_record
from cogkr.tasks.results import Table
from cogkr.tasks.trained import Trained

_TABLE_ENDINGS = {".csv", ".tsv", ".jsonl", ".parquet"}
RULE_KEYS = ("confidence", "support", "groundings", "rule", "text")


def _check_count(k: int | None) -> None:
    if k is not None and k < 1:
        raise CogKRError(f"-k must be at least 1, not {k}")


def graph_to_mine(data: Dataset, k: int | None) -> Graph:
    _check_count(k)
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
    _check(output, data.sources)
    graph = graph_to_mine(data, k)
    training = TrainingSet(graph, targets=tuple(map(data.catalog.relation, targets)), seed=seed)
    config = Rules.Config(**Rules.defaults(training, limits[0] or 0) | parse_settings(Rules.Config, settings))
    model = Rules(config, graph.num_entities, graph.num_relations)
    Trainer(model, training, *limits, on_progress).run()
    rules = model.rules(None if output or targets else k)
    rules = [rule for rule in rules if not targets or rule.head[0] in training.targets]
    return _reported(rules, data.catalog, output, k)


def learned(trained: Trained, output: Path | None, k: int | None, targets: list[str]) -> Table:
    """The rules of a Neural LP model. Each relation's heaviest has the weight 1; of those, the surest come first."""
    _check(output, ())
    _check_count(k)
    if not isinstance(model := trained.model, NeuralLP):
        raise CogKRError(f"only a neurallp model lists its rules, not {model.name}; `cogkr rules DATA` mines some")
    relations = sorted(set(map(trained.catalog.relation, targets))) or range(model.num_relations)
    found = [pair for relation in relations for pair in model.weighted_rules(trained.graph, 2 * relation)]
    found.sort(key=lambda pair: (-pair[0], -pair[1].confidence))
    if output and is_model(output):
        raise CogKRError(f"cannot write {output}: it is a model; choose another name")
    return _reported([rule for _, rule in found], trained.catalog, output, k, [weight for weight, _ in found])


def _tabular(output: Path) -> bool:
    return bool(_TABLE_ENDINGS.intersection(output.suffixes))


def _check(output: Path | None, sources: Sequence[Path]) -> None:
    if output and _tabular(output):
        check_output(output, sources, facts=False)
    elif output:
        files.check_writable(output, sources)


def _reported(
    rules: list[Rule], catalog: Catalog, output: Path | None, k: int | None, weights: Sequence[float] = ()
) -> Table:
    def table(limit: int | None) -> Table:
        rows = enumerate(rule_record(rule, catalog).values() for rule in rules[:limit])
        return Table(("weight",) * bool(weights) + RULE_KEYS, ([*weights[at : at + 1], *row] for at, row in rows))

    if output and _tabular(output):
        table(None).save(output)
    elif output:
        write_rules(rules, catalog, output)
    return table(k)
