"""Series with AR(1) errors, and the formulas of errors="ar1" as dense matrices in mpmath."""

from itertools import pairwise

import mpmath
import numpy as np

# A smooth series whose fields were computed independently of fitline.
WAVE = np.array([0.0, 2, 3, 5, 6, 6, 5, 4, 3, 3, 4, 6, 8, 10, 11, 11, 10, 9, 8, 8, 9, 11, 13, 15])
ERROR_FIELDS = ("slope", "stderr", "intercept_stderr", "df", "pvalue")


def make_red_noise(shape, rho, seed=0):
    """Return stationary AR(1) noise along the first axis."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[0] /= np.sqrt(1 - rho**2)
    for row in range(1, len(noise)):
        noise[row] += rho * noise[row - 1]
    return noise


def make_series(n):
    """Return x, y and weights. They have few bits, so that an offset rounds nothing."""
    x = np.cumsum(np.random.default_rng(n).integers(1, 4, n)) * 1.0
    return x, np.round((x / n + make_red_noise(n, 0.6) * (1 + x / n)) * 1024) / 1024, 1 + x % 3


def assert_same_errors(actual, expected, rtol=1e-11):
    """`expected` is a LineFit of the same shape, or a list with one for each fit."""
    for name in ERROR_FIELDS:
        if isinstance(expected, list):
            values = [getattr(value, name) for value in expected]
        else:
            values = getattr(expected, name)
        assert np.isfinite(values).all()
        np.testing.assert_allclose(getattr(actual, name), values, rtol=rtol, err_msg=name)


@mpmath.workdps(400)
def fit_dense_ar1(x, y, weights=None, through_origin=False):
    """Return the autocorrelation, the df and the covariance of (slope, intercept)."""
    n, k = len(x), 1 if through_origin else 2
    sqrt_weights = [mpmath.sqrt(w) for w in ([1] * n if weights is None else weights.tolist())]
    design = mpmath.matrix(
        [[r * value, r][:k] for r, value in zip(sqrt_weights, x.tolist(), strict=True)]
    )
    target = mpmath.matrix([r * value for r, value in zip(sqrt_weights, y.tolist(), strict=True)])
    solver = (design.T * design) ** -1 * design.T
    residuals = target - design * (solver * target)

    def compute_lag1_correlation(v):
        return mpmath.fdot(v[1:], v[:-1]) / mpmath.fdot(v, v)

    def make_correlation_matrix(rho):
        powers = [rho**lag for lag in range(n)]
        return mpmath.matrix([[powers[abs(i - j)] for j in range(n)] for i in range(n)])

    def compute_sandwich(rho):
        return solver * make_correlation_matrix(rho) * solver.T

    r = compute_lag1_correlation(list(residuals)) * n / (n - 1)
    a = k - 1 + max(compute_lag1_correlation([solver[0, i] for i in range(n)]), 0)
    rho = min(max(r + (2 * r + a * (1 + r)) / (n - 2 - a), mpmath.mpf(0)), 1 - mpmath.mpf(1) / n)
    projection = solver * make_correlation_matrix(rho) * design
    variance = mpmath.fdot(residuals, residuals) / (n - sum(projection[i, i] for i in range(k)))
    step = mpmath.mpf(10) ** -25
    log_derivative = (
        mpmath.log(compute_sandwich(rho + step)[0, 0] / compute_sandwich(rho)[0, 0]) / step
    )
    roughness = sum((b - a) ** 2 for a, b in pairwise(sqrt_weights)) / mpmath.fdot(
        sqrt_weights, sqrt_weights
    )
    log_derivative += max(log_derivative, 0) * 2 * roughness * rho + 2 * rho / (1 - rho**2)
    df = max((n - k) / (1 + max(log_derivative**2 * (1 - rho**2) / 2, 2 * rho**2)), 1)
    covariance = np.zeros((2, 2))
    covariance[:k, :k] = (variance * compute_sandwich(rho)).tolist()
    return float(r), float(df), covariance


# Each case overrides some rows, as {row: (x, y, weight)}. None keeps the value of the series.
LEVERAGE_CASES = {
    "x of 1e37": {4: (1e37, None, None)},
    "x of 1e120": {4: (1e120, None, None)},
    "x of 1e9": {4: (1e9, None, None)},
    "repeated outlier": {4: (1e37, 0.7, None), 9: (1e37, 0.7, None)},
    "outlier near the line": {4: (1e18, 3.3e17, None)},
    "weighted outlier": {4: (1e37, None, 0.3), 5: (None, None, 7)},
    "one large weight": {4: (None, None, 1e37)},
    "two large weights": {4: (None, None, 1e37), 9: (None, None, 3e35)},
    "outlier and large weight": {4: (1e37, None, None), 9: (None, None, 1e30)},
    "one zero among timestamps": {4: (0, None, None)},
}


def make_leverage_case(kind, count):
    """Return x, y and weights in which one or two points have a leverage of almost 1."""
    x, y = np.random.default_rng(count).normal(size=(2, count))
    columns = x + (1e6 if "timestamps" in kind else 0), y, np.ones(count)
    for row, values in LEVERAGE_CASES[kind].items():
        for column, value in zip(columns, values, strict=True):
            if value is not None:
                column[row] = value
    return columns
