"""RDF in and N-Triples out. Nothing is ever fetched."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from cogkr.data.parts import ROLES, Parts, fact_frame
from cogkr.data.streams import ending, open_bytes
from cogkr.data.vocabulary import SPACE
from cogkr.errors import CogKRError, require
from cogkr.graph import Catalog

FORMATS = {
    ".nt": "N_TRIPLES",
    ".nq": "N_QUADS",
    ".ttl": "TURTLE",
    ".trig": "TRIG",
    ".n3": "N3",
    ".rdf": "RDF_XML",
    ".owl": "RDF_XML",
    ".xml": "RDF_XML",
}
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
_COMMENT = "http://www.w3.org/2000/01/rdf-schema#comment"
_TEXTS = {
    _LABEL: "labels",
    "http://www.w3.org/2004/02/skos/core#prefLabel": "labels",
    "http://schema.org/name": "labels",
    _COMMENT: "descriptions",
    "http://www.w3.org/2004/02/skos/core#definition": "descriptions",
    "http://schema.org/description": "descriptions",
}
# Ids that are not IRIs are written under this prefix, and lose it again when read.
_OWN = "urn:cogkr:"
_BATCH = 100_000
_ENTITY_SIZE = 1_000


def _check_entities(path: Path, start: bytes) -> None:
    """XML entities that are defined by one another can grow without bound."""
    sizes: dict[bytes, int] = {}
    for name, _, value in re.findall(rb"""<!ENTITY\s+(?:%\s*)?(\S+)\s+(["'])(.*?)\2""", start, re.DOTALL):
        sizes[name] = len(value) + sum(sizes.get(inner, 0) for inner in re.findall(rb"&([^;&]+);", value))
        if sizes[name] > _ENTITY_SIZE:
            raise CogKRError(f"{path} declares an XML entity past the limit of {_ENTITY_SIZE:,} characters")


def read_rdf(path: Path, parts: Parts, split: str, kind: str) -> None:
    oxigraph = require("pyoxigraph", "rdf")
    anonymous: dict[str, str] = {}

    def name(term: Any) -> str:
        text: str = term.value
        if isinstance(term, oxigraph.BlankNode):
            # The parser names [] at random. A blank node belongs to its file, which is therefore its id space.
            if re.fullmatch("[0-9a-f]{24,32}", text):
                text = anonymous.setdefault(text, f"anonymous{len(anonymous) + 1}")
            return f"{path.name}{SPACE}_:{text}"
        return unquote(text.removeprefix(_OWN)) if text.startswith(_OWN) else text

    best: dict[tuple[str, str], tuple[bool, str]] = {}
    with open_bytes(path) as stream:
        if stream.peek().startswith(b"\xef\xbb\xbf"):
            stream.read(3)
        _check_entities(path, stream.peek())
        syntax = getattr(oxigraph.RdfFormat, FORMATS[ending(path)])
        quads = oxigraph.parse(stream, syntax, base_iri=_OWN + "/", lenient=False)
        try:
            while batch := list(islice(quads, _BATCH)):
                facts, types, aside = [], [], 0
                for subject, predicate, value, _ in batch:
                    if isinstance(value, oxigraph.Literal) and (what := _TEXTS.get(predicate.value)):
                        # English or untagged text comes first, and the order of the lines does not matter.
                        offer, key = (not (value.language or "en").startswith("en"), value.value), (what, name(subject))
                        aside += key in best
                        best[key] = min(best.get(key, offer), offer)
                    elif isinstance(value, oxigraph.Literal | oxigraph.Triple):
                        aside += 1
                    elif predicate.value == _TYPE:
                        types.append((name(subject), name(value)))
                    else:
                        facts.append((name(subject), name(predicate), name(value)))
                parts.add(fact_frame(facts), split, kind)
                parts.describe("types", pl.DataFrame(types, {"id": pl.String, "type": pl.String}, orient="row"))
                parts.count("literals set aside", aside)
        except SyntaxError as error:
            raise CogKRError(f"{path}{f', line {error.lineno}' if error.lineno else ''}: {error.msg}") from None
        except MemoryError as error:  # how the parser refuses an endless token
            raise CogKRError(f"cannot read {path}: {error}") from None
    texts = defaultdict(list)
    for (what, subject), (_, text) in best.items():
        texts[what].append((subject, text))
    for what, pairs in texts.items():
        parts.describe(what, pl.DataFrame(pairs, orient="row"))


def ntriples(facts: pl.DataFrame, catalog: Catalog) -> Iterator[bytes]:
    oxigraph = require("pyoxigraph", "rdf")

    @cache
    def iri(name: str) -> str:
        # A fact whose relation is rdf:type must come back as a fact.
        if re.match("(https?|ftp)://|urn:|mailto:", name) and not name.startswith(_OWN) and name != _TYPE:
            try:
                return str(oxigraph.NamedNode(name))
            except ValueError:
                pass
        return f"<{_OWN}{quote(name, safe=':')}>"

    for batch in facts.select(ROLES).iter_slices(_BATCH):
        yield "".join(f"{iri(head)} {iri(link)} {iri(tail)} .\n" for head, link, tail in batch.iter_rows()).encode()
    for texts, link in ((catalog.labels, _LABEL), (catalog.relation_labels, _LABEL), (catalog.descriptions, _COMMENT)):
        yield "".join(f"{iri(name)} <{link}> {oxigraph.Literal(text)} .\n" for name, text in texts.items()).encode()
    for name, kinds in catalog.types.items():
        yield "".join(f"{iri(name)} <{_TYPE}> {iri(kind)} .\n" for kind in kinds).encode()
