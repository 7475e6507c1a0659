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
    "ilp": Method("ilp.model:ILP", "A base model's answers, kept to type, at-most-one and implication constraints"),
    "rules": Method("rules.model:Rules", "Sampled path rules, with and without constants"),
    "transe": Method("embedding.translation:TransE", "A relation is a translation"),
    "transh": Method("embedding.translation:TransH", "A translation within each relation's hyperplane"),
    "transr": Method("embedding.translation:TransR", "A translation after each relation's matrix"),
    "ctransr": Method("embedding.ctransr:CTransR", "TransR, with a translation for each cluster of pairs"),
    "transd": Method("embedding.translation:TransD", "A translation after a projection made of two vectors"),
    "rotate": Method("embedding.translation:RotatE", "A relation is a rotation of complex vectors"),
    "rescal": Method("embedding.bilinear:Rescal", "A bilinear form for each relation"),
    "distmult": Method("embedding.bilinear:DistMult", "A diagonal bilinear form"),
    "complex": Method("embedding.bilinear:ComplEx", "DistMult over complex numbers"),
    "tucker": Method("embedding.bilinear:TuckER", "Bilinear forms drawn from one core tensor"),
    "conve": Method("embedding.neural:ConvE", "A convolution over the head and the relation"),
    "proje": Method("embedding.neural:ProjE", "A diagonal combination, projected onto the candidates"),
    "ntn": Method("embedding.textual:NTN", "A neural tensor layer, optionally over the words of names"),
    "dkrl": Method("embedding.textual:DKRL", "TransE over both structure and descriptions"),
    "rgcn": Method("embedding.rgcn:RGCN", "A relational graph convolution under DistMult"),
    "ptranse": Method("paths.ptranse:PTransE", "TransE, with a shortlist re-ranked by composed relation paths"),
    "gake": Method("paths.gake:GAKE", "Embeddings learned from neighbour, path and edge contexts, with attention"),
    "pra": Method("paths.pra:PRA", "A logistic model over random walks along relation paths"),
    "rnn-pra": Method("paths.rnnpra:RNNPRA", "PRA, with a recurrent network that composes each path"),
    "path-rnn": Method("paths.pathrnn:PathRNN", "One recurrent network over paths and entity types, with pooling"),
    "neurallp": Method("paths.neurallp:NeuralLP", "Rules learned by attention over relation operators"),
    "deeppath": Method("walkers.deeppath:DeepPath", "An agent finds a few paths, which become features"),
    "minerva": Method("walkers.minerva:Minerva", "An LSTM policy walks to the answer, trained by REINFORCE"),
    "multihopkg": Method("walkers.multihopkg:MultiHopKG", "MINERVA with shaped rewards and action dropout"),
    "mwalk": Method("walkers.mwalk:MWalk", "A walker with tree search, trained by Q-learning"),
    "divine": Method("walkers.divine:Divine", "MINERVA with adversarial imitation of demonstrated paths"),
}
DEFAULT = "auto"


def method(name: str) -> type[Model]:
    if name.lower() not in METHODS:
        raise CogKRError(f"unknown model {name!r}; choose from {', '.join(METHODS)}")
    module, _, attribute = METHODS[name.lower()].location.partition(":")
    return getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
