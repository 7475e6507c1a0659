"""The settings of the `ilp` method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cogkr.core.bounds import check_bounds
from cogkr.core.model import Model
from cogkr.core.settings import parse_settings
from cogkr.data.twins import TWIN_SHARE
from cogkr.errors import CogKRError
from cogkr.models import method


@dataclass(frozen=True)
class MiningConfig:
    types: bool = True
    at_most_one: bool = True
    implications: bool = True
    min_support: int = 10  # the facts that a relation needs before anything is concluded about it
    type_tolerance: float = 0.01  # the share of a relation's facts that its types may miss
    single_confidence: float = 0.85
    implication_confidence: float = 0.7

    def __post_init__(self) -> None:
        check_bounds(self, min_support=(1, 1e9), type_tolerance=(0, 0.5), single_confidence=(0.5, 1))
        check_bounds(self, implication_confidence=(TWIN_SHARE, 1))


@dataclass(frozen=True)
class ILPConfig(MiningConfig):
    # Looser than for a filter, since a verdict here only moves a score, and by as much as validation bears out.
    single_confidence: float = 0.7
    implication_confidence: float = 0.5
    base: str = "complex"
    base_settings: str = ""  # KEY=VALUE,KEY=VALUE
    base_defaults: str = ""  # likewise: what the base chose from the graph and the budget
    shortlist: int = 32  # answers that the base proposes for one query
    threshold: float = 0.5  # the plausibility at which a fact is worth accepting
    slack: float = 1.0  # the cost of taking a stored fact for noise

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, shortlist=(1, 1024), threshold=(0, 1), slack=(0, 1000))
        self.base_config()

    def base_kind(self) -> type[Model]:
        kind = method(self.base)
        if kind.name == "ilp" or kind.by_example:
            raise CogKRError(f"{kind.name} cannot be the base of ilp; set base to another method, such as complex")
        return kind

    def base_config(self) -> Any:
        return self.base_kind().Config(**self.parsed(self.base_defaults) | self.parsed(self.base_settings))

    def parsed(self, settings: str) -> dict[str, Any]:
        pairs = [pair.partition("=") for pair in settings.split(",") if pair]
        if not all(sign for _, sign, _ in pairs):
            raise CogKRError(f"the setting base_settings takes KEY=VALUE,KEY=VALUE, not {settings!r}")
        return parse_settings(self.base_kind().Config, {key: value for key, _, value in pairs})
