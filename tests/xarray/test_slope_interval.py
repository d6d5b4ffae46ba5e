"""fitline.xarray.slope_interval gives the intervals of the LineFit of the same data."""

import numpy as np
import pytest

import fitline

xr = pytest.importorskip("xarray")
fx = pytest.importorskip("fitline.xarray")
RNG = np.random.default_rng(0)
VALUES = np.where(RNG.random((30, 4, 3)) < 0.1, np.nan, RNG.normal(size=(30, 4, 3)).cumsum(0))
CUBE = xr.DataArray(VALUES, {"lat": range(4)}, ("t", "lat", "lon"), "tas", {"units": "K"})
OPTIONS = {"weights": RNG.uniform(1, 2, 30), "nan_policy": "omit"}


def check_limits(actual, expected):
    np.testing.assert_allclose([limit.values for limit in actual], expected, rtol=1e-13)


@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize("errors", ["independent", "known", "ar1", "hac"])
def test_every_kind_of_errors(errors, through_origin, tmp_path):
    options = OPTIONS | {"errors": errors, "through_origin": through_origin}
    expected = fitline.fit(None, VALUES, **options).slope_interval(0.9)
    fits = fx.fit(None, CUBE, dim="t", **options)
    check_limits(fx.slope_interval(fits, 0.9), expected)
    check_limits(
        fx.slope_interval(fits.isel(lat=1, lon=2), 0.9), [limit[1, 2] for limit in expected]
    )
    check_limits(fx.slope_interval(xr.Dataset(fits.data_vars), 0.9), expected)  # as after a merge
    del fits.stderr.attrs["errors"]  # as release 0.2.0 saved it
    check_limits(fx.slope_interval(fits, 0.9), expected)
    pytest.importorskip("netCDF4")
    fx.fit(None, CUBE, dim="t", **options).to_netcdf(tmp_path / "fits.nc")
    check_limits(fx.slope_interval(xr.load_dataset(tmp_path / "fits.nc"), 0.9), expected)


def test_lazy_fits_stay_lazy():
    pytest.importorskip("dask.array")
    limits = fx.slope_interval(fx.fit(None, CUBE.chunk(t=9, lat=2), dim="t", **OPTIONS))
    assert all(limit.chunks for limit in limits)
    check_limits(limits, fitline.fit(None, VALUES, **OPTIONS).slope_interval())


def test_labels_variables_and_masked_positions():
    fits = fx.fit(None, xr.Dataset({"tas": CUBE, "twice": 2 * CUBE}), dim="t", **OPTIONS)
    low, high = fx.slope_interval(fits.where(fits.lat > 0))
    assert low.tas.attrs == {"units": "K", "long_name": "lower 95% limit of the slope of tas"}
    xr.testing.assert_equal(high.twice, 2 * high.tas)
    assert high.tas.isnull().all("lon").values.tolist() == [True, False, False, False]


def test_windows():
    expected = fitline.fit_rolling(None, VALUES, 5, **OPTIONS).slope_interval()
    check_limits(fx.slope_interval(fx.fit_rolling(None, CUBE, 5, dim="t", **OPTIONS)), expected)


def test_invalid_arguments():
    fits = fx.fit(None, CUBE, dim="t", **OPTIONS)
    with pytest.raises(ValueError, match="confidence_level"):
        fx.slope_interval(fits, 95)
    with pytest.raises(TypeError, match="stderr and df"):
        fx.slope_interval(fits.drop_vars("df"))
    with pytest.raises(ValueError, match="lost its attributes"):
        fx.slope_interval(fits.drop_attrs())
