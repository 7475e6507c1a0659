"""A model file with right checksums and wrong contents is refused or works, at loading and at every later use.

tests/core/test_modelfile.py has the files whose bytes were changed or cut short.
"""

import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogkr
from tests import toy
from tests.faults import damage

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PLACES = {name: list(damage.places(damage.contents(name))) for name in ("cogkr-updated", "ilp", "pra-stopped", "rules")}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def facts():
    return toy.read_planted(damage.RELEASED / "data")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "model.cogkr"


@pytest.mark.parametrize("name", PLACES)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_any_one_change_is_refused_or_harmless(facts, scratch, name, data):
    place = data.draw(st.sampled_from(PLACES[name]))
    listed = st.sampled_from(damage.changes(place))
    damage.use(damage.write(name, place, data.draw(listed if place[0] == "arrays" else listed | JSON), scratch), facts)


@pytest.mark.parametrize(
    ("name", "place", "change"),
    [
        ("cogkr", "arrays graph/facts", "set 70"),
        ("cogkr", "arrays graph/facts", "set -1"),
        ("cogkr", "arrays graph/facts", "f8"),
        ("cogkr", "arrays graph/facts", "reversed"),
        ("cogkr-updated", "arrays graph/removed", "set -1"),
        ("cogkr", "arrays habits/pairs", "set 6"),
        ("cogkr", "arrays habits/repeats", "shorter"),
        ("cogkr", "arrays calibration/curve", "set nan"),
        ("cogkr", "arrays model/entities.weight", "shorter"),
        ("cogkr", "arrays model/entities.weight", "i1"),
        ("cogkr", "arrays model/entities.weight", "set nan"),
        ("ilp", "arrays model/base.relations", "set 1e+38"),
        ("auto", "arrays model/mixer.shared", "i1"),
        ("cogkr", "manifest config hops", 2.5),
        ("cogkr", "manifest config neighbours", 10**400),
        ("cogkr", "manifest trained_entities", 71),
        ("cogkr", "manifest training seed", damage.GONE),
        ("cogkr", "catalog entities", "x" * 70),
        ("cogkr", "catalog types h30", [["House"]]),
        ("rules", "arrays model/constant", "set 70"),
        ("rules", "arrays model/paths", "set 6"),
        ("pra", "arrays model/table", "set 6"),
        ("ilp", "arrays model/single", "shorter"),
        ("pra-stopped", "arrays resume/current.table", "set 6"),
        ("pra-stopped", "arrays resume/stage.tally.paths", "set 6"),
        ("pra-stopped", "manifest resume rng", {}),
        ("pra-stopped", "manifest resume records", []),
        ("rules-stopped", "arrays resume/stage.steps", "set -1"),
        ("transe-stopped", "arrays resume/best", "deeper"),
        ("transe-stopped", "arrays resume/stage.entities", "scalar"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_index_or_a_size_that_does_not_fit_is_refused(facts, scratch, name, place, change):
    assert damage.use(damage.write(name, place.split(), change, scratch), facts)


@pytest.mark.parametrize(
    ("name", "setting", "value", "reason"),
    [
        ("transr", "width", 8192, "more weights than it holds"),
        ("dkrl", "vocabulary", 10**7, "more weights than it holds"),
        ("pra", "paths", 5000, "more weights than it holds"),
        ("cogkr", "hops", 1000, "hops must be between"),
    ],
)
def test_an_absurd_setting_is_refused_before_any_memory_is_taken(scratch, name, setting, value, reason):
    with pytest.raises(cogkr.CogKRError, match=f"{scratch.name} is truncated or damaged .*{reason}"):
        cogkr.load(damage.write(name, ("manifest", "config", setting), value, scratch))


def enormous(member):
    """The header promises a petabyte."""
    return re.sub(rb"\((\d+), 3\), } {14}", rb"(\g<1>00000000000000, 3), }", member)


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("graph/facts.npy", enormous),
        ("graph/facts.npy", lambda member: member.replace(b"<i4", b"|O ")),
        ("catalog.json", lambda member: b"[" * 100_000),
        ("catalog.json", lambda member: b"9" * 100_000),
        ("manifest.json", lambda member: member.replace(b'"arrays": {', b'"arrays": {"a": 1, ')),
    ],
)
def test_a_member_that_would_take_without_limit_is_refused(scratch, member, change):
    cogkr.load(damage.with_member("cogkr", member, bytes, scratch))
    with pytest.raises(cogkr.CogKRError, match="damaged"):
        cogkr.load(damage.with_member("cogkr", member, change, scratch))


def test_a_lack_of_memory_is_not_taken_for_damage(monkeypatch):
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_, **__: bytearray(2**62))
    with pytest.raises(cogkr.CogKRError, match="not enough memory to load"):
        cogkr.load(damage.RELEASED / "cogkr.cogkr")


def test_a_compressed_member_is_refused_unread(scratch):
    with pytest.raises(cogkr.CogKRError, match="compressed"):
        cogkr.load(damage.with_member("cogkr", "catalog.json", bytes, scratch, zipfile.ZIP_DEFLATED))
