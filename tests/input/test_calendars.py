"""Dates in the calendars of cftime, and in local time."""

import pickle

import numpy as np
import pytest

from cube_samples import VALUES, make_dataset
from fitline import Accumulator, fit, fit_groups, fit_rolling
from oracle import are_fields_identical
from samples import SLOPE, Y

xr, cftime = map(pytest.importorskip, ["xarray", "cftime"])
fx, da = map(pytest.importorskip, ["fitline.xarray", "dask.array"])
pytestmark = pytest.mark.single_variant
YEARS = {"noleap": 365, "360_day": 360, "all_leap": 366, "julian": 365.25, "standard": 365.2425}


@pytest.mark.parametrize("calendar", [*YEARS, "proleptic_gregorian"])
def test_dates_of_each_calendar(calendar):
    ticks = np.random.default_rng(0).integers(-6 * 10**16, 10**17, 3000)
    dates = cftime.num2date(ticks, "microseconds since 1970-01-01", calendar)
    line = fit(dates, ticks, x_unit="us")
    assert (line.slope, line.intercept, line.stderr) == (1, 0, 0)
    days = cftime.num2date(np.arange(6), "days since 2001-02-27", calendar)
    line = fit([*days, None], [*Y, 0], x_unit="Y", nan_policy="omit")
    assert line.slope == pytest.approx(SLOPE * YEARS.get(calendar, 365.2425), rel=1e-15)
    assert abs((line.inverse_predict(line.predict(days[4]))[0] - days[4]).total_seconds()) < 1e-5
    months = xr.date_range("1580-01-01", periods=60, freq="MS", calendar=calendar, use_cftime=True)
    assert set(fit_rolling(months, np.arange(60), "1Y", x_unit="D").nobs[11:]) == {12}
    accumulator = Accumulator(x_unit="Y")
    for day, y in zip(days, Y, strict=True):
        accumulator.update(day, y)
    assert are_fields_identical(pickle.loads(pickle.dumps(accumulator)).fit(), line)
    assert are_fields_identical(fit_groups(days, Y, [0] * 6, x_unit="Y")[1][0], line)
    for x in (np.broadcast_to(days, (9, 6)), np.tile(days, (9, 1)), da.from_array(days, 2)):
        assert set(fit(x, np.tile(Y, (9, 1)), axis=1, x_unit="Y").slope) == {line.slope}


def test_calendars_do_not_mix():
    days, other = (
        cftime.num2date(np.arange(6), "days since 2001-01-01", c) for c in ("noleap", "360_day")
    )
    line, accumulator = fit(days, Y, x_unit="D"), Accumulator(x_unit="D")
    accumulator.update(days, Y)
    for call in (
        lambda: fit([*days[:3], *other[3:]], Y, x_unit="D"),
        lambda: line.predict(other),
        lambda: line.predict(np.datetime64("2001-01-01")),
        lambda: accumulator.update(other, Y),
        lambda: accumulator.update(np.datetime64("2001-01-01", "us"), 1.0),
        lambda: fx.predict(
            fx.fit("time", make_dataset().tas, dim="time", x_unit="D"), make_dataset("360_day").time
        ),
    ):
        with pytest.raises(ValueError, match="do not mix"):
            call()


def test_months_use_local_time_in_every_container():
    pd = pytest.importorskip("pandas")
    time = pd.date_range("2020", periods=10, freq="MS", tz="Europe/Paris")
    y = xr.DataArray(VALUES[10:20, 0, 0], {"time": time})
    for nobs in (
        fx.fit_rolling("time", y.chunk(), "2M", dim="time", x_unit="D").nobs.values,
        fit_rolling(time.to_frame(), y.values, "2M", x_unit="D").nobs,
        fit_rolling(list(time), y.values, "2M", x_unit="D").nobs,
    ):
        assert set(nobs.ravel()[1:]) == {2}


def test_tai_calendar():
    days = cftime.num2date(np.arange(6), "days since 2000-02-27", "tai")
    line = fit(days, Y, x_unit="D")
    assert are_fields_identical(
        line, fit(np.datetime64("2000-02-27") + np.arange(6), Y, x_unit="D")
    )
    assert abs((line.inverse_predict(line.predict(days[4]))[0] - days[4]).total_seconds()) < 1e-5
    assert line.inverse_predict(-1e5)[0] is None  # TAI starts in 1958.
    assert fit_rolling(days, Y, "1M", x_unit="D").slope[-1] == SLOPE
    with pytest.raises(ValueError, match="do not mix"):  # TAI is 32 s ahead of UTC in 2000.
        line.predict(np.datetime64("2000-02-27"))
