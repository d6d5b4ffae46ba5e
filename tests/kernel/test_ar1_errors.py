"""errors="ar1": its formulas, and the false positive rate of its test."""

from itertools import product

import numpy as np
import pytest

from autocorrelated import (
    LEVERAGE_CASES,
    WAVE,
    fit_dense_ar1,
    make_leverage_case,
    make_red_noise,
    make_series,
)
from fitline import fit, fit_groups
from oracle import are_fields_identical


def fit_in_every_layout(x, y, **options):
    """Fit the series alone, as a column and as a row of a batch, and as a group."""
    batch = np.stack([y[::-1]] * 8 + [y], axis=1)
    yield fit(x, y, errors="ar1", **options)
    yield fit(x, batch, errors="ar1", **options)[8]
    yield fit(x, batch.T.copy(), axis=1, errors="ar1", **options)[8]
    yield fit_groups(x, y, np.zeros(len(y)), errors="ar1", **options)[1][0]


def test_worked_example():
    for result in fit_in_every_layout(None, WAVE):
        assert result.autocorrelation == pytest.approx(0.76064356, abs=5e-9)
        assert (result.stderr, result.df) == pytest.approx(
            (0.2703392816216186, 5.716354685807768), rel=1e-13
        )


@pytest.mark.parametrize("offset", [0, 1e12])
@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["five", "trend", "white", "alternating", "anticorrelated"])
def test_against_dense_matrices(kind, weighted, through_origin, offset):
    x, y, w = make_series(5 if kind == "five" else 27)
    if kind == "white":
        x = np.random.default_rng(0).permutation(x)
    elif kind == "alternating":
        x = x * (-1) ** np.arange(len(x))
    elif kind == "anticorrelated":
        y = y * (-1) ** np.arange(len(x))
    x, y, w = x + offset, y + offset, w if weighted else None
    r, df, covariance = fit_dense_ar1(x, y, w, through_origin)
    for result in fit_in_every_layout(x, y, weights=w, through_origin=through_origin):
        assert (result.autocorrelation, result.df) == pytest.approx((r, df), rel=1e-12)
        np.testing.assert_allclose(result.covariance, covariance, rtol=1e-12)


def test_bands_and_tests_follow_the_covariance():
    stats = pytest.importorskip("scipy.stats")
    x, y, w = make_series(140)  # This exceeds the row count of a tile.
    x = x**2
    _, df, covariance = fit_dense_ar1(x, y, w)
    design = np.c_[[-500.0, 3, 2e4, 9e4], np.ones(4)]
    half_width = stats.t.isf(0.025, df) * np.sqrt(np.sum(design @ covariance * design, axis=1))
    for result in fit_in_every_layout(x, y, weights=w):
        high = result.confidence_band(design[:, 0])[1]
        np.testing.assert_allclose(high - result.predict(design[:, 0]), half_width, rtol=1e-11)
        p = 2 * stats.t.sf(abs(result.slope) / covariance[0, 0] ** 0.5, df)
        assert (result.pvalue, result.slope_test(0)) == pytest.approx((p, p), rel=1e-11)


def test_result_is_independent_of_other_series_and_workers():
    cube = make_red_noise((300, 2000), 0.6)
    expected = fit(None, cube, errors="ar1", nan_policy="omit")
    assert are_fields_identical(
        expected, fit(None, cube, errors="ar1", nan_policy="omit", workers=3)
    )
    cube[7, 1::2] = np.nan
    with_missing = fit(None, cube, errors="ar1", nan_policy="omit")
    assert are_fields_identical(expected[::2], with_missing[::2])


def test_errors_are_invariant_under_adding_a_steep_line():
    for n in (60, 3000):
        x, y, _ = make_series(n)
        expected = fit(x, y, errors="ar1")
        for result in fit_in_every_layout(x, y + 2.0**26 * x):
            assert (result.stderr, result.df) == pytest.approx(
                (expected.stderr, expected.df), rel=1e-9
            )


def test_smooth_series_have_finite_errors():
    steps = np.arange(400)
    smooth = np.sin(steps[:, None] / np.linspace(20, 400, 50) + 1.7)
    fits = fit(steps, smooth, errors="ar1")
    assert (np.isfinite(fits.stderr) & (fits.df >= 1) & (fits.pvalue > 0)).all()


def test_mauna_loa_has_a_trend(data):
    year, co2 = np.loadtxt(data / "co2-mm-mlo.csv", delimiter=",", skiprows=1, usecols=(1, 3)).T
    assert fit(year, co2, errors="ar1").pvalue == pytest.approx(0.0003, abs=5e-5)


def make_x(kind, n, count):
    steps = np.arange(n, dtype=float)[:, None]
    if kind == "trend":
        return steps
    if kind == "seasonal":
        return np.sin(steps * np.pi / 6)
    return make_red_noise((n, count), 0.7 if kind == "red" else 0, seed=1)


# A seasonal x with only four months of each year is a limit that docs/errors.md gives.
DESIGNS = [
    *product(["trend", "red", "seasonal", "white"], ["complete", "weights", "missing", 6]),
    *product(["trend", "red", "white"], [4]),
]


@pytest.mark.parametrize(("kind", "design"), DESIGNS)
def test_false_positive_rate_is_near_five_percent(kind, design):
    """An integer `design` is the number of months of each year that have data."""
    months = design if isinstance(design, int) else 12
    for n, count in ((40, 8000), (120, 3000)):
        rows = n * 5 // 4 if design == "missing" else n * 12 // months
        x, rng = make_x(kind, rows, count), np.random.default_rng(n)
        for rho in (0, 0.4, 0.8):
            y, weights = make_red_noise((rows, count), rho, seed=n), None
            if design == "weights":
                weights = rng.uniform(0.2, 5, (rows, 1))
                y /= np.sqrt(weights)
            elif design == "missing":
                y[rng.random(y.shape) < 0.2] = np.nan
            y[np.arange(rows) % 12 >= months] = np.nan
            fits = fit(x, y, weights=weights, errors="ar1", nan_policy="omit")
            assert 0.025 <= np.mean(fits.pvalue < 0.05) <= 0.075, (n, rho)


@pytest.mark.parametrize("through_origin", [False, True])
@pytest.mark.parametrize("kind", LEVERAGE_CASES)
def test_points_of_extreme_leverage(kind, through_origin):
    x, y, weights = make_leverage_case(kind, 12)
    autocorrelation, df, covariance = fit_dense_ar1(x, y, weights, through_origin)
    expected = autocorrelation, df, *np.sqrt(np.diag(covariance))
    for result in fit_in_every_layout(x, y, weights=weights, through_origin=through_origin):
        actual = result.autocorrelation, result.df, result.stderr, result.intercept_stderr
        assert actual == pytest.approx(expected, rel=1e-9, abs=0)
