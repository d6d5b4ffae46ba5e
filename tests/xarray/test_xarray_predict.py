"""fitline.xarray.predict reads the kind and the unit of x from the attributes of the fits."""

import numpy as np
import pytest

from cube_samples import make_dataset

xr = pytest.importorskip("xarray")
fx = pytest.importorskip("fitline.xarray")
pytest.importorskip("dask.array")


def test_predict_uses_the_intercept_off_the_centroid():
    tas = make_dataset().tas.fillna(280)
    x, origin = xr.DataArray([0.0, 2], dims="x"), fx.fit(None, tas, dim="time", through_origin=True)
    for fits in (xr.Dataset(origin.data_vars), fx.fit(tas**2, tas, dim="time").mean("lat")):
        np.testing.assert_allclose(fx.predict(fits, x), x * fits.slope + fits.intercept, rtol=1e-12)


def test_each_variable_keeps_its_own_x():
    data = make_dataset()
    a, b = (fx.fit("time", data[[n]], dim="time", x_unit=u) for n, u in (("tas", "Y"), ("pr", "D")))
    actual = fx.predict(xr.merge([a, b], compat="override"), data.time)
    assert actual.pr.equals(fx.predict(b, data.time).pr)
    assert actual.tas.equals(fx.predict(a, data.time).tas)
    days = xr.DataArray(np.arange(36), dims="time", attrs={"units": "days since 1850-01-01"})
    fits = fx.fit(days, data.pr, dim="time")
    assert fx.predict(fits, days).equals(fx.predict(fits, days.drop_attrs()))
    with pytest.raises(TypeError, match="since 2015"):
        fx.predict(fits, days.assign_attrs(units="days since 2015-01-01"))
    assert fx.fit(None, data.pr.assign_attrs(units=""), dim="time").sse.units == "1"


def test_predict_checks_quantities_and_unit_attributes():
    units = pytest.importorskip("pint").UnitRegistry()
    metres, kilometres = (
        xr.DataArray(np.arange(4.0) * unit, dims="t") for unit in (units.m, units.km)
    )
    fits = fx.fit(metres, xr.DataArray(np.arange(4.0), dims="t"), dim="t")
    assert fx.predict(fits, metres).values.tolist() == [0, 1, 2, 3]
    for x in (kilometres, kilometres.chunk(), xr.DataArray([1.0], dims="t", attrs={"units": "km"})):
        with pytest.raises(TypeError, match="has the units"):
            fx.predict(fits, x)


def test_the_zone_of_x_is_stored_with_the_fits():
    pd = pytest.importorskip("pandas")
    time = pd.date_range("2024", periods=6, freq="h", tz="Asia/Tokyo")
    fits = fx.fit("time", xr.DataArray(np.arange(6.0), {"time": time}), dim="time", x_unit="h")
    assert fits.slope.x_zone == "zoned"
    assert fx.predict(fits, time[3].tz_convert("UTC")) == 3
    with pytest.raises(ValueError, match="naive dates do not mix"):
        fx.predict(fits, time[3].tz_localize(None))
