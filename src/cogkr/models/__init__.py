"""The registry of methods. Listing them imports no torch."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, NamedTuple

from cogkr.errors import CogKRError

if TYPE_CHECKING:
    from cogkr.core.model import Model


class Method(NamedTuple):
    location: str
    summary: str


METHODS = {
    "auto": Method("fusion.auto:Auto", "A wide cognitive graph, fused with an embedding prior and mined rules"),
    "cogkr": Method("cognitive.cogkr:CogKR", "CogKR as published: System 1 expands a subgraph, System 2 reasons on it"),
    "cogkr-oneshot": Method("cognitive.oneshot:OneShotCogKR", "CogKR for relations that are shown by examples"),
    "gmatching": Method("oneshot.gmatching:GMatching", "Matches a pair against examples by their neighbourhoods"),
    "rules": Method("rules.model:Rules", "Sampled path rules, with and without constants"),
}
DEFAULT = "auto"


def method(name: str) -> type[Model]:
    if name.lower() not in METHODS:
        raise CogKRError(f"unknown model {name!r}; choose from {', '.join(METHODS)}")
    module, _, attribute = METHODS[name.lower()].location.partition(":")
    return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
