"""Why a model gave an answer its score, in the graph's indices."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

PIECES = 20
"""The most evidence that a method gives for one answer."""
Basis = Literal["reasoning", "prior", "post-hoc"]
Atom = tuple[int, int | str, int | str]
"""(stored relation, head term, tail term). A term is a variable's name, or an entity's index."""


@dataclass(frozen=True)
class Rule:
    """`head` holds for `support` of the `groundings` of `body`; `confidence` is that share, smoothed."""

    head: Atom
    body: tuple[Atom, ...]
    support: int
    groundings: int
    confidence: float

    @staticmethod
    def between(premise: int, consequence: int, support: int, groundings: int, confidence: float) -> Rule:
        """The rule that one directed relation implies another."""
        body = (premise >> 1, "Y", "X") if (premise ^ consequence) & 1 else (premise >> 1, "X", "Y")
        return Rule((consequence >> 1, "X", "Y"), (body,), support, groundings, confidence)


@dataclass(frozen=True)
class Evidence:
    """Stored facts (ids in the graph, in path order) that together speak for the answer."""

    weight: float
    facts: tuple[int, ...]
    rule: Rule | None = None


@dataclass(frozen=True)
class Explanation:
    """Weighted evidence, strongest first. Weights are shares of the whole: they are positive and sum to at most 1.

    `basis` is "reasoning" when the evidence produced the score, "prior" when the score rests on no stored path or
    rule, and "post-hoc" when the evidence was found afterwards. `subgraph` weighs every fact between the head and
    the answer that the score drew on, and `shares` splits the score among a fused model's members.
    """

    basis: Basis
    evidence: tuple[Evidence, ...] = ()
    subgraph: dict[int, float] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def of(basis: Basis, pieces: Iterable[Evidence], shares: dict[str, float] | None = None) -> Explanation:
        """Orders the pieces, and weighs each fact by those that it is in. With none, the score rests on the prior."""
        evidence = sorted((piece for piece in pieces if piece.weight > 0), key=lambda piece: -piece.weight)
        subgraph: dict[int, float] = {}
        for piece in evidence:
            for fact in piece.facts:
                subgraph[fact] = subgraph.get(fact, 0) + piece.weight
        return Explanation(basis if evidence else "prior", tuple(evidence), subgraph, shares or {})
