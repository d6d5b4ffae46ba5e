"""The transformation, and the identities that follow from it."""

import math

import numpy as np
import pytest

from fitline import ConstantInputWarning, fit, standardize
from samples import DAYS, WIDE, X, Y, make_noisy_line

TOLERANCES = {"rel": 1e-14, "abs": 1e-15}


@pytest.fixture(params=[3, 40, 2000])
def points(request):
    return make_noisy_line(request.param)


def test_zero_sum_and_unit_squares(points):
    for values in (points[0], points[0] + 1e13, points[0] * 1e-305, (points[0] - 10) * 1e307):
        u = standardize(values)
        assert (math.fsum(u), math.fsum(u * u)) == pytest.approx((0, 1), **TOLERANCES)


def test_the_slope_of_standardized_data_is_r(points):
    line = fit(*map(standardize, points))
    assert (line.slope, line.intercept) == pytest.approx((fit(*points).rvalue, 0), **TOLERANCES)


def test_the_error_of_a_candidate_decomposes(points):
    r, n = fit(*points).rvalue, len(points[0])
    line = fit(*map(standardize, points))
    for a, b in [(0, r), (0.3, -1), (-2, 0.5)]:
        expected = (1 - r**2) + n * a**2 + (b - r) ** 2
        assert line.squared_error(slope=b, intercept=a) == pytest.approx(expected, **TOLERANCES)


def test_normal_equations(points):
    x, y = points
    w = np.linspace(1, 2, len(x))
    line = fit(x, y, weights=w)
    residuals = line.residuals(x, y)
    assert line.predict(line.x_mean) == pytest.approx(line.y_mean, **TOLERANCES)
    assert abs(math.fsum(w * residuals)) < 1e-14 * len(x)
    assert abs(math.fsum(w * residuals * x)) < 1e-13 * len(x)


def test_the_fit_is_equivariant_under_shifts_and_scaling():
    line, transformed = fit(X, Y), fit(4 * X - 1000, -8 * Y + 77)
    assert (transformed.slope, transformed.rvalue, transformed.pvalue) == (
        -2 * line.slope,
        -line.rvalue,
        line.pvalue,
    )
    assert transformed.predict(4 * X - 1000) == pytest.approx(
        -8 * line.predict(X) + 77, **TOLERANCES
    )


def test_any_input():
    for values in (WIDE, DAYS, range(6), X.astype(np.float32)):
        assert standardize(values) == pytest.approx(standardize(X), **TOLERANCES)
    masked = standardize(np.ma.masked_equal([1, 1, 9, 5, 5], 9))
    np.testing.assert_equal(masked, [-0.5, -0.5, np.nan, 0.5, 0.5])
    np.testing.assert_equal(standardize([1, 1, None, 5, 5]), masked)


def test_subnormal_values():
    values = np.stack([Y * 5e-324, Y, 1e-300 + Y * np.spacing(1e-300)], axis=1)
    for column in standardize(values).T:
        assert column == pytest.approx(standardize(Y), **TOLERANCES)


def test_axes():
    values = np.random.default_rng(0).normal(size=(3, 4, 5))
    for axis in (0, -1, (0, 2), None):
        centred = values - values.mean(axis, keepdims=True)
        expected = centred / np.sqrt((centred**2).sum(axis, keepdims=True))
        np.testing.assert_allclose(standardize(values, axis=axis), expected, atol=1e-14)


def test_constants():
    for values in ([0.1] * 3, [4], []):
        with pytest.raises(ValueError, match="constant"):
            standardize(values)
    with pytest.warns(ConstantInputWarning, match="1 of 2"):
        result = standardize([[1, 1, 5, 5], [2, 2, 2, 2]], axis=1)
    np.testing.assert_equal(result, [[-0.5, -0.5, 0.5, 0.5], [np.nan] * 4])
