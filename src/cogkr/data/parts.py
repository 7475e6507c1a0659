"""Collects what the readers find, batch by batch, and numbers it into a Dataset."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import SupportsInt

import numpy as np
import polars as pl

from cogkr.data.dataset import SPLITS, Dataset, no_facts
from cogkr.data.limits import MAX_FACTS
from cogkr.data.memory import fits, too_large
from cogkr.data.vocabulary import SPACE, Vocabulary
from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph

ROLES = ("head", "relation", "tail")
_FACT_BYTES = 60  # at the peak, while they are sorted


def fact_frame(facts: Iterable[Sequence[str]]) -> pl.DataFrame:
    return pl.DataFrame(list(facts), dict.fromkeys(ROLES, pl.String), orient="row")


class Parts:
    """Facts are filed under a split and a kind: "true", "false", or for one-shot data "tasks" and "support".

    The facts of "tasks" are also true facts of their split. Those of "support" are examples, and so known in train.
    """

    def __init__(self, *, in_order: bool = False) -> None:
        self._in_order = in_order
        self.sources: list[Path] = []
        self.node_tables: list[str] = []
        self._entities, self._relations = Vocabulary(), Vocabulary()
        self._batches: list[tuple[str, str, np.ndarray]] = []
        self._size = 0
        self._texts: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._candidates: list[tuple[int, np.ndarray]] = []
        self._notes: Counter[str] = Counter()

    def note(self, message: str) -> None:
        self._notes[message] += 0

    def count(self, what: str, count: SupportsInt) -> None:
        """Add to a note that ends in a total."""
        if total := int(count):
            self._notes[what] += total

    def notes(self) -> tuple[str, ...]:
        return tuple(f"{what}: {count:,}" if count else what for what, count in self._notes.items())

    def add(self, facts: pl.DataFrame, split: str = "train", kind: str = "true") -> None:
        self._size += facts.height
        if self._size > MAX_FACTS:
            raise CogKRError(f"the data is past the limit of {MAX_FACTS:,} facts")
        if not fits(need := self._size * _FACT_BYTES):
            raise too_large("reading these facts", need, "use fewer facts, or a larger machine")
        if facts.height:
            vocabularies = zip(ROLES, (self._entities, self._relations, self._entities), strict=True)
            self._batches.append((kind, split, np.stack([v.codes(facts[role]) for role, v in vocabularies], axis=1)))

    def add_mixed(self, facts: pl.DataFrame) -> None:
        """Facts with the columns `split` and `kind`."""
        if self._in_order:
            self.add(facts)
            return
        for (split, kind), group in facts.partition_by("split", "kind", as_dict=True).items():
            self.add(group, split, kind)

    def describe(self, what: str, pairs: pl.DataFrame, *, override: bool = False) -> None:
        """Take (id, text) pairs as "labels", "relation_labels", "types" or "descriptions"."""
        pairs = pairs.select(key=pl.nth(0).cast(pl.String), text=pl.nth(1).cast(pl.String), override=override)
        self._texts[what].append(pairs.filter(pl.col("key") != "", pl.col("text") != "").unique())

    def described(self, what: str) -> dict[str, str]:
        """For each id that `describe` took, its first text in sorted order."""
        rows = sorted(row[:2] for frame in self._texts[what] for row in frame.iter_rows())
        return dict(reversed(rows))

    def add_candidates(self, relation: str, entities: Sequence[str]) -> None:
        code = self._relations.codes(pl.Series([relation]))[0]
        self._candidates.append((code, self._entities.codes(pl.Series(entities, dtype=pl.String))))

    def add_dataset(self, dataset: Dataset) -> None:
        catalog = dataset.catalog
        splits = {split: getattr(dataset, split) for split in SPLITS}
        for kind, arrays in (("true", splits), ("false", dataset.false_facts), ("listed", dataset.tasks)):
            for split, facts in arrays.items():
                self.add(named(catalog, facts), split, kind)
        for what in ("labels", "relation_labels", "descriptions", "types"):
            self.describe(what, text_frame(getattr(catalog, what)))
        for relation, entities in dataset.candidates.items():
            self.add_candidates(catalog.relations[relation], [catalog.entities[entity] for entity in entities])
        self.sources += dataset.sources
        for note in dataset.notes:
            self.note(note)

    def has_facts(self) -> bool:
        return any(self._in_order or kind != "false" for kind, _, _ in self._batches)

    def rows(self) -> list[tuple[str, str, str]]:
        """Every fact, true or false, in the order of arrival."""
        entities, relations = self._entities.finish()[1]["name"], self._relations.finish()[1]["name"]
        codes = np.concatenate([no_facts(), *(codes for kind, _, codes in self._batches if kind != "listed")])
        columns = entities[codes[:, 0]], relations[codes[:, 1]], entities[codes[:, 2]]
        return list(zip(*(column.to_list() for column in columns), strict=True))

    def build(self) -> Dataset:
        (entities, entity_table), (relations, relation_table) = self._entities.finish(), self._relations.finish()
        entity, relation = entity_table["place"].to_numpy(), relation_table["place"].to_numpy()
        spaced = entity_table.filter(pl.col("key").str.contains(SPACE, literal=True))
        qualified = (spaced["key"].str.replace(SPACE, ":", literal=True) == spaced["name"]).sum()
        self.count("ids that occur in several id spaces, now written as space:id", qualified)
        spellings = entity_table["key"].count() + relation_table["key"].count() - len(entities) - len(relations)
        self.count("ids merged because they differ only in how accents are encoded", spellings)
        batches: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        while self._batches:
            kind, split, codes = self._batches.pop(0)
            for column, places in enumerate((entity, relation, entity)):
                codes[:, column] = places.take(codes[:, column])
            if kind in ("tasks", "support") or (kind == "true" and split != "train" and ("listed", split) in batches):
                batches["listed", split].append(codes)
            filed = {"tasks": ("true", split), "support": ("true", "train")}.get(kind, (kind, split))
            batches[filed].append(codes)
        found: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        graphs = {}
        for kind, split in list(batches):
            facts = np.concatenate(batches.pop((kind, split)))
            if kind != "listed":
                graphs[kind, split] = Graph(facts, len(entities), len(relations))
            found[kind][split] = facts if kind == "listed" else graphs[kind, split].facts
            self.count("repeated facts merged", len(facts) - len(found[kind][split]))
        self._drop_contradicted(found["true"], graphs)
        catalog = Catalog(entities.to_list(), relations.to_list(), **self._describing(entity_table, relation_table))
        train, valid, test = (found["true"].get(split, no_facts()) for split in SPLITS)
        return Dataset(
            catalog,
            train,
            valid,
            test,
            false_facts=found["false"],
            tasks=found["listed"],
            candidates={int(relation[code]): np.unique(entity[codes]) for code, codes in self._candidates},
            notes=self.notes(),
            sources=tuple(dict.fromkeys(self.sources)),
        ).remember(graphs.values())

    def _drop_contradicted(self, true: dict[str, np.ndarray], graphs: dict[tuple[str, str], Graph]) -> None:
        """Within a split, a fact that is given as false is never a true one."""
        for split in [split for split in true if ("false", split) in graphs]:
            contradicted = graphs["false", split].find(true[split]) >= 0
            self.count("facts given as both true and false, kept as false", contradicted.sum())
            true[split] = true[split][~contradicted]

    def _describing(self, entities: pl.DataFrame, relations: pl.DataFrame) -> dict[str, dict]:
        """The catalog's labels, types and descriptions. What a flag gave overrides what the data has."""
        texts = {what: pl.concat(frames).unique() for what, frames in self._texts.items()}
        if "labels" in texts:  # one file of labels may name both entities and relations
            of_relations = texts["labels"].join(relations, on="key", how="semi")
            texts["relation_labels"] = pl.concat([texts.get("relation_labels", of_relations), of_relations])
        known = pl.concat([entities, relations])
        fields = {}
        for what, pairs in sorted(texts.items()):
            unused = pairs.join(known, on="key", how="anti")["key"].n_unique()
            self.count(f"ids with {what.replace('_', ' ')} but in no fact, skipped", unused)
            pairs = pairs.join(relations if what == "relation_labels" else entities, on="key")
            pairs = pairs.filter(pl.col("override") == pl.col("override").max().over("name"))
            grouped = pairs.group_by("name").agg(pl.col("text").unique().sort()).sort("name")
            if what != "types":
                several = (grouped["text"].list.len() > 1).sum()
                self.count(f"ids with several {what.replace('_', ' ')}, given the first in sorted order", several)
                grouped = grouped.with_columns(pl.col("text").list.first())
            fields[what] = dict(grouped.iter_rows())
        return fields


def named(catalog: Catalog, facts: np.ndarray) -> pl.DataFrame:
    """Facts [n, 3] as columns of ids."""
    entities, relations = (pl.Series(list(names), dtype=pl.String) for names in (catalog.entities, catalog.relations))
    return pl.DataFrame([entities[facts[:, 0]], relations[facts[:, 1]], entities[facts[:, 2]]], list(ROLES))


def text_frame(texts: dict) -> pl.DataFrame:
    """A mapping from ids to a text, or to several, as (id, text) rows."""
    rows = [
        (str(key), str(text))
        for key, value in texts.items()
        for text in (value if isinstance(value, list | tuple | set | frozenset) else [value])
        if text is not None
    ]
    return pl.DataFrame(rows, {"id": pl.String, "text": pl.String}, orient="row")
