"""Exponential weights meet the accuracy promise over long series, long gaps and a constant x."""

import numpy as np
import pytest

from fitline import ConstantInputWarning, fit, fit_ewm
from oracle import check_ewm
from samples import X, Y, make_noisy_line
from window_samples import XS, YS

pytestmark = pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")


def test_a_large_weight_does_not_affect_earlier_rows():
    result = fit_ewm(X, Y, 3, weights=[1e-200] * 5 + [1e305]).slope[:5]
    np.testing.assert_allclose(result, fit_ewm(X, Y, 3).slope[:5], rtol=1e-14)


@pytest.mark.parametrize("halflife", [0.02, 0.7, 60])
def test_ewm_after_a_long_run(halflife):
    x, y = np.arange(300_000) + 1e12, make_noisy_line(300_000)[1] + 1e9
    recent = max(int(halflife * 130), 5)  # older points weigh under 2**-130
    fits = fit_ewm(x, y, halflife, fields=["slope"])[-recent:]
    check_ewm(fits, -1, x[-recent:], y[-recent:], range(recent)[::-1], halflife)


def test_ewm_with_a_long_halflife():
    x, y = make_noisy_line(2_000_000)
    y += np.arange(len(x)) / 1e5 * x
    expected = fit(x, y, weights=np.exp2(-np.arange(len(x))[::-1] / 3e5))
    assert fit_ewm(x, y, 3e5, fields=["slope"]).slope[-1] == pytest.approx(
        expected.slope, rel=1e-14
    )


def test_ewm_across_long_gaps():
    on = np.array([0, 1, 2, 500, 501, 502, 10**9, 10**9 + 1])
    fits = fit_ewm(XS[:8], YS[:8], 1, on=on)
    for row in (2, 3, 4, 5, 7):
        check_ewm(fits, row, XS[: row + 1], YS[: row + 1], (on[row] - on[: row + 1]).tolist(), 1)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore::fitline.ConstantInputWarning")
def test_gaps_of_every_length(seed):
    rng, n = np.random.default_rng(seed), 700
    gaps = 10 ** rng.uniform(0.5, rng.choice([1.5, 2.5, 2.9]), n)
    sparse = rng.random(n) < rng.choice([0.004, 0.1, 1])
    on = np.cumsum(np.where(sparse, gaps * 100, rng.integers(0, 5, n)).astype(np.int64))
    x, y = rng.normal(size=(2, n)) + rng.choice([0, 1e9], (2, 1))
    if seed % 4 == 1:  # values that often repeat
        x, y = x.round(), y.round()
    elif seed % 4 == 2:  # values that the stepping scan must reject
        x[rng.choice(n, 4)], y[rng.choice(n, 4)] = 1e40, -1e35
    elif seed % 4 == 3:
        x = on * 10**9 + 10**18 + np.arange(n)
    y[rng.random(n) < 0.05] = np.nan
    weights = rng.choice([0, 1e-6, 1, 3], n) if seed % 3 == 0 else None
    by, through_origin = rng.integers(0, 1 + seed % 2, n), seed % 7 == 0
    options = {"by": by, "on": on, "weights": weights, "through_origin": through_origin}
    fits = fit_ewm(x, y, 100, fields="slope" if seed % 5 else None, **options)
    after_gaps = rng.choice(np.flatnonzero(np.append(sparse[:-2], True)), 2)
    for row in {*after_gaps, *(after_gaps + 1), *rng.choice(n, 2)}:
        rows = np.flatnonzero(by[: row + 1] == by[row])
        ages = on[row] - on[rows]
        is_valid = ~np.isnan(y[rows]) & (True if weights is None else weights[rows] > 0)
        newest = rows[is_valid][-1:]
        differs = is_valid & (x[rows] != x[newest].sum())
        if differs.any() and ages[differs].min() - ages[is_valid].min() > 150_000:
            continue  # x has been constant for so long that NaN is allowed
        row_weights = None if weights is None else weights[rows]
        check_ewm(fits, row, x[rows], y[rows], ages.tolist(), 100, row_weights, through_origin)


def make_constant_x_from_row_50(value, halflife, y_halflives):
    """Return x and y for 5,000 more half-lives. y becomes constant after `y_halflives` of them."""
    x, y = make_noisy_line(int(50 + 5000 * halflife))
    x[50:], y[int(50 + y_halflives * halflife) :] = value, 1
    return x, y


@pytest.mark.parametrize("fields", [None, "slope"])
@pytest.mark.parametrize("halflife", [0.05, 1, 10])
@pytest.mark.parametrize("value", [0, 7.5])
@pytest.mark.parametrize("y_halflives", [1000, 2000, 2500, 5000])
@pytest.mark.filterwarnings("ignore::fitline.ConstantInputWarning")
def test_a_constant_x_gives_the_slope_or_nan(y_halflives, value, halflife, fields):
    x, y = make_constant_x_from_row_50(value, halflife, y_halflives)
    slope = fit_ewm(x, y, halflife, fields=fields).slope
    assert np.isfinite(slope[1 : int(50 + 1500 * halflife)]).all()
    # Once the first 50 points have decayed, the line joins them to the mean of the new ones.
    old_weights, deviations = np.exp2(-np.arange(50)[::-1] / halflife), x[:50] - value
    finite_rows = np.flatnonzero(np.isfinite(slope))[int(50 + 100 * halflife) :]
    for row in finite_rows[np.linspace(0, len(finite_rows) - 1, 25).astype(int)]:
        mean = np.average(y[: row + 1], weights=np.exp2(-np.arange(row + 1)[::-1] / halflife))
        expected = old_weights @ (deviations * (y[:50] - mean)) / (old_weights @ deviations**2)
        assert slope[row] == pytest.approx(expected, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("halflife", [0.05, 1, 10])
def test_an_x_that_has_decayed_to_a_constant_warns(halflife):
    x, y = make_constant_x_from_row_50(7.5, halflife, y_halflives=2500)
    with pytest.warns(ConstantInputWarning, match=r"x = 7\.5"):
        assert np.isnan(fit_ewm(x, y, halflife).slope[-1])


def test_a_point_long_after_the_others():
    on = np.arange(600) * 10**6
    result = fit_ewm(XS[:600], YS[:600], 1, on=on)
    np.testing.assert_allclose(result.slope[1:], np.diff(YS[:600]) / np.diff(XS[:600]), rtol=1e-13)
    assert result.nobs.tolist() == list(range(1, 601))


@pytest.mark.parametrize("halflife", [1.5, 10, 60, 1000])
@pytest.mark.parametrize("kind", ["noise", "prices", "outliers", "level_shift", "nanoseconds"])
def test_blocks_of_rows(kind, halflife):
    rng, row_count = np.random.default_rng([int(halflife), len(kind)]), 1500
    x, y = rng.normal(size=(2, row_count))
    if kind == "prices":
        x, y = 1e9 + np.cumsum(x), 500 + np.cumsum(x + y)
    elif kind == "outliers":
        x[300], y[[5, 700]] = 1e12, -1e9
    elif kind == "level_shift":
        x[400:], y[900:] = x[400:] + 1e8, y[900:] - 1e6
    elif kind == "nanoseconds":
        x = 17 * 10**17 + np.cumsum(rng.integers(1, 10**9, row_count))
    y[rng.random(row_count) < 0.02], y[1000:1100] = np.nan, np.nan
    result = fit_ewm(x, y, halflife, fields="slope")
    for row in (30, 1101, rng.integers(row_count)):
        check_ewm(result, row, x[: row + 1], y[: row + 1], range(row + 1)[::-1], halflife)
    all_fields = fit_ewm(x, y, halflife, fields=["slope", "nobs", "rvalue"])
    assert np.array_equal(all_fields.nobs, np.cumsum(~np.isnan(y)))
    np.testing.assert_allclose(result.slope, all_fields.slope, rtol=1e-14)


@pytest.mark.parametrize("fields", [["slope"], ["slope", "intercept", "nobs"]])
@pytest.mark.parametrize("halflife", [0.1, 30, 1e5])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_an_infinite_point_is_dropped(scale, halflife, fields):
    x, y = make_noisy_line(3000)
    x *= scale
    x[[0, 1500, 2000]], y[[77, 1500, 2999]] = np.inf, -np.inf
    y[2000] = np.nan  # This point is missing, so it does not count as infinite.
    with pytest.warns(RuntimeWarning, match=r"(?i)infinite.*\b4\b|\b4\b.*infinite"):
        result = fit_ewm(x, y, halflife, fields=fields)
    expected = fit_ewm(x, np.where(np.isinf(x) | np.isinf(y), np.nan, y), halflife, fields=fields)
    assert np.isfinite(result.slope[2:]).all()
    for name in fields:
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), rtol=1e-9)
