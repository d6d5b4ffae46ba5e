"""Weights along time, which are loaded and summed with x once for many series."""

import numpy as np
import pytest

from fitline import fit
from oracle import SCATTER_FIELDS, SCIPY_FIELDS, ExactFit, are_fields_identical


@pytest.mark.parametrize(
    ("rows", "series", "order"), [(141, 75, "C"), (141, 75, "F"), (2100, 9, "F")]
)
@pytest.mark.parametrize("kind", ["uniform", "zeros", "NaN", "log-uniform"])
def test_each_series_matches_the_oracle(kind, rows, series, order):
    rng = np.random.default_rng(0)
    x, y = 1990 + np.arange(rows) / 12, rng.normal(280, 5, (rows, series)).copy(order)
    weights = (
        10.0 ** rng.uniform(-20, 20, rows) if kind == "log-uniform" else rng.uniform(0.5, 2, rows)
    )
    if kind in ("zeros", "NaN"):
        weights[5::7] = 0 if kind == "zeros" else np.nan
    y[5, -1], y[5, -2], y[6, -3] = 1e18, np.nan, np.nan
    y[:, -4] = 2 * x + 1e-9 * y[:, -4]
    result = fit(x, y, weights=weights, nan_policy="omit")
    for i in (0, series // 2, -4, -3, -2, -1):
        exact = ExactFit(x, y[:, i], weights)
        exact.check(result, i, SCIPY_FIELDS + SCATTER_FIELDS, in_memory=True)
        assert result.nobs[i] == exact.n
    repeated = np.repeat(weights[:, None], series, axis=1)
    assert are_fields_identical(result[:-4], fit(x, y, weights=repeated, nan_policy="omit")[:-4])


def test_negative_shared_weight_is_rejected():
    with pytest.raises(ValueError, match="negative"):
        fit(None, np.eye(200), weights=np.r_[np.ones(199), -1])


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e308])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [20, 2100])
def test_zero_weight_omits_any_x(rows, order, value):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=rows), rng.normal(size=(rows, 24)).copy(order), np.ones(rows)
    x[3], weights[3] = value, 0
    result = fit(x, y, weights=weights)
    for i in (0, 23):
        ExactFit(np.delete(x, 3), np.delete(y[:, i], 3)).check(
            result, i, SCIPY_FIELDS, in_memory=True
        )
