"""Groups, polars expressions, and labelled results."""

from functools import partial
from operator import methodcaller

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds

import fitline.polars as fp
import peers
from fitline import detrend, fit, fit_groups, fit_rolling, fit_table
from inputs import ROW_COUNT, make_keys, make_line, make_noise, scale_size, write_parquet_file
from timing import Job

make_unordered_job = partial(Job, is_ordered=False)


def generate_parquet_jobs():
    with write_parquet_file(10_000_000) as path:
        connection = peers.connect_to_duckdb()
        duckdb = {"DuckDB": lambda: peers.fit_groups_with_duckdb(connection.read_parquet(path))}
        for name, scan in [
            ("`scan_parquet`", pl.scan_parquet),
            ("a pyarrow dataset", ds.dataset),
            ("a DuckDB relation", connection.read_parquet),
        ]:
            yield make_unordered_job(
                f"10,000,000 rows of Parquet in 10,000 keys, from {name}",
                lambda: fit_table(scan(path), "x", "y", by="key")["slope"],
                duckdb,
            )


def generate_group_jobs():
    x, y = make_line(ROW_COUNT)
    for key_count in (100, 100_000):
        keys = make_keys(scale_size(key_count), ROW_COUNT)
        others = {
            "DuckDB": peers.make_duckdb_groups(x, y, key=keys),
            "polars": peers.make_polars_groups(pl.DataFrame({"x": x, "y": y, "key": keys})),
        }
        name = f"{key_count:,} integer keys"
        yield make_unordered_job(name, partial(fit_groups, x, y, keys), others)
    first, second = divmod(keys, 100)
    yield make_unordered_job(
        "two integer keys, 100,000 pairs",
        partial(fit_groups, x, y, (first, second)),
        {"DuckDB": peers.make_duckdb_groups(x, y, a=first, b=second)},
    )
    in_polars = pl.DataFrame({"x": x, "y": y, "key": "station " + pl.Series(keys).cast(str)})
    in_pandas = in_polars.to_pandas()
    for library, frame, peer in [
        ("pandas", in_pandas, partial(peers.fit_groups_with_pandas, in_pandas)),
        ("polars", in_polars, peers.make_polars_groups(in_polars)),
    ]:
        call = partial(fit_groups, frame["x"], frame["y"], frame["key"])
        yield make_unordered_job(f"100,000 text keys in {library}", call, {library: peer})
    keys = np.arange(ROW_COUNT) % scale_size(2000)
    polars = {"polars": peers.make_polars_residuals(pl.DataFrame({"x": x, "y": y, "key": keys}))}
    yield Job("residuals by 2,000 keys", partial(detrend, x, y, by=keys), polars)

    row_count, names = scale_size(500_000), [f"y{index}" for index in range(50)]
    wide = pl.DataFrame(dict(zip(["x", *names], make_noise(51, row_count), strict=True)))
    keys = pl.Series(make_keys(scale_size(5000), row_count))
    wide = wide.with_columns(key="station " + keys.cast(str))
    yield make_unordered_job(
        "50 columns of 500,000 rows, 5,000 text keys",
        partial(fit_table, wide, "x", names, by="key"),
        {"polars": peers.make_polars_groups(wide, names)},
    )
    list_count = scale_size(200_000)
    keys = np.repeat(np.arange(list_count), 5 + make_keys(30, list_count))
    lists = pl.DataFrame({"key": keys, "y": make_noise(len(keys))}).group_by("key").agg("y")["y"]
    polars = {"polars": peers.make_polars_list_slopes(lists)}
    yield make_unordered_job("200,000 lists of 5 to 34", partial(fit, None, lists, axis=1), polars)
    yield from generate_parquet_jobs()


def generate_expression_jobs():
    x, y = make_line(ROW_COUNT)
    frame = pl.DataFrame({"x": x, "y": y, "key": np.arange(ROW_COUNT) % scale_size(100_000)})
    slope = fp.fit("x", "y", fields="slope").struct.field("slope")
    gather_only = frame.lazy().group_by("key").agg(pl.struct("x", "y"))
    yield make_unordered_job(
        "`fit`, 100,000 groups of 20",
        peers.make_polars_calls(frame, lambda rows: rows.group_by("key").agg(slope)),
        {"polars": peers.make_polars_groups(frame)},
        ("gathering the lists", gather_only.collect),
    )
    frame = frame.with_columns(key=np.arange(ROW_COUNT) % scale_size(1000))

    def make_selection(expression):
        return peers.make_polars_calls(frame, methodcaller("select", expression))

    yield Job(
        "`fit_rolling`, 1,000 keys, window 60",
        make_selection(fp.fit_rolling("x", "y", 60, by="key", fields="slope").struct.unnest()),
        {"polars": peers.make_polars_rolling(frame, 60)},
    )
    terms = peers.X, peers.Y, peers.X * peers.Y, peers.X**2
    x_mean, y_mean, xy, xx = (term.ewm_mean(half_life=60) for term in terms)
    yield Job(
        "`fit_ewm`, 1,000 keys",
        make_selection(fp.fit_ewm("x", "y", 60, by="key", fields="slope").struct.unnest()),
        {"polars": make_selection(((xy - x_mean * y_mean) / (xx - x_mean**2)).over("key"))},
    )
    yield Job(
        "`detrend`, 1,000 keys",
        make_selection(fp.detrend("x", "y", by="key")),
        {"polars": peers.make_polars_residuals(frame)},
    )


def generate_label_jobs():
    """The peer is fitline too, with the pandas code that a user would otherwise write."""
    dates = pd.bdate_range("2015-01-01", periods=2520, name="date")
    tickers = pd.Index([f"T{index}" for index in range(scale_size(500))], name="ticker")
    market = pd.Series(make_line(len(dates))[0], dates)
    returns = pd.DataFrame(make_noise(len(dates), len(tickers)), dates, tickers)

    betas = fit(market, returns)
    yield Job(
        "`to_pandas()` of 500 fits",
        betas.to_pandas,
        {"explicit pandas code": lambda: pd.DataFrame(betas.to_dict(), tickers)},
    )
    windows = fit_rolling(market, returns, 60)
    yield Job(
        "`to_pandas('slope')` of 2,520 x 500 windows",
        lambda: windows.to_pandas("slope"),
        {"explicit pandas code": lambda: pd.DataFrame(windows.slope, dates, tickers)},
    )
    table = returns.stack().rename("y").reset_index()
    table["x"] = market.to_numpy().repeat(len(tickers))
    keys = ["ticker", pd.Grouper(key="date", freq="YE")]

    def fit_with_year_column():
        return fit_table(table.assign(year=table.date.dt.year), "x", "y", by=["ticker", "year"])

    yield make_unordered_job(
        "`fit_table` of 1,260,000 rows by ticker and `pd.Grouper`",
        lambda: fit_table(table, "x", "y", by=keys),
        {
            "explicit pandas code": fit_with_year_column,
            "pandas alone": [
                partial(peers.fit_groups_with_pandas, table, keys),
                lambda: peers.fit_groups_with_pandas(table, ["ticker", table.date.dt.year]),
            ],
        },
    )
