"""A small Dataset like those of climate models. A test that imports this skips without xarray."""

import numpy as np
import pytest

xr = pytest.importorskip("xarray")
pytest.importorskip("cftime")
VALUES = np.random.default_rng(0).normal(280, 3, (36, 3, 4)) + np.arange(36)[:, None, None] / 9
VALUES[5, 1, 2] = np.nan


def make_dataset(calendar="noleap"):
    time = xr.date_range("1995-01-01", periods=36, freq="MS", calendar=calendar, use_cftime=True)
    attrs = {"units": "K", "long_name": "air temperature", "grid_mapping": "crs"}
    variables = {
        "tas": (("time", "lat", "lon"), VALUES, attrs),
        "pr": (("time", "lat"), VALUES[:, :, 0], {"units": "kg m-2 s-1"}),
        "time_bnds": (("time", "bnds"), np.c_[time, time]),
        "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
    }
    return xr.Dataset(
        variables, {"time": time, "lat": ("lat", [10, 20, 30], {"units": "degrees_north"})}
    )
