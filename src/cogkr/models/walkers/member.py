"""An embedding model that a walker trains first, within its own budget, and keeps in its file."""

from __future__ import annotations

from dataclasses import dataclass

from cogkr.blocks.embedder import Embedder
from cogkr.core.bounds import check_bounds, check_choices
from cogkr.core.stage import Stage, TrainingSet
from cogkr.models import method

_EMBEDDERS = ("complex", "conve", "distmult", "rotate", "transe", "tucker")


@dataclass(frozen=True)
class MemberConfig:
    embedder: str = "complex"
    embedder_width: int = 64
    embedder_share: float = 0.5  # its time, where the policy has 1

    def __post_init__(self) -> None:
        check_choices(self, embedder=_EMBEDDERS)
        check_bounds(self, embedder_width=(2, 1024), embedder_share=(0.001, 100))


def new_member(config: MemberConfig, num_entities: int, num_relations: int) -> Embedder:
    kind = method(config.embedder)
    assert issubclass(kind, Embedder)
    return kind(kind.Config(width=config.embedder_width), num_entities, num_relations)


def member_stages(member: Embedder, config: MemberConfig, data: TrainingSet) -> list[Stage]:
    """It trains with the settings that it would choose by itself, but for its width."""
    member.config = member.configured(data, 1.0, {"width": config.embedder_width})
    stages = member.stages(data)
    for stage in stages:
        stage.share = config.embedder_share / len(stages)
    return stages
