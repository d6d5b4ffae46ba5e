"""Windows that step by the calendar."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fitline import fit_rolling
from oracle import ExactFit
from samples import Y
from window_samples import YS, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")


@pytest.mark.parametrize("window", ["1mo", "3mo", "1y", "1mo15d", "1w", "1h30m"])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_windows_match_polars(window, zone):
    pl = pytest.importorskip("polars")
    days = np.datetime64("2019-12-01", "ms") + np.cumsum(
        np.random.default_rng(0).integers(1, 3, 700)
    ).astype("m8[D]")
    table = pl.DataFrame({"t": days}).select(pl.col("t").dt.replace_time_zone(zone))
    expected = table.rolling("t", period=window).agg(pl.len())["len"]
    assert fit_rolling(None, YS[:700], window, on=table["t"]).nobs.tolist() == expected.to_list()


def test_calendar_windows():
    months = np.arange("1969-01", "1990-01", dtype="M8[M]")
    y = YS[: len(months)]
    for window in ("1Y", "12M", "1y", "4q", np.timedelta64(1, "Y")):
        assert set(fit_rolling(months, y, window, x_unit="Y").nobs[11:]) == {12}
    ends = (months + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
    for count in (3, 12):
        assert set(fit_rolling(None, y, f"{count}M", on=ends).nobs[11:]) == {count}
    for count in (3, 4):
        assert set(fit_rolling(None, y, f"{count}M", on=months, center=True).nobs[2:-2]) == {count}
    # The start steps back where the end of a long month maps onto the end of a short one.
    hours = np.arange("2023-02-20", "2023-04-05", dtype="M8[h]")
    actual = fit_rolling(None, YS[: len(hours)], "1M", on=hours)
    for end, start in [("03-30T23", "02-28T23"), ("03-31T01", "02-28T01")]:
        rows = (hours > np.datetime64(f"2023-{start}")) & (hours <= np.datetime64(f"2023-{end}"))
        ExactFit(np.flatnonzero(rows), YS[: len(hours)][rows]).check(
            actual, np.flatnonzero(rows)[-1]
        )


@pytest.mark.parametrize("center", [False, True])
def test_a_date_outside_a_window_does_not_change_its_step(center):
    ends = np.arange("2023-02", "2025-02", dtype="M8[M]").astype("M8[D]") - np.timedelta64(1, "D")
    original = fit_rolling(None, YS[:24], "3M", on=ends, center=center)
    for day, by in [("2023-07-15", [0] * 24 + [1]), ("2026-07-15", None)]:
        on = np.append(ends, np.datetime64(day))
        actual = fit_rolling(None, YS[:25], "3M", on=on, by=by, center=center)
        np.testing.assert_array_equal(actual.nobs[:24], original.nobs)
        assert_close(actual.slope[:24], original.slope)


def make_timestamps(months, kind):
    first, after = (m.astype("M8[D]") for m in (months, months + np.timedelta64(1, "M")))
    day = np.timedelta64(1, "D")
    return {
        "middle": first + (after - first).astype("m8[h]") // 2,
        "last": after - day,
        "first business day": np.busday_offset(first, 0, "forward"),
        "last business day": np.busday_offset(after - day, 0, "backward"),
        "third Friday": np.busday_offset(first, 2, "forward", weekmask="Fri"),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["middle", "last", "first business day", "last business day", "third Friday"]
)
@pytest.mark.parametrize("options", [{}, {"center": True}, {"closed": "left"}])
@pytest.mark.parametrize(("step", "missing"), [(1, []), (1, [20, 41, 42]), (3, []), (12, [])])
def test_monthly_rows_give_the_same_windows_on_any_day(kind, options, step, missing):
    months = np.delete(np.datetime64("1960-02") + np.arange(90).astype("m8[M]") * step, missing)
    y, number = YS[: len(months)], months.astype(int)
    for count in (1, 2, 3, 4, 12, 24):
        actual = fit_rolling(None, y, f"{count}M", on=make_timestamps(months, kind), **options)
        expected = fit_rolling(None, y, count, on=number, **options)
        np.testing.assert_array_equal(actual.nobs, expected.nobs)
        assert_close(actual.slope, expected.slope)


@pytest.mark.parametrize("window", ["1mo", "3mo", "1y"])
def test_irregular_events_use_exact_dates(window):
    pl = pytest.importorskip("polars")
    intervals = np.random.default_rng(0).integers(1, 25, 2000)
    table = pl.DataFrame({"t": np.datetime64("1900-01-01") + np.cumsum(intervals).astype("m8[D]")})
    expected = table.rolling("t", period=window).agg(pl.len())["len"]
    assert fit_rolling(None, YS[:2000], window, on=table["t"]).nobs.tolist() == expected.to_list()


def test_two_events_about_a_month_apart_share_a_window():
    on = np.array(["2024-01-03", "2024-02-20", "2024-03-18"], "M8[D]")
    assert fit_rolling(None, Y[:3], "1M", on=on).nobs.tolist() == [1, 1, 2]


@pytest.mark.parametrize("closed", ["right", "left"])
def test_later_rows_change_no_window(closed):
    monthly = make_timestamps(np.arange("2020-01", "2023-01", dtype="M8[M]"), "last business day")
    on = np.sort(np.append(monthly, np.array(["2020-01-10", "2021-06-11"], "M8[D]")))
    all_counts = fit_rolling(None, YS[: len(on)], "3M", on=on, closed=closed).nobs
    for n in range(1, len(on)):
        assert (
            fit_rolling(None, YS[:n], "3M", on=on[:n], closed=closed).nobs[-1] == all_counts[n - 1]
        )
    assert set(all_counts[5:17]) == set(all_counts[24:]) == {3}


@pytest.mark.parametrize("minutes", [30, 60, 24 * 60])
@pytest.mark.parametrize("window", ["1mo", "6mo"])
@pytest.mark.parametrize("closed", ["right", "left"])
def test_months_across_daylight_saving_transitions(minutes, window, closed):
    """New York repeats an hour on 2023-11-05, and skips one on 2024-03-10."""
    pl = pytest.importorskip("polars")
    utc = np.arange("2023-10-01T04", "2024-05-10", minutes, dtype="M8[m]").astype("M8[us]")
    times = pl.Series(utc).dt.replace_time_zone("UTC").dt.convert_time_zone("America/New_York")
    try:
        limits = times.dt.offset_by(f"-{window}").to_numpy()
    except pl.exceptions.ComputeError:
        pytest.skip("this polars release rejects an offset into a repeated hour")
    starts = np.searchsorted(utc, limits, "left" if closed == "left" else "right")
    actual = fit_rolling(None, np.ones(len(utc)), window, on=times, closed=closed, fields="nobs")
    np.testing.assert_array_equal(actual.nobs, np.arange(len(utc)) + (closed == "right") - starts)


@pytest.mark.parametrize("container", ["polars", "pandas", "arrow", "objects"])
@pytest.mark.parametrize(
    ("utc", "expected"),
    [
        (["2007-10-28T00:30", "2007-11-05", "2007-11-10", "2007-11-28T01:00"], 3),
        # The same local times a week earlier, where no hour is repeated.
        (["2007-10-21T00:30", "2007-11-05", "2007-11-10", "2007-11-21T01:00"], 4),
    ],
)
def test_a_limit_in_a_repeated_hour_between_sparse_rows(container, utc, expected):
    zone = ZoneInfo("Europe/London")
    on = [datetime.fromisoformat(message).replace(tzinfo=UTC).astimezone(zone) for message in utc]
    if container == "arrow":
        on = pytest.importorskip("pyarrow").array(on)
    elif container != "objects":
        on = pytest.importorskip(container).Series(on)
    assert fit_rolling(None, Y[:4], "1M", on=on).nobs[-1] == expected


@pytest.mark.parametrize("months", [1, 7, 12])
@pytest.mark.parametrize(
    ("zone", "transition"),
    [
        ("Europe/London", "2007-10-28T01:00"),
        ("Europe/London", "2007-03-25T01:00"),
        ("America/New_York", "2023-11-05T06:00"),
        ("America/New_York", "2024-03-10T07:00"),
        ("Australia/Lord_Howe", "2024-04-06T15:00"),
    ],
)
def test_sparse_rows_near_a_transition_match_polars(zone, transition, months):
    pl = pytest.importorskip("polars")
    rng, first = np.random.default_rng(0), np.datetime64(transition, "us")
    last = pl.Series([first.item()]).dt.offset_by(f"{months}mo").to_numpy()[0]
    # Each group has two rows near the transition, and one that is `months` later.
    minutes = rng.integers(-8, 9, (100, 3)) * np.timedelta64(15, "m")
    minutes[:, 1] += np.timedelta64(1, "m")  # Tied rows would count as monthly.
    utc = np.sort(np.array([first, first, last]) + minutes)
    times = pl.Series(utc.ravel()).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    limits = times[2::3].dt.offset_by(f"-{months}mo").to_numpy()
    result = fit_rolling(None, YS[:300], f"{months}M", on=times, by=np.arange(300) // 3)
    np.testing.assert_array_equal(result.nobs[2::3], (utc > limits[:, None]).sum(axis=1))
