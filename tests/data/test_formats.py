import json
import sys
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from cogkr.data import read, read_facts, vocabulary
from cogkr.errors import CogKRError
from tests.data.support import facts_of, named

FACTS = [("007", "knows", "NA"), ("NA", "likes", "7"), ("007", "knows", "NA")]
COLUMNS = dict(zip(("Subject", "Predicate", "Object"), map(list, zip(*FACTS, strict=True)), strict=True))


@pytest.mark.parametrize(
    "make",
    [
        lambda: FACTS,
        lambda: iter(FACTS),
        lambda: np.array(FACTS),
        lambda: [dict(zip(COLUMNS, fact, strict=True)) for fact in FACTS],
        lambda: pl.DataFrame(COLUMNS).select("Object", "Subject", "Predicate"),
        lambda: pl.LazyFrame(FACTS, orient="row"),
        lambda: pd.DataFrame(COLUMNS),
        lambda: pd.DataFrame(COLUMNS).astype("category").set_index("Subject"),
        lambda: pd.DataFrame(FACTS),
    ],
)
def test_sources_in_memory(make):
    assert read_facts(make()) == FACTS


def test_numbers_in_frames_keep_their_spelling():
    frame = pd.DataFrame({"head": [1, 2], "relation": "r", "tail": [3.0, 4.5]})
    assert read_facts(frame) == [("1", "r", "3"), ("2", "r", "4.5")]
    with pytest.raises(CogKRError, match="row 2"):
        read(frame.assign(tail=[3.0, None]))


def test_bad_sources_in_memory():
    with pytest.raises(CogKRError, match="item 2"):
        read([("a", "r", "b"), ("a", "r")])
    with pytest.raises(CogKRError, match="cannot read facts from int"):
        read(3)
    with pytest.raises(CogKRError, match="unknown reading option 'colums'"):
        read(FACTS, colums="1,2,3")


def test_order_of_rows_and_sources_does_not_matter():
    one, other = read(FACTS, [("a", "r", "b")]), read([("a", "r", "b")], read(FACTS[::-1]))
    assert one.catalog.entities == other.catalog.entities == ["007", "7", "NA", "a", "b"]
    assert one.train.tolist() == other.train.tolist() == [[0, 0, 2], [2, 1, 1], [3, 2, 4]]


def test_large_batches_are_numbered_like_small_ones(monkeypatch):
    monkeypatch.setattr(vocabulary, "_CACHE_FROM", 1)
    monkeypatch.setattr(vocabulary, "_CACHE_SLOTS", 8)
    facts = [(f"e{i % 50}", f"r{i % 3}", f"e{i * 7 % 31}") for i in range(200)]
    assert facts_of(read(facts[:120], facts[120:])) == set(facts)


def test_networkx():
    graph = nx.MultiDiGraph()
    graph.add_node(1, name="Ann", type="Person")
    graph.add_edges_from([(1, 2, "knows", {}), (1, 2, "likes", {})])
    dataset = read(graph)
    assert facts_of(dataset) == {("1", "knows", "2"), ("1", "likes", "2")}
    assert (dataset.catalog.labels, dataset.catalog.types) == ({"1": "Ann"}, {"1": ["Person"]})
    assert facts_of(read(nx.Graph([("a", "b", {"label": "near"})]))) == {("a", "near", "b"), ("b", "near", "a")}
    assert read_facts(nx.DiGraph([("a", "b")]), columns="head,=cites,tail") == [("a", "cites", "b")]


def test_parquet_and_json(put, tmp_path):
    pl.DataFrame(COLUMNS).write_parquet(tmp_path / "facts[1].parquet")
    assert read_facts(tmp_path / "facts[1].parquet") == FACTS
    assert read_facts(put("a.json", json.dumps(FACTS, indent=1))) == FACTS
    assert read_facts(put("a.jsonl", '{"tail": 1.50, "head": 1e3, "relation": "r"}\n')) == [("1e3", "r", "1.50")]
    with pytest.raises(CogKRError, match="line 2: not valid JSON"):
        read(put("b.jsonl", '["a", "r", "b"]\n["a", oops]\n'))
    with pytest.raises(CogKRError, match="as Parquet"):
        read(put("b.parquet", "a,r,b\n"))


def test_workbook_with_title_notes_and_nodes(tmp_path):
    path = tmp_path / "graph.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Exported in spring")
        edges, nodes = book.add_worksheet("Edges"), book.add_worksheet("Nodes")
        edges.write(0, 1, "Who supplies whom")
        for row, cells in enumerate(
            [("From", "Relation", "To"), (12, "supplies", "007"), ("NA", "supplies", "null")], 2
        ):
            edges.write_row(row, 1, cells)
        nodes.write_row(0, 0, ("ID", "Name"))
        nodes.write_row(1, 0, (12, "Mill"))
    dataset = read(path)
    assert facts_of(dataset) == {("12", "supplies", "007"), ("NA", "supplies", "null")}
    assert dataset.catalog.labels == {"12": "Mill"}
    assert read(path, sheet="Edges").catalog.labels == {}


def test_oversized_workbooks_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(20_000, 16_000, "b")
    with pytest.raises(CogKRError, match="past the limit"):
        read(tmp_path / "far.xlsx")
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(8 << 20))
    with pytest.raises(CogKRError, match="expands more than"):
        read(tmp_path / "bomb.xlsx")


TURTLE = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:a :p :b, [ :p :b ] ; a :City ; rdfs:label "Aken"@nl, "Aachen . Nord"@en ; rdfs:comment "A city" ; :size 5 .
:p rdfs:label "near" .
"""


def test_rdf(put):
    dataset = read(put("graph.ttl", TURTLE))
    a, p, b = (f"http://example.org/{name}" for name in "apb")
    assert facts_of(dataset) == {(a, p, b), (a, p, "_:anonymous1"), ("_:anonymous1", p, b)}
    catalog = dataset.catalog
    assert (catalog.labels, catalog.descriptions) == ({a: "Aachen . Nord"}, {a: "A city"})
    assert (catalog.types, catalog.relation_labels) == ({a: ["http://example.org/City"]}, {p: "near"})
    assert dataset.notes == ("literals set aside: 2",)
    assert read_facts(put("graph.nq", f"<{a}> <{p}> <{b}> <{b}> .\n")) == [(a, p, b)]
    with pytest.raises(CogKRError, match=r"graph\.nt, line 2"):
        read(put("graph.nt", f"<{a}> <{p}> <{b}> .\n<{a}> oops .\n"))


def test_rdf_xml_and_its_entities(put):
    def document(entities):
        return f"""<!DOCTYPE RDF [{entities}]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:x="urn:x:">
        <rdf:Description rdf:about="&e0;a"><x:p rdf:resource="&e0;b"/></rdf:Description></rdf:RDF>"""

    base = '<!ENTITY e0 "urn:x:">'
    assert read_facts(put("graph.rdf", document(base))) == [("urn:x:a", "urn:x:p", "urn:x:b")]
    nested = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(4))
    with pytest.raises(CogKRError, match="XML entity"):
        read(put("graph.rdf", document(base + nested)))


def test_a_missing_extra_names_its_install_command(put, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoxigraph", None)
    with pytest.raises(CogKRError, match=r"pip install 'cogkr\[rdf\]'"):
        read(put("graph.ttl", TURTLE))


def test_neo4j_ids_belong_to_their_spaces(put, tmp_path):
    put("people.csv", "pid:ID(Person),name,:LABEL\n1,Ann,Person;Author\n2,Bob,Person\n")
    put("books.csv", ":ID(Book),title:string\n1,Tides\n")
    put("wrote.csv", ":START_ID(Person),:END_ID(Book),:TYPE,type\n1,1,WROTE,x\n2,1,READ,y\n")
    dataset = read(tmp_path)
    assert facts_of(dataset) == {("Person:1", "WROTE", "Book:1"), ("2", "READ", "Book:1")}
    assert dataset.catalog.labels == {"Person:1": "Ann", "2": "Bob", "Book:1": "Tides"}
    assert dataset.catalog.types["Person:1"] == ["Author", "Person"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.csv", "_id,_labels,id,name,_start,_end,_type\n4,:A:B,x,Ann,,,\n5,,y,Rome,,,\n,,,,4,5,IN\n"),
        (
            "all.json",
            '{"type":"node","id":"4","labels":["A","B"],"properties":{"name":"Ann"}}\n'
            '{"type":"node","id":"5","properties":{"name":"Rome"}}\n'
            '{"id":"0","type":"relationship","label":"IN","start":{"id":"4"},"end":{"id":"5"}}\n',
        ),
    ],
)
def test_apoc(put, name, text):
    dataset = read(put(name, text))
    assert facts_of(dataset) == {("4", "IN", "5")}
    assert (dataset.catalog.labels, dataset.catalog.types) == ({"4": "Ann", "5": "Rome"}, {"4": ["A", "B"]})


def test_kgx_with_a_negated_edge(put):
    nodes = put("n.tsv", "id\tcategory\tname\nG:1\tbiolink:Gene|biolink:Thing\tone\n")
    edges = put(
        "e.tsv",
        "subject\tobject\tpredicate\trelation\tnegated\nG:1\tD:1\tcauses\tRO:1\t\nG:1\tD:2\tcauses\tRO:1\tTRUE\n",
    )
    dataset = read([nodes, edges])
    assert facts_of(dataset) == {("G:1", "causes", "D:1")}
    assert named(dataset, dataset.false_facts["train"]) == [("G:1", "causes", "D:2")]
    assert dataset.catalog.types == {"G:1": ["biolink:Gene", "biolink:Thing"]}


def test_primekg_ids_repeat_across_types(put):
    dataset = read(put("kg.csv", "relation,x_id,x_type,x_name,y_id,y_type,y_name\nlinked,1,gene,G,1,disease,D\n"))
    assert dataset.catalog.labels == {"gene:1": "G", "disease:1": "D"}
