"""Dask arrays give the bits of arrays in memory, however they are chunked."""

from datetime import timedelta

import numpy as np
import pytest

from dask_samples import da, dask, dd, pd
from fitline import Accumulator, SmallSampleWarning, fit, fit_rolling, linregress, standardize
from oracle import are_fields_identical
from samples import DAYS, MONTHS, WIDE, WIDE_SLOPE, Y


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), None])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes(axis, keepdims):
    x, y = np.random.default_rng(0).normal(size=(2, 30, 8, 9))
    y[3, 4, 5] = np.nan
    x = x if axis is None else x[:, :, :1]
    options = {"axis": axis, "keepdims": keepdims, "nan_policy": "omit"}
    if axis == -1:
        x = np.arange(9)
    lazy = fit(da.from_array(x, chunks=4), da.from_array(y, chunks=(7, 3, 5)), **options)
    assert are_fields_identical(lazy, fit(x, y, **options))


def test_block_dtypes_and_masks():
    y = da.from_array(Y, chunks=2)
    assert linregress(da.from_array(WIDE, chunks=4), y).slope == WIDE_SLOPE
    assert are_fields_identical(fit(None, y), fit(None, Y))
    assert are_fields_identical(fit(None, da.stack([y, y]), axis=1), fit(None, [Y, Y], axis=1))
    assert are_fields_identical(fit(None, y[y > 3]), fit(None, Y[Y > 3]))
    assert are_fields_identical(
        fit(None, da.ma.masked_less(y, 4)), fit(None, np.ma.masked_less(Y, 4))
    )
    assert are_fields_identical(fit([*WIDE[:5], None], y, nan_policy="omit"), fit(WIDE[:5], Y[:5]))
    for dates in (
        DAYS,
        DAYS.astype("M8[ns]"),
        MONTHS,
        DAYS.astype(object),
    ):
        assert are_fields_identical(
            fit(da.from_array(dates, chunks=3), y, x_unit="Y"), fit(dates, Y, x_unit="Y")
        )
    accumulator = Accumulator()
    accumulator.update(WIDE, y)
    assert accumulator.fit().slope == WIDE_SLOPE


def test_empty_chunks():
    x = da.arange(10, chunks=2)
    assert are_fields_identical(fit(x[x > 6], x[x > 6] ** 2), fit([7, 8, 9], [49, 64, 81]))
    for threshold in (8, 10):
        with pytest.warns(SmallSampleWarning):
            assert fit(x[x > threshold], x[x > threshold]).nobs == max(9 - threshold, 0)


def test_functions_that_work_in_memory_keep_masks():
    masked = np.ma.masked_less(Y, 4)
    lazy = da.from_array(masked, chunks=2)
    np.testing.assert_equal(standardize(lazy), standardize(masked))
    np.testing.assert_equal(fit(None, Y).predict(lazy), fit(None, Y).predict(masked))


def test_errors_and_warnings_reach_the_caller():
    y = da.from_array(np.stack([Y, Y * np.nan], axis=1), chunks=2)
    with pytest.warns(SmallSampleWarning, match="1 of 2"):
        linregress(np.arange(6), y, nan_policy="omit")
    with pytest.warns(SmallSampleWarning, match="1 of 2"):
        fit(None, da.from_array(np.stack([Y, np.where(Y == 9, Y, np.nan)], axis=1), chunks=2))
    for x, options, error, text in [
        (None, {"nan_policy": "raise"}, ValueError, "contains nan"),
        (None, {"weights": -Y}, ValueError, "negative"),
        (Y[:5], {}, ValueError, "incompatible"),
        (da.from_array(DAYS), {}, TypeError, "x_unit"),
        (da.from_array(Y * 1j), {}, TypeError, "complex"),
        (dd.from_pandas(pd.Series(Y)).sum(), {}, TypeError, "pass a Dask array or Series"),
    ]:
        with pytest.raises(error, match=text):
            fit(x, y, **options)
    with pytest.raises(TypeError, match="compute"):
        fit_rolling(None, y, 3)


def test_durations_are_not_read_as_dates():
    x = da.from_array((DAYS - DAYS[0]).astype(object), chunks=3)
    line = fit(x, Y, x_unit="D")
    assert line.predict(timedelta(days=1)) == fit(None, Y).predict(1)


@pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")
@pytest.mark.parametrize("threshold", [4, 8, 99])
def test_chunks_that_a_filter_has_emptied(threshold):
    x, y = np.arange(10), np.arange(30).reshape(10, 3) ** 2
    lazy_x, lazy_y = da.from_array(x, 2), da.from_array(y, 2)
    lazy_x, lazy_y = lazy_x[lazy_x > threshold], lazy_y[lazy_x > threshold]
    x, y = x[x > threshold], y[x > threshold]
    options = {"fields": ("slope", "intercept", "stderr", "nobs"), "allow_all_nan": len(x) < 2}
    assert are_fields_identical(fit(lazy_x, lazy_y), fit(x, y), **options)
    assert are_fields_identical(fit(None, lazy_y, axis=None), fit(None, y, axis=None), **options)


@pytest.mark.parametrize("shape", [(600,), (600, 3), (400, 7000)], ids=str)
def test_many_blocks_merge_to_the_in_memory_result(shape):
    """The first two shapes take a tree of several levels, and the last a sequential reduction."""
    y = np.random.default_rng(0).integers(100, size=shape)
    lazy = da.from_array(y, (2, *shape[1:]))
    assert are_fields_identical(fit(None, lazy), fit(None, y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("errors", ["independent", "hac"])
@pytest.mark.parametrize("chunk_size", [30, 90])
def test_min_count_applies_to_whole_series(errors, chunk_size):
    y = np.random.default_rng(0).normal(size=(90, 3))
    y[::2, 1] = y[:, 2] = np.nan
    lazy = da.from_array(y, (chunk_size, 2))
    for min_count, is_fitted in [(45, [True, True, False]), (46, [True, False, False])]:
        options = {"errors": errors, "min_count": min_count}
        result = fit(None, lazy, **options)
        assert np.isfinite(result.slope).tolist() == is_fitted
        assert are_fields_identical(result, fit(None, y, **options))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("min_count", [None, 46])
@pytest.mark.parametrize("chunk_size", [30, 90])
def test_a_block_of_one_pixel_with_too_few_points_gives_no_warning(min_count, chunk_size):
    xr, fx = map(pytest.importorskip, ["xarray", "fitline.xarray"])
    y = np.random.default_rng(0).normal(size=(90, 3))
    y[::2, 1] = y[:, 2] = np.nan
    cube = xr.DataArray(da.from_array(y, (chunk_size, 1)), dims=("time", "pixel"))
    slopes = fx.fit(None, cube, dim="time", min_count=min_count).slope.values
    assert np.isfinite(slopes).tolist() == [True, min_count is None, False]


@pytest.mark.parametrize("errors", ["independent", "hac"])
def test_the_time_zone_of_x_reaches_the_result(errors):
    times = pd.Series(pd.date_range("2024", periods=6, freq="h", tz="Asia/Tokyo"))
    lazy_y, lazy_frame = da.from_array(Y, 2), dd.from_pandas(pd.DataFrame({"t": times, "y": Y}), 3)
    for x, y in [
        (times, lazy_y),
        (da.from_array(times.to_numpy(object), 4), lazy_y),
        (lazy_frame.t, lazy_frame.y),
    ]:
        line = fit(x, y, x_unit="h", errors=errors)
        assert line.predict(times[5]) == fit(times, Y, x_unit="h").predict(times[5])
        with pytest.raises((TypeError, ValueError), match="zone"):
            line.predict(times[5].tz_localize(None).to_pydatetime())


def test_a_slice_reads_no_more_than_it_needs():
    values, sizes = np.arange(1e4).reshape(100, 100), []

    class File:
        shape, dtype, ndim = values.shape, values.dtype, 2

        def __getitem__(self, index):
            sizes.append(values[index].size)
            return values[index]

    with dask.config.set(scheduler="synchronous"):
        assert fit(None, da.from_array(File(), (10, 100), name=False)[:, 3]).slope == 100
    assert sum(sizes) == 100
