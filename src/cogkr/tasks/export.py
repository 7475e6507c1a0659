"""Writes a model's embeddings with their names."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cogkr import data as datasets
from cogkr.data import files
from cogkr.errors import CogKRError
from cogkr.tasks.evaluate import choose
from cogkr.tasks.results import Table
from cogkr.tasks.trained import Trained


def export(trained: Trained, folder: Path, form: str) -> Table:
    """One row for each kind of vector. No file is replaced until all are written."""
    choose("--format", [form], ("npy", "tsv", "csv", "jsonl", "parquet"))
    catalog, embeddings = trained.catalog, trained.model.embeddings(trained.graph)
    if not embeddings:
        raise CogKRError(f"this {trained.model.name} model has no embeddings; train one that has, such as complex")
    files.make_folder(folder)
    rows = []
    with ExitStack() as stack:
        for kind, vectors in embeddings.items():
            ids, label = (
                (catalog.entities, catalog.label) if kind == "entity" else (catalog.relations, catalog.relation_label)
            )
            # Entities that were added after training come last, and some methods have no vector for them.
            columns: dict[str, Any] = {"id": ids[: len(vectors)], "label": list(map(label, range(len(vectors))))}
            path = names = folder / f"{kind}_embeddings.{form}"
            if form == "npy":
                names = folder / f"{kind}_embeddings_names.tsv"
                files.save_array(vectors, stack.enter_context(files.atomic(path)))
            else:
                columns |= {f"x{place}": values for place, values in enumerate(vectors.T)}
            datasets.write_table(columns, stack.enter_context(files.atomic(names)))
            rows.append((kind, *vectors.shape, str(path), str(names)))
    return Table(["kind", "rows", "width", "file", "names"], rows)
