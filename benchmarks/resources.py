"""Memory, import time, library versions, and a billion points."""

import resource
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial
from importlib import metadata
from multiprocessing import get_context

import numpy as np

from cubes import fit_trends, make_chunked_cube
from fitline import Accumulator, fit, fit_groups, fit_rolling, fit_table, linregress
from inputs import (
    ROW_COUNT,
    insert_nans,
    make_cube,
    make_keys,
    make_line,
    scale_size,
    write_parquet_file,
)
from timing import format_duration

BILLION, CHUNK, PERIOD = scale_size(10**9), scale_size(4_000_000), 1000
LIBRARIES = (
    "numpy scipy pandas polars duckdb numba numbagg screamer river TA-Lib statsmodels xarray dask"
)


def measure_versions():
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES.split())
    return ["Python", "libraries"], [[sys.version.split()[0], versions]]


def trace_megabytes(call):
    """Return the peak with and without the result. The kernel allocates through NumPy."""
    tracemalloc.start()
    result = call()
    retained, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return [f"{size / 1e6:.1f} MB" for size in (peak, peak - retained)]


def measure_memory():
    long_x = np.arange(float(scale_size(30_000_000)))
    cube = insert_nans(make_cube()[1]).astype(np.float32)
    (x, y), keys = make_line(ROW_COUNT), make_keys(scale_size(100_000), ROW_COUNT)
    calls = {
        "n = 30,000,000, float64": partial(linregress, long_x, long_x[::-1]),
        "480 x 20,000 float32 with 5% NaN": partial(fit, None, cube),
        "2,000,000 rows in 100,000 groups": partial(fit_groups, x, y, keys),
        "2,000,000 windows of 20": partial(fit_rolling, x, y, 20),
        "2,000,000 windows of 1,000,000": partial(fit_rolling, x, y, ROW_COUNT // 2),
    }
    fit_trends(make_chunked_cube(4, 2, 2))  # The imports of the first call must not count.
    for shape in ((240, 180, 360), (2400, 180, 360), (24, 500, 500), (240, 500, 500)):
        name = f"{' x '.join(map(str, shape))} float32 on Dask, one step a chunk"
        calls[name] = partial(fit_trends, make_chunked_cube(*shape))
    rows = [[name, *trace_megabytes(call)] for name, call in calls.items()]
    return ["job", "peak beyond the input", "less the result"], rows


def measure_bytes_per_key():
    """The table of keys doubles at two thirds full, so the second count is its worst case."""
    rows = []
    for count in map(scale_size, (2**21 + 100, 2**23 // 3 + 100)):
        key = np.tile(np.random.default_rng(0).integers(2**62, size=count), 2)
        x = np.arange(2.0 * count)
        rows.append([f"{count:,} integer keys, two rows each"])
        tracemalloc.start()
        fit_groups(x, x, key)
        rows[-1].append(f"{tracemalloc.get_traced_memory()[1] / count:.0f}")
        tracemalloc.stop()
    return ["input", "peak bytes a key, with the result"], rows


def measure_import_time():
    code = "import numpy; from time import time; t = time(); import fitline; print(time() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7))
    return ["job", "time"], [["`import fitline`, after NumPy", format_duration(seconds)]]


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def _measure_scan_peak(source, path):
    import duckdb
    import polars as pl
    import pyarrow.dataset as ds

    relation = duckdb.connect(config={"threads": 1}).read_parquet
    scan = {"polars": pl.scan_parquet, "pyarrow": ds.dataset, "DuckDB": relation}[source]
    fit_table(scan(path), "x", "y", by="key")
    return get_peak_megabytes()


def measure_parquet_peaks():
    """Each figure is the peak of a new process, its imports included."""
    sources, rows = ("polars", "pyarrow", "DuckDB"), []
    for count in (5_000_000, 20_000_000):
        rows.append([f"{count:,}"])
        with write_parquet_file(count) as path:
            for source in sources:
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    rows[-1].append(
                        f"{pool.submit(_measure_scan_peak, source, path).result():.0f} MB"
                    )
    return ["rows of Parquet in 10,000 keys", *sources], rows


def _fit_with_accumulator():
    accumulator = Accumulator()
    for start in range(0, BILLION, CHUNK):
        x = np.arange(start, start + CHUNK)
        accumulator.update(x, x % PERIOD)
    return accumulator.fit(), get_peak_megabytes()


def _fit_with_cluster():
    import dask.array as da
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        x = da.arange(BILLION, chunks=CHUNK)
        return fit(x, x % PERIOD), max(
            get_peak_megabytes(), *client.run(get_peak_megabytes).values()
        )


def measure_billion_points():
    """i % PERIOD on i, whose slope is (PERIOD**2 - 1) / (n**2 - 1)."""
    slope = Fraction(PERIOD**2 - 1, BILLION**2 - 1)
    intercept = Fraction(PERIOD - 1, 2) - slope * Fraction(BILLION - 1, 2)
    rows = []
    for name, function in [
        ("Accumulator", _fit_with_accumulator),
        ("Dask, two worker processes", _fit_with_cluster),
    ]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            start = time.perf_counter()
            result, peak = pool.submit(function).result()
        exact = (result.slope, result.intercept) == (float(slope), float(intercept))
        seconds = format_duration(time.perf_counter() - start)
        rows.append([name, seconds, f"{peak:.0f} MB", "correctly rounded" if exact else "WRONG"])
    return ["method", "time, with generating", "largest process", "slope and intercept"], rows
