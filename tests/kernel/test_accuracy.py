"""The documented accuracy bounds. test_variants.py repeats this file on every instruction set."""

import numpy as np
import pytest

import hard
from fitline import Accumulator, fit, fit_groups, fit_rolling, linregress
from oracle import ExactFit
from samples import RVALUE, SLOPE, STDERR, WIDE, WIDE_SLOPE, X, Y, make_noisy_line


def fit_in_chunks(x, y, **options):
    accumulator = Accumulator(**options)
    for rows in np.array_split(np.arange(len(x)), 3):
        accumulator.update(x[rows], y[rows])
    return accumulator.fit()


FIT_FUNCTIONS = {
    "linregress": linregress,
    "fit": fit,
    "weighted": lambda x, y, **options: fit(x, y, weights=np.full(len(x), 3.0), **options),
    "batch": lambda x, y, **options: fit(x, np.stack([y] * 9, axis=1), **options)[8],
    "groups": lambda x, y, **options: fit_groups(x, y, np.zeros(len(x), int), **options)[1][0],
    "window": lambda x, y, **options: fit_rolling(x, y, len(x), **options)[-1],
    "stream": fit_in_chunks,
}


@pytest.fixture(params=FIT_FUNCTIONS)
def fit_function(request):
    return FIT_FUNCTIONS[request.param]


@pytest.mark.parametrize("check", hard.CHECKS)
def test_hard_cases(check):
    for seed in range(30 if check is hard.check_chunked_xarray else 300):
        hard.run_check(check, seed)


def test_every_boundary_length(fit_function):
    for n in hard.LENGTHS:
        x, y = make_noisy_line(n, n)
        ExactFit(x + 1e9, y).check(fit_function(x + 1e9, y))


@pytest.fixture(scope="module")
def long_input():
    x, y = make_noisy_line(140_001)
    x[0], y[1] = 1e9, -1e7
    return x, y, ExactFit(x, y)


def test_long_input_that_starts_with_an_outlier(fit_function, long_input):
    x, y, exact = long_input
    exact.check(fit_function(x, y), fields=("slope", "intercept", "rvalue", "stderr"))


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("weighted", [False, True])
def test_long_series_with_a_change_of_distribution(seed, weighted):
    """Along one series, each tile's range is predicted from the previous tile."""
    rng = np.random.default_rng(seed)

    def draw_series():
        values = rng.normal(size=6000) if seed % 3 else np.arange(6000.0)
        offset = rng.choice([0, 10, 300, -1e4, 1e12])
        change = slice(start := rng.integers(2000, 5000), start + rng.choice([1, 30, 4000]))
        values[change] *= rng.choice([0, 1e-12, 1.5, 4, 1e9])
        values[change] -= offset * rng.choice([0, 0, 0.55, 1])
        return values + offset

    x = draw_series()
    y = draw_series() * rng.choice([1, 1e-9]) + x * rng.choice([0, 3.3])
    w = rng.uniform(0.5, 2, 6000) if weighted else None
    if weighted:
        change = slice(start := rng.integers(2000, 5000), start + rng.choice([1, 30, 4000]))
        w[change] *= rng.choice([0, 1e-300, 1e-9, 0.1, 1.4, 1e9])
    ExactFit(x, y, w).check(fit(x, y, weights=w))


@pytest.mark.parametrize("origin", [0, 1e3, 1e12, 1e160])
@pytest.mark.parametrize("weight", [0, 1e-310, 1e-30, 1e-6, 1, 1e30, np.nan])
def test_outlier_in_a_long_weighted_series(origin, weight):
    x, y = make_noisy_line(4100)
    x, w = x * max(1, origin / 1e12) + origin, np.ones(len(x))
    x[3500], w[3500] = np.pi * (1e-3 if origin else 1e9), weight
    valid_mask = ~np.isnan(w)
    ExactFit(x[valid_mask], y[valid_mask], w[valid_mask]).check(
        fit(x, y, weights=w, nan_policy="omit")
    )


def test_64_bit_integers_are_exact(fit_function):
    assert fit_function(WIDE, Y).slope == WIDE_SLOPE
    assert fit_function(Y, WIDE).slope == float(ExactFit(Y, WIDE).slope)
    for extreme in (np.uint64(2**64 - 6), np.int64(2**63 - 6), np.int64(-(2**63))):
        assert fit_function(extreme + X.astype(extreme.dtype), Y).slope == SLOPE


def test_integers_just_within_the_exact_range(fit_function):
    x = np.array([0, 1, 2**52 + 1, 2**53 - 3, 2**53 - 1]) + 2**62 + 12345
    result = fit_function(x, x - 7)
    assert (result.slope, result.intercept, result.stderr) == (1, -7, 0)


def test_integers_over_their_whole_range(fit_function):
    x = np.array([-(2**63), -5, 3, 2**63 - 1])
    assert fit_function(x, Y[:4]).slope == pytest.approx(float(ExactFit(x, Y[:4]).slope), rel=1e-15)


@pytest.mark.parametrize("power", [-1070, -1000, -565, 332, 531, 1020])
def test_results_are_invariant_under_power_of_two_scaling(fit_function, power):
    result = fit_function(X * 2.0**power, Y * 2.0**power)
    assert (result.slope, result.rvalue, result.stderr) == (SLOPE, RVALUE, STDERR)


@pytest.mark.parametrize("scale", [1e100, 1e160, 1e-170])
def test_decimal_magnitudes(fit_function, scale):
    ExactFit(X * scale, Y * scale).check(fit_function(X * scale, Y * scale))


def test_a_range_that_overflows(fit_function):
    x = np.array([-1.7e308, 1.7e308, 1.6e308, 0, 1.5e308, -1e300])
    ExactFit(x, Y * 1e300).check(fit_function(x, Y * 1e300))


def test_near_perfect_line(fit_function):
    result = fit_function(X, 1e9 * X + [1, -1, 0, 0, -1, 1])
    assert result.stderr == 0.23904572186687872
    assert result.pvalue == pytest.approx(1.9591837e-38, rel=1e-7)


def test_integer_lines_are_exact(fit_function):
    rng = np.random.default_rng(0)
    for _ in range(100):
        slope, intercept = (int(rng.integers(-(2**k), 2**k)) for k in rng.integers(0, 12, 2))
        x = rng.integers(0, 2 ** rng.integers(8, 39), rng.choice([7, 300, 3000]))
        x += rng.integers(2**40)
        result = fit_function(x * 1.0, (intercept + slope * x) * 1.0)
        assert (result.slope, result.intercept) == (slope, intercept)
        assert result.stderr == result.intercept_stderr == 0


@pytest.mark.parametrize("value", [0.1, -1e300, 5e-324, 0])
def test_constant_y(fit_function, value):
    result = fit_function(np.array([1.0, 2, 4, 7, 11, 16, 22]), np.full(7, value))
    assert (result.slope, result.intercept) == (0, value)
    assert result.stderr == result.intercept_stderr == 0
    assert np.isnan(result.rvalue)
    assert np.isnan(result.pvalue)


def test_constant_x(fit_function):
    with pytest.warns(RuntimeWarning, match="vertical line x = 0.1") as caught:
        result = fit_function(np.full(7, 0.1), np.array([1.0, 2, 4, 7, 11, 16, 22]))
    assert len(caught) == 1
    ExactFit([0.1] * 7, range(7)).check(result)


def test_nan_and_infinity_give_an_undefined_fit(fit_function):
    undefined = ExactFit([], [])
    undefined.check(fit_function(X, np.where(X == 2, np.nan, Y), nan_policy="propagate"))
    for x, y in [(X, np.where(X == 2, np.inf, Y)), (np.where(X == 0, -np.inf, X), Y * 0)]:
        with pytest.warns(RuntimeWarning, match="infinite"):
            undefined.check(fit_function(x, y))


def test_outlier_with_a_tiny_weight():
    x, y = make_noisy_line(50)
    for outlier, weight in [(1e15, 1e-40), (1e150, 1e-300), (1e300, 5e-324)]:
        x[0], w = outlier, np.r_[weight, np.ones(49)]
        ExactFit(x, y, w).check(fit(x, y, weights=w))


def test_weights_that_underflow():
    x, y = make_noisy_line(3000)
    w = 0.7 ** np.arange(3000)
    ExactFit(x, y, w).check(fit(x, y, weights=w))
    w = np.r_[1e300, np.full(2999, 1e-300)]
    ExactFit(x, y, w).check(fit(x, y, weights=w))


def test_omitted_points_do_not_affect_the_range():
    x, y = np.r_[1e300, X + 1e15], np.r_[np.nan, Y]
    assert linregress(x, y, nan_policy="omit").slope == SLOPE
    assert linregress(np.ma.masked_greater(np.r_[2**63 - 1, -WIDE], 0), y).slope == -WIDE_SLOPE
