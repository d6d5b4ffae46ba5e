"""Cubes: each dtype against a Numba loop, and labelled cubes against xarray's polyfit."""

from functools import partial

import dask.array as da
import numpy as np
import xarray as xr

import fitline.xarray
import peers
from fitline import fit, standardize
from inputs import insert_nans, make_noise, make_weights, scale_size
from timing import Job

DIMS = "time", "lat", "lon"


def make_chunked_cube(step_count, *frame_shape):
    """Return a cube as open_mfdataset does: each time step is a chunk, allocated on demand."""
    frame_shape = [scale_size(length) for length in frame_shape]
    frame = make_noise(1, *frame_shape).astype(np.float32)
    values = da.map_blocks(
        lambda block_id=None: frame * (block_id[0] % 7),
        chunks=((1,) * scale_size(step_count), *frame_shape),
        meta=frame[:0],
    )
    return xr.DataArray(values, {"time": np.arange(float(len(values)))}, DIMS)


def fit_trends(cube):
    return fitline.xarray.fit("time", cube, dim="time").compute()


def fit_with_polyfit(cube, skipna):
    return cube.polyfit("time", 1, skipna=skipna).compute().polyfit_coefficients[0]


def generate_xarray_jobs():
    values = insert_nans(make_noise(480, 100, scale_size(100)))
    in_memory = xr.DataArray(values, {"time": np.arange(480.0)}, DIMS)
    for suffix, cube in [("", in_memory), (", in 4 chunks", in_memory.chunk(time=120))]:
        polyfit = {"`polyfit`": partial(fit_with_polyfit, cube, skipna=True)}
        yield Job(f"480 x 100 x 100, 5% NaN{suffix}", partial(fit_trends, cube), polyfit)
    for shape in ((240, 180, 360), (24, 500, 500)):
        cube = make_chunked_cube(*shape)
        polyfit = {"`polyfit`": partial(fit_with_polyfit, cube, skipna=False)}
        name = f"{' x '.join(map(str, shape))}, one step a chunk"
        yield Job(name, partial(fit_trends, cube), polyfit)


def generate_cube_jobs():
    t, double = np.arange(240.0), 280 + 5 * make_noise(240, scale_size(60_000))
    years, weights = 1990 + t / 12, make_weights(240)
    single, packed = double.astype(np.float32), (100 * double).astype(np.int16)
    for name, x, cube, options in [
        ("float64", t, double, {}),
        ("float32 near 280", t, single, {}),
        ("float32 near 280, against fractions of years", years, single, {}),
        ("float32 near 0", t, single - 280, {}),
        ("int16", t, packed, {}),
        ("uint8", t, (double - 150).astype(np.uint8), {}),
        ("weights along time", t, double, {"weights": weights}),
    ]:
        loop = {"Numba loop": partial(peers.fit_columns_with_numba, x, cube, **options)}
        yield Job(name, partial(fit, x, cube, **options), loop)
    for cube in (double, single):
        with_nans = insert_nans(cube)
        yield Job(
            f"{cube.dtype}, 5% masked",
            partial(fit, t, np.ma.array(cube, mask=np.isnan(with_nans))),
            baseline=("5% NaN", partial(fit, t, with_nans)),
        )
        numpy = {"NumPy": partial(peers.standardize_with_numpy, cube)}
        yield Job(f"`standardize` of {cube.dtype}", partial(standardize, cube), numpy)
    fits, column = fit(t, double), t[:, None]
    numpy = {"NumPy": lambda: fits.slope * column + fits.intercept}
    yield Job("`predict` at every step", partial(fits.predict, column), numpy)
