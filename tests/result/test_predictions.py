"""The predictions, residuals, intervals and bands of a LineFit."""

from fractions import Fraction

import numpy as np
import pytest

from fitline import Accumulator, fit, fit_rolling
from samples import DAYS, WIDE, X, Y, make_noisy_line

WEIGHTS = np.array([1.0, 4, 9, 1, 4, 9])
TOLERANCE = {"rel": 1e-13, "abs": 0}


def test_inverse_prediction_past_the_range_of_nanoseconds():
    days = np.array(["1500-01-01", "1500-01-03"], "M8[D]")
    estimate = fit(days, [0, 2], x_unit="ms").inverse_predict(1)[0]
    assert abs(estimate - np.datetime64("1500-01-02")) < np.timedelta64(1, "ms")


def test_methods_take_the_kind_of_x_that_was_fitted():
    date_fit = fit(DAYS, Y, x_unit="D")
    for line, x in [(date_fit, 3.0), (date_fit, DAYS - DAYS[0]), (fit(X, Y), DAYS)]:
        with pytest.raises(TypeError, match="was fitted to"):
            line.predict(x)
    with pytest.raises(TypeError, match=r"np.datetime64\('2030-01-01'\)"):
        date_fit.predict("2030-01-01")
    estimated_date, low, high = date_fit.inverse_predict(date_fit.predict(DAYS[4]))
    assert low < estimated_date == DAYS[4] < high


def test_large_offset_loses_no_precision():
    reference_fit = fit(X, Y)
    for x in (X + 2.0**52, WIDE):
        offset_fit = fit(x, Y)
        assert offset_fit.predict(x) == pytest.approx(reference_fit.predict(X), rel=1e-15)
        assert offset_fit.residuals(x, Y) == pytest.approx(reference_fit.residuals(X, Y), abs=1e-15)
        assert offset_fit.confidence_band(x)[0] == pytest.approx(
            reference_fit.confidence_band(X)[0], **TOLERANCE
        )
    assert fit(X, Y + 2.0**52).residuals(X, Y + 2.0**52) == pytest.approx(
        reference_fit.residuals(X, Y), abs=1e-15
    )


def test_predict_preserves_missing_values_and_shapes():
    line = fit([0, 1], [1, 3])
    np.testing.assert_equal(line.predict([1, None, np.inf]), [3, np.nan, np.inf])
    np.testing.assert_equal(line.predict(np.ma.masked_equal([1, 2], 2)), [3, np.nan])
    assert type(line.predict(2)) is np.float64
    assert line.predict([]).shape == (0,)
    grid = np.arange(9000.0).reshape(9, -1).T[::-1]
    np.testing.assert_equal(line.predict(grid), 1 + 2 * grid)


@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_and_bands_match_statsmodels(through_origin, weighted):
    sm = pytest.importorskip("statsmodels.api")
    x, y = make_noisy_line(30)
    w, new_w = (np.linspace(0.2, 3, 30), np.array([0.5, 1, 2.0])) if weighted else (None, None)
    new_x = np.array([-5.0, 10, 12])
    design = (lambda v: v[:, None]) if through_origin else sm.add_constant
    reference = sm.WLS(y, design(x), weights=w if weighted else 1.0).fit()
    prediction = reference.get_prediction(design(new_x), weights=new_w)
    line = fit(x, y, weights=w, through_origin=through_origin)
    pairs = [
        (line.slope_interval(0.9), reference.conf_int(0.1)[-1]),
        (line.confidence_band(new_x, 0.9), prediction.conf_int(alpha=0.1).T),
        (line.prediction_band(new_x, 0.9, weights=new_w), prediction.conf_int(True, 0.1).T),
        (
            (line.rsquared, line.sse, line.pvalue),
            (reference.rsquared, reference.ssr, reference.pvalues[-1]),
        ),
        (line.intercept_interval(), (0, 0) if through_origin else reference.conf_int()[0]),
    ]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, rtol=1e-10)


def test_inverse_interval_is_the_prediction_band_over_the_slope():
    line = fit(X, -Y, weights=WEIGHTS)
    x, low, high = line.inverse_predict([-2, -7], 0.9, replicates=3, weights=2)
    assert line.predict(x) == pytest.approx([-2, -7], **TOLERANCE)
    prediction_low, prediction_high = line.prediction_band(x, 0.9, weights=6)
    assert high - low == pytest.approx(
        (prediction_high - prediction_low) / -line.slope, **TOLERANCE
    )
    assert (low + high) / 2 == pytest.approx(x, **TOLERANCE)
    assert np.isnan(fit(X, Y * 0).inverse_predict(1)).all()


@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize("offset", [0, 1e12])
def test_squared_error_of_any_line(through_origin, offset):
    x = X + offset
    line = fit(x, Y, weights=WEIGHTS, through_origin=through_origin)
    for slope, intercept in [
        (line.slope, line.intercept),
        (0, 0),
        (-2, 7.5),
        (1.5, 1 - 1.5 * offset),
    ]:
        residuals = (
            Fraction(v) - Fraction(intercept) - Fraction(slope) * Fraction(u)
            for u, v in zip(x, Y, strict=True)
        )
        exact = sum(int(w) * residual**2 for w, residual in zip(WEIGHTS, residuals, strict=True))
        assert line.squared_error(slope=slope, intercept=intercept) == pytest.approx(
            float(exact), **TOLERANCE
        )
    assert line.squared_error(slope=X[:, None], intercept=Y).shape == (6, 6)


def test_invalid_method_arguments_are_rejected():
    line = fit(X, Y, weights=WEIGHTS)
    for level in (0, 1, 95, np.nan):
        with pytest.raises(ValueError, match="between 0 and 1"):
            line.slope_interval(level)
    with pytest.raises(TypeError, match="one number"):
        line.confidence_band(1, "95%")
    for method in (line.prediction_band, line.inverse_predict):
        with pytest.raises(ValueError, match="Pass weights="):
            method(1)
        with pytest.raises(ValueError, match="weights"):
            method(1, weights=-1)
    with pytest.raises(ValueError, match="replicates"):
        line.inverse_predict(1, replicates=0, weights=1)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_residuals_use_the_data_layout(axis):
    # All axes are equally long, so a wrong one would broadcast without an error.
    cube = np.random.default_rng(0).normal(size=(6, 6, 6))
    expected = np.apply_along_axis(lambda y: fit(X, y).residuals(X, y), axis, cube)
    window_residuals = np.apply_along_axis(
        lambda y: fit_rolling(X, y, 3).residuals(X, y), axis, cube
    )
    for x in (X, None):
        np.testing.assert_equal(fit(x, cube, axis=axis)[:].residuals(x, cube), expected)
        np.testing.assert_allclose(
            fit_rolling(x, cube, 3, axis=axis).residuals(x, cube), window_residuals
        )

    accumulator, frames = Accumulator(), np.moveaxis(cube, axis, 0)
    for time, frame in zip(X, frames, strict=True):
        accumulator.update(time, frame, axis=())
    np.testing.assert_allclose(
        accumulator.fit().residuals(X, frames), np.moveaxis(expected, axis, 0)
    )

    others = tuple(other for other in range(3) if other != axis)
    pooled = fit(cube**2, cube, axis=others).residuals(cube**2, cube)
    series = cube.take(4, axis).ravel()
    np.testing.assert_allclose(
        pooled.take(4, axis).ravel(), fit(series**2, series).residuals(series**2, series)
    )


def test_the_scale_of_the_weights_cancels():
    large_weight_result = fit(X, Y, weights=np.full(6, 1e308)).inverse_predict(
        2, replicates=4, weights=1e308
    )
    assert large_weight_result == pytest.approx(
        fit(X, Y).inverse_predict(2, replicates=4), **TOLERANCE
    )


def test_squared_error_names_the_shapes_that_do_not_broadcast():
    with pytest.raises(ValueError, match=r"slope has shape \(3,\).*the fit has shape \(2,\)"):
        fit(X, np.c_[Y, Y]).squared_error(slope=[1, 2, 3], intercept=0)


def test_weights_are_rejected_after_an_unweighted_fit():
    for method in (fit(X, Y).inverse_predict, fit(X, Y).prediction_band):
        with pytest.raises(ValueError, match="no scale"):
            method(5, weights=4e4)


def test_inverse_prediction_edge_cases():
    noisy_y = [1, 3, 2, 2.5, 3.1]
    assert fit(X[:5], noisy_y).inverse_predict(2.5)[1:] == (-np.inf, np.inf)
    estimated_date, *bounds = fit(DAYS[:5], noisy_y, x_unit="D").inverse_predict(2.5)
    assert np.isnat([estimated_date, *bounds]).tolist() == [False, True, True]
    line = fit(X, Y)
    x, low, high = line.inverse_predict(0, replicates=np.inf)
    assert high - low == pytest.approx(np.diff(line.confidence_band(x))[0] / line.slope)
