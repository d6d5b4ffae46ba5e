"""Seeded hard cases for every kind of fit, each checked against the oracle.

The suite runs a few hundred. `python tests/helpers/hard.py 100000` runs many; a second number is
the first seed.
"""

import pickle
import sys
import warnings
from fractions import Fraction

import numpy as np
import pytest

import fitline
from oracle import SCATTER_FIELDS, SCIPY_FIELDS, ExactFit, check_ewm

# Around every lane, pooling and tile boundary of each instruction set.
LENGTHS = [*range(2, 19), *(n + d for n in (32, 64, 128, 256, 512, 1024, 2048) for d in (-1, 0, 1))]
IN_MEMORY_CHECK = {"fields": SCIPY_FIELDS + SCATTER_FIELDS, "in_memory": True}


def draw_length(rng):
    return int(rng.choice(LENGTHS)) if rng.random() < 0.5 else int(rng.integers(2, 40))


def draw_distribution(rng, n):
    """Return values of magnitude near 1, from a numerically difficult distribution."""
    kind = rng.integers(8)
    values = rng.normal(size=n)
    if kind == 0:
        return np.arange(n) / 8
    if kind == 1:
        return np.round(values * 3)
    if kind == 2:
        values[rng.integers(n)] *= 10.0 ** rng.integers(1, 25)
    if kind == 3:  # constant but for one point, so that roundings do not average out
        values[1:] = values[-1]
        values[0] *= rng.choice([0, 0.49, 1 + 2.0**-50, 3])
        return np.roll(values, rng.integers(n))
    if kind == 4:
        return values * 10.0 ** rng.uniform(-20, 0, n)
    if kind == 5:  # piecewise constant
        return np.repeat(values, rng.integers(1, 9, n))[:n]
    return np.cumsum(values) if kind == 6 else values


def apply_offset_and_scale(rng, values):
    """Apply a random offset and scale, or convert to 64-bit integers or float32."""
    kind = rng.integers(8)
    if kind == 0:
        span = 2.0 ** rng.integers(3, 52)
        steps = np.round(values / max(np.abs(values).max(), 1e-300) * span).astype(np.int64)
        return steps + rng.integers(-(2**62), 2**62)
    if kind in (1, 2, 3):
        values = values + rng.choice([-1, 1]) * 10.0 ** rng.uniform(0, 16)
    if kind in (3, 4):
        values = values / max(np.abs(values).max(), 1) * 10.0 ** rng.uniform(-300, 308.2)
    return values.astype(np.float32) if kind == 5 else values


def draw_collinear_points(rng, n):
    """Return points on a line, or off it by as little as 2**-70 of the spread."""
    kind = rng.integers(3)
    if kind == 0:  # integers, with any slope
        steps = np.round(
            draw_distribution(rng, n).clip(-1e3, 1e3) * 2.0 ** rng.integers(0, 31)
        ).astype(np.int64)
        x, y = (
            steps * rng.integers(1, 1000) + rng.integers(-(2**61), 2**61) // 2 ** rng.integers(60)
            for _ in "xy"
        )
        return x, y + rng.integers(-1, 2, n) * rng.integers(2)
    x = np.round(draw_distribution(rng, n) * 64)
    y = x * rng.integers(1, 9) + (kind == 1) * rng.normal(size=n)
    outlier_rows = rng.integers(n, size=2)
    x[outlier_rows] = np.round(rng.normal(size=2) * 1000) * 2.0 ** rng.integers(0, 66)
    y[outlier_rows] = x[outlier_rows] * rng.integers(1, 9) if kind == 2 else 3 * x[outlier_rows]
    scale = 2.0 ** rng.integers(-900, 900, 2) if rng.random() < 0.3 else (1, 1)
    return x * scale[0], y * scale[1]


def draw_points(rng, n):
    if rng.random() < 0.2:
        return draw_collinear_points(rng, n)
    x = draw_distribution(rng, n)
    y = draw_distribution(rng, n)
    if rng.random() < 0.5:
        y = rng.normal() * x + y * 10.0 ** rng.uniform(-18, 0) * (rng.random() < 0.9)
    x, y = apply_offset_and_scale(rng, x), apply_offset_and_scale(rng, y)
    for values in (x, y):
        if values.dtype.kind == "f" and rng.random() < 0.2:
            values[rng.random(n) < rng.choice([0.05, 0.5])] = np.nan
    return x, y


def draw_weights(rng, n):
    kind = rng.integers(10)
    if kind > 4:
        return None
    spread = [1, 10, 40, 300, 0][kind]
    values = 10.0 ** rng.uniform(-spread, spread, n) * (rng.random(n) < 0.9)
    return values * 10.0 ** rng.uniform(-260, 260) if kind < 3 and rng.random() < 0.3 else values


def draw_case(rng, n):
    """Return x, y, weights, options, and a function that gives the exact fit of given rows."""
    x, y = draw_points(rng, n)
    w = draw_weights(rng, n)
    options = {"nan_policy": "omit", "through_origin": bool(rng.random() < 0.15)}
    x_argument, scale = x, 1
    if x.dtype.kind == "i" and rng.random() < 0.5:
        dtype = "timedelta64[ns]" if options["through_origin"] else "datetime64[ns]"
        x_argument, scale = x.view(dtype), Fraction(1, 86400 * 10**9)
        options["x_unit"] = "D"

    def fit_exactly(rows=slice(None)):
        return ExactFit(x[rows], y[rows], select_rows(w, rows), options["through_origin"], scale)

    return x_argument, y, w, options, fit_exactly


def select_rows(values, rows):
    return None if values is None else values[rows]


def check_linregress(rng):
    x, y = draw_points(rng, draw_length(rng))
    ExactFit(x, y).check(fitline.linregress(x, y, nan_policy="omit"), in_memory=True)


def check_fit(rng):
    x, y, w, options, fit_exactly = draw_case(rng, draw_length(rng))
    fit_exactly().check(fitline.fit(x, y, weights=w, **options), **IN_MEMORY_CHECK)


def check_batch(rng):
    n, count = min(draw_length(rng), 600), int(rng.integers(2, 20))
    pairs = [draw_points(rng, n) for _ in range(count)]
    x, y = (np.array(side, dtype=float) for side in zip(*pairs, strict=True))
    x_argument = x
    if rng.random() < 0.5:
        x_argument = pairs[0][0]
        x = np.broadcast_to(x_argument, y.shape)
    w = draw_weights(rng, n)
    axis = int(rng.integers(2))
    if axis == 0:
        x_argument, y_argument = x_argument.T.copy(), y.T.copy()
    result = fitline.fit(
        x_argument, y if axis else y_argument, weights=w, axis=axis, nan_policy="omit"
    )
    for i in rng.choice(count, 3):
        ExactFit(x[i], y[i], w).check(result, i, **IN_MEMORY_CHECK)


def check_pairs(rng):
    n, counts = min(draw_length(rng), 300), rng.integers(8, [40, 70])
    xs, ys = (
        np.array([apply_offset_and_scale(rng, draw_distribution(rng, n)) for _ in range(c)], float)
        for c in counts
    )
    xs[0], ys[0] = draw_points(rng, n)
    if rng.random() < 0.2:
        xs, ys = (rng.integers(0, 2**40, values.shape) + 2**60 for values in (xs, ys))
    axis = int(rng.choice([0, 2]))
    arguments = (np.moveaxis(v, 2, axis).copy() for v in (xs[:, None], ys[None]))
    result = fitline.fit(*arguments, axis=axis, nan_policy="omit")
    for i, j in [(0, 0), counts - 1, rng.integers(counts)]:
        ExactFit(xs[i], ys[j]).check(result, (i, j), **IN_MEMORY_CHECK)


def check_groups(rng):
    n = draw_length(rng)
    x, y, w, options, fit_exactly = draw_case(rng, n)
    by = rng.geometric(rng.choice([0.05, 0.3, 0.7]), n)
    keys, result = fitline.fit_groups(x, y, by, weights=w, **options)
    for i in {0, *rng.choice(len(keys), 2)}:
        fit_exactly(by == keys[i]).check(result, i, **IN_MEMORY_CHECK)


def draw_keys(rng, n):
    return rng.integers(0, rng.integers(1, 6), n) if rng.random() < 0.4 else None


def find_group_rows(by, i, n):
    """Return the rows that have the key of row i."""
    return np.arange(n) if by is None else np.flatnonzero(by == by[i])


def assert_windows_exact(rng):
    n = draw_length(rng)
    x, y, w, options, fit_exactly = draw_case(rng, n)
    window = int(rng.choice([2, 3, 5, 20, 256, 257, 258, 400, 1000]))
    fields = ("slope",) if rng.random() < 0.3 else SCIPY_FIELDS
    by, center = draw_keys(rng, n), bool(rng.random() < 0.4)
    options |= {"min_count": 1, "fields": fields, "weights": w, "by": by, "center": center}
    before, after = (window // 2, (window - 1) // 2) if center else (window - 1, 0)
    if not center and rng.random() < 0.3:
        options["closed"], before, after = "left", window, -1
    result = fitline.fit_rolling(x, y, window, **options)
    for i in {n - 1, *rng.choice(n, 3)}:
        rows = find_group_rows(by, i, n)
        position = np.searchsorted(rows, i)
        fit_exactly(rows[max(0, position - before) : position + after + 1]).check(result, i, fields)


def check_batched_windows(rng):
    """Check inputs that are long or wide enough for the sums of x to be reused."""
    n, count = (
        (int(rng.integers(300, 3000)), 1)
        if rng.random() < 0.4
        else (min(draw_length(rng), 600), int(rng.integers(16, 80)))
    )
    x, first = draw_points(rng, n)
    ys = apply_offset_and_scale(
        rng,
        rng.normal(size=(count, n)).cumsum(1)
        if rng.random() < 0.5
        else rng.normal(size=(count, n)),
    )
    if ys.dtype.kind == "f" and rng.random() < 0.5:
        ys = ys.astype(float)
        ys[rng.integers(count)] = first
    x_argument, w = x, draw_weights(rng, n) if rng.random() < 0.3 else None
    if rng.random() < 0.5:
        x_argument, x = None, np.arange(n)
    window, center = int(rng.choice([2, 3, 5, 20, 130, 257, 300])), bool(rng.random() < 0.2)
    fields, axis = ("slope",) if rng.random() < 0.7 else SCIPY_FIELDS, int(rng.integers(2))
    options = {
        "min_count": 1,
        "fields": fields,
        "weights": w,
        "center": center,
        "nan_policy": "omit",
    }
    result = fitline.fit_rolling(
        x_argument, ys if axis else ys.T.copy(), window, axis=axis, **options
    )
    before, after = (window // 2, (window - 1) // 2) if center else (window - 1, 0)
    for k, i in zip(rng.choice(count, 5), rng.choice(n, 5), strict=True):
        rows = slice(max(0, i - before), i + after + 1)
        ExactFit(x[rows], ys[k, rows], select_rows(w, rows)).check(
            result, (k, i) if axis else (i, k), fields
        )


def check_grouped_columns(rng):
    n = draw_length(rng)
    x, y, w, options, fit_exactly = draw_case(rng, n)
    by = rng.geometric(rng.choice([0.05, 0.3, 0.7]), n)
    columns = np.stack([y[::-1], y], axis=1) if rng.random() < 0.5 else np.stack([y[::-1], y]).T
    keys, result = fitline.fit_groups(x, columns, by, weights=w, **options)
    for i in {0, *rng.choice(len(keys), 2)}:
        fit_exactly(by == keys[i]).check(result, (i, 1), **IN_MEMORY_CHECK)


def check_ragged_rows(rng):
    n = draw_length(rng)
    x, y, w, options, fit_exactly = draw_case(rng, n)
    rows = np.split(np.arange(n), np.sort(rng.integers(0, n, rng.integers(1, 20))))
    x, y, w = (None if v is None else [v[segment] for segment in rows] for v in (x, y, w))
    result = fitline.fit(x, y, weights=w, axis=1, **options)
    for i in rng.choice(len(rows), 3):
        fit_exactly(rows[i]).check(result, i, **IN_MEMORY_CHECK)


def check_ewm_fit(rng):
    n = min(draw_length(rng), 400)
    (x, y), w, by = draw_points(rng, n), draw_weights(rng, n), draw_keys(rng, n)
    if w is not None and np.ptp(np.log10(w[w > 0]) if w.any() else 0) > 570:
        w = None
    halflife, through_origin = 10.0 ** rng.uniform(-0.3, 4), bool(rng.random() < 0.15)
    on = np.cumsum(rng.geometric(0.3, n) - 1) + rng.integers(2**62) if rng.random() < 0.5 else None
    options = {"by": by, "on": on, "weights": w, "through_origin": through_origin}
    fields = ["slope"] if rng.random() < 0.5 else None
    result = fitline.fit_ewm(x, y, halflife, fields=fields, nan_policy="omit", **options)
    for i in {n - 1, rng.choice(n)}:
        rows = find_group_rows(by, i, n)
        rows = rows[rows <= i]
        ages = np.arange(len(rows))[::-1] if on is None else on[i] - on[rows]
        check_ewm(
            result,
            i,
            x[rows],
            y[rows],
            ages.tolist(),
            halflife,
            select_rows(w, rows),
            through_origin,
        )


def check_residuals(rng):
    n = draw_length(rng)
    (x, y), w, by = draw_points(rng, n), draw_weights(rng, n), draw_keys(rng, n)
    through_origin = bool(rng.random() < 0.15)
    actual = fitline.detrend(
        x, y, by=by, weights=w, through_origin=through_origin, nan_policy="omit"
    )
    for i in rng.choice(n, 3):
        rows = find_group_rows(by, i, n)
        ExactFit(x[rows], y[rows], select_rows(w, rows), through_origin).check_residual(
            actual[i], x[i].item(), y[i].item()
        )


def check_stream(rng):
    n = draw_length(rng)
    x, y, w, options, fit_exactly = draw_case(rng, n)
    accumulators = [fitline.Accumulator(**options) for _ in range(3)]
    for rows in np.split(rng.permutation(n), np.sort(rng.integers(0, n, rng.integers(1, 30)))):
        rows = rows[0] if len(rows) == 1 else rows
        accumulators[rng.integers(3)].update(x[rows], y[rows], weights=select_rows(w, rows))
    for other in accumulators[1:]:
        accumulators[0].merge(pickle.loads(pickle.dumps(other)))
    fit_exactly().check(accumulators[0].fit())


def check_time_windows(rng):
    n = draw_length(rng)
    (x, y), w, by = draw_points(rng, n), draw_weights(rng, n), draw_keys(rng, n)
    steps = (10.0 ** rng.uniform(0, rng.uniform(1, 12), n)).astype(np.int64) - 1
    ticks = rng.integers(-(2**62), 2**62) + np.cumsum(steps)
    duration, center = int(1 + steps.sum() * rng.random() ** 3), bool(rng.random() < 0.4)
    options = {"weights": w, "nan_policy": "omit", "by": by, "center": center}
    dates = ticks.view("datetime64[ns]")
    if rng.random() < 0.5:
        result = fitline.fit_rolling(x, y, f"{duration}ns", on=dates, **options)
    else:
        x, result = ticks, fitline.fit_rolling(dates, y, f"{duration}ns", x_unit="ns", **options)
    for i in {n - 1, *rng.choice(n, 3)}:
        rows = find_group_rows(by, i, n)
        offsets = (1 + center) * (ticks[rows] - ticks[i])
        rows = rows[(offsets > -duration) & (offsets <= duration if center else rows <= i)]
        ExactFit(x[rows], y[rows], select_rows(w, rows)).check(result, i)


def check_chunked_xarray(rng):
    xr, dask = map(pytest.importorskip, ["xarray", "dask"])
    n = draw_length(rng)
    x, y, w, options, fit_exactly = draw_case(rng, n)
    lazy = xr.DataArray(y, dims="t").chunk(int(rng.integers(1 + n // 6, n + 1)))
    with dask.config.set(scheduler="synchronous"):
        fit_exactly().check(
            fitline.xarray.fit(x, lazy, dim="t", weights=w, **options)[list(SCIPY_FIELDS)].compute()
        )


CHECKS = [
    check_linregress,
    check_fit,
    check_batch,
    check_pairs,
    check_groups,
    check_grouped_columns,
    check_ragged_rows,
    assert_windows_exact,
    check_time_windows,
    check_batched_windows,
    check_ewm_fit,
    check_residuals,
    check_stream,
    check_chunked_xarray,
]


def run_check(check, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fitline.SmallSampleWarning)
        warnings.simplefilter("ignore", fitline.ConstantInputWarning)
        try:
            check(np.random.default_rng(seed))
        except Exception as error:
            error.add_note(f"{check.__name__}, seed {seed}")
            raise


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    for seed in range(first, first + count):
        run_check(CHECKS[seed % len(CHECKS)], seed)
    print(f"{count} cases met the accuracy bounds")
