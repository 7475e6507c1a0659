"""CogKR's weights, split by what they multiply, so that each entity, relation and state is projected only once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from cogkr.kernels.simd import LANES

if TYPE_CHECKING:
    from cogkr.models.cognitive.cogkr import CogKR


class Factors(NamedTuple):
    """Hidden widths are padded with zeros to whole vectors."""

    key_of_entity: Tensor
    key_of_state: Tensor
    relation_keys: Tensor
    source_of_node: Tensor  # of its state and its entity, side by side
    source_of_query: Tensor
    source_bias: Tensor
    gates_of_entity: Tensor
    gates_of_state: Tensor
    gate_bias: Tensor
    relation_gates: Tensor

    @staticmethod
    def of(model: CogKR, project: Callable[[Tensor, Tensor], Tensor]) -> Factors:
        size, hidden = model.config.embedding, model.config.hidden
        spare = -hidden % LANES

        def outputs(weight: Tensor) -> Tensor:
            return pad(weight.T.reshape(weight.shape[1], -1, hidden), (0, spare)).flatten(1)

        def from_state(weight: Tensor) -> Tensor:
            return pad(weight, (0, 0, 0, spare))

        w1, w2, w_input = outputs(model.w1.weight), outputs(model.w2.weight), outputs(model.gru.weight_ih)
        return Factors(
            key_of_entity=w1[:size],
            key_of_state=from_state(w1[2 * size :]),
            relation_keys=model.relations @ w1[size : 2 * size] + outputs(model.w1.bias[:, None]),
            source_of_node=torch.cat([from_state(w2[: -2 * size]), w2[-2 * size : -size]]),
            source_of_query=w2[-size:],
            source_bias=outputs(model.w2.bias[:, None]),
            gates_of_entity=w_input[size:],
            gates_of_state=from_state(outputs(model.gru.weight_hh)),
            gate_bias=outputs(model.gru.bias_hh[:, None]),
            relation_gates=project(model.relations, w_input[:size]) + outputs(model.gru.bias_ih[:, None]),
        )
