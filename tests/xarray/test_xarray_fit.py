import warnings

import numpy as np
import pytest

import fitline
from oracle import are_fields_identical
from samples import DAYS, SLOPE, WIDE, X, Y, replace_items

xr = pytest.importorskip("xarray")
dask = pytest.importorskip("dask")
fit = pytest.importorskip("fitline.xarray").fit


@pytest.fixture
def cube():
    values = np.random.default_rng(0).normal(size=(3, 6, 4)).astype(np.float32)
    values[0, 1, 2] = np.nan
    coords = {
        "lat": ("lat", [10, 20, 30], {"units": "deg"}),
        "time": DAYS.astype("M8[ns]"),
        "level": 5,
    }
    coords["area"] = ("lat", "lon"), np.ones((3, 4))
    coords["day"] = "time", X
    return xr.DataArray(values, coords, ("lat", "time", "lon"))


def test_fields_and_coordinates(cube):
    result = fit(cube.time, cube, dim="time", x_unit="Y", nan_policy="omit")
    expected = fitline.fit(DAYS, cube.values, axis=1, x_unit="Y", nan_policy="omit")
    assert list(result) == list(expected.to_dict())
    assert are_fields_identical(result, expected, list(result))
    assert result.slope.dims == ("lat", "lon")
    assert set(result.coords) == {"lat", "level", "area"}
    assert result.lat.attrs == {"units": "deg"}
    assert result.attrs == {
        "x_unit": "Y",
        "x_epoch": "1970-01-01",
        "x_calendar": "proleptic_gregorian",
    }


def test_forms_of_x(cube):
    expected = fit(cube.day, cube, dim="time")
    for x in (None, "day", X, list(range(6)), cube.day.broadcast_like(cube).transpose()):
        xr.testing.assert_equal(fit(x, cube, dim="time"), expected)
    assert fit(None, xr.DataArray(Y, dims="t"), dim="t").slope == SLOPE
    pooled = fit("day", cube, dim=["time", "lon"], weights=cube.lat, nan_policy="omit")
    assert are_fields_identical(
        pooled, fitline.fit(X[:, None], cube.values, axis=(1, 2), nan_policy="omit")
    )


@pytest.mark.parametrize("lazy", [False, True])
def test_plain_x_is_read_as_fit_reads_it(lazy):
    y = xr.DataArray([Y, -Y], dims=("site", "t"))
    for x, unit in [
        (np.ma.masked_equal(WIDE, WIDE[2]), None),
        (np.ma.array(DAYS.astype("M8[ns]"), mask=X == 2), "D"),
        (np.arange(6).astype("m8[M]"), "M"),
    ]:
        result = fit(x, y.chunk(t=2) if lazy else y, dim="t", x_unit=unit)
        assert are_fields_identical(result, fitline.fit(x, y.values, axis=1, x_unit=unit))


@pytest.mark.parametrize("chunks", [{"lat": 1}, {"time": 2, "lon": 3}])
def test_lazy_when_the_input_is(cube, chunks):
    def fail_on_compute(*args, **kwargs):
        raise AssertionError("computed too early")

    options = {"dim": "time", "x_unit": "D", "nan_policy": "omit"}
    with dask.config.set(scheduler=fail_on_compute):
        lazy = fit("time", cube.chunk(chunks), **options)
        series = fit("time", cube.chunk(chunks)[1, :, 1], **options)
    assert all(field.chunks for field in lazy.values())
    xr.testing.assert_identical(lazy.compute(), fit("time", cube, **options))
    assert series.slope.compute() == lazy.slope[1, 1].compute()
    assert are_fields_identical(
        fitline.fit(X, cube.chunk(chunks), axis=1), fitline.fit(X, cube, axis=1)
    )


def test_apply_ufunc(cube):
    options = {"input_core_dims": [["time"]] * 2, "output_core_dims": [[]] * 5}
    elementwise_result = xr.apply_ufunc(
        fitline.linregress, cube.day, cube, vectorize=True, **options
    )
    vectorized = xr.apply_ufunc(fitline.linregress, cube.day, cube, kwargs={"axis": -1}, **options)
    expected = fit("day", cube, dim="time", nan_policy="propagate")
    for slopes in (elementwise_result[0], vectorized[0]):
        np.testing.assert_equal(slopes.values, expected.slope.values)


def test_imported_on_first_use(python):
    assert python("import fitline; print(fitline.xarray.fit.__name__)") == "fit"


def test_invalid_input(cube):
    for x, y, dim, error, text in [
        ("time", cube, "time", TypeError, "x_unit"),
        ("day", cube, "depth", ValueError, "not among the dimensions"),
        ("day", cube, [], ValueError, "dim is empty"),
        ("day", cube.rename(area="slope"), "time", ValueError, "named like a field"),
        ("depth", cube, "time", ValueError, "not a coordinate"),
        (cube.day[::-1], cube, "time", ValueError, "Align them"),
        (X[:5], cube, "time", ValueError, "Align them"),
        (cube.values, cube, "time", ValueError, "Pass a DataArray"),
        ("day", cube.values, "time", TypeError, "DataArray or a Dataset"),
    ]:
        with pytest.raises(error, match=text):
            fit(x, y, dim=dim)


@pytest.mark.parametrize("chunks", [None, {"t": 2}, {"pixel": 1}])
def test_sparse_and_land_pixels_are_nan_without_a_warning(chunks):
    pixels = [
        Y,
        replace_items(Y, 2, np.nan),
        replace_items(Y, [0, 2, 4], np.nan),
        np.full(6, np.nan),
    ]
    y = xr.DataArray(pixels, dims=("pixel", "t"))
    y = y.chunk(chunks) if chunks else y
    with warnings.catch_warnings(action="error"):
        np.testing.assert_equal(fit(X, y, dim="t").slope.values, [SLOPE, 54 / 43, 2, np.nan])
        for errors in ("independent", "ar1"):
            fits = fit(X, y, dim="t", min_count=5, errors=errors).compute()
            np.testing.assert_equal(fits.slope.values, [SLOPE, 54 / 43, np.nan, np.nan])
            assert fits.nobs.values.tolist() == [6, 5, 3, 0]
        assert fitline.xarray.detrend(X, y, dim="t").count("t").values.tolist() == [6, 5, 3, 0]


def test_attributes_of_the_test_statistics():
    y = xr.DataArray(Y, dims="t", name="tas", attrs={"units": "K"})
    fits = fit(DAYS, y, dim="t", x_unit="D", fields=["tvalue", "intercept_pvalue"])
    assert are_fields_identical(fits, fitline.fit(DAYS, Y, x_unit="D"), list(fits))
    assert fits.tvalue.attrs == {"long_name": "t statistic of the slope of tas", "units": "1"}
    assert fits.intercept_pvalue.attrs == {
        "long_name": "p-value of the intercept of tas",
        "units": "1",
    }
