"""One series, batches of series, and the kinds of standard error."""

import statistics
from functools import partial

import numba
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import signal, stats

import peers
from fitline import detrend, fit, linregress
from inputs import (
    ROW_COUNT,
    insert_nans,
    make_cube,
    make_line,
    make_noise,
    make_weights,
    scale_size,
)
from timing import Job


def make_series_job(name, x, y, other_peers):
    def read_fields(function):
        def call():
            r = function(x, y)
            return r.slope, r.intercept, r.rvalue, r.pvalue, r.stderr, r.intercept_stderr

        return call

    return Job(
        name, read_fields(linregress), {"SciPy": read_fields(stats.linregress)} | other_peers
    )


@numba.njit
def sum_slopes(x, rows):
    total = 0.0
    for row in rows:
        total += linregress(x, row).slope
    return total


def generate_series_jobs():
    for n in (50, 1000, 10**6, 3 * 10**7):
        x, y = make_line(scale_size(n))
        numba_loop = {"Numba loop": lambda: peers.fit_with_numba(x, y)}
        yield make_series_job(f"n = {n:,}", x, y, numba_loop)
    x, y = (values.tolist() for values in make_line(100))
    standard_library = {"`statistics`": lambda: statistics.linear_regression(x, y)}
    yield make_series_job("lists, n = 100", x, y, standard_library)
    yield make_series_job("pandas Series, n = 50", *map(pd.Series, make_line(50)), {})
    x, rows = np.arange(50.0), make_noise(scale_size(10_000), 50)
    in_python = "that loop in Python", partial(sum_slopes.py_func, x, rows)
    yield Job("10,000 fits of 50 in a Numba loop", partial(sum_slopes, x, rows), {}, in_python)
    (x, y), weights = make_line(ROW_COUNT), make_weights(ROW_COUNT)
    plain, sqrt_weights = ("plain fit", partial(fit, x, y)), np.sqrt(weights)
    polyfit = {"`np.polyfit`": lambda: np.polyfit(x, y, 1, w=sqrt_weights)[0]}
    yield Job("weights, n = 2,000,000", partial(fit, x, y, weights=weights), polyfit, plain)
    yield Job("residuals of 1e-9, n = 2,000,000", partial(fit, x, 3 * x + 1e-9 * y), {}, plain)


def make_batch_job(name, x, y, axis):
    broadcast_x = x[:, None] if axis == 0 else x
    others = {
        "SciPy": partial(stats.linregress, broadcast_x, y, axis=axis),
        "NumPy": partial(peers.fit_with_numpy, x, y, axis),
    }
    return Job(name, partial(linregress, broadcast_x, y, axis=axis), others)


def generate_batch_jobs():
    rows = make_noise(scale_size(100_000), 30)
    yield make_batch_job("100,000 rows of 30", np.arange(30.0), rows, 1)
    t, cube = make_cube()
    yield make_batch_job("a cube of 480 x 20,000", t, cube, 0)
    yield make_batch_job("the cube in float32", t.astype(np.float32), cube.astype(np.float32), 0)
    with_nans = insert_nans(cube)
    scipy = {"SciPy": partial(stats.linregress, t[:, None], with_nans, nan_policy="omit")}
    yield Job("the cube with 5% NaN", partial(fit, t, with_nans), scipy)
    scipy = {"SciPy": partial(signal.detrend, cube, axis=0)}
    yield Job("`detrend` of the cube", partial(detrend, t, cube), scipy)

    columns = make_noise(500, scale_size(1000) + scale_size(500))
    xs, ys = map(np.ascontiguousarray, np.hsplit(columns, [scale_size(1000)]))
    numpy = {"NumPy": partial(peers.fit_pairs_with_numpy, xs, ys)}
    xs, ys = xs[:, :, None], ys[:, None]
    yield Job("1,000 x 500 pairs of 500 points", partial(linregress, xs, ys), numpy)
    plain = "plain pairs", partial(fit, xs, ys)
    yield Job("the pairs with 5% NaN", partial(fit, insert_nans(xs), insert_nans(ys)), {}, plain)
    weights = make_weights(500, 1, 1)
    yield Job("the pairs with shared weights", partial(fit, xs, ys, weights=weights), {}, plain)


def generate_error_jobs():
    t, cube = make_cube()
    plain = "plain fit", partial(fit, t, cube)
    for name, values in [("the cube", cube), ("the cube with 5% NaN", insert_nans(cube))]:
        yield Job(f"`ar1` on {name}", partial(fit, t, values, errors="ar1"), {}, plain)

    x, y = make_line(scale_size(10**6))
    plain = "plain fit", partial(fit, x, y)
    yield Job("`ar1`, n = 1,000,000", partial(fit, x, y, errors="ar1"), {}, plain)
    design, hac_options = sm.add_constant(x), {"maxlags": 12, "use_correction": True}

    def compute_hac_stderr(method):
        return sm.OLS(y, design).fit(method, cov_type="HAC", cov_kwds=hac_options).bse[1]

    yield Job(
        "`hac`, 12 lags, n = 1,000,000",
        lambda: fit(x, y, errors="hac", lags=12).stderr,
        {"statsmodels": [partial(compute_hac_stderr, method) for method in ("pinv", "qr")]},
        plain,
    )

    (x, y), weights = make_line(100), make_weights(100)
    design = sm.add_constant(x)

    def compute_bands():
        result = fit(x, y, weights=weights)
        return result.prediction_band(x, weights=weights)[0], result.confidence_band(x)

    def compute_statsmodels_bands():
        model = sm.WLS(y, design, weights=weights).fit()
        prediction = model.get_prediction(design, weights=weights)
        return prediction.conf_int(obs=True)[:, 0], prediction.conf_int()

    statsmodels = {"statsmodels": compute_statsmodels_bands}
    yield Job("weights and both bands, n = 100", compute_bands, statsmodels)
