import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogkr.core.explanation import Rule
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.models.rules.syntax import format_rule, read_rules, write_rules

CATALOG = Catalog(
    ["paris", "X", "Washington,_D.C.", "Mercury_(planet)"],
    ["born", "lives", "near(by)"],
    labels={"paris": "City of Paris"},
    relation_labels={"born": "was_born_in"},
)
AWKWARD = st.sampled_from(["X", "a, b", "f(x)", '"', " <= ", "<=", "?A", "me_myself_i", "a\tb", "a\nb", "\\", ""])
NAMES = st.lists(AWKWARD | st.text(max_size=5), min_size=3, max_size=3, unique=True)
TERMS = st.integers(0, 2) | st.sampled_from(["X", "Y", "A", "long name", "x"])
ATOMS = st.tuples(st.integers(0, 2), TERMS, TERMS)
RULES = st.builds(Rule, ATOMS, st.lists(ATOMS, max_size=3).map(tuple), st.just(2), st.just(7), st.floats(0, 1))


def test_text_by_id_and_by_label():
    rule = Rule((0, "X", 0), ((1, "X", "A"), (2, 1, "A")), 2, 4, 0.25)
    assert format_rule(rule, CATALOG) == 'born(X,paris) <= lives(X,A), "near(by)"("X",A)'
    assert format_rule(rule, CATALOG, labels=True).startswith('was_born_in(X,"City of Paris") <= ')


def test_written_line(tmp_path):
    write_rules([Rule((0, "X", "Y"), ((1, "Y", "X"),), 2, 4, 0.25)], CATALOG, tmp_path / "rules")
    assert (tmp_path / "rules").read_text() == "4\t2\t0.25\tborn(X,Y) <= lives(Y,X)\n"


@settings(max_examples=100, deadline=None, derandomize=True)
@given(NAMES, NAMES, st.lists(RULES, max_size=3))
def test_any_names_round_trip(tmp_path_factory, entities, relations, rules):
    path, catalog = tmp_path_factory.getbasetemp() / "round-trip", Catalog(entities, relations)
    write_rules(rules, catalog, path)
    assert read_rules(path, catalog) == rules


def test_reads_what_anyburl_writes(tmp_path):
    (tmp_path / "rules").write_text(
        "9\t3\t0.33\tborn(X,Washington,_D.C.) <= near(by)(X,Mercury_(planet)), lives(X,A)\r\n\n"
        "9\t3\t1.0E-4\tborn(X,paris) <= \n"
        "9\t3\t0.33\tlives(X,me_myself_i) <= born(X,A)\n"
    )
    assert [(rule.head, rule.body) for rule in read_rules(tmp_path / "rules", CATALOG)] == [
        ((0, "X", 2), ((2, "X", 3), (1, "X", "A"))),
        ((0, "X", 0), ()),
        ((1, "X", "X"), ((0, "X", "A"),)),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"born(X,Y) <= lives(X,Y)", "separated by tabs"),
        (b"2\t3\t0.5\tborn(X,Y) <= lives(X,Y)", "support must"),
        (b"3\t2\tnan\tborn(X,Y) <= lives(X,Y)", "confidence between"),
        (b"3\t2\t0.5\tborn(X,Y)", "expected '<='"),
        (b"3\t2\t0.5\tborn(X,Y) <= lives(X,Y", "expected an atom"),
        (b"3\t2\t0.5\tborn(X,Y) <= died(X,Y)", "unknown relation 'died'"),
        (b"3\t2\t0.5\tborn(X,rome) <= lives(X,A)", "unknown entity 'rome'"),
        (b"3\t2\t0.5\tborn(X,\xff) <=", "decode"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "bad.txt").write_bytes(b"3\t2\t0.5\tborn(X,Y) <= lives(X,Y)\n" + line)
    with pytest.raises(CogKRError, match=rf"bad\.txt, line 2: .*{cause}"):
        read_rules(tmp_path / "bad.txt", CATALOG)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CogKRError, match=r"cannot read .*absent"):
        read_rules(tmp_path / "absent", CATALOG)


def test_imports_no_torch():
    code = "import sys, cogkr.models.rules.syntax; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
