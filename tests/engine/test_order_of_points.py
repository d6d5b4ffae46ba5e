"""The order of points under errors="ar1" and "hac": dropped rows, and unsorted dates."""

import numpy as np
import pytest

import fitline
from autocorrelated import ERROR_FIELDS, WAVE, assert_same_errors, make_red_noise, make_series
from fitline import fit, fit_groups, fit_table

pytestmark = pytest.mark.parametrize("errors", ["ar1", "hac"])
DATES = np.arange("2020-01-01", "2020-01-25", dtype="M8[D]").astype("M8[ns]")
SHUFFLE = 7 * np.arange(24) % 24


def test_dropped_rows_equal_absent_rows(errors):
    expected = fit(np.arange(24) * 2, WAVE, errors=errors)
    x, y, missing_mask = np.arange(48.0), np.repeat(WAVE, 2), np.arange(48) % 2 == 1
    options = {"errors": errors, "nan_policy": "omit"}
    for actual in (
        fit(x, np.where(missing_mask, np.nan, y), **options),
        fit(np.where(missing_mask, np.nan, x), y, **options),
        fit(x, y, weights=np.where(missing_mask, np.nan, 1), **options),
        fit(x, y, weights=~missing_mask, errors=errors),
        fit(x, np.ma.array(y, mask=missing_mask), errors=errors),
    ):
        assert_same_errors(actual, expected)


@pytest.mark.parametrize("n", [40, 300, 2500, 5000])
def test_batches_and_groups_with_missing_values(errors, n):
    x, cube = np.arange(n), make_red_noise((n, 19), 0.5)
    cube[np.random.default_rng(1).random(cube.shape) < np.linspace(0, 0.3, 19)] = np.nan
    cube[n // 8 : n // 2, 3] = np.nan
    valid_masks = ~np.isnan(cube.T)
    xs, ys = [x[mask] for mask in valid_masks], [y[~np.isnan(y)] for y in cube.T]
    expected = [fit(*points, errors=errors) for points in zip(xs, ys, strict=True)]
    options = {"errors": errors, "nan_policy": "omit"}
    for fits in (
        fit(x, cube, **options),
        fit(x, cube.T.copy(), axis=1, **options),
        fit(x, np.ma.masked_invalid(cube), errors=errors),
        fit(xs, ys, axis=1, errors=errors),
        fit_groups(None, cube.ravel(), np.tile(np.arange(19), n), **options)[1],
    ):
        assert_same_errors(fits, expected, rtol=1e-10)


def test_one_month_of_each_year(errors):
    xr = pytest.importorskip("xarray")
    months = np.arange("1980-01", "2020-01", dtype="M8[M]").astype("M8[ns]")
    cube = xr.DataArray(make_red_noise((480, 9), 0.95), {"time": months}, ("time", "site"))
    july = cube.time.dt.month == 7
    options = {"dim": "time", "x_unit": "Y", "errors": errors, "nan_policy": "omit"}
    assert_same_errors(
        fitline.xarray.fit("time", cube.where(july), **options),
        fitline.xarray.fit("time", cube[july], **options),
    )


def test_unsorted_dates_in_arrays(errors):
    options = {"errors": errors, "x_unit": "D"}
    weights, cube = 1 + np.arange(24) % 3, WAVE[:, None] + make_red_noise((24, 9), 0.5)
    x, y = DATES[SHUFFLE], WAVE[SHUFFLE]
    expected = fit(DATES, WAVE, **options)
    assert_same_errors(fit(x, y, **options), expected)
    assert_same_errors(fit(x.astype("M8[D]").tolist(), y, **options), expected)
    assert_same_errors(fit(x, y, weights=2, **options), expected)
    assert_same_errors(fit(DATES[::-1], WAVE[::-1], **options), expected)
    ragged = fit([x, DATES[:9]], [y, WAVE[:9]], axis=1, weights=2, **options)
    assert_same_errors(ragged, [expected, fit(DATES[:9], WAVE[:9], **options)])

    expected = fit(DATES, cube, weights=weights, **options)
    assert_same_errors(fit(x, cube[SHUFFLE], weights=weights[SHUFFLE], **options), expected)
    permutations = np.random.default_rng(0).permuted(np.tile(np.arange(24), (9, 1)), axis=1)
    y = np.take_along_axis(cube.T, permutations, 1)
    assert_same_errors(
        fit(DATES[permutations], y, weights=weights[permutations], axis=1, **options), expected
    )


def test_dates_a_nanosecond_apart(errors):
    x = DATES[0] + np.arange(24) // 2 * 10**15 + np.arange(24) % 2
    options = {"errors": errors, "x_unit": "D"}
    for rows in (SHUFFLE, np.arange(24) ^ 1):
        assert_same_errors(fit(x[rows], WAVE[rows], **options), fit(x, WAVE, **options))


@pytest.mark.parametrize("n", [24, 200, 5000])
def test_unsorted_dates_in_groups(errors, n):
    dates, cube = DATES[0] + np.arange(n) * 10**14, make_red_noise((n, 3, 2), 0.6)
    rows = np.random.default_rng(0).permutation(3 * n)
    x, y, by = np.repeat(dates, 3)[rows], cube.reshape(-1, 2)[rows], np.tile(np.arange(3), n)[rows]
    options = {"errors": errors, "x_unit": "D"}
    expected = fit(dates, cube, **options)
    assert_same_errors(fit_groups(x, y, by, **options)[1], expected)
    assert_same_errors(fit_groups(x, y[:, 0], by, **options)[1], expected[:, 0])


@pytest.mark.parametrize("library", ["pandas", "polars", "expression", "dask"])
def test_unsorted_dates_in_tables(errors, library):
    rows = np.random.default_rng(0).permutation(48)
    cube = WAVE[:, None, None] + make_red_noise((24, 2, 2), 0.5)
    y = cube.reshape(48, 2)[rows]
    columns = {"t": np.repeat(DATES, 2)[rows], "a": y[:, 0], "b": y[:, 1], "key": rows % 2}
    options = {"errors": errors, "x_unit": "D", "fields": ERROR_FIELDS}
    expected = fit(DATES, cube, errors=errors, x_unit="D")
    table = pytest.importorskip("pandas" if library in ("pandas", "dask") else "polars").DataFrame(
        columns
    )
    if library == "dask":
        table = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    if library == "expression":
        expression, expected = fitline.polars.fit("t", "a", **options), expected[:, 0]
        actual = table.group_by("key").agg(expression).sort("key").unnest("fit")
    else:
        actual = fit_table(table, "t", ["a", "b"], by="key", **options)
    for name in ERROR_FIELDS:
        np.testing.assert_allclose(actual[name], getattr(expected, name).ravel(), rtol=1e-11)


def test_unsorted_dates_in_xarray_and_dask(errors):
    xr, da = pytest.importorskip("xarray"), pytest.importorskip("dask.array")
    cube = WAVE[:, None] + make_red_noise((24, 9), 0.5)
    options = {"errors": errors, "x_unit": "D"}
    labelled = xr.DataArray(cube, {"time": DATES}, ("time", "site"))[SHUFFLE]
    for actual in (
        fitline.xarray.fit("time", labelled, dim="time", **options),
        fitline.xarray.fit("time", labelled.chunk(time=5, site=4), dim="time", **options),
        fit(da.from_array(DATES[SHUFFLE], 7), da.from_array(cube[SHUFFLE], (5, 4)), **options),
    ):
        assert_same_errors(actual, fit(DATES, cube, **options))


def test_ties_are_rejected_only_among_unsorted_dates(errors):
    options = {"errors": errors, "x_unit": "D"}
    tied = DATES[np.arange(24) // 2]
    with pytest.raises(ValueError, match="neither rise nor fall, and some are equal"):
        fit(tied[SHUFFLE], WAVE, **options)
    with pytest.raises(ValueError, match="neither rise nor fall"):
        fit_groups(np.r_[DATES, DATES], np.r_[WAVE, WAVE], np.zeros(48), **options)

    # Monotonic dates with ties keep their order, in a batch with a series that needs sorting.
    x = np.stack([tied, tied[::-1], DATES[SHUFFLE]])
    days = (x - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    expected = [fit(row, WAVE, errors=errors) for row in days[:2]]
    expected.append(fit(DATES[SHUFFLE], WAVE, **options))
    assert_same_errors(fit(x, WAVE, axis=1, **options), expected)


def test_dropped_rows_do_not_affect_the_order_check(errors):
    options = {"errors": errors, "x_unit": "D", "nan_policy": "omit"}
    for x in (DATES[SHUFFLE], DATES[np.arange(24) // 2]):
        more_x = np.r_[x, DATES[3], np.datetime64("NaT", "ns")]
        actual = fit(more_x, np.r_[WAVE, np.nan, 1], **options)
        assert_same_errors(actual, fit(x, WAVE, **options))


def test_numbers_and_durations_keep_the_order_given(errors):
    x, y, _ = make_series(24)
    shuffled = fit(x[SHUFFLE], y[SHUFFLE], errors=errors)
    assert abs(shuffled.stderr / fit(x, y, errors=errors).stderr - 1) > 0.05
    durations = x[SHUFFLE].astype(int).astype("m8[s]")
    assert_same_errors(fit(durations, y[SHUFFLE], errors=errors, x_unit="s"), shuffled)


def test_order_independent_fields_accept_any_dates(errors):
    table = pytest.importorskip("pandas").DataFrame({"t": DATES[SHUFFLE // 2], "y": WAVE})
    plain = fit(table.t, table.y, x_unit="D")
    actual = fit_table(table, "t", "y", x_unit="D", errors=errors, fields="slope")
    assert actual.slope[0] == plain.slope
    assert fit(table.t, table.y, x_unit="D", errors="hac", lags=0).stderr > 0
