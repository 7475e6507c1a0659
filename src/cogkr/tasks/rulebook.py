"""Rules in the user's names: as records, tables and files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cogkr import data as datasets
from cogkr.core.explanation import Rule
from cogkr.core.modelfile import is_model
from cogkr.data import files
from cogkr.data.streams import uncompressed
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.models.rules.syntax import format_rule, write_rules
from cogkr.models.rules.table import RuleTable
from cogkr.tasks.results import Record, Table, check_count

RULE_KEYS = ("confidence", "support", "groundings", "rule", "text")
_TABLE_ENDINGS = {".csv", ".tsv", ".jsonl", ".parquet"}


def rule_record(rule: Rule, catalog: Catalog) -> Record:
    """`rule` is by id, in AnyBURL's syntax, and `text` by label."""
    return Record(
        confidence=float(rule.confidence),
        support=int(rule.support),
        groundings=int(rule.groundings),
        rule=format_rule(rule, catalog),
        text=format_rule(rule, catalog, labels=True),
    )


def readable_rule(rule: Rule, catalog: Catalog) -> Record:
    """`rule_record` with `atoms`: the conclusion, then the conditions, as facts by label. A variable is `?X`."""

    def term(value: int | str) -> str:
        return f"?{value}" if isinstance(value, str) else catalog.label(value)

    atoms = [
        [term(one), catalog.relation_label(relation), term(other)] for relation, one, other in (rule.head, *rule.body)
    ]
    return Record(rule_record(rule, catalog), atoms=atoms)


class Listing:
    """The first `k` rules to return, and a file for them all. Making one checks both, before any long work."""

    def __init__(self, catalog: Catalog, k: int | None, output: Path | None, sources: Sequence[Path] = ()) -> None:
        self.catalog, self.k, self.output = catalog, k, output
        self.tabular = bool(output and _TABLE_ENDINGS.intersection(output.suffixes))
        if k is not None:
            check_count(k)
        if output and is_model(output):
            raise CogKRError(f"cannot write {output}: it is a model; choose another name")
        if output and self.tabular:
            datasets.check_output(output, sources, facts=False)
        elif output and uncompressed(output).name != output.name.lower():
            raise CogKRError(f"cannot write {output}: AnyBURL's format is not compressed; a table such as .tsv.gz is")
        elif output:
            files.check_writable(output, sources)

    def of_table(self, table: RuleTable, relations: Sequence[int]) -> Table:
        return self.of(list(table.rules(table.ranked(relations)[: None if self.output else self.k])))

    def of(self, rules: list[Rule], weights: Sequence[float] = ()) -> Table:
        def table(limit: int | None) -> Table:
            rows = enumerate(rule_record(rule, self.catalog).values() for rule in rules[:limit])
            return Table(("weight",) * bool(weights) + RULE_KEYS, ([*weights[at : at + 1], *row] for at, row in rows))

        if self.output and self.tabular:
            table(None).save(self.output)
        elif self.output:
            write_rules(rules, self.catalog, self.output)
        return table(self.k)
