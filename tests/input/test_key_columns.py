"""Columns of keys, as each library holds them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fitline import fit_groups
from samples import X, Y


def fit_slopes(by):
    return fit_groups(X, Y, by)[1].slope.tolist()


def test_compound_keys_with_missing_parts():
    pd = pytest.importorskip("pandas")
    pairs = [("a", 1), ("b", float("nan")), ("a", 1.0), ("b", float("nan")), ("a", 1), ("b", None)]
    table = pd.DataFrame(pairs, columns=["k", "n"])
    for by in (
        pairs,
        pd.MultiIndex.from_tuples(pairs),
        pd.Series(pairs),
        table,
        table.to_records(False),
    ):
        assert fit_slopes(by) == [0.5, 2]
    assert [key.tolist()[0] for key in fit_groups(X, Y, table)[0]] == ["a", 1]
    assert fit_slopes(pytest.importorskip("polars").from_pandas(table).to_struct()) == [0.5, 2]
    assert fit_slopes(
        pytest.importorskip("pyarrow").Table.from_pandas(table).to_struct_array()
    ) == [0.5, 2]


def test_keys_that_differ_only_in_fold():
    early = datetime(2024, 11, 3, 1, 30, tzinfo=ZoneInfo("America/New_York"))
    assert fit_slopes([early, early.replace(fold=1)] * 3) == [0.5, 2]
    assert fit_slopes([("a", early), ("a", early.replace(fold=1))] * 3) == [0.5, 2]


def test_keys_of_arrow_and_pandas():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    ordered = pa.DictionaryArray.from_arrays(pa.array([1, 0] * 3), ["low", "high"], ordered=True)
    assert (
        fit_slopes(ordered)
        == fit_slopes(pd.Series(pd.arrays.ArrowExtensionArray(ordered)))
        == [2, 0.5]
    )
    parts = [
        pa.array(keys).dictionary_encode(null_encoding="encode")
        for keys in (["a", None], ["a", None] * 2)
    ]
    uuids = pa.array([bytes(16), bytes([1] * 16)] * 3, pa.uuid())
    named = pd.Series([0, 1] * 3, ["columns", *"abcde"])
    for by in (pa.chunked_array(parts), uuids, named, pa.array(["a", "b"] * 3, pa.string_view())):
        assert fit_slopes(by) == [0.5, 2]
    for by in (pd.Grouper(key="a"), pytest.importorskip("polars").col("a")):
        with pytest.raises(TypeError, match="; pass "):
            fit_slopes(by)


def test_null_categories_read_from_parquet(tmp_path):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    pd.DataFrame({"k": pd.Categorical(["a", None] * 3)}).to_parquet(tmp_path / "keys")
    assert fit_slopes(pd.read_parquet(tmp_path / "keys", dtype_backend="pyarrow").k) == [0.5, 2]


def test_text_of_every_length_keeps_its_group():
    pa = pytest.importorskip("pyarrow")
    words = sorted(
        {
            "a" * n + "b" * (i == 1) + "a" * m + "\0" * (i == 2)
            for n in range(20)
            for m in range(9)
            for i in range(3)
        }
    )
    keys, fits = fit_groups(None, np.arange(3 * len(words)), pa.array(words * 3))
    assert keys.tolist() == words
    assert set(fits.nobs) == {3}


def test_keys_with_nanosecond_resolution():
    pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    ticks = pl.Series("t", [1, 2] * 3)
    for by in (
        pa.array([1, 2] * 3, pa.time64("ns")),
        ticks.cast(pl.Time),
        ticks.cast(pl.Datetime("ns")).to_frame().to_struct(),
    ):
        assert fit_slopes(by) == [0.5, 2]
    assert fit_slopes(
        pytest.importorskip("pandas").Series(["a\0b", "a\0c"] * 3, dtype="string[python]")
    ) == [0.5, 2]


def test_sparse_integer_keys_stay_integers():
    pd = pytest.importorskip("pandas")
    keys, fits = fit_groups(None, [1, 3, 2, 7], pd.arrays.SparseArray([5, 5, 0, 0]))
    assert keys.dtype.kind == "i"
    assert keys.tolist() == [0, 5]
    assert fits.slope.tolist() == [5, 2]
