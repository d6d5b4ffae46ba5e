"""The arguments by, on and workers of fit_rolling and fit_ewm."""

from itertools import product

import numpy as np
import pytest

from fitline import fit_ewm, fit_rolling
from oracle import are_fields_identical
from samples import DAYS, X, Y, make_noisy_line
from window_samples import KEYS, XS, YS, N, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("call", [fit_rolling, fit_ewm])
def test_many_columns_by_key(axis, call):
    columns = np.stack([YS, XS, -YS], axis=1 - axis)
    for x, window, on in product([None, XS], [7], [None, np.arange(N)]):
        fits = call(x, columns, window, by=KEYS, on=on, axis=axis, fields=["slope", "fitted"])
        for key in range(4):
            rows = key == KEYS
            expected = call(
                x if x is None else x[rows],
                -YS[rows],
                window,
                on=on if on is None else on[rows],
                fields=["slope", "fitted"],
            )
            assert_close(fits.slope.take(2, 1 - axis)[rows], expected.slope)
            assert_close(fits.fitted.take(2, 1 - axis)[rows], expected.fitted)


@pytest.mark.parametrize("call", [fit_rolling, fit_ewm])
@pytest.mark.parametrize(
    ("extent", "options", "error", "message"),
    [
        (
            2,
            {"on": Y},
            ValueError,
            "on must be sorted.*row 1 is less than row 0.*Sort the rows by on",
        ),
        (
            2,
            {"on": [0, 5, 1, 4, 2, 6], "by": [0, 1] * 3},
            ValueError,
            "within each group.*row 3 .* row 1",
        ),
        (2, {"on": [0, 1, None, 3, 4, 5]}, ValueError, "on has missing"),
        (2, {"on": X[:5]}, ValueError, "on has length 5"),
        (2, {"by": [0]}, ValueError, "by has length 1"),
        (2, {"on": DAYS}, TypeError, "must be a duration"),
        ("2D", {"on": X}, TypeError, "must be a number"),
        ("2D", {}, TypeError, "needs dates"),
        (0, {"on": X}, ValueError, "must be positive"),
        (np.nan, {"on": X}, ValueError, "must be positive"),
        ("0s", {"on": DAYS}, ValueError, "positive"),
    ],
)
def test_invalid_input_raises(call, extent, options, error, message):
    with pytest.raises(error, match=message):
        call(X, Y, extent, **options)


@pytest.mark.parametrize("call", [fit_rolling, fit_ewm])
def test_empty_input_and_worker_counts(call):
    assert call([], [], 3, by=[], on=[]).shape == (0,)
    x, y = make_noisy_line(300_000)
    by = np.arange(len(x)) % 11
    assert are_fields_identical(
        call(x, y, 9, by=by, workers=3), call(x, y, 9, by=by), ["slope", "rvalue"]
    )


def test_unitless_durations_are_rejected_as_on():
    on = np.arange(6).view("timedelta64")
    with pytest.raises(
        TypeError, match=r"on holds durations with no unit.*as timedelta64\[s\] has"
    ):
        fit_rolling(None, np.arange(6.0), "3s", on=on)
