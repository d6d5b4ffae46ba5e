"""fit_table on tables in memory."""

import numpy as np
import pytest

import fitline
from fitline import fit, fit_groups, fit_table
from oracle import are_fields_identical
from samples import SLOPE, X, Y
from table_samples import KEYS, ROW_COUNT, SLOPE_BY_ROW, TABLE, X_VALUES, Y_VALUES

pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
pytestmark = pytest.mark.single_variant


@pytest.mark.parametrize("by", [*KEYS, ["text", "wide"]], ids=str)
def test_the_result_joins_to_the_input(by):
    fits = fit_table(TABLE, "x", "y", by=by)
    assert list(fits) == [*np.atleast_1d(by), *fit(X, Y).to_dict()]
    assert fits[np.atleast_1d(by)].dtypes.equals(TABLE[np.atleast_1d(by)].dtypes)
    np.testing.assert_equal(TABLE.merge(fits, "left", by).slope.to_numpy(), SLOPE_BY_ROW)
    lazy = pytest.importorskip("dask.dataframe").from_pandas(TABLE, 7)
    pd.testing.assert_frame_equal(
        fit_table(lazy, "x", "y", by=by),
        fits,
        check_dtype=by != "text" and len(by) != 2,
        check_categorical=False,
    )

    table = pl.from_pandas(TABLE)
    for source in (table, table.lazy()):
        joined = table.join(
            fit_table(source, "x", "y", by=by), by, nulls_equal=True, maintain_order="left"
        )
        np.testing.assert_equal(joined["slope"].to_numpy(), SLOPE_BY_ROW)
    table = pa.Table.from_pandas(TABLE, preserve_index=False)
    result = fit_table(table, "x", "y", by=by)
    assert all(result[name].type == table[name].type for name in np.atleast_1d(by))
    assert result["slope"].to_pylist() == fits.slope.tolist()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_several_y(convert):
    table = convert(TABLE)
    fits = fit_table(table, "x", ["y", "z"], by="wide", fields=["rsquared", "slope"], errors="hac")
    assert type(fits) is type(table)
    assert np.asarray(fits["y"]).tolist() == ["y", "z"] * 4
    expected = fit_groups(X_VALUES, np.c_[Y_VALUES, -Y_VALUES], TABLE.wide, errors="hac")[1]
    assert np.asarray(fits["slope"]).tolist() == expected.slope.ravel().tolist()
    columns = convert(TABLE[["y", "z"]].reset_index(drop=True))
    assert are_fields_identical(
        fit_groups(X_VALUES, columns, TABLE.wide.array, errors="hac")[1], expected
    )
    assert np.asarray(fit_table(table, None, ["y"])["slope"]).tolist() == [
        fit(None, Y_VALUES).slope
    ]


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"x": "time"}, ValueError, "x='time'.*no column.*Choose from"),
        ({"by": ["text", "site"]}, ValueError, "by='site'"),
        ({"y": "text"}, TypeError, "y='text' must hold real numbers"),
        ({"y": []}, ValueError, "one or more"),
        ({"y": ["z"], "by": "y"}, ValueError, "two columns named 'y'"),
        ({"x": TABLE.index}, TypeError, "name of a column or index level"),
        ({"y": TABLE.y}, TypeError, "name of a column"),
        ({"by": pl.col("text")}, TypeError, "name of a column"),
        ({"fields": ["fitted"]}, ValueError, "fields must name"),
        ({"table": {"x": X, "y": Y}}, TypeError, "takes a table"),
    ],
)
def test_invalid_arguments(options, error, text):
    with pytest.raises(error, match=text):
        fit_table(**{"table": TABLE, "x": "x", "y": "y"} | options)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_table_with_no_rows(convert):
    full, empty = convert(TABLE), convert(TABLE[:0])
    assert np.asarray(fit_table(empty, "x", "y")["nobs"]).tolist() == [0]
    full_result, empty_result = (
        pa.table(fit_table(table, "x", ["y", "z"], by="wide")) for table in (full, empty)
    )
    assert empty_result.num_rows == 0
    assert empty_result["slope"].type == full_result["slope"].type


@pytest.mark.parametrize("by", [None, "k"])
def test_the_error_names_a_non_numeric_column(by):
    table = pl.DataFrame({"k": [2, 2, 2], "lists": [[1, 2], [3, 4], [5, 6]], "text": [*"abc"]})
    for x, y in [(None, "lists"), ("lists", "k")]:
        with pytest.raises(TypeError, match=r"'lists'.* holds lists"):
            fit_table(table, x, y, by=by)
    with pytest.raises(TypeError, match="x='text'"):
        fit_table(table, "text", "k", by=by)
    with pytest.raises(TypeError, match="y holds lists"):
        table.select(fitline.polars.fit(None, "lists"))


@pytest.mark.parametrize("create", [pl.DataFrame, pa.table])
def test_nan_and_null_are_distinct_keys(create):
    table = create({"k": [1.0, np.nan, None] * 2, "y": [0, 0, 0, 1, 2, 3]})
    fits = pl.DataFrame(fit_table(table, None, "y", by="k"))
    joined = pl.DataFrame(table).join(fits, on="k", nulls_equal=True, maintain_order="left")
    assert joined["slope"].to_list() == [1, 2, 3] * 2


def test_chunks_that_share_a_dictionary():
    keys = pa.array(np.arange(ROW_COUNT) % 7).cast(pa.string()).dictionary_encode()
    chunked = pa.chunked_array(
        [keys[:50], keys[50:90].cast(pa.string()).dictionary_encode(), keys[90:]]
    )
    assert are_fields_identical(
        fit_groups(X_VALUES, Y_VALUES, chunked)[1], fit_groups(X_VALUES, Y_VALUES, keys)[1]
    )


def test_column_names_of_any_type():
    table = pd.DataFrame({pd.Timestamp("2024"): Y, 1: X, 2: -Y})
    assert fit_table(table, 1, table.columns[::2]).slope.tolist() == [SLOPE, -SLOPE]


def test_structured_array():
    table = np.rec.fromarrays([[*"baba"], [0, 0, 1, 1], [0, 0, 2, 1]], names=["site", "x", "y"])
    for source in (table, np.asarray(table)):
        result = fit_table(source, "x", ["y", "x"], by="site", fields="slope")
        assert result.dtype.names == ("site", "y", "slope")
        assert result.tolist() == [("a", "y", 1), ("a", "x", 1), ("b", "y", 2), ("b", "x", 1)]
    masked = np.ma.array(np.asarray(table))
    masked["site"][::2] = np.ma.masked
    assert fit_table(masked, "x", "y", by="site", fields="slope").tolist() == [("a", 1), (None, 2)]
    with pytest.raises(TypeError, match="takes a table"):
        fit_table(np.ones((3, 2)), 0, 1)


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame])
def test_min_count(convert):
    table = convert({"k": [1, 1, 1, 2, 2, 2, 3], "y": [0, 1, 2, 0, None, 4, 1]})
    assert fit_table(table, None, "y", by="k", min_count=3)["slope"].to_list() == [1, None, None]
