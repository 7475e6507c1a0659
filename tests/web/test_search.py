import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogkr.web.search import Index

LABELS = {"a": "Atorvastatin", "b": "Statin therapy", "c": "Statin", "d": "Ménière's disease", "e": "Oral statins"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("statin", "cbea"),  # the very name, its start, a word's start, the middle of a word
        ("DIS menie", "d"),
        ("therapy stat", "b"),
        (" C ", "c"),
        ("", "edcba"),
        (".*", ""),
    ],
)
def test_matches_come_best_first(text, expected):
    index = Index(list(LABELS), LABELS, np.arange(len(LABELS)))
    assert "".join(list(LABELS)[place] for place in index.find(text, 10)) == expected


@given(st.lists(st.text(max_size=12), min_size=1, max_size=8, unique=True), st.data())
def test_any_start_of_a_name_finds_it(names, data):
    place = data.draw(st.integers(0, len(names) - 1))
    typed = names[place][: data.draw(st.integers(0, 12))]
    found = Index(names, {}, np.zeros(len(names))).find(typed, len(names))
    assert place in found and len(set(found)) == len(found)
