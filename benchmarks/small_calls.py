"""Calls on 60 points, where the overhead of the call outweighs the arithmetic."""

from functools import partial

import numpy as np
import pandas as pd
import talib

from fitline import detrend, fit, fit_ewm, fit_groups, fit_rolling, linregress
from inputs import insert_nans, make_line, make_noise, make_weights
from timing import Job


def generate_small_jobs():
    (x, y), columns = make_line(60), make_noise(60, 5)
    loop = {"Python loop": lambda: [linregress(x, column) for column in columns.T]}
    yield Job("`fit` of 5 columns", lambda: fit(x, columns), loop)
    yield Job(
        "`fit_rolling(None, y, 20).slope`",
        lambda: fit_rolling(None, y, 20).slope,
        {"TA-Lib": lambda: talib.LINEARREG_SLOPE(y, 20)},
    )

    dates, indices = pd.date_range("2024-01-01", periods=60), range(60)
    x_series, y_series, dated = pd.Series(x), pd.Series(y), pd.Series(y, dates)
    masked, days = np.ma.masked_invalid(insert_nans(y)), dates.to_numpy()
    weights, keys, result = make_weights(60), np.arange(60) % 4, fit(x, y)
    calls = {
        "`fit`": lambda: fit(x, y),
        "`range` as x": lambda: fit(indices, y),
        "a masked y": lambda: fit(x, masked),
        "dates as x": lambda: fit(days, y, x_unit="D"),
        "`detrend`": lambda: detrend(x, y),
        "two Series": lambda: fit(x_series, y_series),
        "`fit(s.index, s)`": lambda: fit(y_series.index, y_series),
        "`fit(s.index, s)` with dates": lambda: fit(dated.index, dated, x_unit="D"),
        "`fit_ewm(x, y, 10).slope`": lambda: fit_ewm(x, y, 10).slope,
        "`fit_groups`, 4 keys": lambda: fit_groups(x, y, keys),
        "`weights`": lambda: fit(x, y, weights=weights),
        "`errors='known'`": lambda: fit(x, y, weights=weights, errors="known"),
        "`errors='ar1'`": lambda: fit(x, y, errors="ar1"),
        "`through_origin=True`": lambda: fit(x, y, through_origin=True),
        "`alternative='less'`": lambda: fit(x, y, alternative="less"),
        "`nan_policy='raise'`": lambda: fit(x, y, nan_policy="raise"),
        "`axis=None`": lambda: fit(x, y, axis=None),
        "`keepdims=True`": lambda: fit(x, y, keepdims=True),
        "`min_count=10`": lambda: fit(x, y, min_count=10),
        "`workers=2`": lambda: fit(x, y, workers=2),
        "one `predict`": lambda: result.predict(1.5),
    }
    for name, call in calls.items():
        yield Job(name, call, baseline=("plain call", lambda: linregress(x, y)))
    batch = fit(x, make_noise(60, 100))
    yield Job("iterating over a batch, per fit", partial(list, batch), operation_count=100)
