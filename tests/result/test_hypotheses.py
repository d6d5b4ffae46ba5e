"""intercept_test and slope_difference, against mpmath and by simulation."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

from fitline import fit, fit_ewm
from samples import DAYS, X, Y, make_noisy_line


def compute_exact_fit(x, y):
    """Return the slope, its variance, the intercept, its variance, and the degrees of freedom."""
    x, y = (np.array([Fraction(value) for value in values]) for values in (x, y))
    u, n = x - x.sum() / len(x), len(x)
    slope = u @ y / (u @ u)
    intercept = (y - slope * x).sum() / n
    variance = ((y - slope * x - intercept) ** 2).sum() / (n - 2) / (u @ u)
    parts = slope, variance, intercept, variance * (x @ x) / n, Fraction(n - 2)
    return [mp.mpf(part.numerator) / part.denominator for part in parts]


def compute_pvalue(t, df, alternative):
    tail = mp.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2
    if alternative == "two-sided":
        return float(2 * tail)
    return float(tail if (t > 0) == (alternative == "greater") else 1 - tail)


@pytest.mark.parametrize("scale", [1, 2.0**-400, 2.0**400])
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_against_mpmath(alternative, scale):
    x, y = make_noisy_line(40)
    left, right = fit(X, Y * scale), fit(x, y * scale)
    with mp.workdps(40):
        slope, variance, intercept, intercept_variance, df = compute_exact_fit(X, Y)
        other, other_variance, _, _, other_df = compute_exact_fit(x, y)
        total = variance + other_variance
        welch = total**2 / (variance**2 / df + other_variance**2 / other_df)
        difference, stderr = slope - other, mp.sqrt(total)
        p = compute_pvalue(difference / stderr, welch, alternative)
        expected = float(difference) * scale, float(stderr) * scale, p
        p_intercept = compute_pvalue((intercept - 4) / mp.sqrt(intercept_variance), df, alternative)
    np.testing.assert_allclose(left.slope_difference(right, alternative), expected, 1e-13)
    np.testing.assert_allclose(left.intercept_test(4 * scale, alternative), p_intercept, 1e-13)


def test_known_sigmas_give_the_normal_test():
    left, right = (fit(X, y, weights=np.ones(6), errors="known") for y in (Y, X))
    z = (44 / 35 - 1) / np.sqrt(2 / 17.5)
    assert left.slope_difference(right)[2] == pytest.approx(float(2 * mp.ncdf(-z)), 1e-13)
    assert left.intercept_test(left.intercept_interval(0.9)[0]) == pytest.approx(0.1, 1e-12)


@pytest.mark.parametrize(
    ("sizes", "sigmas"), [((20, 20), (1, 1)), ((8, 60), (3, 1)), ((8, 12), (1, 5))]
)
def test_false_positive_rate_is_five_percent(sizes, sigmas):
    rng = np.random.default_rng(0)
    left, right = (
        fit(None, 2 + 0.3 * np.arange(n)[:, None] + rng.normal(0, sigma, (n, 20_000)))
        for n, sigma in zip(sizes, sigmas, strict=True)
    )
    assert 0.044 < np.mean(left.slope_difference(right)[2] < 0.05) < 0.056
    assert 0.044 < np.mean(left.intercept_test(2) < 0.05) < 0.056


def test_exact_and_missing_fits():
    assert fit(X, 2 * X).slope_difference(fit(X, X)) == (1, 0, 0)
    assert fit(X, Y).slope_difference(fit(X, X))[2] == fit(X, Y).slope_test(1)
    assert np.isnan(fit(X, X).slope_difference(fit(X, X))[2])
    assert np.isnan(fit(X, Y).slope_difference(fit([0, 1], [0, 1]))[1:]).all()


def test_batches_broadcast_and_check_labels():
    batch = fit(X, np.c_[Y, -Y])
    actual = batch[:, None].slope_difference(batch)
    assert [part[0, 1] for part in actual] == list(batch[0].slope_difference(batch[1]))
    with pytest.raises(ValueError, match="broadcast"):
        batch.slope_difference(fit(X, np.c_[Y, Y, Y]))
    table = pytest.importorskip("pandas").DataFrame({"a": Y, "b": -Y})
    assert fit(X, table).slope_difference(fit(X, 2 * table))[0].tolist() == (-batch.slope).tolist()
    with pytest.raises(ValueError, match="label"):
        fit(X, table).slope_difference(fit(X, table[["b", "a"]]))


def test_units_must_agree():
    daily = fit(DAYS, Y, x_unit="D")
    assert daily.slope_difference(fit(DAYS - DAYS[0], Y, x_unit="24h"))[0] == 0
    for other in (fit(DAYS, Y, x_unit="W"), fit(X, Y)):
        with pytest.raises(TypeError, match=r"per day.*same x_unit"):
            daily.slope_difference(other)
    quantity = pytest.importorskip("pint").UnitRegistry().Quantity
    metres = fit(X, quantity(Y, "m"))
    assert metres.intercept_test(quantity(1, "m")) == fit(X, Y).intercept_test(1)
    for other in (fit(X, quantity(Y, "km")), fit(quantity(X, "s"), quantity(Y, "m")), fit(X, Y)):
        with pytest.raises(TypeError, match="same units"):
            metres.slope_difference(other)


def test_slopes_per_year_compare_across_calendars():
    cftime = pytest.importorskip("cftime")
    model, observed = (
        fit([cftime.datetime(2000 + k, 1, 1, calendar=name) for k in range(6)], Y, x_unit="Y")
        for name in ("360_day", "noleap")
    )
    assert model.slope_difference(observed)[0] == pytest.approx(0, abs=1e-15)


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match="through the origin"):
        fit(X, Y, through_origin=True).intercept_test(0)
    with pytest.raises(TypeError, match="slope_test"):
        fit(X, Y).slope_difference(1.0)
    with pytest.raises(ValueError, match="alternative"):
        fit(X, Y).slope_difference(fit(X, X), "both")
    with pytest.raises(AttributeError, match="exponential"):
        fit(X, Y).slope_difference(fit_ewm(X, Y, 2))
