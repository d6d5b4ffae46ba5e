"""Windows that end before their own row."""

import numpy as np
import pytest

from fitline import fit_rolling
from oracle import ExactFit
from samples import X, Y
from window_samples import CHECKED_FIELDS, KEYS, TICKS, XS, YS, N

pytestmark = pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")


@pytest.mark.parametrize("window", [2, 5, 256, 257, 258, 700, 10**30])
@pytest.mark.parametrize("by", [None, KEYS, np.arange(N) // 3, np.arange(N)])
@pytest.mark.parametrize("weights", [None, 1.0 + KEYS])
def test_left_window_equals_previous_right_window(window, by, weights):
    options = {"by": by, "weights": weights, "min_count": 2}
    left = fit_rolling(XS, YS, window, closed="left", **options)
    right = fit_rolling(XS, YS, window, **options)
    keys = np.zeros(N) if by is None else by
    order = np.argsort(keys, kind="stable")
    follows = np.append(False, np.diff(keys[order]) == 0)
    later, earlier = order[follows], order[np.roll(follows, -1)]
    np.testing.assert_array_equal(left.nobs[later], right.nobs[earlier])
    for name in ("slope", "intercept", "x_mean"):
        np.testing.assert_allclose(getattr(left, name)[later], getattr(right, name)[earlier], 1e-15)
    assert not left.nobs[order[~follows]].any()
    assert np.isnan(left.slope[order[~follows]]).all()


@pytest.mark.parametrize("window", [0.5, 1, 8, 20.5, 1500, 10**30])
@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("columns", [1, 19])
def test_distance_windows_exclude_tied_rows(window, dtype, columns):
    on = (TICKS - TICKS[0]).astype("m8[s]").astype(dtype)
    on[1000:1400], on[2000:] = on[1000], on[2000:] + 10**6
    y = YS[:, None] + np.arange(columns)
    actual = fit_rolling(XS, y, window, on=on, closed="left")[:, -1]
    starts, stops = np.searchsorted(on, [on - float(window), on])
    np.testing.assert_array_equal(actual.nobs, stops - starts)
    np.testing.assert_array_equal(np.isnan(actual.slope), stops - starts < 2)
    for row in (1, 999, 1000, 1399, 1400, 2000, 2003, N - 1):
        rows = slice(starts[row], stops[row])
        if stops[row] - starts[row] >= 2:
            ExactFit(XS[rows], y[rows, -1]).check(actual, row, CHECKED_FIELDS)


@pytest.mark.parametrize("rows", [0, 1, 2, 600])
@pytest.mark.parametrize("axis", [0, 1])
def test_many_columns(rows, axis):
    y = np.random.default_rng(0).normal(size=(rows, 19))
    oriented = y.T.copy() if axis else y
    actual = fit_rolling(None, oriented, 7, closed="left", axis=axis, fields="slope").slope
    expected = np.append(np.full((1, 19), np.nan), fit_rolling(None, y, 7).slope, axis=0)[:-1]
    np.testing.assert_allclose(actual.T if axis else actual, expected, rtol=3e-16)


def test_fitted_is_a_forecast():
    options = {"by": [0, 1] * 4, "closed": "left", "fields": "fitted"}
    actual = fit_rolling(None, [1, 10, 2, 30, 99, 50, np.nan, -1], 2, **options)
    np.testing.assert_equal(actual.fitted, [np.nan] * 4 + [3, 50, 196, 70])


def test_in_xarray_and_polars():
    xr, pl = pytest.importorskip("xarray"), pytest.importorskip("polars")
    import fitline.polars
    import fitline.xarray

    expected = [np.nan] * 3 + [0.5, 2.5, 0.5]
    labelled = fitline.xarray.fit_rolling(
        None, xr.DataArray(Y, dims="t"), 3, dim="t", closed="left"
    )
    np.testing.assert_equal(labelled.slope.values, expected)
    column = fitline.polars.fit_rolling(None, "y", 3, closed="left").struct.field("slope")
    np.testing.assert_equal(pl.DataFrame({"y": Y}).select(column)["slope"].to_numpy(), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"closed": "both"}, "'right' or 'left'"), ({"closed": "left", "center": True}, "Choose one")],
)
def test_invalid_closed_raises(options, message):
    with pytest.raises(ValueError, match=message):
        fit_rolling(X, Y, 3, **options)
