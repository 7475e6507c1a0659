import csv
import errno
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogkr.cli import main
from cogkr.data import read, split, write, write_splits, write_table
from cogkr.data.files import atomic, check_writable
from cogkr.errors import CogKRError
from tests.data.support import facts_of, named, quick

PIECES = [
    *"ab7é中 \"',;|=+-@#\\`<>%\n\u2028\ufeff",
    "\\u0022",
    "head",
    "relation",
    "tail",
    "urn:cogkr:",
    "http://x/",
    "sep=",
]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


@pytest.mark.parametrize("ending", [".tsv", ".csv", ".json", ".jsonl", ".parquet", ".nt", ".ttl", ".cypher", ".csv.gz"])
@settings(quick, max_examples=50)
@given(facts=st.sets(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=4))
def test_a_graph_comes_back_unchanged(tmp_path, ending, facts):
    write(read(facts), tmp_path / f"graph{ending}")
    assert facts_of(read(tmp_path / f"graph{ending}")) == facts


@pytest.mark.parametrize(
    "facts",
    [
        {("a\tb", "r", '"c'), ('d"', "r", "e")},
        {("source", "predicate", "target"), ("z", "r", "y")},
        {("e1", "r", "e2")},
        {("a", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "b")},
    ],
)
@pytest.mark.parametrize("ending", [".tsv", ".csv", ".nt"])
def test_awkward_graphs_come_back(tmp_path, ending, facts):
    write(read(facts), tmp_path / f"graph{ending}")
    assert facts_of(read(tmp_path / f"graph{ending}")) == facts


def described():
    facts = [("a", "r", "b"), ("b", "r", "c")]
    return read(
        facts,
        labels={"a": '=Ann "A", Jr', "b": "Bo\tB"},
        types={"a": ["x", "y"]},
        descriptions={"c": "two\nlines"},
        false_facts=[("c", "r", "a")],
    )


def texts(dataset):
    return dataset.catalog.labels, dataset.catalog.types, dataset.catalog.descriptions


@pytest.mark.parametrize("ending", [".csv", ".json", ".jsonl", ".parquet", ".nt", ".cypher"])
def test_labels_types_and_descriptions_come_back(tmp_path, ending):
    write(described(), tmp_path / f"graph{ending}")
    assert texts(read(tmp_path / f"graph{ending}")) == texts(described())


def test_a_split_folder_comes_back(tmp_path):
    write_splits(split(described()), tmp_path / "new" / "out")
    back = read(tmp_path / "new" / "out")
    assert (facts_of(back), texts(back)) == (facts_of(described()), texts(described()))
    assert named(back, back.false_facts["train"]) == [("c", "r", "a")]


def test_tsv_is_three_plain_columns(tmp_path):
    write(read([('"Slim', "owns", 'disk 5"'), ("e1", "r", "-3")]), tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == '"Slim\towns\tdisk 5"\ne1\tr\t-3\n'


def test_names_never_become_formulas(tmp_path):
    names = ["=1+1", "+x", "-x", "@x", " =x", "x;=y"]
    write_table({"id": names, "probability": [-0.5] * 6, "facts": [[["a", "r", "b"]]] * 6}, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows] == ["'=1+1", "'+x", "'-x", "'@x", "' =x", "x;=y"]
    assert (rows[0]["probability"], json.loads(rows[0]["facts"])) == ("-0.5", [["a", "r", "b"]])


def test_names_never_become_cypher(tmp_path):
    name = '"}) DETACH DELETE n //`\\u0060\n'
    write_table({"head": [name], "relation": [name], "tail": ["b"], "probability": [0.5]}, tmp_path / "out.cypher")
    statement = (tmp_path / "out.cypher").read_text().splitlines()[1]
    assert re.sub(r'`[^`\\]*`|"(?:[^"\\]|\\.)*"', "?", statement) == (
        "MERGE (h:Entity {id: ?}) MERGE (t:Entity {id: ?}) MERGE (h)-[r:? {id: ?}]->(t) SET r.? = 0.5;"
    )


def test_outputs_that_are_refused(put, tmp_path):
    source = put("train.tsv", "a\tr\tb\n")
    (tmp_path / "link.tsv").symlink_to(source)
    for attempt, message in [
        (lambda: write(read(source), tmp_path / "link.tsv"), "also an input"),
        (lambda: write_splits(read(source), tmp_path), "also an input"),
        (lambda: write_splits(read(source), put("old/test.txt", "x").parent), "test.txt there"),
        (lambda: write(read(source), tmp_path / "out.docx"), "ending must be"),
        (lambda: write(read([("a\rb", "r", "c")]), tmp_path / "out.csv"), "write .jsonl"),
        (lambda: write_table({"id": ["a"]}, tmp_path / "out.nt"), "ending must be"),
        (lambda: check_writable(tmp_path / "absent" / "out.tsv"), "does not exist"),
        (lambda: check_writable(tmp_path), "is a folder"),
    ]:
        with pytest.raises(CogKRError, match=message):
            attempt()
    assert source.read_text() == "a\tr\tb\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.tsv", "old", "train.tsv"]


def test_atomic_keeps_the_old_file_and_its_permissions(put, tmp_path):
    path = put("out.txt", "old")
    usual = path.stat().st_mode
    path.chmod(0o640)
    with pytest.raises(CogKRError, match="No space left"), atomic(path) as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    for target in (path, tmp_path / "new.txt"):
        with atomic(target) as temporary:
            temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)
    assert (tmp_path / "new.txt").stat().st_mode == usual


def test_commands(put, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    rows = "".join(f"n{a},n{b},links\n" for a in range(10) for b in range(a))
    data = (put("facts.csv", "left,right,how\n" + rows), "--columns", "left,how,right")
    assert json.loads(run("inspect", *data, "--json")[1])["facts"] == 45
    assert re.search(r"links +45 +9 +9 +many-to-many", run("inspect", *data)[1])
    assert json.loads(run("split", *data, "-o", tmp_path / "out", "--test", "5", "--json")[1])["test"] == 5
    assert run("convert", tmp_path / "out", "-o", tmp_path / "all.tsv")[0] == 0
    assert (tmp_path / "all.tsv").read_text().splitlines()[0] == "n1\tlinks\tn0"
    code, _, error = run("convert", *data, "-o", data[0])
    assert (code, "also an input" in error) == (2, True)
