"""Lists of numbers and times keep all their digits."""

from datetime import timedelta

import numpy as np
import pytest

from fitline import fit, fit_rolling
from samples import DAYS, SLOPE, WIDE, Y


def test_no_subset_of_a_list_is_rounded():
    x = [0.5, *WIDE.tolist()]
    for call in (
        lambda: fit_rolling(x, [0, *Y], 4),
        lambda: fit(x, [None, *Y], nan_policy="omit"),
        lambda: fit([0, *(10**30 + 10**15 * i for i in range(6))], [None, *Y], nan_policy="omit"),
    ):
        with pytest.raises(ValueError, match="more digits than float64"):
            call()


def test_periods_convert_to_their_start_times():
    periods = pytest.importorskip("pandas").period_range("2024-03-01", periods=6, freq="30min")
    for x in (periods, periods.to_series(), list(periods)):
        assert fit(x, Y, x_unit="h").slope == 88 / 35


def test_durations_with_very_different_units():
    x = [np.timedelta64(days, "D") for days in range(5)] + [
        np.timedelta64(5 * 86400 * 10**12, "ps")
    ]
    assert fit(x, Y, x_unit="D").slope == SLOPE
    with pytest.raises(ValueError, match="overflow"):
        fit([np.timedelta64(200, "D"), np.timedelta64(1, "ps")], [0, 1], x_unit="D")
    assert fit([timedelta(days=10**8 * i) for i in range(6)], Y, x_unit=f"{10**8}D").slope == SLOPE
    assert fit_rolling(DAYS, Y, timedelta.max, x_unit="D").slope[-1] == SLOPE
