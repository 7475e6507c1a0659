"""Why a model believes a fact as much as it does, in the user's names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cogkr.core.query import Query
from cogkr.data import files
from cogkr.graph import Graph
from cogkr.tasks import drawing, page, text, wording
from cogkr.tasks.bars import Bars
from cogkr.tasks.names import Fact, fact_ids, fact_indices, fact_labels
from cogkr.tasks.results import Record
from cogkr.tasks.rulebook import readable_rule
from cogkr.tasks.trained import Trained

WRITERS = {".html": page.as_html, ".svg": drawing.as_svg, ".dot": drawing.as_dot}


class Reasons(Record):
    """A fact with its probability and its evidence, strongest first. It draws itself in a notebook."""

    def reason(self) -> str:
        """The strongest piece of evidence, on one line."""
        if not self.evidence:
            return wording.basis(self)
        return "; ".join(" ".join(map(text.printable, labels)) for labels in self.evidence[0].labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page (`.html`), a picture (`.svg`) or Graphviz source (`.dot`)."""
        files.check_picture(Path(path), WRITERS)
        with files.atomic(Path(path)) as temporary:
            temporary.write_text(WRITERS[Path(path).suffix.lower()](self), encoding="utf-8")

    def __repr__(self) -> str:
        return wording.as_text(self)

    def _repr_svg_(self) -> str:
        return drawing.as_svg(self)

    def _repr_html_(self) -> str:
        return page.as_frame(self)


def explain(trained: Trained, fact: Fact, bars: Bars) -> Reasons:
    indices = fact_indices(trained.catalog, fact)
    graph, _ = bars.apply(trained, [indices[0], indices[2]])
    (probability,) = trained.calibration.of_facts(trained.model, graph, np.array([indices])).tolist()
    return reasons(trained, graph, indices, probability)


def reasons(trained: Trained, graph: Graph, fact: Sequence[int], probability: float) -> Reasons:
    """The model's evidence for `fact` in `graph`. If the fact is stored there, it is hidden."""
    catalog, row = trained.catalog, np.array([fact])
    query = Query.of(row[:, 0], 2 * row[:, 1], (np.zeros(1), graph.find(row)))
    found = trained.model.explain(graph, query, fact[2])
    cited = list({*found.subgraph, *(place for piece in found.evidence for place in piece.facts)})
    rows = dict(zip(cited, graph.facts[cited].tolist(), strict=True))
    ids = {place: fact_ids(catalog, indices) for place, indices in rows.items()}
    labels = {place: fact_labels(catalog, indices) for place, indices in rows.items()}
    evidence = [
        Record(
            weight=float(piece.weight),
            facts=[ids[place] for place in piece.facts],
            labels=[labels[place] for place in piece.facts],
            rule=piece.rule and readable_rule(piece.rule, catalog),
        )
        for piece in found.evidence
    ]
    subgraph = sorted(found.subgraph.items(), key=lambda item: -item[1])
    result = Reasons(
        fact=fact_ids(catalog, fact),
        labels=fact_labels(catalog, fact),
        probability=probability,
        stored=bool(trained.graph.find(row)[0] >= 0),
        basis=found.basis,
        shares={member: float(share) for member, share in found.shares.items()},
        evidence=evidence,
        subgraph=[Record(fact=ids[place], labels=labels[place], weight=float(weight)) for place, weight in subgraph],
    )
    result["summary"] = wording.basis(result)
    return result
