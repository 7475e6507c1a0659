import pytest

from cogkr import CogKRError
from cogkr.core.settings import parse_seconds, parse_settings
from tests.toy import ToyConfig


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("1.5H", 5400), ("2 min", 120), (45, 45)]
)
def test_durations(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "0s", "-5m", "5ms", "soon", "inf", "nan", "1d", "9" * 400, True])
def test_bad_durations(text):
    with pytest.raises(CogKRError, match="such as 90s"):
        parse_seconds(text)


def test_settings_take_the_types_of_their_fields():
    parsed = parse_settings(ToyConfig, {"batch": "8", "floor": 1, "constant": "False"})
    assert [(type(value), value) for value in parsed.values()] == [(int, 8), (float, 1), (bool, False)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bacth": 1}, "close matches: batch"),
        ({"zzz": 1}, "this model has: batch, floor, constant"),
        ({"batch": 1.5}, "a whole number"),
        ({"floor": "nan"}, "a finite number"),
        ({"constant": "maybe"}, "true or false"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(CogKRError, match=message):
        parse_settings(ToyConfig, settings)
