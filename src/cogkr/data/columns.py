"""What the columns of a table mean, going by their names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from cogkr.errors import CogKRError

# In order of precedence: beside head and tail, a column named source is provenance.
_ENDS = re.findall(
    r"(\w+)/(\w+)",
    "head/tail subject/object start/end source/target from/to src/dst src/tgt src/dest source/destination "
    "subj/obj sub/obj node1/node2 entity1/entity2 e1/e2 x/y h/t s/o",
)
_ID_SUFFIXES = ("index", "", "id", "entity", "node", "uri", "iri", "curie", "name", "label")
RELATION_NAMES = ("predicate", "relation", "relationship", "metaedge")
_RELATIONS = [
    *(name + suffix for name in RELATION_NAMES for suffix in ("", "id", "type", "name", "label")),
    *("edgetype", "reltype", "edgelabel", "rel", "pred", "property", "interaction", "edge", "verb", "r", "p"),
]
# These often mean something else, so two of them together settle nothing.
_LOOSE_RELATIONS = ("label", "type", "kind", "key")
_NODE_IDS = ("nodeindex", "id", "entityid", "nodeid", "identifier", "entity", "node", "curie", "uri", "iri")
TEXTS = {
    "labels": ("name", "nodename", "label", "entityname", "entitylabel", "title"),
    "types": ("category", "type", "kind", "nodetype", "entitytype", "types", "labels"),
    "descriptions": ("description", "desc", "definition", "comment"),
}


@dataclass
class Roles:
    """Places of columns. A relation given as text is the same in every row.

    `texts` holds (what, the place of an id, the place of its text). `spaces` gives the id space of an id's column:
    its name, or the place of a column that names it.
    """

    head: int
    relation: int | str | None
    tail: int
    texts: list[tuple[str, int, int]] = field(default_factory=list)
    spaces: dict[int, int | str] = field(default_factory=dict)


@dataclass
class NodeRoles:
    key: int
    texts: dict[str, int]
    space: str = ""


def plain_name(name: str) -> str:
    """A column's name without case, punctuation or Neo4j's annotations: `Head ID`, `:START_ID(Stock)`."""
    name = re.sub(r"\(.*\)|\{.*\}|\[\]", "", name).strip()
    if keyword := re.search(r":(START_ID|END_ID|TYPE|ID|LABEL)$", name, re.IGNORECASE):
        return {"type": "relationshiptype", "label": "category"}.get(word := _letters(keyword[1]), word)
    name = re.sub(r":(string|int|long|boolean)$", "", name, flags=re.IGNORECASE)
    return {"_type": "relationshiptype", "_labels": "category"}.get(name.lower(), _letters(name))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def id_space(name: str) -> str:
    found = re.search(r":(?:START_|END_)?ID\((.+?)\)", name, re.IGNORECASE)
    return found[1] if found else ""


def _places(header: Sequence[str]) -> dict[str, int]:
    """Of two columns with one plain name, a marked one (`_start`, `:ID`) comes before a property (`start`, `id`)."""
    places: dict[str, int] = {}
    for place in sorted(range(len(header)), key=lambda i: not (header[i].startswith("_") or ":" in header[i])):
        places.setdefault(plain_name(header[place]), place)
    return places


def _first(places: dict[str, int], names: Sequence[str]) -> int | None:
    return next((places[name] for name in names if name in places), None)


def _ends(places: dict[str, int]) -> tuple[int, int] | None:
    def find(stem: str) -> int | None:
        # An index is the id only in PrimeKG; elsewhere it numbers rows.
        suffixes = ("index", "id", "name") if stem in ("x", "y") else _ID_SUFFIXES[1:]
        return _first(places, [stem + suffix for suffix in suffixes])

    found = [(find(head), find(tail)) for head, tail in _ENDS]
    mixed = tuple(next((end for end in side if end is not None), None) for side in zip(*found, strict=True))
    return next(((head, tail) for head, tail in [*found, mixed] if head is not None and tail is not None), None)


def find_roles(header: Sequence[str]) -> Roles | None:
    """The roles in a header that names a head and a tail. The relation is None where no name settles it."""
    places = _places(header)
    if (ends := _ends(places)) is None:
        return None
    relation = _first(places, _RELATIONS)
    if relation is None:
        loose = [places[name] for name in _LOOSE_RELATIONS if name in places]
        # In APOC's JSON, `type` tells nodes from relationships.
        apoc = "start.id" in header and "label" in places
        relation = loose[0] if len(loose) == 1 or apoc else None
    return with_texts(header, Roles(ends[0], relation, ends[1]))


def with_texts(header: Sequence[str], roles: Roles) -> Roles:
    """Add the columns that describe an id: `head_label` for `head`, `x_type` for `x_index`."""
    places = _places(header)
    for place in (roles.head, roles.tail, roles.relation):
        if not isinstance(place, int) or place >= len(header):
            continue
        name = plain_name(header[place])
        stem = re.sub(f"(?<=.)({'|'.join(filter(None, _ID_SUFFIXES))})$", "", name)
        wanted = {"relation_labels": TEXTS["labels"]} if place == roles.relation else TEXTS
        for what, suffixes in wanted.items():
            text = _first(places, [start + suffix for start in (name, stem) for suffix in suffixes])
            if text is not None and text not in (roles.head, roles.relation, roles.tail):
                roles.texts.append((what, place, text))
                if what == "types" and name in ("xid", "yid"):  # PrimeKG's ids repeat across types
                    roles.spaces[place] = text
        if space := id_space(header[place]):
            roles.spaces[place] = space
    return roles


def find_nodes(header: Sequence[str]) -> NodeRoles | None:
    """The roles in a table of nodes: an id, and something said about it."""
    places = _places(header)
    if (key := _first(places, _NODE_IDS)) is None:
        return None
    if "start.id" in header:
        places = {name: place for name, place in places.items() if name not in ("type", "label")}
    texts = {what: place for what, names in TEXTS.items() if (place := _first(places, names)) is not None}
    return NodeRoles(key, texts, id_space(header[key])) if texts or ":id" in header[key].lower() else None


def column_list(columns: str | Sequence[str | int]) -> list[str]:
    return [str(name).strip() for name in (columns.split(",") if isinstance(columns, str) else columns)]


def find_column(header: Sequence[str], name: str) -> int | None:
    """By its name, then by its name in any case, then by its number from 1."""
    for matches in (
        [place for place, own in enumerate(header) if own == name],
        [place for place, own in enumerate(header) if _letters(own) == _letters(name) != ""],
    ):
        if len(matches) > 1:
            raise CogKRError(f"more than one column is named {name!r}; give --columns their numbers")
        if matches:
            return matches[0]
    return int(name) - 1 if re.fullmatch("[0-9]{1,9}", name) and 0 < int(name) <= len(header) else None
