"""Cubes that come one step at a time, as frames of a stream or as chunks of Dask."""

import pickle

import numpy as np
import pytest

from cube_samples import make_dataset
from fitline import Accumulator, fit

xr = pytest.importorskip("xarray")
fx, da = map(pytest.importorskip, ["fitline.xarray", "dask.array"])
pytestmark = pytest.mark.single_variant


@pytest.mark.parametrize("shape", [(400, 3, 4), (200, 90, 100)])
def test_thin_chunks_and_frames(shape):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    values = np.ma.masked_greater(values, 2)
    x, w = np.arange(len(values)) ** 1.5, np.arange(len(values)) % 3
    expected = fit(x, values, weights=w)
    lazy = da.from_array(values, (1, -1, -1))
    accumulator, frame = Accumulator(), values[0].copy()
    for step in range(len(values)):
        frame[...] = values[step]  # the caller's buffer is used again
        accumulator.update(x[step], frame, weights=w[step], axis=())
        if step == 7:
            for bad in ({"weights": -1}, {"weights": [1, 2, 3, 4, 5]}):
                with pytest.raises(ValueError, match=r"negative|incompatible"):
                    accumulator.update(0, frame, axis=(), **bad)
            accumulator = pickle.loads(pickle.dumps(accumulator))
    labelled = fx.fit(
        x, xr.DataArray(lazy, dims=("t", "a", "b")), dim="t", weights=w, nan_policy="omit"
    )
    for actual in (accumulator.fit(), fit(x, lazy, weights=w), labelled):
        for name in ("slope", "stderr", "nobs"):
            np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=4e-16)


def test_frames_of_changing_types():
    accumulator, wide = Accumulator(nan_policy="raise"), 2**60 + 1
    for x, frame in [
        (wide, np.zeros(2, np.int8)),
        (wide + 1, [1.0, 2]),
        (wide + 2, np.array([2, 4])),
    ]:
        accumulator.update(x, frame, axis=())
    with pytest.raises(ValueError, match="contains nan"):
        accumulator.update(wide, [1, None], axis=())
    assert accumulator.fit().slope.tolist() == [1, 2]


@pytest.mark.filterwarnings("error")
def test_a_lazy_cube_with_no_steps():
    assert not fx.fit(None, make_dataset().tas.chunk(time=1)[:0], dim="time").nobs.values.any()
