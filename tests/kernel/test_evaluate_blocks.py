"""Lines of a batch evaluated in blocks, whatever the shape of the result."""

import numpy as np
import pytest

from fitline import fit, standardize
from fitline._kernel import kernel
from fitline._kernel.records import Column, Line


@pytest.mark.parametrize("series", [(3,), (37,), (192,), (419,), (5, 201)])
@pytest.mark.parametrize("steps", [1, 11, 203])
def test_batch_predictions_match_single_fits(series, steps):
    rng = np.random.default_rng(0)
    fits = fit(None, rng.normal(size=(9, *series)))
    x = rng.normal(size=steps)
    broadcast_x = x.reshape(-1, *[1] * len(series))
    values, (low, high) = fits.predict(broadcast_x), fits.confidence_band(broadcast_x)
    np.testing.assert_allclose(values, fits.intercept + fits.slope * broadcast_x, atol=1e-13)
    for flat_index in (0, fits.slope.size // 2, fits.slope.size - 1):
        index = np.unravel_index(flat_index, series)
        np.testing.assert_array_equal(values[:, *index], fits[index].predict(x))
        np.testing.assert_array_equal(
            (low[:, *index], high[:, *index]), fits[index].confidence_band(x)
        )


@pytest.mark.parametrize("shape", [(11, 419), (419, 3), (3, 11, 200), (200, 5, 7)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_standardize_along_each_axis(shape, dtype):
    rng = np.random.default_rng(1)
    values = rng.normal(280, 5, shape).astype(dtype)
    for axis in range(len(shape)):
        for argument in (values, np.ma.array(values, mask=np.arange(values.size) % 1009 == 5)):
            centred = argument - argument.mean(axis, np.float64, keepdims=True)
            expected = centred / np.sqrt((centred**2).sum(axis, keepdims=True))
            actual = standardize(argument, axis=axis)
            np.testing.assert_allclose(actual, np.ma.filled(expected, np.nan), atol=1e-10)


@pytest.mark.parametrize("shape", [(100_003,), (19, 40_001), (700, 211), (3000, 23)])
def test_large_results_do_not_depend_on_tasks_or_workers(shape):
    rng = np.random.default_rng(2)
    x, slope = rng.integers(-99, 99, shape) * 1.0, rng.integers(-9, 9, shape[-1]) * 1.0
    for workers in (1, 3):
        actual = kernel.evaluate(Column(x), None, None, Line(y=3.0, slope=slope), None, workers)
        np.testing.assert_array_equal(actual, 3 + slope * x)


def test_a_negative_weight_in_a_large_band():
    result = fit([0, 1, 2], [0, 1, 3], weights=[1, 2, 1])
    weights = np.r_[np.ones(100_000), -1]
    with pytest.raises(ValueError, match="negative"):
        result.prediction_band(np.zeros(len(weights)), weights=weights)
