"""A set of rules as arrays, and its translation to and from `Rule` objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from cogkr.core.explanation import Atom, Rule
from cogkr.errors import CogKRError

MAX_LENGTH = 5
NONE = -1
"""No relation (a path's padding, an empty body), or no constant (a variable stands there)."""
ITSELF = -2
"""The constant of a rule with the head r(X,X)."""

_INNER_VARIABLES = "ABCD"


@dataclass(frozen=True, eq=False)
class RuleTable:
    """One row for each rule. Relations are directed (see `Edges`).

    A closed rule has no `constant`: it is head(X,Y) <= paths[body], a path from X to Y, with `head` forwards.
    Any other rule is head(X,constant) <= body(X,end), where `end` may be a variable and `body` may be empty.
    """

    head: np.ndarray  # int32 [rules]
    constant: np.ndarray  # int32 [rules]
    body: np.ndarray  # int32 [rules]
    end: np.ndarray  # int32 [rules]
    support: np.ndarray  # int64 [rules]
    groundings: np.ndarray  # int64 [rules]
    confidence: np.ndarray  # float64 [rules]
    paths: np.ndarray  # int32 [closed rules, MAX_LENGTH]

    def __post_init__(self) -> None:
        wide = {"support": np.int64, "groundings": np.int64, "confidence": np.float64}
        for name, column in self.columns().items():
            object.__setattr__(self, name, np.require(column, wide.get(name, np.int32), ["C", "W", "E"]))

    def __len__(self) -> int:
        return len(self.head)

    @property
    def doubt(self) -> float:
        """One less the mean confidence: what mining reports as its loss."""
        return 1 - float(self.confidence.sum()) / max(len(self), 1)

    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def closed(rules: np.ndarray, support: np.ndarray, groundings: np.ndarray, confidence: np.ndarray) -> RuleTable:
        """From rows of a head and its path: [rules, 1 + MAX_LENGTH]."""
        none = np.full(len(rules), NONE)
        return RuleTable(rules[:, 0], none, np.arange(len(rules)), none, support, groundings, confidence, rules[:, 1:])

    @staticmethod
    def with_constants(
        rules: np.ndarray, support: np.ndarray, groundings: np.ndarray, confidence: np.ndarray
    ) -> RuleTable:
        """From rows of (head, constant, body, end)."""
        head, constant, body, end = rules.T
        return RuleTable(head, constant, body, end, support, groundings, confidence, np.empty((0, MAX_LENGTH)))

    @staticmethod
    def merged(tables: Sequence[RuleTable]) -> RuleTable:
        """Their distinct rules, best first, in an order that depends on the rules alone. A later copy wins."""
        parts = [table.columns() for table in tables]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        paths = joined.pop("paths")
        closed = joined["constant"] == NONE
        shifts = np.cumsum([0, *(len(table.paths) for table in tables[:-1])])
        joined["body"][closed] += np.repeat(shifts, [len(table) for table in tables])[closed]
        keys = fingerprints([joined[name] for name in ("head", "constant", "body", "end")])
        keys[closed] = fingerprints([joined["head"][closed], *paths[joined["body"][closed]].T])
        order = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        order = order[np.argsort(-joined["confidence"][order], kind="stable")]
        joined, closed = {name: column[order] for name, column in joined.items()}, closed[order]
        paths = paths[joined["body"][closed]]
        joined["body"][closed] = np.arange(len(paths))
        return RuleTable(**joined, paths=paths)

    @staticmethod
    def checked(arrays: Mapping[str, np.ndarray], num_entities: int, num_relations: int) -> RuleTable:
        """A table from untrusted `columns`. Kernels do not check bounds, so every index is checked here."""

        def require(holds: bool | np.ndarray, what: str) -> None:
            if not np.all(holds):
                raise CogKRError(f"the model's rules are damaged: bad {what}")

        def within(values: np.ndarray, low: int, limit: int) -> np.ndarray:
            return (low <= values) & (values < limit)

        for name in (field.name for field in fields(RuleTable)):
            require(name in arrays and arrays[name].dtype.kind == ("f" if name == "confidence" else "i"), name)
            shape = (*arrays[name].shape[:1], MAX_LENGTH) if name == "paths" else (arrays["head"].size,)
            require(arrays[name].shape == shape, name)
        table = RuleTable(**{field.name: np.array(arrays[field.name]) for field in fields(RuleTable)})
        closed, relations, used = table.constant == NONE, 2 * num_relations, table.paths != NONE
        require(within(table.head, 0, relations) & ~(closed & (table.head % 2 == 1)), "head")
        require(within(table.constant, ITSELF, num_entities), "constant")
        require(np.where(closed, within(table.body, 0, len(used)), within(table.body, NONE, relations)), "body")
        require(within(table.end, NONE, num_entities) & ((table.body != NONE) | (table.end == NONE)), "end")
        require(within(table.paths, NONE, relations).all() & used[:, 0].all() & (used[:, 1:] <= used[:, :-1]), "paths")
        require((table.support >= 0) & (table.support <= table.groundings), "support")
        require(np.diff(table.confidence, prepend=1, append=0) <= 0, "confidence")
        return table

    @staticmethod
    def of(rules: Iterable[Rule], num_entities: int, num_relations: int) -> RuleTable:
        closed: list[list[float]] = []
        others: list[list[float]] = []
        for number, rule in enumerate(rules, 1):
            row = _encode(rule, f"rule {number:,}", num_entities, num_relations)
            (closed if len(row) > 4 else others).append([*row, rule.support, rule.groundings, rule.confidence])
        first, second = np.reshape(closed, (-1, MAX_LENGTH + 4)), np.reshape(others, (-1, 7))
        return RuleTable.merged(
            [
                RuleTable.closed(first[:, :-3], *first[:, -3:].T),
                RuleTable.with_constants(second[:, :-3], *second[:, -3:].T),
            ]
        )

    def ranked(self, relations: Sequence[int] = ()) -> np.ndarray:
        """The rows of the rules for these stored relations, or for all: most confident first, and then shortest."""
        lengths, closed = (self.body != NONE).astype(int), self.constant == NONE
        lengths[closed] = (self.paths != NONE).sum(1)[self.body[closed]]
        rows = np.lexsort((lengths, -self.confidence))
        return rows[np.isin(self.head[rows] >> 1, relations)] if relations else rows

    def rules(self, rows: np.ndarray | slice) -> Iterator[Rule]:
        columns = [column[rows].tolist() for name, column in self.columns().items() if name != "paths"]
        for head, constant, body, end, support, groundings, confidence in zip(*columns, strict=True):
            if constant == NONE:
                path = [relation for relation in self.paths[body].tolist() if relation != NONE]
                terms = ["X", *_INNER_VARIABLES[: len(path) - 1], "Y"]
                atoms = [directed_atom(head, "X", "Y"), *map(directed_atom, path, terms, terms[1:])]
            else:
                variable = "XY"[head & 1]
                atoms = [directed_atom(head, variable, variable if constant == ITSELF else constant)]
                if body != NONE:
                    atoms.append(directed_atom(body, variable, "A" if end == NONE else end))
            yield Rule(atoms[0], tuple(atoms[1:]), support, groundings, confidence)


def fingerprints(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A 64-bit hash of each row, which sorts far faster than rows do. A collision would only lose a rule."""
    keys = np.ones(1, np.uint64)
    for column in columns:
        keys = (keys + column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def reversed_paths(paths: np.ndarray) -> np.ndarray:
    """Each padded path, walked from its end to its start."""
    places = (paths != NONE).sum(1, keepdims=True) - 1 - np.arange(MAX_LENGTH)
    return np.where(places >= 0, np.take_along_axis(paths, places, 1) ^ 1, NONE)


def directed_atom(relation: int, source: int | str, target: int | str) -> Atom:
    return (relation >> 1, target, source) if relation & 1 else (relation >> 1, source, target)


def _encode(rule: Rule, name: str, num_entities: int, num_relations: int) -> list[int]:
    """The row that `RuleTable.closed` or `RuleTable.with_constants` takes. Body atoms may come in any order."""
    for relation, source, target in (rule.head, *rule.body):
        known = all(isinstance(term, str) or 0 <= term < num_entities for term in (source, target))
        if not (known and 0 <= relation < num_relations):
            raise CogKRError(f"{name} names an entity or a relation outside the graph")
    relation, source, target = rule.head
    head = 2 * relation
    if not isinstance(source, str):
        head, source, target = head + 1, target, source
    left, path, chain = list(rule.body), [], [source]
    while atom := next((atom for atom in left if chain[-1] in atom[1:]), None):
        left.remove(atom)
        backwards = atom[1] != chain[-1]
        path.append(2 * atom[0] + backwards)
        chain.append(atom[1] if backwards else atom[2])

    end = chain[-1]
    if not left and len(set(chain)) == len(chain) and all(isinstance(term, str) for term in (source, *chain[:-1])):
        if isinstance(target, str) and target != source:
            if end == target and len(path) <= MAX_LENGTH:
                return [head, *path, *[NONE] * (MAX_LENGTH - len(path))]
        elif len(path) <= 1:
            constant = ITSELF if isinstance(target, str) else target
            return [head, constant, path[0] if path else NONE, NONE if isinstance(end, str) else end]
    raise CogKRError(
        f"{name} cannot be applied: a rule must be a path of up to {MAX_LENGTH} atoms from X to Y, or have a constant "
        "in its head and at most one atom in its body"
    )
