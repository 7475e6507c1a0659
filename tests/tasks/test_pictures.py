import itertools
import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from cogkr.tasks import drawing, page, text
from cogkr.tasks.explain import Reasons
from cogkr.tasks.layout import lay_out
from cogkr.tasks.results import Record, Table

HOSTILE = '<script>alert("x")</script>&\\\x1b[31m\u202e[bold]\n'
NAMES = st.text(max_size=90) | st.just(HOSTILE)
SVG_TAGS = {"svg", "rect", "marker", "path", "g", "title", "text"}


def reasons_of(claim, facts):
    facts = [list(fact) for fact in facts]
    return Reasons(
        fact=list(claim),
        labels=list(claim),
        probability=0.5,
        stored=False,
        basis="reasoning" if facts else "prior",
        shares={},
        evidence=[Record(weight=1 / len(facts), facts=[fact], labels=[fact], rule=None) for fact in facts],
        subgraph=[],
    )


@given(st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=4))
def test_names_always_stay_text(facts):
    reasons = reasons_of(facts[0], facts[1:])
    picture = ElementTree.fromstring(reasons._repr_svg_())
    assert {element.tag.rpartition("}")[2] for element in picture.iter()} <= SVG_TAGS
    titles = {element.text or "" for element in picture.iter("{http://www.w3.org/2000/svg}title")}
    assert titles == {text.printable(name) for fact in facts for name in fact}

    statements = re.sub(r'"(?:[^"\\\n]|\\.)*"', "S", drawing.as_dot(reasons)).splitlines()[3:-1]
    assert all(re.fullmatch(r"  n\d+( -> n\d+)? \[label=S[\w=., ]*\];", line) for line in statements)
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", str(reasons) + str(Table(["id"], [facts[0][:1]])))


def test_pages_and_tables_escape_markup():
    for html in (page.as_html(reasons_of([HOSTILE] * 3, [])), Table(["id"], [[HOSTILE]])._repr_html_()):
        assert "<script>alert" not in html and "&lt;script&gt;alert" in html


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)).filter(lambda e: e[0] != e[1]), min_size=1))
def test_layouts_run_left_to_right_without_overlap(pairs):
    sizes = {node: (40.0 + 9 * node, 20.0 + node) for pair in pairs for node in pair}
    layout = lay_out(sizes, [(*pair, (50.0, 30.0)) for pair in pairs])
    boxes = [*layout.nodes.values(), *layout.labels]
    start, end = (layout.nodes[node] for node in pairs[0])
    assert all(start.x < box.x < end.x for box in boxes if box not in (start, end))
    assert all(0 < box.y - box.height / 2 < box.y + box.height / 2 < layout.height for box in boxes)
    for one, other in itertools.combinations(boxes, 2):
        apart = abs(one.x - other.x) * 2 > one.width + other.width
        assert apart or abs(one.y - other.y) * 2 > one.height + other.height
    assert [(route[0], route[-1]) for route in layout.routes] == [(layout.nodes[a], layout.nodes[b]) for a, b in pairs]


def test_a_large_subgraph_says_what_is_not_drawn():
    picture = reasons_of("arb", [("a", "r", f"n{number}") for number in range(75)])._repr_svg_()
    assert "Weaker facts not drawn: 15." in picture
