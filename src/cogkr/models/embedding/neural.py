"""Methods that put the head and the relation through a small network."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from cogkr.blocks.candidates import Candidates
from cogkr.blocks.embedder import Embedder, EmbedderConfig
from cogkr.core.bounds import check_bounds

_IMAGE_WIDTH, _KERNEL = 16, 3


@dataclass(frozen=True)
class ConvEConfig(EmbedderConfig):
    batch_size: int = 512
    filters: int = 8
    dropout: float = 0.2  # of the image

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, width=(2, 1024), batch_size=(2, 16384), filters=(1, 128), dropout=(0, 0.9))


class _Convolution(nn.Conv2d):
    """Over a one-channel image, as one product of its row triples with a banded matrix: several times faster."""

    def forward(self, image: Tensor) -> Tensor:
        spare = _IMAGE_WIDTH - _KERNEL
        band = torch.stack([nn.functional.pad(self.weight[:, 0], (x, spare - x)) for x in range(spare + 1)], 1)
        rows = torch.cat([image[:, 0, y : image.shape[2] - _KERNEL + 1 + y] for y in range(_KERNEL)], -1)
        maps = nn.functional.linear(rows, band.view(-1, rows.shape[-1]))
        return maps.unflatten(-1, (self.out_channels, -1)).transpose(1, 2).contiguous()


class ConvE(Embedder):
    """Scores `f(head, relation) . tail + bias`, where f convolves the two as one image. Dettmers et al. 2018.

    An entity holds its vector, then its bias.
    """

    name = "conve"
    Config = ConvEConfig
    scale, widest, l2 = 0.005, 128, 0.4

    def __init__(self, config: ConvEConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        cells = (2 * self.width // _IMAGE_WIDTH - _KERNEL + 1) * (_IMAGE_WIDTH - _KERNEL + 1)
        self.convolve = nn.Sequential(
            nn.BatchNorm2d(1),
            nn.Dropout(config.dropout),
            _Convolution(1, config.filters, _KERNEL, bias=False),
            nn.BatchNorm2d(config.filters),
            nn.ReLU(inplace=True),
            nn.Flatten(),
        )
        self.reduce = nn.Sequential(
            nn.Linear(config.filters * cells, self.width),
            nn.BatchNorm1d(self.width),
            nn.ReLU(inplace=True),
        )
        nn.init.constant_(self.reduce.get_parameter("1.weight"), 0.5)
        self.eval()

    def sizes(self, width: int) -> tuple[int, int]:
        return width + 1, width

    def regularised(self, head: Tensor, relation: Tensor, asked: Tensor, tail: Tensor) -> list[Tensor]:
        return [asked[..., :-1].float(), tail[..., :-1]]

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        image = torch.cat([head[..., :-1], relation], -1).view(len(head), 1, -1, _IMAGE_WIDTH)
        return nn.functional.pad(self.reduce(self.convolve(image)), (0, 1), value=1)[:, None]


@dataclass(frozen=True)
class ProjEConfig(EmbedderConfig):
    optimizer: str = "adam"
    dropout: float = 0.4
    relation_loss: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self, dropout=(0, 0.9), relation_loss=(0, 100))


class ProjE(Embedder):
    """Scores `tail . tanh(d_e * head + d_r * relation + b) + bias`. Shi and Weninger 2017.

    A second combination, of the head and the tail, scores relations in the same way.
    """

    name = "proje"
    Config = ProjEConfig
    scale, widest, rates = 0.1, 256, (0.01, 0.01)

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        spread = torch.tensor([[1], [1], [0.1]])
        self.for_tails, self.for_relations = (nn.Parameter(torch.randn(3, self.width) * spread) for _ in range(2))
        self.bias = nn.Parameter(torch.zeros(1))
        self.learns_relations = config.relation_loss > 0

    def _combined(self, weights: Tensor, first: Tensor, second: Tensor) -> Tensor:
        combined = torch.tanh(weights[0] * first + weights[1] * second + weights[2])
        return nn.functional.dropout(combined, self.config.dropout, self.training)

    def ask(self, head: Tensor, relation: Tensor) -> Tensor:
        return self._combined(self.for_tails, head, relation)

    def match(self, asked: Tensor, relation: Tensor, tails: Candidates) -> Tensor:
        return tails.dot(asked) + self.bias

    def pair(self, head: Tensor, tail: Tensor) -> Tensor:
        return self._combined(self.for_relations, head, tail)
