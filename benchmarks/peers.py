"""The same jobs without fitline. A `make_` function returns the spellings of one peer's call."""

from functools import partial
from itertools import product
from operator import methodcaller

import duckdb
import numba
import numpy as np
import polars as pl
from scipy.special import stdtr
lazy import numbagg

X, Y = pl.col("x"), pl.col("y")


@numba.njit(fastmath=True)
def fit_with_numba(x, y):
    """Make two passes with no compensation, and return only slope, intercept and r."""
    n = len(x)
    x_mean = y_mean = sxx = sxy = syy = 0.0
    for i in range(n):
        x_mean += x[i]
        y_mean += y[i]
    x_mean /= n
    y_mean /= n
    for i in range(n):
        u, v = x[i] - x_mean, y[i] - y_mean
        sxx += u * u
        sxy += u * v
        syy += v * v
    return sxy / sxx, y_mean - sxy / sxx * x_mean, sxy / np.sqrt(sxx * syy)


@numba.njit(fastmath=True)
def fit_columns_with_numba(x, cube, weights=None):
    """Keep three uncompensated float64 sums for each column. Return the slope and two of them."""
    column_count = cube.shape[1]
    sy, sxy, syy = np.zeros(column_count), np.zeros(column_count), np.zeros(column_count)
    row_weights = np.ones(len(x)) if weights is None else weights
    u = x - (row_weights * x).sum() / row_weights.sum()
    for i in range(len(x)):
        for j in range(column_count):
            y = np.float64(cube[i, j])
            weighted = y if weights is None else weights[i] * y
            sy[j] += weighted
            sxy[j] += u[i] * weighted
            syy[j] += y * weighted
    return sxy / (row_weights * u * u).sum(), sy, syy


def standardize_with_numpy(values):
    centred = values - values.mean(0)
    centred *= 1 / np.sqrt(np.einsum("ij,ij->j", centred, centred))
    return centred


def fit_with_numpy(x, y, axis):
    """Return SciPy's six outputs for a 2-D y, by vectorised NumPy that centres the data."""
    y = y.T if axis == 0 else y
    n, x_mean, y_mean = len(x), x.mean(), y.mean(-1)
    u, v = x - x_mean, y - y_mean[:, None]
    sxx, sxy, syy = u @ u, v @ u.astype(v.dtype), np.einsum("...i,...i", v, v)
    slope, r = sxy / sxx, sxy / np.sqrt(sxx * syy)
    stderr = np.sqrt((1 - r * r) * syy / (sxx * (n - 2)))
    pvalue = 2 * stdtr(n - 2, -np.abs(slope / stderr))
    return slope, y_mean - slope * x_mean, r, pvalue, stderr, stderr * np.sqrt(sxx / n + x_mean**2)


def fit_pairs_with_numpy(xs, ys):
    """Return the slope and p-value of every column of `ys` on every column of `xs`."""
    u, v, df = xs - xs.mean(0), ys - ys.mean(0), len(xs) - 2
    sxy, sxx, syy = u.T @ v, np.einsum("ij,ij->j", u, u)[:, None], np.einsum("ij,ij->j", v, v)
    r = sxy / np.sqrt(sxx * syy)
    return sxy / sxx, 2 * stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r * r)))


def fit_stream_with_bincount(chunks, key_count):
    """Keep six uncompensated sums for each key. The keys must be 0 to key_count - 1."""
    sums = np.zeros((6, key_count))
    for x, y, keys in chunks:
        for total, values in zip(sums, (None, x, y, x * x, x * y, y * y), strict=True):
            total += np.bincount(keys, values, key_count)
    n, sx, sy, sxx, sxy, _ = sums
    return (n * sxy - sx * sy) / (n * sxx - sx * sx)


def connect_to_duckdb():
    return duckdb.connect(config={"threads": 1})


def fit_groups_with_duckdb(relation, keys="key"):
    fields = "regr_slope(y, x) as slope, regr_intercept(y, x), regr_r2(y, x)"
    return relation.aggregate(f"{keys}, {fields}", keys).fetchnumpy()


def make_duckdb_groups(x, y, **keys):
    connection = connect_to_duckdb()
    connection.register("frame", pl.DataFrame({"x": x, "y": y, **keys}))
    connection.execute("create table points as select * from frame")
    return lambda: fit_groups_with_duckdb(connection.table("points"), ", ".join(keys))


def make_polars_calls(frame, *queries):
    """Run each query on both engines. An eager query is one on the in-memory engine."""
    return [
        partial(query(frame.lazy()).collect, engine=engine)
        for query, engine in product(queries, ("in-memory", "streaming"))
    ]


def build_slope_from_cov(y="y"):
    return pl.cov("x", y) / X.var()


def build_slope_from_means(y="y"):
    return ((X * pl.col(y)).mean() - X.mean() * pl.col(y).mean()) / X.var(ddof=0)


def make_polars_groups(frame, names=("y",)):
    """Compute only the slope of each group."""

    def aggregate(build_slope, rows):
        return rows.group_by("key").agg(build_slope(y).alias(y) for y in names).drop("key")

    builders = build_slope_from_cov, build_slope_from_means
    return make_polars_calls(frame, *(partial(aggregate, builder) for builder in builders))


def fit_groups_with_pandas(frame, keys="key"):
    """Use grouped means, which are far faster than pandas' grouped cov."""
    grouped = frame.assign(xy=frame.x * frame.y).groupby(keys, sort=False)
    means = grouped[["x", "y", "xy"]].mean()
    return (means.xy - means.x * means.y) / grouped.x.var(ddof=0)


def make_pandas_rolling(x, y, window, **options):
    def compute_from_cov():
        rolling = x.rolling(window, **options)
        return rolling.cov(y) / rolling.var()

    def compute_from_means():
        terms = x, y, x * y, x * x
        x_mean, y_mean, xy, xx = (term.rolling(window, **options).mean() for term in terms)
        return (xy - x_mean * y_mean) / (xx - x_mean * x_mean)

    return [compute_from_cov, compute_from_means]


def make_polars_rolling(frame, window):
    """Slide the window along the rows of each key, if the frame has keys."""
    x_mean, y_mean, xy, xx = (term.rolling_mean(window) for term in (X, Y, X * Y, X * X))
    slopes = [
        pl.rolling_cov("x", "y", window_size=window) / X.rolling_var(window),
        (xy - x_mean * y_mean) / (xx - x_mean * x_mean),
    ]
    if "key" in frame.columns:
        slopes = [slope.over("key") for slope in slopes]
    return make_polars_calls(frame, *(methodcaller("select", slope) for slope in slopes))


def make_numbagg_rolling(x, y, window, **options):
    def compute_slopes():
        slopes = numbagg.move_cov(x, y, window=window, **options)
        slopes /= numbagg.move_var(x, window=window, **options)
        return slopes

    return compute_slopes


def make_numbagg_ewm(x, y, halflife):
    alpha = 1 - 0.5 ** (1 / halflife)

    def compute_slopes():
        slopes = numbagg.move_exp_nancov(x, y, alpha=alpha)
        slopes /= numbagg.move_exp_nanvar(x, alpha=alpha)
        return slopes

    return compute_slopes


def make_polars_residuals(frame):
    slope = build_slope_from_cov()

    def join_lines(rows):
        lines = rows.group_by("key").agg(slope=slope, x_mean=X.mean(), y_mean=Y.mean())
        residuals = Y - pl.col("y_mean") - pl.col("slope") * (X - pl.col("x_mean"))
        return rows.join(lines, "key", maintain_order="left").select(residuals)

    over = (Y - Y.mean() - slope * (X - X.mean())).over("key")
    return make_polars_calls(frame, methodcaller("select", over), join_lines)


def make_polars_list_slopes(lists):
    def explode_and_group(rows):
        points = rows.with_row_index("key").with_columns(x=pl.int_ranges(Y.list.len()))
        return points.explode("x", "y").group_by("key").agg(slope=build_slope_from_cov())

    indices = pl.int_range(pl.len())
    evaluated = Y.list.eval(pl.cov(indices, pl.element()) / indices.var()).list.first()
    return make_polars_calls(
        lists.to_frame("y"), explode_and_group, methodcaller("select", evaluated)
    )
