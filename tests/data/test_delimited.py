import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogkr.data import limits, read, read_facts, read_names, streams
from cogkr.errors import CogKRError
from tests.data.support import facts_of, named, quick

FACTS = [("Käse AG", "sells to", "007"), ("007", "based in", "Köln"), ("NA", "sells to", "7.0")]


@quick
@given(
    separator=st.sampled_from("\t,;|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    header=st.sampled_from(
        [("head", "relation", "tail"), ("SUBJECT", "Predicate", "Object ID"), ("from", "type", "to")]
    ),
    order=st.permutations(range(3)),
    cell=st.sampled_from(["{}", '"{}"', " {} "]),
    top=st.sampled_from([[], ["Export"], ["Export, week 3", ""], ["# by script"]]),
    gaps=st.booleans(),
    margin=st.booleans(),
    pack=st.sampled_from([("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)]),
)
def test_every_way_of_saving_gives_the_same_facts(
    put, separator, line_end, encoding, header, order, cell, top, gaps, margin, pack
):
    lines = list(top)
    for row in [header, *FACTS]:
        lines.append(
            separator * margin + separator.join(cell.format(row[place]) for place in order) + separator * margin
        )
        lines += ["", separator * 2] * gaps
    path = put("facts.csv" + pack[0], pack[1](line_end.join(lines).encode(encoding)))
    assert read_facts(path) == FACTS


@pytest.mark.parametrize(
    "rows",
    [
        [("x", "r", "y")],
        [("e1", "r", "e2"), ("e3", "q", "e4")],
        [("s", "p", "o"), ("a", "b", "c")],
        [("head", "part_of", "body"), ("tail", "attached_to", "cat")],
        [("head", "opposite_of", "tail"), ("up", "above", "down")],
        [("start", "type", "end"), ("begin", "type", "stop")],
        [("ann", "relation", "bob"), ("bob", "knows", "cy"), ("cy", "knows", "di")],
        [("#tag", "names", "topic"), ("a", "r", "b")],
        [("id", "name", "thing"), ("key", "name", "other")],
        [("a", "r", "b"), ("subject", "predicate", "object")],
        [("a,b,c", "r", "d;e;f"), ("g,h,i", "r", "j;k;l")],
        [('"Slim', "knows", "bo"), ("cy", "owns", 'disk 5"')],
        [("bo", "knows", '"Slim'), ('disk 5"', "fits", "drive")],
        [('"Slim', "owns", 'disk 5"'), ("a", "r", "b")],
        [("null", "r", "nan"), ("N/A", "r", "1e3")],
    ],
)
def test_a_headerless_tsv_is_read_as_it_is(put, rows):
    assert read_facts(put("facts.tsv", "".join("\t".join(row) + "\n" for row in rows))) == rows


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"Rome, GA",in,"the ""South"""\n', {}, [("Rome, GA", "in", 'the "South"')]),
        ('head,relation,tail\n"two\nlines",r,b\n', {}, [("two\nlines", "r", "b")]),
        ('"Slim,knows,bo\ncy,owns,disk 5"\n', {}, [('"Slim', "knows", "bo"), ("cy", "owns", 'disk 5"')]),
        (",head,relation,tail\n0,a,r,b\n", {}, [("a", "r", "b")]),
        ("sep=;\nhead;relation;tail\na,1;r;b,2\n", {}, [("a,1", "r", "b,2")]),
        ("head,relation,tail\na,r,b\nhead,relation,tail\n# more\nb,r,c\n", {}, [("a", "r", "b"), ("b", "r", "c")]),
        ("head,relation,tail\na,relation,b\n", {}, [("a", "relation", "b")]),
        ("source,head,relation,tail\nweb,a,r,b\n", {}, [("a", "r", "b")]),
        ("h\tr\tt\nann\tknows\tbob\n", {}, [("ann", "knows", "bob")]),
        ("drug,relation,disease\na,r,b\nc,r,d\n", {}, [("a", "r", "b"), ("c", "r", "d")]),
        ("ann knows bob\nbob  knows cy\n", {}, [("ann", "knows", "bob"), ("bob", "knows", "cy")]),
        ("# made by script\na\tr\tb\n", {}, [("a", "r", "b")]),
        ("drug,gene,effect\na,b,binds\n", {"columns": "Drug,Effect,Gene"}, [("a", "binds", "b")]),
        ("a,b,r,0.5\n", {"columns": [1, 3, 2]}, [("a", "r", "b")]),
        ("source,target\na,b\n", {"columns": "source,=cites,target"}, [("a", "cites", "b")]),
        ("drug,effect,gene\na,r,b\n", {"header": True}, [("a", "r", "b")]),
        ("head,relation,tail\n", {"header": False}, [("head", "relation", "tail")]),
        ("a~r~b\n", {"separator": "~"}, [("a", "r", "b")]),
        ("Łódź,w,Polska\n".encode("cp1250"), {"encoding": "cp1250"}, [("Łódź", "w", "Polska")]),
    ],
)
def test_examples(put, text, options, expected):
    assert read_facts(put("facts.txt", text), **options) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tr\tb\n\nc\tr\n", "facts.csv, line 3: expected a head"),
        ("lonely\na\tr\tb\n", "line 1"),
        ("a,r,b\nc,r,d,e\n", "line 2: expected 3 columns"),
        ('head,relation,tail\n"a\nb",r,c\n,r,d\n', "line 4"),
        ("", "no facts in"),
        ("head,relation,tail\n", "no facts in"),
        ("a,r,b,0.5\n", "--columns"),
        ("source,target\na,b\n", "source,=NAME,target"),
        ("source,target,type,label\na,b,Directed,knows\n", "which of .* is the relation"),
        ("head,relation,tail,tail\na,r,b,c\n", "more than one column"),
        ("drug,effect,gene\na,r,b\nc,r,d\n", "--header"),
        ("name,city,employer,team\nann,Oslo,Acme,red\n", "--wide"),
        ("id,name,city\n1,ann,Oslo\n", "--wide"),
        ("a,b;r;c,d\n", "--separator"),
        ("subject,predicate,object,negated\na,r,b,perhaps\n", "line 2: expected true or false"),
        (b"\x89PNG\0\0\0\r", "not text|--encoding"),
    ],
)
def test_refusals_name_the_cause(put, content, message):
    with pytest.raises(CogKRError, match=message):
        read(put("facts.csv", content))


def test_rows_and_line_numbers_carry_across_blocks(put, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK", 64)
    rows = [(f"name\n{i}", "r", f"é{i}") for i in range(30)]
    text = "head,relation,tail\n" + "".join(f'"{head}",r,{tail}\n' for head, _, tail in rows)
    assert read_facts(put("facts.csv", text)) == rows
    with pytest.raises(CogKRError, match="line 62"):
        read(put("facts.csv", text + "a,r\n"))


def test_what_is_merged_or_changed_is_noted(put):
    dataset = read(put("facts.tsv", "a\tr\tb\na \tr\tb\nb\tr\tcafe\u0301\nb\tr\tcaf\u00e9\n"))
    assert facts_of(dataset) == {("a", "r", "b"), ("b", "r", "caf\u00e9")}
    assert set(dataset.notes) == {
        "cells trimmed of surrounding spaces: 1",
        "ids merged because they differ only in how accents are encoded: 1",
        "repeated facts merged: 2",
    }


def test_columns_that_mark_facts(put):
    path = put("facts.csv", "head,relation,tail,label,split\na,r,b,1,train\na,r,c,0,test\nb,r,c,1,dev\nc,r,a,1,train\n")
    dataset = read(path)
    assert facts_of(dataset, "train") == {("a", "r", "b"), ("c", "r", "a")}
    assert facts_of(dataset, "valid") == {("b", "r", "c")}
    assert named(dataset, dataset.false_facts["test"]) == [("a", "r", "c")]
    assert [fact[2] for fact in read_facts(path)] == ["b", "c", "c", "a"]


def test_wide_table_with_label_columns(put):
    text = "item,itemLabel,country,countryLabel,river\nQ1,Bonn,Q9,Germany,Rhine\nQ2,Ulm,Q9,Germany,\n"
    dataset = read(put("query.csv", text), wide=True)
    assert facts_of(dataset) == {("Q1", "country", "Q9"), ("Q2", "country", "Q9"), ("Q1", "river", "Rhine")}
    assert dataset.catalog.labels == {"Q1": "Bonn", "Q2": "Ulm", "Q9": "Germany"}


def test_limits(put, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 1 << 16)
    with pytest.raises(CogKRError, match="expands more than"):
        read(put("bomb.tsv.gz", gzip.compress(b"\n" * (1 << 21))))
    with pytest.raises(CogKRError, match="cannot read"):
        read(put("cut.tsv.gz", gzip.compress(b"a\tr\tb\n" * 99)[:-12]))
    with pytest.raises(CogKRError, match="10,000 columns"):
        read(put("wide.tsv", "a\t" * 20_000))
    monkeypatch.setattr(streams, "_BLOCK", 64)
    monkeypatch.setattr(limits, "MAX_LINE", 100)
    with pytest.raises(CogKRError, match="line past the limit"):
        read(put("long.tsv", "a" * 1_000))


def test_read_names(put):
    assert read_names(put("names.txt", "\ufeffRome, GA\r\n\r\n007\r\n")) == ["Rome, GA", "007"]
