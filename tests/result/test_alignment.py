"""The methods of a batch align their arguments with the layout of the data, or reject them."""

import pickle

import numpy as np
import pytest

from fitline import Accumulator, detrend, fit, fit_rolling, linregress
from samples import X, Y

LABEL_REMEDIES = "pair by label.*pair by position"
SQUARE = np.array([[1.0, 5, 2], [2, 3, 7], [4, 4, 3]])


def test_ambiguous_square_shape_is_rejected():
    x = X[:3]
    for axis in (0, 1):
        fits = fit(x, SQUARE, axis=axis)
        for method in (fits.predict, fits.confidence_band, fits.inverse_predict):
            with pytest.raises(ValueError, match=r"\[:, None\].*\[None, :\]"):
                method(x)
        outer, elementwise = fits.predict(x[:, None]), fits.predict(x[None, :])
        np.testing.assert_equal(elementwise[0], np.diag(outer))
        np.testing.assert_equal(outer[:, 1], fits[1].predict(x))
    with pytest.raises(ValueError, match=r"x\[:, None\] or x\[None, :\]"):
        fit(x, SQUARE, axis=(0, 1))
    assert linregress(x, SQUARE, axis=(0, 1)).slope == fit(x[None], SQUARE, axis=(0, 1)).slope


@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5), (4, 4, 4), (3, 4, 5)])
@pytest.mark.parametrize("axis", [0, 1])
def test_methods_use_the_data_layout(shape, axis):
    y, x = np.random.default_rng(0).normal(size=shape), X[: shape[axis]] ** 2
    broadcast_x = np.broadcast_to(
        np.expand_dims(x, [a for a in range(len(shape)) if a != axis]), shape
    )
    windows = fit_rolling(x, y, 3, axis=axis)
    np.testing.assert_allclose(y - windows.predict(x), windows.residuals(x, y), atol=1e-12)
    np.testing.assert_equal(windows.confidence_band(x), windows.confidence_band(broadcast_x))
    expected = detrend(x, y, axis=axis)
    accumulator = Accumulator()
    accumulator.update(x, y, axis=axis)
    saved = pickle.loads(pickle.dumps(accumulator))
    for fits in (
        fit(x, y, axis=axis),
        fit(x, y, axis=axis, keepdims=True),
        accumulator.fit(),
        saved.fit(),
    ):
        np.testing.assert_allclose(fits.residuals(x, y), expected, atol=1e-12)
        np.testing.assert_allclose(y - fits.predict(broadcast_x), expected, atol=1e-12)
        if len(set(shape)) > 1:
            np.testing.assert_allclose(y - fits.predict(x), expected, atol=1e-12)
    if len(shape) == 3:
        np.testing.assert_allclose(
            fit(x, y, axis=axis)[:, 2].residuals(x, y[..., 2]), expected[..., 2], atol=1e-12
        )


def test_dimension_name_selects_the_fitted_axis():
    xr = pytest.importorskip("xarray")
    fits = fit(X, xr.DataArray(np.c_[Y, X], dims=("time", "site")))
    times = xr.DataArray([10, 11], dims="time")
    np.testing.assert_array_equal(fits.predict(times), fits.predict([[10], [11]]))
    with pytest.raises(ValueError, match="dimensions"):
        fits.predict(times.expand_dims(run=3))


def test_accumulator_stores_the_axis_of_its_updates():
    x, accumulator = X[:3], Accumulator(nan_policy="omit")
    accumulator.update(x, SQUARE * [1, 1, np.nan], axis=1)
    with pytest.raises(ValueError, match="ambiguous shape"):
        accumulator.fit().predict(x)
    accumulator.update(3, [1, 2, 3], axis=())
    accumulator.update(x[:0], SQUARE[:0])
    fits = pickle.loads(pickle.dumps(accumulator)).fit()
    np.testing.assert_equal(fits.residuals(x, SQUARE)[0], fits[0].residuals(x, SQUARE[0]))
    accumulator.update(x, SQUARE)
    with pytest.raises(ValueError, match="different axes"):
        accumulator.fit().residuals(x, SQUARE)
    square, accumulator = (
        pytest.importorskip("xarray").DataArray(SQUARE, dims=("t", "s")),
        Accumulator(),
    )
    accumulator.update(x, square)
    with pytest.raises(ValueError, match=LABEL_REMEDIES):
        accumulator.update(x, square.T)
