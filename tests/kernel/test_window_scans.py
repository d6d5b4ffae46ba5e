"""Each scan of windows meets the accuracy promise, whatever the rows outside a window hold."""

import warnings
from datetime import timedelta

import numpy as np
import pytest

from fitline import ConstantInputWarning, fit, fit_rolling
from oracle import are_fields_identical
from samples import make_noisy_line, replace_items
from window_samples import CHECKED_FIELDS, REFERENCE_FITS, RX, RY, assert_windows_exact


@pytest.mark.parametrize("outlier", [1e20, 1e300, 1e-300, np.nan, np.inf])
def test_rows_outside_a_window_do_not_affect_it(outlier):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fits = fit_rolling(RX, replace_items(RY, 2, outlier), 5)
    assert are_fields_identical(fits[7:], REFERENCE_FITS[7:])
    assert len(caught) == np.isinf(outlier)
    assert np.isnan(fits.slope[4:7]).all() == (not np.isfinite(outlier))


@pytest.mark.parametrize("window", [2, 20, 300, 1000])
@pytest.mark.parametrize("weight", [None, 0.5, 1e-200])
def test_infinity_affects_only_its_own_windows(window, weight):
    x, y = make_noisy_line(9000)
    options = {"min_count": 2, "weights": weight}
    baseline = fit_rolling(x, y, window, **options)
    x[[0, 3000]], y[[256, 1500, 1501, 6000, 8999]] = -np.inf, np.inf
    has_infinity = np.convolve(np.isinf(x) | np.isinf(y), np.ones(window))[:9000] > 0
    for fields in (["slope"], CHECKED_FIELDS):
        with pytest.warns(RuntimeWarning, match=f"infinite values; {has_infinity[1:].sum()} of"):
            fits = fit_rolling(x, y, window, fields=fields, **options)
        for name in fields:
            expected = np.where(has_infinity, np.nan, getattr(baseline, name))
            np.testing.assert_allclose(getattr(fits, name), expected, rtol=3e-16)


def test_windows_of_constant_x_or_y():
    x = np.r_[0.3, 1.9, 7.7, 2.2, [4.1] * 5]
    with pytest.warns(ConstantInputWarning, match="x = 4.1; 1 of 9"):
        assert np.isnan(fit_rolling(x, RY[:9], 5).slope[-1])
    last = fit_rolling(RX[:9], x, 5)[-1]
    assert (last.slope, last.intercept, last.stderr) == (0, 4.1, 0)


@pytest.mark.parametrize("window", [2, 3, 7, 64, 255, 256, 257, 258, 385, 1000, 2500, 10**30])
@pytest.mark.parametrize("weighted", [False, True])
def test_windows_of_rows(window, weighted):
    rng = np.random.default_rng(window)
    x, y = make_noisy_line(5000)
    y[rng.random(5000) < 0.05] = np.nan
    w = rng.random(5000) * (rng.random(5000) < 0.9) if weighted else None
    fits = fit_rolling(x, y, window, min_count=2, weights=w, nan_policy="omit")
    starts = [max(0, i - window + 1) for i in range(5000)]
    assert_windows_exact(fits, x, y, starts, [0, 1, 255, 256, 257, 4999, *rng.choice(5000, 15)], w)
    expected = [
        fit(
            x[s : i + 1],
            y[s : i + 1],
            weights=None if w is None else w[s : i + 1],
            nan_policy="omit",
        ).slope
        if fits.nobs[i] > 1
        else np.nan
        for i, s in enumerate(starts)
    ]
    np.testing.assert_allclose(fits.slope, expected, rtol=3e-16)
    slope_only = fit_rolling(
        x, y, window, min_count=2, weights=w, nan_policy="omit", fields=["slope"]
    )
    np.testing.assert_allclose(slope_only.slope, expected, rtol=3e-16)


@pytest.mark.parametrize("window", [20, 700])
def test_windows_across_tasks(window):
    x, y = make_noisy_line(140_000)
    x = np.cumsum(x)
    fits = fit_rolling(x, y, window)
    rows = [*range(65_534, 65_539), 131_071, 131_072, 139_999]
    assert_windows_exact(fits, x, y, np.arange(len(x)) - window + 1, rows)


@pytest.mark.parametrize("seconds", [1, 10, 300, 5000, 10**7])
def test_windows_of_time(seconds):
    rng = np.random.default_rng(seconds)
    steps = rng.integers(0, 3 * 10**9, 9000) * np.repeat(rng.choice([1, 1, 50], 9), 1000)
    steps[rng.choice(9000, 200)], steps[7000] = 0, 10**15
    ticks, y = 1_700_000_000 * 10**9 + np.cumsum(steps), rng.normal(size=9000)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConstantInputWarning)
        fits = fit_rolling(ticks.view("M8[ns]"), y, timedelta(seconds=seconds), x_unit="ns")
    starts = np.searchsorted(ticks, ticks - seconds * 10**9, side="right")
    assert np.array_equal(fits.nobs, np.arange(9000) - starts + 1)
    assert_windows_exact(fits, ticks, y, starts, [6999, 7000, 7002, *rng.choice(9000, 25)])


def compute_exact_slopes(x, y, window):
    """Return the rounded slopes of integers, for each full window."""
    x, y = (np.array(values.tolist(), object) for values in (x, y))

    def sum_windows(values):
        total = np.cumsum(np.append(0, values))
        return total[window:] - total[:-window]

    cross, squares = (window * sum_windows(x * v) - sum_windows(x) * sum_windows(v) for v in (y, x))
    return (cross / squares).astype(float)


@pytest.mark.parametrize("window", [2, 3, 5, 8, 20, 64, 65, 128, 257, 300])
@pytest.mark.parametrize("kind", ["positions", "integers", "nanoseconds"])
@pytest.mark.parametrize("change_probability", [0.02, 1])
def test_every_slope_of_a_long_series(window, kind, change_probability):
    rng, n = np.random.default_rng(window), 9001
    cents = 10_000 + np.cumsum(rng.integers(-2, 3, n) * (rng.random(n) < change_probability))
    cents[5000] += 10**9  # an outlier, which must affect only its own windows
    y = cents * 0.01
    x = np.arange(n) if kind == "positions" else np.cumsum(rng.integers(1, 10**9, n))
    if kind == "nanoseconds":
        x += 17 * 10**17
        x[7000:] += 2**60  # too far for one origin
    integer_y = np.array([int(value * 2**52) for value in y], object)
    expected = compute_exact_slopes(x, integer_y, window) / 2**52
    x_argument = None if kind == "positions" else x
    for first, options in [
        (window - 1, {}),
        (window // 2, {"center": True}),
        (window, {"closed": "left"}),
    ]:
        result = fit_rolling(x_argument, y, window, fields="slope", **options).slope
        complete_windows = result[first : first + len(expected)]
        np.testing.assert_allclose(
            complete_windows, expected[: len(complete_windows)], rtol=3e-16, atol=1e-24
        )
        assert np.isnan(result).sum() == n - len(complete_windows)
        is_constant = np.ptp(np.lib.stride_tricks.sliding_window_view(y, window), axis=1) == 0
        assert not complete_windows[is_constant[: len(complete_windows)]].any()


@pytest.mark.parametrize("fields", ["slope", None])
def test_the_warning_names_a_repeated_date_in_nanoseconds(fields):
    dates = np.datetime64("2024-03-01T00:00:00.000000001") + np.arange(20).astype("m8[h]")
    dates[10:13] = dates[10]
    with pytest.warns(ConstantInputWarning, match="x = 2024-03-01T10:00:00.*1 of 20"):
        fit_rolling(dates, RY, 3, x_unit="s", fields=fields)
