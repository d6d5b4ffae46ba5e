"""Columns of a Dask DataFrame give the fits and the keys of pandas, whatever their types."""

import numpy as np
import pytest

from dask_samples import LEFT, K, create_parquet_frame, da, dd, pd
from fitline import fit, fit_groups, fit_table
from oracle import are_fields_identical
from samples import DAYS, WIDE, WIDE_SLOPE, Y, make_noisy_line


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, y = make_noisy_line(3000)
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "w": rng.random(3000),
            "when": pd.date_range("2024-01-01", periods=3000, freq="min", tz="Asia/Tokyo"),
            "wide": pd.array([None, *(WIDE[0] + np.arange(2999))], dtype="Int64"),
            "text": rng.choice(["b", "a", "c", None], 3000),
            "late": pd.array([None] * 700 + list(np.arange(2300) // 500), dtype="Int64"),
        }
    )


@pytest.mark.parametrize("x", ["x", "when", "wide", None])
@pytest.mark.parametrize("by", ["text", "late", ("late", "text")])
def test_groups_of_a_data_frame(frame, x, by):
    def fit_by_key(table):
        keys = tuple(table[name] for name in by) if isinstance(by, tuple) else table[by]
        unit = "h" if x == "when" else None
        return fit_groups(
            x and table[x], table.y, keys, weights=table.w, x_unit=unit, nan_policy="omit"
        )

    (keys, fits), (expected_keys, expected) = (
        fit_by_key(dd.from_pandas(frame, 20)),
        fit_by_key(frame),
    )
    np.testing.assert_equal(keys, expected_keys)
    assert are_fields_identical(fits, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "dtype", "unit"),
    [
        ([*WIDE[:5], None], "Int64", None),
        ([*WIDE[:5], None], "int64[pyarrow]", None),
        ([*range(5), None], "Float32", None),
        (DAYS.astype("M8[s]"), "timestamp[s][pyarrow]", "D"),
        (DAYS.tolist(), "date32[pyarrow]", "D"),
        ((DAYS - DAYS[0]).tolist(), "duration[s][pyarrow]", "D"),
    ],
)
def test_nullable_columns(values, dtype, unit):
    x = pd.Series(values, dtype=dtype)
    lazy, expected = (
        fit(column, Y, x_unit=unit, nan_policy="omit") for column in (dd.from_pandas(x, 3), x)
    )
    assert are_fields_identical(lazy, expected)
    np.testing.assert_equal(lazy.predict(x), expected.predict(x))
    propagated = fit(dd.from_pandas(x, 3), Y, x_unit=unit, nan_policy="propagate")
    assert np.isnan(propagated.slope) == x.hasnans


def test_a_table_of_mixed_dtypes_keeps_its_precision():
    table = dd.from_pandas(pd.DataFrame({"wide": WIDE, "whole": Y}), 2)
    assert fit(table, Y).slope.tolist() == [WIDE_SLOPE, 1]


def test_an_extension_type_is_rejected_with_an_array():
    pa = pytest.importorskip("pyarrow")
    values = pa.ExtensionArray.from_storage(pa.opaque(pa.float64(), "a", "b"), pa.array(K * 1.0))
    column = dd.from_pandas(pd.Series(pd.arrays.ArrowExtensionArray(values)), 2)
    with pytest.raises(TypeError, match="extension"):
        fit(da.arange(1000), column)


def test_each_partition_is_read_once(frame):
    reads = []

    def read(start):
        reads.append(start)
        return frame.iloc[start : start + 1000]

    lazy = dd.from_map(read, [0, 1000, 2000], meta=frame.iloc[:0])
    fit_groups(lazy.x, lazy.y, lazy.text)
    assert sorted(reads) == [0, 1000, 2000]


@pytest.mark.parametrize("errors", ["independent", "ar1", "hac"])
@pytest.mark.parametrize("keys", [-K % 3, (9 - K) // 400])
def test_fits_stay_aligned_with_their_keys(errors, keys):
    table = LEFT.assign(g=keys, y=np.sin(K * 2.5) + K * keys)
    lazy, eager = (
        fit_table(t, "x", ["y", "k"], by="g", errors=errors)
        for t in (dd.from_pandas(table, 3), table)
    )
    pd.testing.assert_frame_equal(lazy, eager)


def test_a_series_is_a_key_of_its_table():
    table = LEFT.assign(y=np.sin(K), t=pd.date_range("2024", periods=1000))
    result, expected = (
        fit_table(frame, "x", "y", by=["g", frame.t.dt.year])
        for frame in (dd.from_pandas(table, 3), table)
    )
    assert len(result) == 9
    pd.testing.assert_frame_equal(result, expected)


def test_categories_that_differ_by_file_are_merged(tmp_path):
    for k in range(2):
        part = pd.DataFrame({"k": pd.Categorical([k, k, 2, 2]), "y": [1.0, 2, 4, 9]})
        part.to_parquet(tmp_path / f"{k}.parquet")
    fits = fit_table(dd.read_parquet(tmp_path), None, "y", by="k")
    assert fits.k.tolist() == [0, 1, 2]
    assert fits.k.dtype != object


def test_an_index_as_keys_and_a_resampled_series():
    df = dd.from_pandas(LEFT.set_index("g"), 2)
    assert fit_groups(df.x, df.k, df.index)[1].slope.tolist() == [1] * 3
    daily = dd.from_pandas(LEFT.set_index(pd.date_range("2024", periods=1000)), 4)
    assert fit(None, daily.k.resample("10D").mean()).slope == 10
    assert fit(daily.k.resample("10D").mean(), daily.k.resample("10D").sum()).slope == 10


def test_only_the_columns_used_are_read(tmp_path, monkeypatch):
    df = create_parquet_frame(tmp_path)
    engine, read = pytest.importorskip("dask.dataframe.io.parquet.arrow").ArrowDatasetEngine, set()
    original = engine.read_partition.__func__

    def record_columns(cls, fs, pieces, columns, *rest, **options):
        read.update(columns)
        return original(cls, fs, pieces, columns, *rest, **options)

    monkeypatch.setattr(engine, "read_partition", classmethod(record_columns))
    assert fit(df.x, df.y).slope == 2
    assert read == {"x", "y"}
