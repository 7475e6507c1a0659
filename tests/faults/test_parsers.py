"""Any text gives a result or a CogKRError. Mostly it is a valid one with a few slips, which gets furthest."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cogkr import CogKRError
from cogkr.graph import Catalog
from cogkr.models.rules.model import Rules
from cogkr.models.rules.syntax import read_rules, write_rules
from cogkr.tasks import pattern

CATALOG = Catalog(["a", "b", "X", "W,_D.C.", "f(x)", "two words"], ["r", "s", "lies on"], {"a": "Twin", "b": "Twin"})
RULES = [
    '9\t4\t0.5\tr(X,Y) <= s(X,A), "lies on"(Y,A)',
    "9\t4\t0.5\tr(X,W,_D.C.) <= s(X,f(x))",
    '9\t4\t1e-3\ts("X",Y) <= r(?"one",Y)',
    "0\t0\t1\tr(me_myself_i,X) <= ",
]
PATTERNS = [
    'a r ?y . ?x "lies on" ?y',
    "SELECT ?x WHERE { ?x <s> 'two words' . ?y r ?x . ?y s b . }",
    "Twin r ?x . f(x) s ?x",
]
PIECES = [*"()\"'\\,.?<>{}= \t\n\r\0-XYAabrs09é\ufeff\u2028", "<=", "\\u", "\\ud800", "nan", "1e999", "?x", " . ", "r("]
LONG = [piece * 3000 for piece in ("(", ",", "(,", "9", "[", '"', "\\", " ", "?x r ?x . ", ", r(X,A)")] + ["9" * 30]


@st.composite
def slipped(draw, texts):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(text)))
        piece = draw(st.sampled_from(PIECES) | st.sampled_from(["", *LONG, *texts]) | st.text(max_size=3))
        text = text[:start] + piece + text[start + draw(st.integers(0, 4)) :]
    return text


@pytest.fixture(scope="module")
def rule_file(tmp_path_factory):
    return tmp_path_factory.mktemp("rules") / "rules"


@given(content=slipped(RULES).map(str.encode) | st.binary(max_size=20))
@example(content=b"9" * 400 + b"\t4\t0.5\tr(X,a) <=")
@example(content=b"9\t4\t0.5\t" + b"(," * 2000 + b") <=")
@example(content=b"9\t4\t0.5\tr" + b"(," * 100_000 + b") <=")
@example(content=b"9\t4\t0.5\tr(X,Y) <= " + b"r(X,A), " * 200_000)
def test_a_rule_file_is_refused_or_makes_a_model_that_writes_it_back(rule_file, content):
    rule_file.write_bytes(content)
    try:
        rules = Rules.from_rules(read_rules(rule_file, CATALOG), 6, 3).rules()
    except CogKRError as error:
        assert "damaged" not in str(error)
        return
    write_rules(rules, CATALOG, rule_file)
    assert read_rules(rule_file, CATALOG) == rules


def branches(tree):
    for branch in tree:
        yield branch
        yield from () if isinstance(branch.source, int) else branches(branch.source)


TERMS = st.sampled_from(["?x", "?y", "?z", "a", "b"])
TRIPLES = st.lists(st.tuples(TERMS, st.sampled_from(["r", "s", "?x"]), TERMS).map(" ".join), max_size=5).map(" . ".join)


@given(slipped(PATTERNS) | TRIPLES | st.text(max_size=20))
@example(" . ".join(f"?v{n} r ?v{n + 1}" for n in range(3000)))
@example("{" * 30_000 + "}" * 30_000)
def test_a_pattern_is_refused_or_is_a_small_tree_over_known_names(text):
    try:
        found = list(branches(pattern.parse(text, CATALOG)))
    except CogKRError:
        return
    assert 0 < len(found) <= pattern.MAX_TRIPLES
    assert all(0 <= relation < 6 and source != () for source, relation in found)
    assert all(0 <= source < 6 for source, _ in found if isinstance(source, int))
