import contextlib

import numpy as np
import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogkr
from cogkr.graph import Catalog
from cogkr.tasks import complete
from cogkr.tasks.pattern import Branch, parse
from tests import toy

WRONG = [("h60", "located in", "t3"), ("h61", "located in", "l19"), ("h62", "stands in", "h5")]


@pytest.fixture(scope="module")
def model(planted):
    return cogkr.train(planted, steps=120)


def test_complete_finds_the_held_out_facts_with_the_probabilities_that_score_gives(model):
    splits = toy.planted_splits()
    found = model.complete(50)
    assert len({tuple(row.fact) for row in found} & {*splits["valid"], *splits["test"]}) >= 45
    probabilities = [row.probability for row in found]
    assert probabilities == sorted(probabilities, reverse=True)
    assert probabilities == pytest.approx([row.probability for row in model.score([row.fact for row in found])], 1e-3)


def test_a_shorter_list_starts_a_longer_one_and_no_stored_fact_is_in_it(model, monkeypatch):
    monkeypatch.setattr(complete, "_CHUNK", 8)
    long = model.complete(1000)
    assert model.complete(10) == long[:10]
    assert not {tuple(row.fact) for row in long} & set(toy.planted_splits()["train"])
    assert {row.fact[1] for row in model.complete(20, relations="part of")} <= {"part of"}


def test_mirrors_are_listed_only_on_request():
    pairs = [(f"a{i}", "meets", f"b{i}") for i in range(60)]
    mirrors = [fact[::-1] for fact in pairs]
    model = cogkr.train(pairs + mirrors[10:], steps=60)
    assert {tuple(row.fact) for row in model.complete(10, mirrors=True)} == set(mirrors[:10])
    listed = {tuple(row.fact) for row in model.complete(200)}
    assert len(listed) == 200 and not listed & {*mirrors, *(fact[::-1] for fact in listed)}


def test_a_stopped_completion_resumes_to_the_same_result(model, monkeypatch, tmp_path):
    monkeypatch.setattr(complete, "_CHUNK", 8)
    journal, counts = tmp_path / "run.resume", []

    def stop(done, _):
        if done == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.complete(30, journal=journal, on_progress=stop)
    with pytest.raises(cogkr.CogKRError, match="other flags"):
        model.complete(31, journal=journal, resume=True)
    resumed = model.complete(30, journal=journal, resume=True, on_progress=lambda done, _: counts.append(done))
    assert (resumed, counts[0], journal.exists()) == (model.complete(30), 24, False)


def test_a_journal_never_replaces_another_file(model, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(cogkr.CogKRError, match="in the way"):
        model.complete(journal=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_audit_finds_facts_that_were_wrong_in_training_and_its_list_feeds_back(tmp_path):
    true = [fact for facts in toy.planted_splits().values() for fact in facts]
    (replaced,) = (fact for fact in true if fact[:2] == ("h70", "located in"))
    swapped = ("h70", "located in", "l0" if replaced[2] != "l0" else "l1")
    facts = [fact for fact in true if fact != replaced] + WRONG + [swapped]
    suspects = cogkr.train(facts, steps=200).audit(8)
    rows = {tuple(row.fact): row for row in suspects}
    assert rows.keys() >= {*WRONG, swapped}
    assert [rows[fact].conflict for fact in (*WRONG, swapped)] == ["type", "cardinality", "type", "better answer"]
    assert tuple(rows[swapped].suggestion) == replaced
    suspects.save(tmp_path / "rejected.csv")
    assert len(cogkr.read(facts, false_facts=tmp_path / "rejected.csv").train) == len(facts) - 8


def test_a_query_marks_the_hop_that_was_inferred(model):
    house, _, land = toy.planted_splits()["test"][0]
    answers = model.query(f'{house} "located in" ?land . ?town "part of" ?land', k=2)
    assert {(row.proven, *map(tuple, row.inferred)) for row in answers} == {(False, (house, "located in", land))}
    assert [row.stored_facts for row in answers] == [[[row.id, "part of", land]] for row in answers]
    assert answers[0].probability == pytest.approx(model.score([(house, "located in", land)])[0].probability)


@pytest.fixture(scope="module")
def random_world():
    rng = np.random.default_rng(0)
    facts = [(f"urn:e{h}", f"urn:r{r % 2}", f"urn:e{t}") for h, r, t in rng.integers(12, size=(70, 3))]
    store = pyoxigraph.Store()
    store.extend(pyoxigraph.Quad(*map(pyoxigraph.NamedNode, fact)) for fact in facts)
    return cogkr.train(facts, model="rules", steps=3), store


@st.composite
def patterns(draw):
    triples = []

    def constrain(variable, depth):
        for branch in range(draw(st.integers(1, 2))):
            other = f"{variable}{branch}" if depth and draw(st.booleans()) else f"<urn:e{draw(st.integers(0, 11))}>"
            ends = draw(st.permutations([variable, other]))
            triples.append(f"{ends[0]} <urn:r{draw(st.integers(0, 1))}> {ends[1]}")
            if other.startswith("?"):
                constrain(other, depth - 1)

    constrain("?x", 2)
    return f"SELECT DISTINCT ?x WHERE {{ {' . '.join(draw(st.permutations(triples)))} }}"


@given(patterns())
def test_proven_answers_come_first_and_are_those_of_a_sparql_engine(random_world, pattern):
    model, store = random_world
    answers, expected = model.query(pattern, k=100), {row["x"].value for row in store.query(pattern)}
    assert {row.id for row in answers[: len(expected)]} == {row.id for row in answers if row.proven} == expected
    assert all(row.proven == (row.probability == 1) == (not row.inferred) for row in answers)


NAMES = Catalog(["a", "St. Ives", "v1.2"], ["r", 'says "hi"'])


def test_names_may_hold_dots_spaces_and_quotes():
    tree = parse("""'St. Ives' r ?y. v1.2 "says \\"hi\\"" ?y . ?x r ?y .""", NAMES)
    assert tree == (Branch((Branch(1, 0), Branch(2, 2)), 1),)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "any variable"),
        ("a r", "not a head, a relation and a tail"),
        ('a "r ?x', "quote"),
        ("a ?r ?x", "must be named"),
        ("?y r ?x", "named entity"),
        ("a r ?x . ?x r ?y . ?y r ?x", "cycle"),
        ("a r ?x . a r ?y", "not connected"),
        ("SELECT ?x ?y WHERE { a r ?x }", "exactly one"),
        ("SELECT ?z WHERE { a r ?x }", r"\?z"),
        ("b r ?x", "unknown entity 'b'"),
        (" . ".join(["a r ?x"] * 17), "limit"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(cogkr.CogKRError, match=cause):
        parse(pattern, NAMES)


@given(st.lists(st.sampled_from(["a", "r", "?x", "?y", ".", "{", "}", '"', "\\", "SELECT", "<", "?"]), max_size=9))
def test_any_text_parses_or_is_refused_cleanly(words):
    with contextlib.suppress(cogkr.CogKRError):
        assert parse(" ".join(words), NAMES)


def test_the_commands_print_and_write(command, model, tmp_path):
    model.save(path := tmp_path / "model.cogkr")
    missing = command("complete", path, "-k", 3, "--explain", "-o", tmp_path / "new.csv", "--json").json()["facts"]
    assert cogkr.data.read_facts(tmp_path / "new.csv") == [tuple(row["fact"]) for row in missing]
    assert command("audit", path, "-k", 1, "--json").json()["facts"][0].keys() >= {"fact", "probability", "suggestion"}
    assert "t0 part of l0" in command("query", path, 't0 "part of" ?x').out
    assert command("query", path, "t0 ?x").status == 2


def test_an_embedding_method_audits_with_copies_that_never_saw_the_fact():
    rng, wrong = np.random.default_rng(0), ("p0", "knows", "p1")
    pairs = [(a, b) for a in range(72) for b in range(72) if a != b and a % 6 == b % 6 and rng.random() < 0.7]
    facts = [(f"p{a}", "knows", f"p{b}") for a, b in pairs]
    model = cogkr.train([*facts, wrong], model="transe", steps=200, settings={"width": 32, "batch_size": 256})
    assert model.audit(1)[0].fact == list(wrong)
