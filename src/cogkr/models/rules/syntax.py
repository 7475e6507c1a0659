"""Rules as text, in the syntax of AnyBURL's rule files. No torch."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from cogkr.core.explanation import Atom, Rule
from cogkr.data.files import atomic
from cogkr.errors import CogKRError
from cogkr.graph import Catalog

_ITSELF = "me_myself_i"  # AnyBURL's stand-in for an atom's other term
_VARIABLE = re.compile(r"[A-Z]")
_PLAIN = re.compile(r'[^\s,()"?][^\s,()"]*')
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_NAME = rf'(?:{_QUOTED.pattern}|[^\s,()"]+)'
_TERM = rf"(?:\??{_NAME})"
_ATOM_END = r"(?=\s*$|\s*<=|\s*,\s|,[^\s,()]+\()"
_ATOM = re.compile(rf"\s*({_NAME})\(\s*({_TERM})\s*,\s*({_TERM})\s*\){_ATOM_END}")
_UNQUOTED_ATOM = re.compile(r"\s*(\S{1,4096}?)\)(?=\s*$|\s+<=|,\s)")  # bounded, as each way to cut it is tried
_MAX_ATOMS = 32
_MAX_COUNT = 2**53  # counts pass through floats


def format_rule(rule: Rule, catalog: Catalog, labels: bool = False) -> str:
    """The rule alone, such as `r(X,Y) <= s(X,A), t(A,Y)`: by id, or by label for display."""
    head, *body = (format_atom(atom, catalog, labels) for atom in (rule.head, *rule.body))
    return f"{head} <= {', '.join(body)}".rstrip()


def format_atom(atom: Atom, catalog: Catalog, labels: bool = False) -> str:
    def term(value: int | str) -> str:
        if isinstance(value, str):
            return value if _VARIABLE.fullmatch(value) else f"?{_quoted(value)}"
        name = catalog.label(value) if labels else catalog.entities[value]
        return _quoted(name, always=bool(_VARIABLE.fullmatch(name)) or name == _ITSELF)

    relation, head, tail = atom
    name = catalog.relation_label(relation) if labels else catalog.relations[relation]
    return f"{_quoted(name)}({term(head)},{term(tail)})"


def write_rules(rules: Iterable[Rule], catalog: Catalog, path: str | os.PathLike[str]) -> None:
    """One line for each rule: groundings, support, confidence and the rule, separated by tabs."""
    with atomic(Path(path)) as temporary, open(temporary, "w", encoding="utf-8", newline="\n") as file:
        for rule in rules:
            text = format_rule(rule, catalog) + ("" if rule.body else " ")  # AnyBURL splits a rule at " <= "
            file.write(f"{rule.groundings}\t{rule.support}\t{float(rule.confidence)!r}\t{text}\n")


def read_rules(path: str | os.PathLike[str], catalog: Catalog) -> list[Rule]:
    """The rules of a file that `write_rules` or AnyBURL wrote, in the file's order."""
    rules = []
    try:
        with open(path, "rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        rules.append(_parse_line(line.decode("utf-8-sig").strip(), catalog))
                except ValueError as error:
                    raise CogKRError(f"{path}, line {number}: {error}") from None
    except OSError as error:
        raise CogKRError(f"cannot read {path}: {error.strerror}") from None
    return rules


def _quoted(name: str, always: bool = False) -> str:
    plain = not always and name.isprintable() and _PLAIN.fullmatch(name)
    return name if plain else json.dumps(name, ensure_ascii=False)


def _unquoted(text: str) -> str:
    return json.loads(text) if len(text) > 1 and text[0] == text[-1] == '"' else text


def _parse_line(line: str, catalog: Catalog) -> Rule:
    try:
        first, second, third, text = line.split("\t", 3)
        groundings, support, confidence = int(first), int(second), float(third)
    except ValueError:
        raise CogKRError("expected groundings, support, confidence and a rule, separated by tabs") from None
    if not (0 <= support <= groundings and 0 <= confidence <= 1):
        raise CogKRError("support must lie between 0 and the groundings, and confidence between 0 and 1")
    if groundings > _MAX_COUNT:
        raise CogKRError(f"the groundings must be at most {_MAX_COUNT:,}")
    head, text = _parse_atom(text, catalog)
    if not text.startswith("<="):
        raise CogKRError("expected '<=' after the rule's head")
    body: list[Atom] = []
    text = text[2:]
    while text:
        if len(body) == _MAX_ATOMS:
            raise CogKRError(f"the rule has more than {_MAX_ATOMS} atoms in its body")
        atom, text = _parse_atom(text, catalog)
        body.append(atom)
        text = text.removeprefix(",")
    return Rule(head, tuple(body), support, groundings, confidence)


def _parse_atom(text: str, catalog: Catalog) -> tuple[Atom, str]:
    """The atom that `text` starts with, and what follows it."""
    if match := _ATOM.match(text):
        return _resolve(match[1], match[2], match[3], catalog), text[match.end() :].lstrip()
    if match := _UNQUOTED_ATOM.match(text):
        # AnyBURL writes `r(X,Washington,_D.C.)` as it is, so only the catalog can tell where a name ends.
        inner = match[1]
        for bracket in (place for place, mark in enumerate(inner) if mark == "("):
            if inner[:bracket] not in catalog.relation_index and not _QUOTED.fullmatch(inner, 0, bracket):
                continue
            for comma in (place for place, mark in enumerate(inner) if mark == "," and place > bracket):
                try:
                    atom = _resolve(inner[:bracket], inner[bracket + 1 : comma], inner[comma + 1 :], catalog)
                except ValueError:
                    continue
                return atom, text[match.end() :].lstrip()
    raise CogKRError(f"expected an atom over known names, such as r(X,Y), at {text.strip()[:60]!r}")


def _resolve(relation: str, head: str, tail: str, catalog: Catalog) -> Atom:
    def term(text: str) -> int | str:
        if _VARIABLE.fullmatch(text):
            return text
        if text.startswith("?"):
            return _unquoted(text[1:])
        if (index := catalog.entity_index.get(_unquoted(text))) is None:
            raise CogKRError(f"unknown entity {_unquoted(text)!r}")
        return index

    if (index := catalog.relation_index.get(_unquoted(relation))) is None:
        raise CogKRError(f"unknown relation {_unquoted(relation)!r}")
    return index, term(tail if head == _ITSELF else head), term(head if tail == _ITSELF else tail)
