"""The fields and the options of fit."""

import numpy as np
import pytest

from fitline import ConstantInputWarning, fit, linregress
from oracle import ExactFit, are_fields_identical
from samples import SLOPE, X, Y, make_noisy_line, replace_items

WEIGHTS = np.array([1.0, 4, 9, 1, 4, 9])
TOLERANCES = {"rel": 1e-13, "abs": 0}


def test_fields():
    result, exact = fit(X, Y), ExactFit(X, Y)
    assert are_fields_identical(result, linregress(X, Y))
    assert (result.nobs, result.df, result.x_mean, result.y_mean) == (6, 4, 2.5, 14 / 3)
    assert result.sse == float(exact.sse)
    assert result.rsquared == pytest.approx(float(1 - exact.sse / exact.syy), rel=1e-15)
    assert result.residual_std == pytest.approx(float(exact.sse / 4) ** 0.5, rel=1e-15)
    assert all(type(value) is np.float64 for value in result.to_dict().values())


@pytest.mark.parametrize(
    "options", [{}, {"weights": WEIGHTS}, {"through_origin": True}, {"alternative": "less"}]
)
def test_an_integer_axis_and_a_tuple_agree(options):
    assert fit(X, Y, **options).to_dict() == fit(X, Y, axis=(0,), **options).to_dict()


def test_weights():
    assert fit(X, Y, weights=WEIGHTS).slope == 828 / 517
    assert are_fields_identical(fit(X, Y, weights=2.0), fit(X, Y))
    dropped = fit(
        X,
        replace_items(Y, [4, 5], [np.nan, np.inf]),
        weights=[1, 1, 1, 1, 0, 0],
        nan_policy="raise",
    )
    assert (dropped.slope, dropped.df, dropped.nobs) == (6 / 5, 2, 4)
    assert dropped.stderr == pytest.approx(0.76158, rel=1e-5)
    missing_weights = [1, 1, 1, 1, None, np.nan]
    assert np.isnan(fit(X, Y, weights=missing_weights, nan_policy="propagate").slope)
    assert fit(X, Y, weights=missing_weights).slope == 6 / 5
    assert fit(X, Y, weights=np.ma.masked_less([1, 1, 1, 1, -1, -1], 0)).slope == 6 / 5
    for invalid_weight in (-1e-300, np.inf):
        with pytest.raises(ValueError, match="weights holds a negative or infinite"):
            fit(X, Y, weights=replace_items(WEIGHTS, 5, invalid_weight))


def test_through_the_origin():
    result = fit([2, 2, 2], [1, 2, 6], through_origin=True)
    assert (result.slope, result.intercept, result.intercept_stderr, result.df) == (1.5, 0, 0, 2)
    assert (result.x_mean, result.y_mean, result.predict(0)) == (2, 3, 0)
    assert result.confidence_band(0) == (0, 0)
    assert result.squared_error(slope=1, intercept=-1) == pytest.approx(26, **TOLERANCES)
    single = fit([2], [3], through_origin=True)
    assert single.slope == 1.5
    assert np.isnan(single.stderr)
    with pytest.warns(ConstantInputWarning):
        assert np.isnan(fit([0, 0], [1, 2], through_origin=True).slope)


def test_x_none_counts_along_the_axis():
    assert fit(None, Y).slope == SLOPE
    assert fit(None, np.tile(Y, (20, 1)), axis=1).slope.tolist() == [SLOPE] * 20
    assert fit(None, np.tile(Y[:, None], 20)).slope.tolist() == [SLOPE] * 20
    assert fit(None, Y.reshape(2, 3), axis=None).slope == SLOPE
    y = make_noisy_line(200_000)[1]
    assert are_fields_identical(fit(None, y), fit(np.arange(len(y)), y))
    with pytest.raises(ValueError, match="one axis"):
        fit(None, Y.reshape(2, 3), axis=(0, 1))
