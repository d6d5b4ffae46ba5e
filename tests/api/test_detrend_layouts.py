"""detrend, for every layout of y, and with dates, masks and groups."""

import numpy as np
import pytest

from autocorrelated import make_red_noise
from fitline import detrend, fit
from samples import DAYS, X, Y


@pytest.mark.parametrize("shape", [(5,), (3000,), (300, 70), (70, 300), (3, 2000), (20, 9, 11)])
@pytest.mark.parametrize("order", "CF")
def test_detrend_in_the_layout_of_y(shape, order):
    y = np.asarray(np.random.default_rng(0).normal(size=shape), order=order)
    y.flat[3] = np.nan
    for axis in range(len(shape)):
        x = np.arange(shape[axis]) ** 1.5
        with np.errstate(all="ignore"):
            expected = fit(x, y, axis=axis, nan_policy="omit").residuals(x, y)
        np.testing.assert_allclose(
            detrend(x, y, axis=axis, nan_policy="omit"), expected, atol=1e-14
        )
        assert np.isnan(detrend(x, y, axis=axis, nan_policy="propagate")).sum() == shape[axis]
    assert detrend(None, y, axis=None, nan_policy="omit").shape == shape


def test_detrend_dates_masks_and_groups():
    np.testing.assert_allclose(detrend(DAYS.astype("M8[ns]"), Y), detrend(None, Y), rtol=5e-16)
    masked = detrend(X, np.ma.array(Y, mask=X == 2))
    np.testing.assert_equal(masked, detrend(X, np.where(X == 2, np.nan, Y), nan_policy="omit"))
    y, by = make_red_noise((9000, 3), 0), np.random.default_rng(0).geometric(0.3, 9000).clip(0, 12)
    actual = detrend(None, y, by=by)
    for key in (1, 5, 12):
        np.testing.assert_allclose(actual[by == key], detrend(None, y[by == key]), atol=1e-15)
