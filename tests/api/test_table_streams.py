"""fit_table reads a lazy table or a stream in batches, and gives what it gives in memory."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from fitline import fit_table
from fitline._engine import batches
from oracle import SCIPY_FIELDS, ExactFit

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
ds = pytest.importorskip("pyarrow.dataset")
pytestmark = [pytest.mark.filterwarnings("ignore::RuntimeWarning"), pytest.mark.single_variant]
ROWS = 600


def create_table():
    rng = np.random.default_rng(0)
    key = np.arange(ROWS) // 90 + rng.integers(0, 3, ROWS)  # Keys come and go.
    return pa.table(
        {
            "x": rng.normal(1e9, 1, ROWS),
            "y": pa.array(rng.integers(0, 99, ROWS), mask=rng.random(ROWS) < 0.02),
            'a "b".c': rng.normal(size=ROWS),
            "w": rng.uniform(0, 2, ROWS),
            "key": key,
            "text": pa.array(key.astype(str), mask=key == 2),
            "float": pa.array(np.where(key == 3, np.nan, key % 2), mask=key == 4),
            "day": np.arange(ROWS).astype("M8[D]"),
            "unused": pa.array([[1]] * ROWS),
        }
    )


class Capsule:
    """A stream of some other library, which can be read only once."""

    def __init__(self, reader):
        self.readers = [reader]

    def __arrow_c_stream__(self, requested_schema=None):
        return self.readers.pop().__arrow_c_stream__(requested_schema)


def reader(path):
    return pq.read_table(path).to_reader(max_chunksize=37)


SOURCES = {
    "reader": reader,
    "capsule": lambda path: Capsule(reader(path)),
    "dataset": ds.dataset,
    "filtered dataset": lambda path: ds.dataset(path).filter(ds.field("key") >= 0),
    "scanner": lambda path: ds.dataset(path).scanner(),
    "duckdb": lambda path: pytest.importorskip("duckdb").read_parquet(str(path)),
    "polars": lambda path: pytest.importorskip("polars").scan_parquet(path),
    "narwhals": lambda path: pytest.importorskip("narwhals").from_native(SOURCES["polars"](path)),
}


@pytest.fixture(params=SOURCES)
def source(request, tmp_path, monkeypatch):
    """Make a lazy table of an Arrow table, which is summed in many parts."""
    monkeypatch.setattr(batches, "_MIN_BATCH_VALUES", 100)
    monkeypatch.setattr(batches, "_ROWS_PER_KEY", 1)

    def make(table):
        pq.write_table(table, tmp_path / "t.parquet", row_group_size=50)
        return SOURCES[request.param](tmp_path / "t.parquet")

    make.library = "polars" if request.param in ("polars", "narwhals") else "pyarrow"
    return make


def test_against_the_oracle(source):
    table = create_table()
    actual = fit_table(source(table), "x", "y", by="key", weights="w", nan_policy="omit")
    assert type(actual).__module__.partition(".")[0] == source.library
    x, y, weights, key = (table[name].to_numpy() for name in ("x", "y", "w", "key"))
    fits = SimpleNamespace(**{name: actual[name].to_numpy() for name in SCIPY_FIELDS})
    assert actual["key"].to_numpy().tolist() == sorted(set(key))
    for index, rows in enumerate(key == one for one in np.unique(key)):
        ExactFit(x[rows], y[rows], weights[rows]).check(fits, index)


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        ("x", "y", {"nan_policy": "omit"}),
        (None, ["y", 'a "b".c'], {"by": ["text", "float"]}),
        (None, 'a "b".c', {}),
        ("day", "y", {"by": "key", "x_unit": "Y", "fields": ["slope", "log10_pvalue"]}),
        ("x", 'a "b".c', {"by": "key", "errors": "hac", "lags": 2}),
        ("x", 'a "b".c', {"by": "key", "errors": "known", "weights": "w"}),
    ],
)
def test_result_equals_that_of_a_table_in_memory(source, x, y, options):
    table = create_table()
    for rows in (table, table.slice(0, 0)):
        actual = pa.table(fit_table(source(rows), x, y, **options)).to_pydict()
        expected = fit_table(rows, x, y, **options).to_pydict()
        assert list(actual) == list(expected)
        for name, values in expected.items():
            for left, right in zip(actual[name], values, strict=True):
                if isinstance(right, float):
                    assert left == pytest.approx(right, rel=1e-14, abs=0, nan_ok=True), name
                else:
                    assert left == right, name


@pytest.mark.parametrize(
    ("y", "options", "error", "text"),
    [
        ("z", {}, ValueError, "no column of that name"),
        ("unused", {}, TypeError, "holds lists"),
        ("text", {}, TypeError, "real numbers"),
        ("y", {"nan_policy": "raise"}, ValueError, "contains nan"),
    ],
)
def test_invalid_input_is_rejected(source, y, options, error, text):
    with pytest.raises(error, match=text):
        fit_table(source(create_table()), "x", y, by="key", **options)


def test_each_batch_may_have_its_own_dictionary(monkeypatch):
    monkeypatch.setattr(batches, "_MIN_BATCH_VALUES", 1)
    parts = [
        pa.record_batch({"x": x, "y": y, "key": pa.array(key).dictionary_encode()})
        for x, y, key in [([0, 0], [1, 2], ["b", "a"]), ([1, 1, 1], [5, 0, 3], ["a", None, "b"])]
    ]
    stream = pa.RecordBatchReader.from_batches(parts[0].schema, parts)
    actual = fit_table(stream, "x", "y", by="key", fields="slope")
    assert actual.to_pydict() == {"key": ["a", "b", None], "slope": [3, 2, None]}
    assert pa.types.is_dictionary(actual["key"].type)


def test_a_column_is_not_a_stream_of_tables():
    with pytest.raises(TypeError, match="not a ChunkedArray"):
        fit_table(pa.chunked_array([[1, 2]]), "x", "y")


def test_an_error_in_the_source_propagates():
    def yield_then_raise():
        yield from create_table().to_batches()
        raise FileNotFoundError("gone")

    with pytest.raises(FileNotFoundError, match="gone"):
        fit_table(
            pa.RecordBatchReader.from_batches(create_table().schema, yield_then_raise()), "x", "y"
        )


def test_peak_memory_is_independent_of_the_row_count(monkeypatch):
    monkeypatch.setattr(batches, "_MIN_BATCH_VALUES", 30_000)
    rng = np.random.default_rng(0)

    def batch():
        return pa.record_batch(
            {"x": rng.random(5000), "y": rng.random(5000), "key": np.arange(5000) % 50}
        )

    stream = pa.RecordBatchReader.from_batches(batch().schema, (batch() for _ in range(200)))
    fit_table(pa.table(batch()), "x", "y", by="key")  # This imports what is needed.
    tracemalloc.start()
    try:
        actual = fit_table(stream, "x", "y", by="key")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert actual["nobs"].to_pylist() == [20_000] * 50
    assert peak < 3 << 20  # The rows take 24 MB.


def test_a_dataset_releases_its_batches(tmp_path, monkeypatch):
    """pyarrow's own memory is hidden from tracemalloc, so it is read at each sum."""
    x, allocated_bytes, sum_by_key_original = (
        np.random.default_rng(0).random(4_000_000),
        [],
        batches.sum_by_key,
    )
    pq.write_table(
        pa.table({"x": x}), tmp_path / "t.parquet", row_group_size=20_000, use_dictionary=False
    )

    def record_memory(*arguments):
        allocated_bytes.append(pa.total_allocated_bytes())
        return sum_by_key_original(*arguments)

    monkeypatch.setattr(batches, "_MIN_BATCH_VALUES", 20_000)
    monkeypatch.setattr(batches, "sum_by_key", record_memory)
    dataset, before = ds.dataset(tmp_path / "t.parquet"), pa.total_allocated_bytes()
    assert fit_table(dataset, "x", "x")["nobs"].to_pylist() == [len(x)]
    assert max(allocated_bytes) - before < x.nbytes / 2
    assert dataset.format.default_fragment_scan_options.pre_buffer


def test_datasets_that_are_not_of_parquet(tmp_path):
    table = create_table().select(["x", "w"])
    ds.write_dataset(table, tmp_path, format="ipc")
    for dataset in (ds.dataset(table), ds.dataset(tmp_path, format="ipc")):
        assert fit_table(dataset, "x", "w") == fit_table(table, "x", "w")


@pytest.mark.filterwarnings("error")
def test_min_count_and_a_group_with_no_valid_point(source):
    columns = {"y": [1.0, 2, 3, 5, 7, None], "key": [0, 0, 0, 1, 1, 2]}
    for min_count, expected in [(None, [1, 2, None]), (3, [1, None, None])]:
        table = source(pa.table(columns))
        result = fit_table(table, None, "y", by="key", fields="slope", min_count=min_count)
        assert pa.table(result)["slope"].to_pylist() == expected


@pytest.mark.filterwarnings("error")
def test_min_count_reaches_the_groups_of_dask():
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    table = dd.from_pandas(pd.DataFrame({"y": [1, 2, 3, 5, 7, None], "key": [0, 0, 0, 1, 1, 2]}), 3)
    for min_count, expected in [(None, [1, 2, np.nan]), (3, [1, np.nan, np.nan])]:
        result = fit_table(table, None, "y", by="key", fields="slope", min_count=min_count)
        np.testing.assert_equal(result.slope.to_numpy(), expected)
