"""Parsing of durations from text and from pandas offsets."""

import pytest

from fitline import fit, fit_rolling
from oracle import are_fields_identical
from samples import DAYS, Y
from window_samples import TICKS, XS, YS


def test_offsets_of_pandas():
    pd = pytest.importorskip("pandas")
    for offset, text in [
        (pd.offsets.Hour(2), "2h"),
        (pd.offsets.Day(), "D"),
        (pd.DateOffset(months=1), "M"),
    ]:
        assert are_fields_identical(
            *(fit_rolling(XS, YS, window, on=TICKS) for window in (offset, text))
        )
    with pytest.raises(ValueError, match="one of the units"):
        fit_rolling(XS, YS, pd.offsets.MonthEnd(), on=TICKS)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("3 days", "3D"),
        ("4 seconds", "4s"),
        ("1 year", "12M"),
        ("decade", "10Y"),
        ("2 centuries", "200Y"),
        ("4Q", "1Y"),
        ("1.5 Years", "18M"),
        (" 1 hour,  30 mins ", "90m"),
        ("2 weeks 1 day", "15D"),
        ("250 milliseconds", "0.25s"),
    ],
)
def test_unit_names(text, canonical):
    assert are_fields_identical(fit(DAYS, Y, x_unit=text), fit(DAYS, Y, x_unit=canonical))


@pytest.mark.parametrize(
    "text",
    ["", "3", "MS", "QE", "-3 days", "1,5 days", "quarter hour", "0.5 months", "2 workdays"],
)
def test_invalid_text(text):
    with pytest.raises(ValueError, match=r"Y, Q, M.*'3 days'"):
        fit(DAYS, Y, x_unit=text)


def test_an_offset_that_sets_a_day_is_not_a_duration():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="one of the units"):
        fit(DAYS, Y, x_unit=pd.DateOffset(day=3))
