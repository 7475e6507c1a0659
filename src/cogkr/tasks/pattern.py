"""Parses a conjunctive query into a tree that grows from its answer variable."""

from __future__ import annotations

import re
from typing import NamedTuple

from cogkr.errors import CogKRError
from cogkr.graph import Catalog

MAX_TRIPLES, _MAX_LENGTH = 16, 65_536
_TOKEN = re.compile(
    r"""\s*(?: "(?P<double>(?:[^"\\]|\\.)*)" | '(?P<single>(?:[^'\\]|\\.)*)' | <(?P<iri>[^<>\s]+)>
    | (?P<variable>\?\w+) | (?P<mark>[{}]|\.(?=[\s?}]|$))
    | (?P<word>[^\s"'{}?](?:[^\s{}.]|\.(?![\s?}]|$))*) )""",
    re.VERBOSE | re.DOTALL,
)
_EXAMPLE = 'as in: aspirin binds ?gene . ?disease "associated with" ?gene'


class Branch(NamedTuple):
    """The condition `source relation X` on a variable X. `source` is an entity, or the conditions on a variable."""

    source: int | tuple[Branch, ...]
    relation: int  # directed


class _Token(NamedTuple):
    kind: str
    text: str


def _tokens(pattern: str) -> list[_Token]:
    tokens, place = [], 0
    while place < len(pattern):
        if not (match := _TOKEN.match(pattern, place)):
            rest = pattern[place:].strip()[:40]
            hint = "a variable has a name, such as ?x" if rest.startswith("?") else "is a quote left open?"
            raise CogKRError(f"bad pattern: cannot read {rest!r}; {hint}")
        kind, place = str(match.lastgroup), match.end()
        quoted = kind in ("double", "single")
        tokens.append(_Token(kind, re.sub(r"\\(.)", r"\1", match[kind]) if quoted else match[kind]))
    return tokens


def _triples(pattern: str) -> tuple[list[list[_Token]], _Token]:
    """The triple patterns, and the variable that is asked for."""
    tokens, answer = _tokens(pattern.strip()), None
    if _Token("mark", "{") in tokens:
        opening = tokens.index(_Token("mark", "{"))
        if tokens[-1] != _Token("mark", "}"):
            raise CogKRError("bad pattern: it must end with the } that closes it; use -k in place of LIMIT")
        selected = [token for token in tokens[:opening] if token.text.lower() not in ("select", "distinct", "where")]
        if opening and [token.kind for token in selected] != ["variable"]:
            raise CogKRError("bad pattern: select exactly one variable, as in: SELECT ?x WHERE { ... }")
        tokens, answer = tokens[opening + 1 : -1], next(iter(selected), None)
    triples: list[list[_Token]] = [[]]
    for token in tokens:
        if token == _Token("mark", "."):
            triples.append([])
        else:
            triples[-1].append(token)
    triples = [triple for triple in triples if triple]
    for triple in triples:
        if len(triple) != 3 or any(token.kind == "mark" for token in triple):
            text = " ".join(token.text for token in triple)
            raise CogKRError(
                f"bad pattern: {text!r} is not a head, a relation and a tail; quote names with spaces, {_EXAMPLE}"
            )
    variables = list(dict.fromkeys(token for triple in triples for token in triple if token.kind == "variable"))
    if not variables or (answer and answer not in variables):
        raise CogKRError(f"bad pattern: it does not use {answer.text if answer else 'any variable'}, {_EXAMPLE}")
    return triples, answer or variables[-1]


def parse(pattern: str, catalog: Catalog) -> tuple[Branch, ...]:
    """The conditions on the answer: the selected variable, or else the one that is introduced last."""
    if len(pattern) > _MAX_LENGTH:
        raise CogKRError(f"bad pattern: it is past the limit of {_MAX_LENGTH:,} characters")
    waiting, answer = _triples(pattern)
    if len(waiting) > MAX_TRIPLES:
        raise CogKRError(f"bad pattern: it is past the limit of {MAX_TRIPLES} triples")
    seen = {answer}

    def conditions(variable: _Token) -> tuple[Branch, ...]:
        own = [triple for triple in waiting if variable in triple[::2]]
        waiting[:] = [triple for triple in waiting if triple not in own]
        if not own:
            raise CogKRError(f"bad pattern: the chain through {variable.text} must end at a named entity")
        others = [triple[2 * (triple[0] == variable)] for triple in own]
        for other in others:
            if other in seen:
                raise CogKRError(
                    f"bad pattern: {other.text} lies on a cycle; only chains and intersections are answered"
                )
            if other.kind == "variable":
                seen.add(other)
        branches = []
        for (head, relation, _), other in zip(own, others, strict=True):
            if relation.kind == "variable":
                raise CogKRError(f"bad pattern: the relation {relation.text} must be named")
            source = conditions(other) if other.kind == "variable" else catalog.entity(other.text)
            branches.append(Branch(source, 2 * catalog.relation(relation.text) + (head == variable)))
        return tuple(branches)

    tree = conditions(answer)
    if waiting:
        text = " ".join(token.text for token in waiting[0])
        raise CogKRError(f"bad pattern: {text!r} is not connected to {answer.text}")
    return tree
