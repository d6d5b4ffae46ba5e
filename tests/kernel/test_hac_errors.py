"""errors="hac", against statsmodels."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from autocorrelated import (
    LEVERAGE_CASES,
    assert_same_errors,
    make_leverage_case,
    make_red_noise,
    make_series,
)
from fitline import fit, fit_groups
from oracle import are_fields_identical

NEW_X = np.array([-50.0, 3, 900])


@pytest.mark.parametrize(
    ("n", "lags"), [(9, None), (9, 30), (200, 0), (200, None), (3000, 12), (3000, 1500)]
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("through_origin", [False, True])
def test_hac_matches_statsmodels(n, lags, weighted, through_origin):
    sm = pytest.importorskip("statsmodels.api")
    x, y, w = make_series(n)
    w, design = (
        w if weighted else None,
        (lambda v: v[:, None]) if through_origin else sm.add_constant,
    )
    settings = {
        "maxlags": int(4 * (n / 100) ** (2 / 9)) if lags is None else lags,
        "use_correction": True,
    }
    reference = sm.WLS(y, design(x), weights=w if weighted else 1.0).fit(
        cov_type="HAC", cov_kwds=settings, use_t=True
    )
    options = {"weights": w, "through_origin": through_origin, "errors": "hac", "lags": lags}
    size = 2 - through_origin
    for result in (
        fit(x, y, **options),
        fit(x, np.stack([y[::-1]] * 8 + [y], axis=1), **options)[8],
        fit_groups(x, y, np.zeros(n), **options)[1][0],
    ):
        pairs = [
            (result.covariance[:size, :size], reference.cov_params()[::-1, ::-1]),
            (result.pvalue, reference.pvalues[-1]),
            (result.slope_interval(), reference.conf_int()[-1]),
            (result.slope_test(0.001), reference.t_test("x1 = 0.001").pvalue),
            (result.confidence_band(NEW_X), reference.get_prediction(design(NEW_X)).conf_int().T),
        ]
        for actual, expected in pairs:
            np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(("n", "lags"), [(30, 3), (30, 28), (200, 5), (3000, 12)])
@pytest.mark.parametrize("weighted", [False, True])
def test_missing_values_match_statsmodels(n, lags, weighted):
    sm = pytest.importorskip("statsmodels.api")
    x, y, w = make_series(n)
    y[np.random.default_rng(0).random(n) < 0.3] = np.nan
    model = sm.WLS(y, sm.add_constant(x), weights=w if weighted else np.ones(n), missing="drop")
    settings = {"maxlags": lags, "use_correction": True}
    reference = model.fit(cov_type="HAC", cov_kwds=settings, use_t=True)
    options = {"weights": w if weighted else None, "lags": lags, "nan_policy": "omit"}
    for result in (
        fit(x, y, errors="hac", **options),
        fit(x, np.stack([y[::-1]] * 8 + [y], axis=1), errors="hac", **options)[8],
        fit_groups(x, y, np.zeros(n), errors="hac", **options)[1][0],
    ):
        np.testing.assert_allclose(result.covariance, reference.cov_params()[::-1, ::-1], rtol=1e-9)
        assert result.pvalue == pytest.approx(reference.pvalues[1], rel=1e-9)


def test_many_lags_in_one_huge_group_among_tiny_ones():
    sizes = [4, 9, 6000, 3, 150, 5, 7, 12, 30, 6]
    by = np.repeat(np.arange(len(sizes)), sizes)
    y, options = make_red_noise(len(by), 0.5), {"errors": "hac", "lags": 5000}
    expected = [fit(None, y[by == key], **options) for key in range(len(sizes))]
    assert_same_errors(fit_groups(None, y, by, **options)[1], expected, rtol=1e-9)


def compute_exact_errors(x, y, weights, through_origin, lags):
    """Return the HAC standard errors of the slope and the intercept, in rational arithmetic."""
    x, y, weights = (np.array([Fraction(v) for v in array.tolist()]) for array in (x, y, weights))
    count, total_weight = len(x), weights.sum()
    x_mean, y_mean = (0 if through_origin else weights @ v / total_weight for v in (x, y))
    slope_influence = weights * (x - x_mean) / (weights @ (x - x_mean) ** 2)
    intercept_influence = weights / total_weight - x_mean * slope_influence
    residuals = y - y_mean - (slope_influence @ y) * (x - x_mean)
    errors = []
    for influence in (slope_influence, 0 * x if through_origin else intercept_influence):
        scores = influence * residuals
        variance = scores @ scores + sum(
            2 * (1 - Fraction(lag, lags + 1)) * (scores[lag:] @ scores[:-lag])
            for lag in range(1, lags + 1)
        )
        variance *= Fraction(count, count - 2 + through_origin)
        errors.append(float(mpmath.sqrt(mpmath.mpf(variance.numerator) / variance.denominator)))
    return errors


@pytest.mark.parametrize("count", [12, 300])
@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize("kind", LEVERAGE_CASES)
def test_points_of_extreme_leverage(kind, through_origin, count):
    x, y, weights = make_leverage_case(kind, count)
    expected = compute_exact_errors(x, y, weights, through_origin, lags=3)
    options = {"through_origin": through_origin, "errors": "hac", "lags": 3}
    options["weights"] = None if (weights == 1).all() else weights
    batch = np.stack([y[::-1]] * 8 + [y], axis=1)
    for result in (
        fit(x, y, **options),
        fit(x, batch, **options)[8],
        fit_groups(x, y, np.zeros(count), **options)[1][0],
    ):
        assert [result.stderr, result.intercept_stderr] == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(("count", "order"), [(40, "C"), (300, "C"), (1500, "F")])
def test_a_corrected_series_does_not_affect_the_other_series(count, order):
    x, y = (np.asarray(make_red_noise((count, 21), 0.5, seed), order=order) for seed in (0, 1))
    y[:, 2] = 3 * x[:, 2] + 1e-9 * y[:, 2]
    expected = fit(x, y, errors="hac", through_origin=True)
    x[5, 1] = 1e37
    assert are_fields_identical(fit(x, y, errors="hac", through_origin=True)[::2], expected[::2])
