"""fitline.polars.fit returns the same fields as fit_table."""

import pickle

import numpy as np
import pytest

import fitline
from fitline import fit, fit_table
from samples import SLOPE, X, Y
from table_samples import ROW_COUNT, SLOPE_BY_ROW, TABLE, X_VALUES, Y_VALUES

pl = pytest.importorskip("polars")


def test_the_expression_can_be_pickled():
    pytest.importorskip("cloudpickle")
    slope = pickle.loads(pickle.dumps(fitline.polars.fit("x", "y").struct.field("slope")))
    assert pl.DataFrame({"x": X, "y": Y}).select(slope).item() == SLOPE


def test_expression_matches_fit_table():
    table = pl.from_pandas(TABLE).with_columns(
        w=pl.col("x").abs(), t=pl.Series(np.arange(ROW_COUNT).astype("M8[D]"))
    )
    options = {"x_unit": "D", "errors": "ar1"}
    expression = fitline.polars.fit("t", pl.col("y"), weights="w", **options)
    expected = fit_table(table, "t", "y", by="wide", weights="w", **options)
    for frame in (table, table.lazy()):
        grouped = frame.group_by("wide").agg(expression).unnest("fit").sort("wide", nulls_last=True)
        assert grouped.lazy().collect().equals(expected)
    assert table.lazy().select(expression).collect_schema()["fit"] == pl.Struct(
        expected.drop("wide").schema
    )
    slope = fitline.polars.fit("x", "y", fields=["slope"]).struct.field("slope")
    np.testing.assert_equal(table.select(slope.over("text")).to_numpy()[:, 0], SLOPE_BY_ROW)
    assert table.select(slope).item() == fit(X_VALUES, Y_VALUES).slope
    assert table.select(fitline.polars.fit(None, "y")).item()["slope"] == fit(None, Y_VALUES).slope
    scaled = fitline.polars.fit("x", "y", weights=pl.lit(4.0)).struct.field("slope")
    assert table[1:].select(scaled.over("text")).equals(table[1:].select(slope.over("text")))
    assert table.clear().group_by("text").agg(expression).height == 0


def test_nulls_are_omitted_by_default():
    table = pl.DataFrame({"x": [0, 1, 2, 3], "y": [3, 1, None, 6]})
    assert table.select(fitline.polars.fit("x", "y")).item()["slope"] == 17 / 14
    assert (
        table.select(fitline.polars.fit("x", "y", nan_policy="propagate")).item()["slope"] is None
    )


def test_groups_under_min_count_are_null_without_a_warning():
    table = pl.DataFrame({"key": [0, 0, 0, 1, 1, 1, 2], "y": [3, 1, 4, 6, None, 9, 2]})
    fits = table.group_by("key").agg(fitline.polars.fit(None, "y", min_count=3))
    rows = fits.unnest("fit").sort("key").select("slope", "nobs").rows()
    assert rows == [(0.5, 3), (None, 2), (None, 1)]
