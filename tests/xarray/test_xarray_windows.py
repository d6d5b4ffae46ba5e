"""Windows and residuals of a DataArray keep its dimensions."""

import numpy as np
import pytest

import fitline
from cube_samples import make_dataset
from fitline import fit_rolling
from oracle import are_fields_identical
from samples import DAYS, Y

fx = pytest.importorskip("fitline.xarray")
pytest.importorskip("dask.array")


@pytest.mark.parametrize("chunks", [None, {"time": 1}, {"lat": 2}])
def test_windows_and_residuals(chunks):
    tas = make_dataset().tas.transpose("lat", "time", "lon")
    source = tas.chunk(chunks) if chunks else tas
    actual = fx.fit_rolling(None, source, 5, dim="time", center=True)
    assert actual.slope.dims == tas.dims
    assert are_fields_identical(actual, fit_rolling(None, tas.values, 5, axis=1, center=True))
    assert (
        fx.fit_rolling(None, source, "1Y", on="time", dim="time", fields=["nobs"]).nobs.max() == 12
    )
    residuals = fx.detrend("time", source, dim="time")
    assert (residuals.name, residuals.units, bool(residuals.chunks)) == ("tas", "K", bool(chunks))
    np.testing.assert_equal(residuals.values, fitline.detrend(tas.time, tas.values, axis=1))


def test_on_runs_along_dim():
    with pytest.raises(ValueError, match="along dim"):
        fx.fit_rolling(None, make_dataset().pr[:3], 2, on="lat", dim="time")


def test_detrend_takes_lazy_dates_without_a_unit():
    xr = pytest.importorskip("xarray")
    x, y = xr.DataArray(DAYS, dims="t").chunk(t=2), xr.DataArray(Y, dims="t")
    np.testing.assert_equal(fx.detrend(x, y, dim="t").values, fitline.detrend(DAYS, Y))
    with pytest.raises(ValueError, match="through_origin"):
        fx.detrend(x, y, dim="t", through_origin=True).compute()
