"""Dates and durations as x, in every form and unit."""

import sys
from datetime import UTC, date, datetime, time, timedelta, timezone
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fitline import Accumulator, fit, fit_rolling
from oracle import ExactFit, are_fields_identical
from samples import DAYS, MONTHS, SLOPE, WIDE, X, Y

TOLERANCE = {"rel": 1e-13, "abs": 0}
TOKYO = ZoneInfo("Asia/Tokyo")


def generate_date_containers():
    east = timezone(timedelta(hours=9))
    yield from (DAYS.astype(f"datetime64[{unit}]") for unit in ("D", "h", "s", "ns", "12h"))
    yield DAYS.astype(">M8[us]")
    yield list(DAYS)
    yield DAYS.tolist()
    yield DAYS.astype("datetime64[s]").tolist()
    yield [datetime(2024, 3, day, tzinfo=UTC).astimezone(east) for day in range(1, 7)]


@pytest.mark.parametrize("dates", list(generate_date_containers()))
def test_dates(dates):
    result = fit(dates, Y, x_unit="D")
    assert result.slope == SLOPE
    ExactFit(DAYS.astype(int), Y).check(result)
    assert result.predict(dates) == pytest.approx(fit(X, Y).predict(X), rel=1e-15)


def test_dates_in_containers():
    pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
    naive = pd.Series([*DAYS, None], dtype="datetime64[ns]")
    zoned = naive.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    forms = [
        naive,
        zoned,
        pd.DatetimeIndex(zoned),
        list(zoned),
        pa.array(zoned),
        pl.from_pandas(zoned),
    ]
    forms += [pl.Series([*DAYS.tolist(), None]), pa.array([*DAYS.tolist(), None])]
    forms += [pd.Series(pd.arrays.ArrowExtensionArray(pa.array(zoned))), naive.astype("category")]
    for dates in forms:
        ExactFit(DAYS.astype(int), Y).check(fit(dates, [*Y, 0], x_unit="D"))
        assert np.isnan(fit(dates, [*Y, 0], x_unit="D", nan_policy="propagate").slope)
    timestamps = [pd.Timestamp(int(value)) for value in WIDE]
    result = fit(timestamps, Y, x_unit=pd.Timedelta(100))
    assert result.slope == SLOPE
    assert result.predict(timestamps[0]) == pytest.approx(32 / 21, **TOLERANCE)


@pytest.mark.parametrize(
    ("unit", "days"),
    [("s", Fraction(1, 86400)), ("h", Fraction(1, 24)), ("Y", Fraction("365.2425")), ("30D", 30),
     (timedelta(weeks=1), 7), (np.timedelta64(10, "Y"), Fraction("3652.425"))],
)  # fmt: skip
def test_units(unit, days):
    assert fit(DAYS, Y, x_unit=unit).slope == float(Fraction(44, 35) * days)
    for durations in (DAYS - DAYS[0], (DAYS - DAYS[0]).tolist()):
        ExactFit(X, Y, x_scale=1 / Fraction(days)).check(fit(durations, Y, x_unit=unit))


def test_dates_of_every_century():
    timestamps = np.random.default_rng(0).integers(-62 * 10**15, 253 * 10**15, 5000).view("M8[us]")
    for dates in (timestamps, timestamps.astype("M8[D]")):
        line = fit(dates.tolist(), dates.astype("M8[us]").view(np.int64), x_unit="us")
        assert (line.slope, line.intercept, line.stderr) == (1, 0, 0)


def test_months_have_their_own_lengths():
    assert are_fields_identical(
        fit(MONTHS, Y, x_unit="D"), fit(MONTHS.astype("M8[D]").astype(int), Y)
    )


@pytest.mark.parametrize(
    ("x", "unit", "error", "text"),
    [
        (DAYS, None, TypeError, "x_unit='D'"),
        (X, "D", TypeError, "must hold dates"),
        (None, "D", TypeError, "x is None"),
        (DAYS, "daily", ValueError, "one of the units"),
        (DAYS, timedelta(0), ValueError, "positive"),
        (DAYS, np.timedelta64("NaT", "s"), ValueError, "positive"),
        (DAYS, 1, TypeError, "x_unit must be a unit"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 2, tzinfo=TOKYO)] * 3, "D", ValueError, "zone"),
        ([time(9, tzinfo=TOKYO)] * 6, "h", TypeError, r"times of day.*tzinfo=None"),
        ([np.datetime64("1500-01-01"), np.datetime64(1, "ns")] * 3, "D", ValueError, "overflow"),
        ([date(2024, 1, 1), 5] * 3, "D", TypeError, "x must hold"),
    ],
)
def test_invalid_dates(x, unit, error, text):
    with pytest.raises(error, match=text):
        fit(x, Y, x_unit=unit)


def test_chunks_in_ticks_that_do_not_divide_each_other_merge_exactly():
    start = 1_700_000_000 * 10**9 // 6
    ticks = np.array([3, 6, 9, 8, 10, 14]) + 6 * start
    accumulator = Accumulator(x_unit="ns")
    accumulator.update((ticks[:3] // 3).astype("M8[3ns]"), Y[:3])
    accumulator.update((ticks[3:] // 2).astype("M8[2ns]"), Y[3:])
    assert accumulator.fit().slope == fit(ticks - ticks[0], Y).slope


def test_times_of_day_are_durations_since_midnight():
    times = [time(9, minute) for minute in range(6)]
    for x in (times, np.array(times), [timedelta(hours=9), *times[1:]]):
        ExactFit(540 + X, Y).check(fit(x, Y, x_unit="m"))
    line = fit([*times, None], [*Y, 0], x_unit="m")
    assert line.slope == SLOPE
    assert line.predict(time(9, 3, 0, 500)) == line.predict(timedelta(hours=9, seconds=180.0005))
    assert fit_rolling(X, Y, "150s", on=times).nobs.tolist() == [1, 2, 3, 3, 3, 3]
    accumulator = Accumulator(x_unit="m")
    for x, y in zip(times, Y, strict=True):
        accumulator.update(x, y)
    assert accumulator.fit().slope == SLOPE


def make_hours(tzinfo):
    return [datetime(2024, 1, 1, hour, tzinfo=tzinfo) for hour in range(6)]


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        np.array,
        lambda dates: [np.array(one) for one in dates],
        lambda dates: np.ma.array([*dates[:5], "unused"], mask=X == 5),
        lambda dates: pytest.importorskip("astropy.table").Column(dates),
    ],
    ids=["list", "object array", "0-d arrays", "masked", "astropy"],
)
def test_zoned_and_naive_dates_do_not_mix_across_calls(wrap):
    for fitted, other in [(TOKYO, None), (None, TOKYO)]:
        line = fit(wrap(make_hours(fitted)), Y, x_unit="h")
        with pytest.raises(ValueError, match="naive dates do not mix"):
            line.predict(wrap(make_hours(other)))
        assert line.predict(wrap(make_hours(UTC)))[0] == line.predict(np.datetime64("2024-01-01"))


def test_utc_and_datetime64_mix_with_both_kinds_of_date():
    expected = fit(make_hours(UTC), Y, x_unit="h")
    naive, zoned = make_hours(None), [one.astimezone(TOKYO) for one in make_hours(UTC)]
    for first in (make_hours(UTC)[0], make_hours(ZoneInfo("UTC"))[0], np.datetime64("2024-01-01")):
        for dates in (naive, zoned):
            assert are_fields_identical(fit([first, *dates[1:]], Y, x_unit="h"), expected)
            assert fit_rolling([first, *dates[1:]], Y, "1M", x_unit="h").slope[-1] == SLOPE
    with pytest.raises(ValueError, match="naive dates do not mix"):
        fit([np.array(naive), np.array(zoned)], Y, axis=1, x_unit="h")


@pytest.mark.parametrize(
    ("make_values", "slope"),
    [
        (lambda: DAYS, 1),
        (lambda: DAYS.tolist(), 1),
        (lambda: np.ma.array(DAYS[[0, 1, 0, 3, 4, 5]], mask=X == 2), 1),
        (lambda: (DAYS - DAYS[0]).tolist(), 86400),
        (lambda: pytest.importorskip("pandas").Series(DAYS).dt.tz_localize(TOKYO), 1),
        (lambda: pytest.importorskip("polars").Series(DAYS), 1),
        (lambda: pytest.importorskip("pyarrow").array(DAYS - np.datetime64(0, "s")), 86400),
        (lambda: pytest.importorskip("cftime").num2date(X, "days since 2001-01-01", "noleap"), 1),
    ],
)
def test_the_advice_for_dates_as_y_runs(make_values, slope):
    values = make_values()
    with pytest.raises(TypeError, match="accepted only as x") as error:
        fit(X, values)
    namespace = {"np": np, "values": values, "cftime": sys.modules.get("cftime")}
    expression = str(error.value).partition("as with ")[2].partition(". ")[0]
    assert fit(X, eval(expression, namespace)).slope == slope
