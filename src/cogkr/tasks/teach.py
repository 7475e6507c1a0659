"""Teaches a model a new relation from example pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogkr.blocks.analogy import Analogy, with_relation
from cogkr.blocks.examples import MAX_EXAMPLES
from cogkr.core.evaluation import FAR, distances
from cogkr.core.features import Habits
from cogkr.errors import CogKRError
from cogkr.tasks.trained import Trained


def check_examples(count: int) -> None:
    if not 1 <= count <= MAX_EXAMPLES:
        raise CogKRError(f"a relation is shown by 1 to {MAX_EXAMPLES} examples, not {count}")


def taught_by_name(trained: Trained, examples: list[Sequence[str]]) -> Trained:
    """A model for which the new relation is the last of its catalog."""
    check_examples(len(examples))
    catalog, graph, calibration = trained.catalog, trained.graph, trained.calibration
    if any(isinstance(pair, str) or len(pair) != 2 for pair in examples):
        raise CogKRError("each example is a pair: a head and a tail")
    pairs = np.array([[catalog.entity(str(name)) for name in pair] for pair in examples])
    if (distances(graph, *pairs.T) == FAR).all():
        raise CogKRError(
            f"nothing links {catalog.label(pairs[0, 0])!r} to {catalog.label(pairs[0, 1])!r} within {FAR - 1} hops"
            f"{', nor any other example' * (len(pairs) > 1)}, so there is no pattern to learn; give another example"
        )
    name = f"like {catalog.label(pairs[0, 0])} to {catalog.label(pairs[0, 1])}"
    while name in catalog.relation_index:
        name += "'"
    # Nothing is known of which heads have the relation, or of how many answers: even odds for both.
    kinds, habits = np.arange(2 * graph.num_relations + 2), calibration.habits
    habits = Habits(
        np.append(habits.pairs, graph.num_relations << 32 | kinds),
        np.append(habits.shares, np.full(len(kinds), 0.5)),
        np.append(habits.repeats, 0.5),
    )
    return replace(
        trained,
        model=trained.model if trained.model.by_example else Analogy(trained.model),
        catalog=replace(catalog, relations=[*catalog.relations, name]),
        graph=with_relation(graph, pairs),
        calibration=replace(calibration, habits=habits, biases=np.append(calibration.biases, 0)),
    )
