"""Seeded input. Each generator has its own seed, so a job gets the same data when run alone."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

IS_SMOKE_TEST = bool(os.environ.get("FITLINE_BENCHMARK_SMOKE_TEST"))


def scale_size(size):
    """Return `size`, or for a smoke test about a hundredth of it."""
    return max(size // 100, min(size, 50)) if IS_SMOKE_TEST else size


ROW_COUNT = scale_size(2_000_000)


def make_line(row_count):
    rng = np.random.default_rng(0)
    x = rng.normal(10, 3, row_count)
    return x, 0.5 * x + rng.normal(size=row_count)


def make_prices(row_count):
    """Return two correlated random walks near 5,000, rounded to cents."""
    market, residual = np.random.default_rng(1).normal(0, 1e-4, (2, row_count))
    return np.round(5000 * np.exp(np.cumsum([market, 0.8 * market + residual], axis=1)), 2)


def make_noise(*shape):
    return np.random.default_rng(2).normal(size=shape)


def make_keys(key_count, row_count):
    return np.random.default_rng(3).integers(0, key_count, row_count)


def make_weights(*shape):
    return np.random.default_rng(4).uniform(0.5, 2, shape)


def make_cube():
    return np.arange(480.0), make_noise(480, scale_size(20_000))


def insert_nans(values, fraction=0.05):
    """Replace a fraction of the values by NaN, at indices that depend only on the shape."""
    return np.where(np.random.default_rng(5).random(values.shape) < fraction, np.nan, values)


@contextmanager
def write_parquet_file(row_count):
    """Write x, y and 10,000 keys to a temporary file, a row group at a time. Yield its path."""
    schema, group_size = pa.schema({"x": "f8", "y": "f8", "key": "i8"}), scale_size(250_000)
    rng = np.random.default_rng(6)
    with TemporaryDirectory() as directory:
        path = str(Path(directory) / "points.parquet")
        with pq.ParquetWriter(path, schema) as writer:
            for _ in range(scale_size(row_count) // group_size):
                x, y = rng.normal(size=(2, group_size))
                keys = rng.integers(0, scale_size(10_000), group_size)
                writer.write_table(pa.table([x, y, keys], schema))
        yield path
