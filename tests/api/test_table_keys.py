"""The keys of fit_table: objects that the table's library evaluates, and columns of every type."""

import datetime
import decimal

import numpy as np
import pytest

from fitline import GroupAccumulator, fit_groups, fit_table
from fitline._engine import batches

pd, pl, pa, pc = map(pytest.importorskip, ["pandas", "polars", "pyarrow", "pyarrow.compute"])
pytestmark = pytest.mark.single_variant

# The dates are unsorted, and no row falls in 2021 or 2022.
PRICES = {
    "date": np.array(["2023-05", "2020-01", "2023-01", "2020-07"] * 2, "M8[us]"),
    "ticker": [*"bbbbaaaa"],
    "market": [0, 0, 1, 1] * 2,
    "stock": [0, 0, 4, 3, 0, 0, 2, 1],
}
BETAS = [("a", 2020, 1), ("a", 2023, 2), ("b", 2020, 3), ("b", 2023, 4)]


def fit_betas(table, key):
    result = fit_table(table, "market", "stock", by=["ticker", key], fields="slope")
    return pl.DataFrame(result)


def test_pandas_series_and_arrays():
    table = pd.DataFrame(PRICES)
    years = table.date.dt.year
    for key in (years, years[::-1], pd.Index(years)):
        result = fit_betas(table, key)
        assert (result.columns, result.rows()) == (["ticker", "date", "slope"], BETAS)
    for key in (years.to_numpy(), years.array, years.rename(None)):
        result = fit_betas(table, key)
        assert (result.columns, result.rows()) == (["ticker", "key_1", "slope"], BETAS)
    indexed = table.set_index("date")
    assert fit_betas(indexed, indexed.index.year).rows() == BETAS
    assert fit_table(indexed, None, "stock", by=indexed.index.year).date.tolist() == [2020, 2023]
    indexed = table.set_index(["ticker", "market"])
    assert fit_table(indexed, None, "stock", by=indexed.index).slope.tolist() == [0, -1, 0, -1]
    with pytest.raises(ValueError, match="Length"):
        fit_betas(table, np.arange(3))


@pytest.mark.parametrize(
    ("index", "options"),
    [(None, {"key": "date"}), ("date", {}), (["ticker", "date"], {"level": "date"})],
)
def test_pandas_grouper(index, options):
    table = pd.DataFrame(PRICES)
    table = table.set_index(index) if index else table
    expected = [(ticker, datetime.datetime(year, 1, 1), beta) for ticker, year, beta in BETAS]
    result = fit_betas(table, pd.Grouper(freq="YS", **options))
    assert (result.columns, result.rows()) == (["ticker", "date", "slope"], expected)
    assert fit_betas(table[:0], pd.Grouper(freq="YS", **options)).height == 0


def test_pandas_grouper_keeps_missing_keys():
    table = pd.DataFrame({"t": pd.to_datetime([None, "2020", None, "2020"]), "y": [0, 0, 2, 1]})
    for grouper in (pd.Grouper(key="t", freq="YS"), pd.Grouper(key="t")):
        result = fit_table(table, None, "y", by=grouper)
        assert (result.t.isna().tolist(), result.slope.tolist()) == ([False, True], [1, 2])


def test_pandas_grouper_of_categories_and_large_integers():
    categories = pd.Categorical([*"abab"], [*"cba"], ordered=True)
    for keys in (categories, np.array([2**60 + 1, 2**60] * 2)):
        result = fit_table(
            pd.DataFrame({"k": keys, "y": [0, 0, 2, 1]}), None, "y", by=pd.Grouper(key="k")
        )
        assert dict(zip(result.k, result.slope, strict=True)) == {keys[0]: 2, keys[1]: 1}


def test_index_levels_are_columns():
    table = pd.DataFrame(PRICES)
    options = {"by": "ticker", "x_unit": "D"}
    expected = fit_table(table, "date", "stock", **options)
    for index in ("date", ["ticker", "date"]):
        result = fit_table(table.set_index(index), "date", "stock", **options)
        pd.testing.assert_frame_equal(result, expected)
    unnamed = table.set_index("date").rename_axis(None)
    pd.testing.assert_frame_equal(fit_table(unnamed, "index", "stock", **options), expected)


def test_a_column_takes_precedence_over_an_index_level():
    table = pd.DataFrame({"x": [0, 1], "y": [0, 6]}, index=pd.Index([0, 2], name="x"))
    assert fit_table(table, "x", "y").slope.tolist() == [6]


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame])
def test_polars_expressions_and_series(convert):
    table, years = convert(PRICES), pl.col("date").dt.year()
    for key in (years, pl.DataFrame(PRICES)["date"].dt.year()):
        result = fit_betas(table, key)
        assert (result.columns, result.rows()) == (["ticker", "date", "slope"], BETAS)
    # The key has the name of x, and must not replace it.
    result = fit_table(table, "date", "stock", by=years, x_unit="D", fields="slope")
    assert result["slope"].to_list() == pytest.approx([2 / 182, -3 / 120])
    result = fit_table(table, None, "stock", by=pl.col("ticker", "market"), fields="slope")
    assert result.rows() == [("a", 0, 0), ("a", 1, -1), ("b", 0, 0), ("b", 1, -1)]
    with pytest.raises(ValueError, match="two columns named 'date'"):
        fit_table(table, "market", "stock", by=[years, pl.col("date").dt.month()])


def test_duckdb_expression():
    duckdb = pytest.importorskip("duckdb")
    key = duckdb.SQLExpression("year(date)").alias("year")
    result = fit_betas(duckdb.from_arrow(pa.table(PRICES)), key)
    assert (result.columns, result.rows()) == (["ticker", "year", "slope"], BETAS)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_narwhals_expression(convert):
    nw = pytest.importorskip("narwhals")
    assert fit_betas(nw.from_native(convert(PRICES)), nw.col("date").dt.year()).rows() == BETAS


def create_arrow_keys():
    """Return three distinct keys of each type, in ascending order."""
    text = pa.array(["a", "b" * 20, None], pa.string_view())
    lists = [["a"], ["a", None], None]
    tags, ones = pa.array([0, 1, 1], pa.int8()), pa.array([1, 1, 2])
    return {
        "string_view": text,
        "binary_view": text.cast(pa.binary_view()),
        "dictionary": text.dictionary_encode(),
        "dictionary with null": text.cast(pa.string()).dictionary_encode(null_encoding="encode"),
        "run_end_encoded": pa.RunEndEncodedArray.from_arrays([1, 2, 3], text),
        "list": pa.array(lists, pa.list_(text.type)),
        "empty list": pa.array([[], [None], None], pa.large_list(pa.int8())),
        "list_view": pa.array(lists, pa.list_view(pa.string())),
        "list_view of views": pa.array(lists, pa.list_view(text.type)),
        "fixed_size_list": pa.array([["a"], [None], None], pa.list_(text.type, 1)),
        "struct": pa.array([{"a": "a"}, {"a": None}, None], pa.struct({"a": text.type})),
        "struct of NaN": pa.array([{"a": 1.0}, {"a": np.nan}, {"a": None}]),
        "struct of time": pa.StructArray.from_arrays([pa.array([1, 2, 3], pa.time64("ns"))], ["a"]),
        "list of dictionaries": pa.ListArray.from_arrays([0, 1, 2, 3], text.dictionary_encode()),
        "list of float16": pa.ListArray.from_arrays([0, 1, 2, 3], np.float16([-1, 1, np.nan])),
        "map": pa.array([{"a": 1}, {"b": 1}, None], pa.map_(text.type, pa.int8())),
        "sparse_union": pa.UnionArray.from_sparse(tags, [ones, ones]),
        "dense_union": pa.UnionArray.from_dense(tags, pa.array([0, 1, 2], "int32"), [ones, ones]),
        "decimal": pa.array([decimal.Decimal(-1), 0, None], pa.decimal32(5, 1)),
        "decimal256": pa.array([-(2**70), 2**63 - 1, 2**63], pa.decimal256(40, 0)),
        "fixed_size_binary": pa.array([b"\0\0", b"ab", None], pa.binary(2)),
        "uuid": pa.array([b"a" * 16, b"b" * 16, None], pa.uuid()),
        "json": pa.ExtensionArray.from_storage(pa.json_(text.type), text),
        "time": pa.array([1, 2, None], pa.time32("s")),
        "interval": pa.array([(0, 0, 0), (1, 0, 0), None], pa.month_day_nano_interval()),
    }


ARROW_KEYS = create_arrow_keys()


@pytest.mark.parametrize("name", ARROW_KEYS)
def test_arrow_keys_of_every_type(name, monkeypatch):
    monkeypatch.setattr(batches, "_MIN_BATCH_VALUES", 1)
    monkeypatch.setattr(batches, "_ROWS_PER_KEY", 0)
    keys = ARROW_KEYS[name]
    chunks = pa.chunked_array([keys[2:], keys, keys[:0], keys[:2]])
    table = pa.table({"key": chunks, "y": [0, 0, 0, 3, 1, 2]})
    for source in (table, table.to_reader()):
        result = fit_table(source, None, "y", by="key", fields="slope")
        assert result["slope"].to_pylist() == [1, 2, 3]
        assert result["key"].type == keys.type
        assert repr(result["key"].to_pylist()) == repr(keys.to_pylist())
        assert result["key"].num_chunks == 1  # A chunk for each key would take quadratic time.
    assert fit_groups(None, table["y"], chunks)[1].slope.tolist() == [1, 2, 3]
    assert fit_table(table[:0], None, "y", by="key")["key"].type == keys.type


@pytest.mark.parametrize("name", ARROW_KEYS)
def test_arrow_keys_do_not_retain_their_batch(name):
    keys = pa.concat_arrays([ARROW_KEYS[name]] * 2000)
    table = pa.table({"key": keys, "y": np.arange(len(keys))})
    result = fit_table(table.to_reader(), None, "y", by="key")
    assert result["key"].get_total_buffer_size() < 500


def test_dictionaries_whose_union_overflows_the_index_type():
    dtype = pa.dictionary(pa.int8(), pa.int64())
    chunks = [pa.array(np.arange(100).repeat(2) + start) for start in (0, 100, 200)]
    chunks = [chunk.dictionary_encode().cast(dtype) for chunk in chunks]
    table = pa.table({"key": pa.chunked_array(chunks), "y": np.arange(600)})
    for source in (table, table.to_reader()):
        keys = fit_table(source, None, "y", by="key")["key"]
        assert (keys.type, keys.to_pylist()) == (dtype, list(range(300)))


POLARS_KEYS = {
    "map": pl.Series([{"a": 1}, {"b": 1}], dtype=pl.Map(pl.String, pl.Int8)),
    "list of maps": pl.Series([[{"a": 1}], [{"b": 1}]], dtype=pl.List(pl.Map(pl.String, pl.Int8))),
    "array": pl.Series([[1, 2], [2, 1]], dtype=pl.Array(pl.Int8, 2)),
    "struct": pl.Series([{"^a$": 1}, {"^a$": None}]),
    "null struct": pl.Series([{"a": None}, None], dtype=pl.Struct({"a": pl.Int8})),
}
POLARS_KEYS["struct of maps"] = POLARS_KEYS["map"].to_frame("a").to_struct()


@pytest.mark.parametrize("name", POLARS_KEYS)
def test_nested_polars_keys_stay_distinct(name):
    keys, y = pl.concat([POLARS_KEYS[name]] * 2), [1, 10, 2, 30]
    table = pl.DataFrame({"key": keys, "y": y})
    for source in (table, table.lazy()):
        result = fit_table(source, None, "y", by="key")
        assert result["slope"].to_list() == [1, 20]
        assert result["key"].equals(keys[:2])
    distinct, fits = fit_groups(None, y, keys)
    assert (len(set(distinct)), fits.slope.tolist()) == (2, [1, 20])
    accumulator = GroupAccumulator()
    accumulator.update([0, 0, 1, 1], y, keys)
    assert accumulator.fit()[1].slope.tolist() == [1, 20]


def test_nan_and_null_differ_within_a_polars_key():
    for keys in ([{"a": np.nan}, {"a": None}], [[np.nan], [None]]):
        result = fit_table(pl.DataFrame({"k": keys * 2, "y": [1, 10, 2, 30]}), None, "y", by="k")
        assert sorted(result["slope"]) == [1, 20]
