"""What a dataset holds, as plain values."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np

from cogkr.data.dataset import SPLITS, Dataset, as_dataset
from cogkr.graph import Graph
from cogkr.graph.graph import distinct

# The threshold of Bordes et al. (2013) between "one" and "many".
_MANY = 1.5


def inspect(dataset: Any) -> dict[str, Any]:
    """Counts, relation statistics, twin relations, overlap between splits, and notes on the reading. JSON-ready."""
    from cogkr.data.twins import twin_relations

    dataset = as_dataset(dataset)
    catalog, graph = dataset.catalog, dataset.graph()
    names, twins = catalog.relations, twin_relations(graph)

    def others(inverse: bool) -> list[dict[str, Any]]:
        return [
            {"relation": names[twin.relation], "other": names[twin.other], "share": twin.share}
            for twin in twins
            if twin.inverse == inverse and twin.relation != twin.other
        ]

    return {
        "entities": len(catalog.entities),
        "relations": len(names),
        "facts": len(graph),
        "splits": {split: len(getattr(dataset, split)) for split in SPLITS},
        "false_facts": sum(map(len, dataset.false_facts.values())),
        "self_loops": int((graph.facts[:, 0] == graph.facts[:, 2]).sum()),
        "labels": len(catalog.labels),
        "types": len(catalog.types),
        "descriptions": len(catalog.descriptions),
        "tasks": {split: len(np.unique(facts[:, 1])) for split, facts in dataset.tasks.items()},
        "relation_statistics": _relation_statistics(dataset, graph),
        "mirrored_relations": [
            {"relation": names[twin.relation], "share": twin.share} for twin in twins if twin.relation == twin.other
        ],
        "inverse_relations": others(inverse=True),
        "duplicate_relations": others(inverse=False),
        "overlap": [
            _overlap(dataset, earlier, later)
            for earlier, later in combinations([split for split in SPLITS if len(getattr(dataset, split))], 2)
        ],
        "files": [str(path) for path in dataset.sources],
        "notes": list(dataset.notes),
    }


def _relation_statistics(dataset: Dataset, graph: Graph) -> list[dict[str, Any]]:
    count, relations = graph.num_relations, graph.facts[:, 1]
    facts = np.bincount(relations, minlength=count)
    heads, tails = (
        np.bincount(distinct(ends.astype(np.int64) * count + relations) % count, minlength=count)
        for ends in graph.facts.T[::2]
    )
    return [
        {
            "relation": dataset.catalog.relations[r],
            "label": dataset.catalog.relation_label(r),
            "facts": int(facts[r]),
            "heads": int(heads[r]),
            "tails": int(tails[r]),
            "kind": "-to-".join("many" if facts[r] > _MANY * ends[r] else "one" for ends in (tails, heads)),
        }
        for r in np.argsort(-facts, kind="stable").tolist()
    ]


def _overlap(dataset: Dataset, earlier: str, later: str) -> dict[str, Any]:
    """How many facts of the later split the earlier one repeats, mirrors or inverts, or has no entity for."""
    graph, facts = dataset.graph(earlier), getattr(dataset, later)
    unnamed = np.array([1, 0, 1], np.int32)
    links = Graph(graph.facts * unnamed, graph.num_entities, 1)
    return {
        "split": later,
        "against": earlier,
        "same": int((graph.find(facts) >= 0).sum()),
        "mirrored": int((graph.find(facts[:, ::-1]) >= 0).sum()),
        "linked_backwards": int((links.find(facts[:, ::-1] * unnamed) >= 0).sum()),
        "unseen_entities": int((~np.isin(facts[:, ::2], graph.facts[:, ::2])).any(axis=1).sum()),
    }
