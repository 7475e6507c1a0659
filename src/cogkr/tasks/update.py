"""Changes the graph that a model reasons over. The weights stay as they are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from cogkr.data.dataset import Dataset, no_facts
from cogkr.errors import CogKRError
from cogkr.graph import Catalog, Graph
from cogkr.tasks.names import Fact, fact_indices, translated
from cogkr.tasks.trained import Trained


def update(
    trained: Trained, add: Dataset | None, remove: Iterable[Fact] | None, describe: Mapping[str, str]
) -> Trained:
    """Remove, then add. The counts go into the result's `training["update"]`."""
    if add is None and remove is None and not describe:
        raise CogKRError("there is nothing to change; give --add, --remove or --describe")
    catalog, graph = trained.catalog, trained.graph
    unwanted = np.array([fact_indices(catalog, fact) for fact in remove or ()], np.int64).reshape(-1, 3)
    places = graph.find(np.unique(unwanted, axis=0))
    kept, new = np.delete(graph.facts, places[places >= 0], axis=0), no_facts()
    if add is not None:
        add = translated(_by_id(add, catalog), catalog)
        new = np.concatenate([add.train, add.valid, add.test])
        if (last := new[:, 1].max(initial=0)) >= graph.num_relations:
            raise CogKRError(
                f"the model was not trained on the relation {add.catalog.relations[last]!r}; "
                "leave its facts out, or train again with them"
            )
        catalog = replace(add.catalog, relations=catalog.relations)
    if describe:
        describe = {_entity_id(name, catalog): text for name, text in describe.items()}
        catalog = catalog.merged(Catalog(sorted(describe), [], descriptions=describe))
    sizes = len(catalog.entities), graph.num_relations
    changed = Graph(np.concatenate([kept, new]), *sizes)
    if not len(changed):
        raise CogKRError("this would remove every fact of the graph")
    counts = {
        "added": len(changed) - len(kept),
        "removed": len(graph) - len(kept),
        "already_stored": len(Graph(new, *sizes)) - (len(changed) - len(kept)),
        "not_stored": int((places < 0).sum()),
        "described": len(describe),
        "new_entities": changed.num_entities - graph.num_entities,
        "facts": len(changed),
    }
    training = {**trained.training, "fingerprint": None, "update": counts}
    updated = replace(trained, catalog=catalog, graph=changed, training=training)
    arrivals = np.arange(graph.num_entities, changed.num_entities)
    for entity in arrivals[~updated.model.knows(arrivals)]:
        cause = ", as it knows no word of a description of it" * (trained.model.name == "dkrl")
        raise CogKRError(
            f"{trained.model.name} can make no vector for the new entity {catalog.entities[entity]!r}{cause}; "
            "train again with its facts, or use a method that takes new entities, such as auto"
        )
    return updated


def _entity_id(name: str, catalog: Catalog) -> str:
    place = catalog.entity_names.exact(name)
    return name if place is None else catalog.entities[place]


def _by_id(data: Dataset, known: Catalog) -> Dataset:
    """A name that is the label of a known entity or relation stands for it, unless the data labels that name itself."""
    own = data.catalog
    entities = [name if name in own.labels else _entity_id(name, known) for name in own.entities]
    labelled = set(known.relation_labels.values())
    relations = [known.relations[known.relation(name)] if name in labelled else name for name in own.relations]
    return replace(data, catalog=replace(own, entities=entities, relations=relations))
