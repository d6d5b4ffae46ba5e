"""Rolling and exponentially weighted windows."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import screamer
import talib

import peers
from fitline import fit_ewm, fit_rolling
from inputs import ROW_COUNT, insert_nans, make_keys, make_line, make_prices, scale_size
from timing import Job


def compute_slopes(*arguments, **options):
    return fit_rolling(*arguments, **options).slope


def make_running_sum_peers(x, y, window):
    return {
        "numbagg": peers.make_numbagg_rolling(x, y, window),
        "screamer": lambda: screamer.RollingBeta(window)(y, x),
    }


def make_trend_peers(y):
    return {
        "screamer": lambda: screamer.RollingPoly1(20, 1)(y),
        "TA-Lib": partial(talib.LINEARREG_SLOPE, y, 20),
    }


def generate_jobs(x, y):
    x_series, y_series = pd.Series(x), pd.Series(y)
    pandas = {"pandas": peers.make_pandas_rolling(x_series, y_series, 20)}
    polars = {"polars": peers.make_polars_rolling(pl.DataFrame({"x": x, "y": y}), 20)}
    yield Job(
        "`fit_rolling(x, y, 20).slope`",
        partial(compute_slopes, x, y, 20),
        make_running_sum_peers(x, y, 20) | pandas | polars,
    )

    def read_five_fields():
        result = fit_rolling(x, y, 20)
        return result.slope, result.intercept, result.rvalue, result.stderr, result.nobs

    yield Job("the same call: slope, intercept, r, stderr and nobs", read_five_fields, pandas)
    ewm = x_series.ewm(halflife=60)
    yield Job(
        "`fit_ewm(x, y, 60).slope`",
        lambda: fit_ewm(x, y, 60).slope,
        {
            "numbagg": peers.make_numbagg_ewm(x, y, 60),
            "screamer": lambda: screamer.EwBeta(halflife=60)(y, x),
            "pandas": lambda: ewm.cov(y_series) / ewm.var(),
        },
    )

    fit_slope = partial(fit_rolling, fields="slope")
    for window in (20, 252, 1000):
        name = f"`fields='slope'`, window {window:,}"
        yield Job(name, partial(fit_slope, x, y, window), make_running_sum_peers(x, y, window))
    with_nans = insert_nans(x, 0.01), insert_nans(y, 0.01)
    yield Job(
        "`fields='slope'`, 1% missing, `min_count=10`",
        partial(fit_slope, *with_nans, 20, min_count=10),
        {"numbagg": peers.make_numbagg_rolling(*with_nans, 20, min_count=10)},
    )
    yield Job("`fields='slope'`, `x=None`", partial(fit_slope, None, y, 20), make_trend_peers(y))
    yield Job(
        "`fields=['slope', 'intercept']`",
        partial(fit_rolling, x, y, 20, fields=["slope", "intercept"]),
        baseline=("slope alone", partial(fit_slope, x, y, 20)),
    )


def generate_noise_jobs():
    return generate_jobs(*make_line(ROW_COUNT))


def generate_price_jobs():
    return generate_jobs(*make_prices(ROW_COUNT))


def generate_other_jobs():
    (x, y), rng = make_line(ROW_COUNT), np.random.default_rng(0)
    numbagg = {"numbagg": peers.make_numbagg_rolling(x, y, 5)}
    yield Job("window 5", partial(compute_slopes, x, y, 5), numbagg)
    prices = (500_000 + np.cumsum(rng.choice([-1, 0, 1], ROW_COUNT, p=[0.05, 0.9, 0.05]))) / 100
    yield Job(
        "prices that change in a tenth of the rows, `x=None`",
        partial(compute_slopes, None, prices, 20),
        {"TA-Lib": partial(talib.LINEARREG_SLOPE, prices, 20)},
    )
    for order in "CF":
        columns = np.asarray(y.reshape(1000, -1), order=order)
        compute_transposed = peers.make_numbagg_rolling(x[:1000], columns.T, 60)
        yield Job(
            f"one x against 2,000 columns, {order} order, window 60",
            partial(compute_slopes, x[:1000], columns, 60),
            {"numbagg": lambda: compute_transposed().T},
        )
    for key_count, window in ((2000, 60), (50_000, 12)):
        keys = np.arange(ROW_COUNT) % scale_size(key_count)
        yield Job(
            f"{key_count:,} keys, window {window}",
            partial(compute_slopes, x, y, window, by=keys),
            {
                "polars": peers.make_polars_rolling(
                    pl.DataFrame({"x": x, "y": y, "key": keys}), window
                )
            },
        )

    ticks = 1_700_000_000 * 10**9 + np.cumsum(rng.integers(1, 2 * 10**9, ROW_COUNT))
    dates = ticks.view("datetime64[ns]")
    yield Job(
        "x in nanoseconds",
        partial(compute_slopes, dates, y, 20, x_unit="s"),
        baseline=("float x", partial(compute_slopes, x, y, 20)),
    )
    along_dates = partial(compute_slopes, x, y, "5min", on=dates)
    pandas = peers.make_pandas_rolling(pd.Series(x, dates), pd.Series(y, dates), "5min")
    yield Job("five minutes of uneven dates", along_dates, {"pandas": pandas})
    along_floats = partial(compute_slopes, x, y, 300, on=ticks / 1e9)
    yield Job("the same along float seconds", along_floats, baseline=("dates", along_dates))

    keys, times = make_keys(1000, ROW_COUNT), np.arange(float(ROW_COUNT))
    yield Job(
        "`fit_ewm` by 1,000 keys, with gaps of 50 half-lives",
        lambda: fit_ewm(x, y, 20, by=keys, on=times).slope,
        baseline=("no gaps", lambda: fit_ewm(x, y, 20_000, by=keys, on=times).slope),
    )
