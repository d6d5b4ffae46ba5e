"""Dask frames from merges and from Parquet files. Importing this skips a test file without Dask."""

import numpy as np
import pytest

dask, da, dd, pd = map(pytest.importorskip, ["dask", "dask.array", "dask.dataframe", "pandas"])

K = np.arange(1000)
LEFT = pd.DataFrame({"k": K, "x": K * 1.0, "g": K % 3, "unused": -K})
RIGHT = pd.DataFrame({"k": K, "y": 2 * K + 1.0})


def create_merged_frame(**options):
    return dd.from_pandas(LEFT, 4).merge(dd.from_pandas(RIGHT, 4), on="k", **options)


def create_parquet_frame(directory):
    for part, rows in enumerate(np.array_split(K, 5)):
        LEFT.merge(RIGHT).iloc[rows].to_parquet(directory / f"{part}.parquet")
    return dd.read_parquet(directory)


def create_shuffled_parquet_frame(directory):
    """Eight files with 400 rows: a shuffled id, y = 2 id, a key h, noise z and distinct dates t."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(400)
    table = pd.DataFrame({"id": ids, "y": 2.0 * ids, "h": ids % 3, "z": rng.normal(size=400)})
    table["t"] = pd.to_datetime(ids, unit="D")
    for part in range(8):
        table[50 * part : 50 * part + 50].to_parquet(directory / f"{part}.parquet", index=False)
    return dd.read_parquet(directory)
