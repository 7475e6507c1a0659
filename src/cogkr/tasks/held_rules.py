"""The rules that a model holds."""

from __future__ import annotations

from pathlib import Path

from cogkr.core.model import Model
from cogkr.errors import CogKRError
from cogkr.models.paths.neurallp import NeuralLP
from cogkr.models.rules.model import Rules
from cogkr.models.rules.table import RuleTable
from cogkr.tasks.results import Table
from cogkr.tasks.rulebook import Listing
from cogkr.tasks.trained import Trained


def mined_table(model: Model) -> RuleTable | None:
    """The rules of the model, or of its member that mines them."""
    return next((member.table for member in model.modules() if isinstance(member, Rules)), None)


def held_rules(trained: Trained, output: Path | None, k: int | None, targets: list[str]) -> Table:
    """Mined rules come surest first. Neural LP's come heaviest first, and each relation's heaviest has the weight 1."""
    model, listing = trained.model, Listing(trained.catalog, k, output)
    relations = sorted(set(map(trained.catalog.relation, targets)))
    if (table := mined_table(model)) is not None:
        return listing.of_table(table, relations)
    if not isinstance(model, NeuralLP):
        raise CogKRError(f"this {model.name} model has no rules to list; `cogkr rules DATA` mines some")
    asked = relations or range(model.num_relations)
    found = [pair for relation in asked for pair in model.weighted_rules(trained.graph, 2 * relation)]
    found.sort(key=lambda pair: (-pair[0], -pair[1].confidence))
    return listing.of([rule for _, rule in found], [weight for weight, _ in found])
