"""Every x against every y, with missing values, masks and shared weights."""

import numpy as np
import pytest

from fitline import fit
from oracle import SCATTER_FIELDS, SCIPY_FIELDS, ExactFit, are_fields_identical

X_COUNT, Y_COUNT = 11, 19
COMPARED_FIELDS = (*SCIPY_FIELDS, "nobs")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def fit_all_pairs(x, y, weights=None, nan_policy="omit", **options):
    weights = None if weights is None else weights[:, None, None]
    return fit(x[:, :, None], y[:, None], weights=weights, nan_policy=nan_policy, **options)


def check_pairs(x, y, weights=None, pairs=((0, 0), (1, 1), (2, 9), (10, 18))):
    """Check some pairs in exact arithmetic, and the counts and NaNs of all against single x."""
    for policy in ("propagate", "omit"):
        result = fit_all_pairs(x, y, weights, policy)
        for i in range(x.shape[1]):
            expected = fit(x[:, i], y, weights=weights, nan_policy=policy)
            np.testing.assert_array_equal(result.nobs[i], expected.nobs)
            np.testing.assert_allclose(result.slope[i], expected.slope, rtol=1e-15)
            np.testing.assert_allclose(result.stderr[i], expected.stderr, rtol=1e-9)
    for i, j in pairs:
        columns = [x[:, i], y[:, j], np.ones(len(x)) if weights is None else weights]
        valid_mask = sum(map(np.ma.getmaskarray, columns)) == 0
        exact = ExactFit(*(np.ma.getdata(column)[valid_mask] for column in columns))
        exact.check(result, (i, j), SCIPY_FIELDS + SCATTER_FIELDS, in_memory=True)


def add_missing_values(values, pattern, rng):
    missing_mask = rng.random(values.shape) < (0.9 if pattern == "mostly NaN" else 0.1)
    if pattern == "blank first row":
        values[0] = np.nan
    if pattern == "empty mask":
        return np.ma.array(values, mask=np.zeros(values.shape, bool))
    if "NaN" in pattern:
        values[missing_mask] = np.nan
    if "masked" in pattern:
        return np.ma.array(values, mask=rng.random(values.shape) < 0.1)
    return values


def make_weights(kind, rows, rng):
    weights = rng.uniform(0.5, 2, rows)
    selected = rng.random(rows) < 0.2
    return {
        "none": None,
        "uniform": weights,
        "zeros": np.where(selected, 0, weights),
        "NaN": np.where(selected, np.nan, weights),
        "masked": np.ma.array(weights, mask=selected),
        "log-uniform": 10.0 ** rng.uniform(-30, 30, rows),
        "tiny": weights * 1e-200,
    }[kind]


MISSING_PATTERNS = [
    "none",
    "NaN",
    "mostly NaN",
    "masked",
    "masked and NaN",
    "empty mask",
    "blank first row",
]


@pytest.mark.parametrize(
    "weights", ["none", "uniform", "zeros", "NaN", "masked", "log-uniform", "tiny"]
)
@pytest.mark.parametrize("pattern", MISSING_PATTERNS)
def test_missing_values_and_weights(pattern, weights):
    rng = np.random.default_rng([MISSING_PATTERNS.index(pattern), len(weights)])
    rows = rng.choice([40, 129, 260])
    x, y = rng.normal(1e6, 1, (rows, X_COUNT)), rng.normal(size=(rows, Y_COUNT))
    y[:, 1] = 3 * x[:, 1] + 1e-7 * y[:, 1]
    check_pairs(
        add_missing_values(x, pattern, rng),
        add_missing_values(y, pattern, rng),
        make_weights(weights, rows, rng),
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outlier", [30, 1e4, 1e9, 1e300, np.inf])
def test_outlier_in_a_row_that_the_other_series_omits(outlier, weighted):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 150, Y_COUNT))
    x[3, 0], y[3, 0] = outlier, np.nan
    x[140, 1], y[140, 1] = np.nan, outlier
    check_pairs(x, y, rng.uniform(0.5, 2, 150) if weighted else None, pairs=[(0, 0), (1, 1)])


def test_large_weight_in_a_row_that_the_other_series_omits():
    rng = np.random.default_rng(1)
    (x, y), weights = rng.normal(size=(2, 200, Y_COUNT)), rng.uniform(0.5, 2, 200)
    x[:128], y[:128] = 5, 7  # with no spread in the tile, only its weight can be wrong
    x[3], weights[3] = np.nan, 1e30
    check_pairs(x, y, weights)


def test_pairs_with_constant_values_or_no_points():
    x, y = np.random.default_rng(2).normal(size=(2, 50, Y_COUNT))
    x[1:, 0], y[0, 0] = 0.1, np.nan
    x[:25, 1], y[25:, 1] = np.nan, np.nan
    x[0, 2], y[1:, 9] = np.nan, 0.3
    check_pairs(x, y)
    result = fit_all_pairs(x, y)
    assert np.isnan(result.slope[0, 0])
    assert (result.nobs[1, 1], result.slope[2, 9]) == (0, 0)


@pytest.mark.parametrize("value_range", [2**20, 2**54])
def test_wide_integers(value_range):
    rng = np.random.default_rng(3)
    x, y = 2**61 + rng.integers(0, value_range, (60, X_COUNT)), rng.normal(size=(60, Y_COUNT))
    y[x[:, 0] > 2**61 + value_range // 3, 0] = np.nan
    x[np.isnan(y[:, 0]), 0] += value_range
    check_pairs(x, y, pairs=[(0, 0)])


def test_bits_do_not_depend_on_workers():
    rng = np.random.default_rng(4)
    x, y = (add_missing_values(rng.normal(size=(300, count)), "NaN", rng) for count in (70, 150))
    weights = rng.uniform(0.5, 2, 300)
    assert are_fields_identical(
        fit_all_pairs(x, y, weights), fit_all_pairs(x, y, weights, workers=3), COMPARED_FIELDS
    )


def test_negative_weight_is_rejected():
    x, y = np.random.default_rng(5).normal(size=(2, 200, Y_COUNT))
    with pytest.raises(ValueError, match="negative"):
        fit_all_pairs(x, y, np.r_[np.ones(199), -1])
