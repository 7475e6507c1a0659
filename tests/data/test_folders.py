import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from cogkr.data import benchmarks, inspect, read, read_pairs
from cogkr.errors import CogKRError
from tests.data.support import facts_of, named


def test_splits_and_side_files_are_found(put, tmp_path):
    put("corpus-train.txt", "a\tr\tb\n")
    put("corpus-dev.txt", "b\tr\tc\n")
    put("corpus-test.txt", "c\tr\ta\n")
    put("test_negatives.txt", "c\tr\tb\n")
    put("labels.tsv", "a\tAlpha, the first\nr\trelates\nzz\tUnused\n")
    put("types.csv", "id,type\na,letter\na,vowel\n")
    put("descriptions.tsv", "b\tsecond\n")
    put("everything.tsv", "c\tr\ta\n")
    put("README.txt", "Three small facts\n")
    dataset = read(tmp_path)
    assert [facts_of(dataset, split) for split in ("train", "valid", "test")] == [
        {("a", "r", "b")},
        {("b", "r", "c")},
        {("c", "r", "a")},
    ]
    assert named(dataset, dataset.false_facts["test"]) == [("c", "r", "b")]
    catalog = dataset.catalog
    assert (catalog.labels, catalog.relation_labels) == ({"a": "Alpha, the first"}, {"r": "relates"})
    assert (catalog.types, catalog.descriptions) == ({"a": ["letter", "vowel"]}, {"b": "second"})
    assert dataset.notes == (f"{tmp_path}: not read: everything.tsv", "ids with labels but in no fact, skipped: 1")


def test_side_files_by_flag_override_and_are_not_facts(put, tmp_path):
    put("facts.csv", "head,relation,tail,head_label\na,r,b,Old\nb,r,c,Bee\n")
    dataset = read(
        tmp_path, labels=put("mine.csv", "a,Young\n"), false_facts=put("no.tsv", "b\tr\tc\n"), types={"a": "T"}
    )
    assert facts_of(dataset) == {("a", "r", "b")}
    assert (dataset.catalog.labels, dataset.catalog.types) == ({"a": "Young", "b": "Bee"}, {"a": ["T"]})


def test_a_file_alone_is_facts_whatever_its_name(put):
    for name in ("test.tsv", "labels.tsv", "valid_negatives.txt"):
        assert facts_of(read(put(name, "a\tr\tb\n")), "train") == {("a", "r", "b")}


def test_missing_and_empty(tmp_path):
    with pytest.raises(CogKRError, match="has no data files"):
        read(tmp_path)
    with pytest.raises(CogKRError, match=r"no such file or folder; the benchmarks are .*wn18rr"):
        read("wn19")


def test_openke(put, tmp_path):
    put("entity2id.txt", "2\nNew York\t1\n007\t0\n")
    put("relation2id.txt", "1\nvisits\t0\n")
    put("train2id.txt", "1\n0 1 0\n")
    assert facts_of(read(tmp_path)) == {("007", "visits", "New York")}
    put("test2id.txt", "1\n0 2 0\n")
    with pytest.raises(CogKRError, match=r"test2id\.txt, line 2: a number is not in entity2id"):
        read(tmp_path)


def test_one_shot_task_files(put, tmp_path):
    put("path_graph", "a\tnear\tb\n")
    put("train_tasks.json", json.dumps({"p": [["a", "p", "c"]]}))
    put("test_tasks.json", json.dumps({"q": [["c", "q", "b"], ["a", "q", "b"]]}))
    put("rel2candidates.json", json.dumps({"q": ["d", "b"]}))
    put("e1rel_e2.json", json.dumps({"cq": ["b"]}))
    dataset = read(tmp_path)
    assert facts_of(dataset, "train") == {("a", "near", "b"), ("a", "p", "c")}
    assert named(dataset, dataset.tasks["test"]) == [("c", "q", "b"), ("a", "q", "b")]
    assert [dataset.catalog.entities[e] for e in dataset.candidates[dataset.catalog.relation("q")]] == ["b", "d"]


def test_support_and_eval_layout(put, tmp_path):
    files = {"train": "a\tr\tb\n", "test_support": "c\tq\tb\n", "test_eval": "a\tq\tb\n", "valid_eval": "b\tr\ta\n"}
    for name, text in (files | {"valid_support": "", "ent2id": "a\nb\nc\n"}).items():
        put(f"data/{name}.txt", text)
    dataset = read(tmp_path)
    assert facts_of(dataset, "train") == {("a", "r", "b"), ("c", "q", "b")}
    assert (facts_of(dataset, "valid"), facts_of(dataset, "test")) == ({("b", "r", "a")}, {("a", "q", "b")})
    assert {split: named(dataset, facts) for split, facts in dataset.tasks.items()} == {
        "test": [("c", "q", "b"), ("a", "q", "b")]
    }


def test_pairs(put):
    assert read_pairs(put("test.pairs", "thing$a,thing$b: +\nthing$a,_b,thing$c: -\na, d: +")) == [
        ("a", "b", True),
        ("a,_b", "c", False),
        ("a", "d", True),
    ]
    with pytest.raises(CogKRError, match="give its folder"):
        read(put("test.pairs", "thing$a,thing$b: +\n"))


def test_benchmarks_are_downloaded_checked_and_cached(put, tmp_path, monkeypatch):
    served = put("site/toy-1/train.txt", "a\tr\tb\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    entry = {"url": f"{url}/absent/", "files": {"train.txt": hashlib.sha256(served.read_bytes()).hexdigest()}}
    monkeypatch.setattr(benchmarks, "published", lambda: {"toy-1": entry})
    monkeypatch.setenv("COGKR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("COGKR_MIRROR", raising=False)
    try:
        with pytest.raises(CogKRError, match="cannot download"):
            read("toy-1")
        monkeypatch.setenv("COGKR_MIRROR", url)
        assert facts_of(read("toy-1")) == {("a", "r", "b")}
        served.write_text("x\tr\ty\n")
        assert facts_of(read("TOY1")) == {("a", "r", "b")}
        monkeypatch.setenv("COGKR_CACHE", str(tmp_path / "other"))
        with pytest.raises(CogKRError, match="checksum"):
            read("toy-1")
    finally:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("name", "entities", "facts"),
    [
        ("small/numeric-ids.tsv", 6, 3),
        ("small/null-like-names.csv", 5, 3),
        ("small/stray-quotes.tsv", 4, 2),
        ("small/quoted.csv", 4, 2),
        ("small/frame-index.csv", 3, 2),
        ("small/spaces-in-ids.sif", 3, 2),
        ("small/spreadsheet-export.csv", 3, 2),
        ("small/primekg.csv", 2, 2),
        ("small/negated-edges.tsv", 3, 1),
        ("small/apoc-export.csv", 2, 1),
        ("small/dots-and-labels.nt", 2, 1),
        ("kgx", 511, 531),
        ("neo4j", 3_400, 12_350),
    ],
)
def test_files_of_users(shared, name, entities, facts):
    summary = inspect(read(shared / "inputs" / name))
    assert (summary["entities"], summary["facts"]) == (entities, facts)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("wn18rr", [86_835, 3_034, 3_134]),
        ("fb15k-237", [272_115, 17_535, 20_466]),
        ("nell-995", [149_678, 543, 3_992]),
        ("wn18-openke", [141_442, 5_000, 5_000]),
        ("codex-s", [32_888, 1_827, 1_828]),
        ("umls-one", [5_449, 385, 300]),
        ("hetionet-subset", [469_350, 0, 0]),
    ],
)
def test_published_benchmarks(shared, name, sizes):
    dataset = read(shared / "data" / name)
    assert [len(dataset.train), len(dataset.valid), len(dataset.test)] == sizes
