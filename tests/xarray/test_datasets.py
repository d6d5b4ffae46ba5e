"""Datasets as they come from files, with their bounds, grid mappings and coordinates."""

import numpy as np
import pytest

from cube_samples import VALUES, make_dataset
from fitline import fit
from oracle import are_fields_identical

xr, dask = map(pytest.importorskip, ["xarray", "dask"])
fx = pytest.importorskip("fitline.xarray")
YEARS = {"noleap": 365, "360_day": 360, "all_leap": 366, "julian": 365.25, "standard": 365.2425}


def save_and_reopen(data, path, kind, **options):
    if kind == "zarr":
        pytest.importorskip("zarr")
        data.to_zarr(path, zarr_format=2)
        return xr.open_zarr(path)
    pytest.importorskip("netCDF4")
    data.to_netcdf(path, **options)
    return xr.open_dataset(path)


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
@pytest.mark.parametrize("kind", ["netcdf", "zarr"])
def test_end_to_end_from_files(calendar, kind, tmp_path):
    pytest.importorskip("netCDF4")
    packed = {
        "tas": {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
    }
    original = make_dataset(calendar)
    for step in range(0, 36, 2):
        original.isel(time=[step, step + 1]).to_netcdf(
            tmp_path / f"in{step:02}.nc", encoding=packed
        )
    with xr.open_mfdataset(
        sorted(tmp_path.glob("in*.nc")), data_vars="minimal", compat="equals"
    ) as data:
        with dask.config.set(scheduler=lambda *a, **o: pytest.fail("computed too early")):
            trends = fx.fit("time", data, dim="time", x_unit="10Y", nan_policy="omit")
            anomalies = fx.detrend("time", data, dim="time", nan_policy="omit")
            fx.predict(trends, data.time), fx.fit_rolling("time", data, 5, dim="time", x_unit="Y")
        trends = save_and_reopen(trends.compute(), tmp_path / "out", kind)
        coefficients = data.tas.compute().polyfit("time", 1).polyfit_coefficients
        decade = 10 * YEARS[calendar] * 86400e9
        np.testing.assert_allclose(trends.tas_slope, coefficients.sel(degree=1) * decade, rtol=1e-9)
        predicted = xr.polyval(data.time, coefficients)
        xr.testing.assert_allclose(
            fx.predict(trends, data.time).tas.drop_vars("crs"), predicted, rtol=1e-12
        )
        np.testing.assert_allclose(anomalies.tas, data.tas - predicted, atol=1e-9)
        assert list(anomalies) == list(data)
    assert trends.attrs == {"x_unit": "10Y", "x_epoch": "1970-01-01", "x_calendar": calendar}
    assert trends.tas_slope.attrs == trends.attrs | {
        "long_name": "slope of air temperature",
        "units": "K (10 year)-1",
        "grid_mapping": "crs",
    }
    assert (trends.pr_sse.units, trends.tas_pvalue.units) == ("(kg m-2 s-1)2", "1")
    assert trends.crs.grid_mapping_name == "latitude_longitude"
    assert {name.partition("_")[0] for name in trends} == {"tas", "pr"}
    trends.close()


def test_virtual_coordinates_and_a_series_of_the_cube():
    tas = make_dataset().tas
    by_year = fx.fit("time.year", tas, dim="time", workers=2)
    assert are_fields_identical(by_year, fit(1995 + np.arange(36) // 12, VALUES))
    assert by_year.slope.units == "K year-1"
    on_index = fx.fit(tas.isel(lat=0, lon=0), tas, dim="time")
    assert are_fields_identical(on_index, fit(VALUES[:, 0, 0], VALUES))
    assert on_index.lat.values.tolist() == [10, 20, 30]
    np.testing.assert_allclose(
        fx.predict(on_index, [279, 281]), fit(VALUES[:, 0, 0], VALUES).predict([[[279]], [[281]]])
    )


def test_a_grid_mapping_that_was_repeated_along_time():
    """open_mfdataset produces this layout."""
    data = xr.concat([make_dataset().isel(time=[k]) for k in range(4)], "time", data_vars="all")
    fits = fx.fit("time", data, dim="time", x_unit="Y")
    assert "time" not in fits.dims
    assert not any(name.startswith("crs") for name in fits.data_vars)
    assert fits.tas_slope.crs.attrs == make_dataset().crs.attrs
    assert fx.detrend("time", data, dim="time").crs.identical(data.crs)


def test_named_arguments_of_a_dataset_are_not_fitted():
    data = make_dataset().assign(co2=("time", np.arange(36.0)))
    assert "co2_slope" not in fx.fit("co2", data, dim="time")
    assert fx.detrend("co2", data, dim="time").co2.equals(data.co2)
