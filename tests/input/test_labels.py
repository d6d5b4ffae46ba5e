"""Labels: arguments whose indexes, names or dimensions disagree are rejected."""

import pickle

import numpy as np
import pytest

import fitline
from fitline import Accumulator, detrend, fit, fit_ewm, fit_groups, fit_rolling, linregress
from oracle import are_fields_identical
from samples import DAYS, SLOPE, X, Y

pytestmark = pytest.mark.single_variant
REMEDY_PATTERN = "pair by label.*pair by position"
SQUARE = np.array([[1.0, 5, 2], [2, 3, 7], [4, 4, 3]])


def test_an_index_in_another_order_is_rejected():
    pd = pytest.importorskip("pandas")
    x, y, keys = pd.Series(X), pd.Series(Y), pd.Series([0, 1] * 3)
    reordered = y.sort_values()
    for call in (
        lambda: fit(x, reordered),
        lambda: fit(x, y, weights=reordered),
        lambda: fit(x, pd.DataFrame({"a": reordered, "b": reordered})),
        lambda: fit_groups(x, y, keys[::-1]),
        lambda: fit_groups(X, Y, (keys, keys[::-1])),
        lambda: fit_rolling(x, reordered, 3),
        lambda: fit_rolling(x, y, 3, on=reordered),
        lambda: fit_ewm(x, y, 3, by=keys[::-1]),
        lambda: detrend(x, reordered),
        lambda: Accumulator().update(x, reordered),
        lambda: fit(x, y).residuals(x, reordered),
        lambda: fit(x, [y, reordered], axis=1),
        lambda: fit(x.set_axis(list("abcdef")), y.set_axis(list("bacdef"))),
    ):
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            call()
    assert linregress(x, reordered) == linregress(X, np.sort(Y))


def test_the_message_locates_the_first_difference_and_both_remedies_work():
    pd = pytest.importorskip("pandas")
    s = pd.Series([3.0, 1, 4, 6, 5, 9, 2, 7], pd.date_range("2024-03-01", periods=8))
    x, y = s.drop(s.index[2]), 2 * s.drop(s.index[5])
    with pytest.raises(ValueError, match=rf"position 2.*2024-03-03.*2024-03-04.*{REMEDY_PATTERN}"):
        fit(x, y)
    assert fit(*x.align(y, join="inner")).slope == 2
    with pytest.raises(ValueError, match=r"position 0.*\.shift\(\)"):
        fit(s[:-1], s[1:])
    lagged = fit(s.to_numpy()[:-1], s.to_numpy()[1:])
    assert are_fields_identical(fit(s[:-1].to_numpy(), s[1:]), lagged)
    assert fit(s.shift(), s, nan_policy="omit").slope == lagged.slope
    assert linregress(s[:-1], s[1:]).slope == lagged.slope
    assert fit(s.index[:-1], s[1:], x_unit="D").nobs == 7  # A bare Index has no labels.


def test_a_difference_past_the_first_block_is_located():
    pd = pytest.importorskip("pandas")
    labels = np.arange(10_000)
    x, y = pd.Series(labels, labels), pd.Series(labels, np.where(labels == 9_000, -1, labels))
    with pytest.raises(ValueError, match="position 9000"):
        fit(x, y)


def test_reshaped_and_grouped_series_are_rejected():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame(SQUARE).rename_axis(index="row", columns="column")
    rows = pd.DataFrame({"key": [0, 1] * 3, "x": X, "y": Y})
    smoothed = rows.groupby("key").x.rolling(1).mean()
    for x, y in [(table.stack(), (2 * table).unstack()), (smoothed, rows.y)]:
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            fit(x, y)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_series_names_are_equal_or_disjoint(library):
    module = pytest.importorskip(library)
    create = module.table if library == "pyarrow" else module.DataFrame

    def create_table(names):
        return create({name: Y + k * X for k, name in enumerate(names)})

    assert fit(create_table("ab"), create_table("ab")).slope.tolist() == [1, 1]
    assert fit(create_table("a"), create_table("ab")).slope[0] == 1  # One column broadcasts.
    fits, accumulator = fit(create_table("pq"), create_table("ab")), Accumulator()
    accumulator.update(create_table("pq"), create_table("ab"))
    assert not fits.residuals(create_table("pq"), create_table("ab")).any()
    for stream, line in [(accumulator, fits), pickle.loads(pickle.dumps((accumulator, fits)))]:
        for x, y in [("pq", "bc"), ("pq", "cd"), ("pq", "ba"), ("qp", "ab"), ("rs", "ab")]:
            for call in (stream.update, line.residuals):
                with pytest.raises(ValueError, match=REMEDY_PATTERN):
                    call(create_table(x), create_table(y))
        for x, y in [("ab", "pq"), ("pq", "pq")]:  # These names belong to the other argument.
            with pytest.raises(ValueError, match=REMEDY_PATTERN):
                stream.update(create_table(x), create_table(y))
        stream.update(create_table("pq"), create_table("ab"))
        assert stream.fit().nobs.tolist() == [12, 12]
    with pytest.raises(ValueError, match=REMEDY_PATTERN):
        fit(create_table("ab"), create_table("bc"))


@pytest.mark.parametrize("second", [np.s_[2:], np.s_[1:]])
def test_rows_of_two_lists_are_compared_pairwise(second):
    pd = pytest.importorskip("pandas")
    x, y = pd.Series(X), pd.Series(Y)
    xs, ys = [x[:4], x[second]], [y[:4], y[second]]
    assert fit(xs, ys, axis=1).slope[0] == fit(None, ys, axis=1).slope[0] == 1.2
    mismatched = [x[:4], x[: len(xs[1])]]
    assert linregress(mismatched, ys, axis=1).slope[0] == 1.2
    with pytest.raises(ValueError, match=f"in row 1.*{REMEDY_PATTERN}"):
        fit(mismatched, ys, axis=1)
    with pytest.raises(ValueError, match=REMEDY_PATTERN):
        fit([0, 1], [y[:4], y[2:]])


@pytest.mark.parametrize("second", [Y, Y[:4]])
def test_a_column_of_lists_keeps_its_index(second):
    lists = pytest.importorskip("pandas").Series([Y, second], ["a", "b"])
    assert fit(lists, lists, axis=1).slope.tolist() == [1, 1]
    with pytest.raises(ValueError, match=REMEDY_PATTERN):
        fit(lists, lists.set_axis(["b", "a"]), axis=1)


def test_flattened_arguments_are_checked():
    pd = pytest.importorskip("pandas")
    x, y = pd.DataFrame({"x": X}), pd.Series(Y)
    assert fit(x, y, axis=None).slope == fit(x, y.to_frame("y"), axis=None).slope == SLOPE
    for mismatched in (y[::-1], y[::-1].to_frame("y"), pd.DataFrame(Y.reshape(3, 2))):
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            fit(x, mismatched, axis=None)


def test_every_kind_of_xarray_index_is_checked():
    xr = pytest.importorskip("xarray")
    pytest.importorskip("pint_xarray")

    def create_range_indexed(values, start):
        index = xr.indexes.RangeIndex.arange(start, start + 6.0, 1.0, dim="t")
        return xr.DataArray(values, xr.Coordinates.from_xindex(index), "t")

    def create_quantity_indexed(values, unit):
        return xr.DataArray(values, {"t": X}, "t").pint.quantify(t=unit)

    def create_unindexed(values, start):
        return xr.DataArray(values, {"t": X + start}, "t").drop_indexes("t")

    for create, left, other in [
        (create_range_indexed, 0.0, 1.0),
        (create_quantity_indexed, "m", "cm"),
        (create_unindexed, 0, 1),
    ]:
        assert fit(create(X, left), create(Y, left)).slope == SLOPE
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            fit(create(X, left), create(Y, other))
    with pytest.raises(ValueError, match=REMEDY_PATTERN):
        fitline.xarray.fit(
            pytest.importorskip("pandas").Series(X, X + 1), create_range_indexed(Y, 0.0), dim="t"
        )


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_columns_in_another_order_are_rejected(library):
    module = pytest.importorskip(library)
    create = module.table if library == "pyarrow" else module.DataFrame
    table, swapped = create({"a": Y, "b": -Y}), create({"b": -Y, "a": Y})
    accumulator, other = Accumulator(), Accumulator()
    accumulator.update(X, table)
    other.update(X, swapped)
    for call in (
        lambda: accumulator.update(X, swapped),
        lambda: pickle.loads(pickle.dumps(accumulator)).update(X, swapped),
        lambda: accumulator.merge(other),
        lambda: fit(table, swapped),
        lambda: fit(X, table).residuals(X, swapped),
        lambda: pickle.loads(pickle.dumps(accumulator.fit())).residuals(X, swapped),
    ):
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            call()
    assert accumulator.fit().nobs.tolist() == [6, 6]


def test_dimensions_in_another_order_are_rejected():
    xr, pd = pytest.importorskip("xarray"), pytest.importorskip("pandas")
    square = xr.DataArray(np.outer(Y, Y) + np.eye(6), {"time": DAYS}, ("time", "site"))
    frames = Accumulator()
    frames.update(0, square, axis=())
    for call in (
        lambda: fit(square, square.T),
        lambda: fit(square[:5], square[:5].T, axis=None),
        lambda: fit(square[0], square),
        lambda: frames.update(1, square.T, axis=()),
        lambda: fitline.xarray.fit(pd.Series(X, DAYS[::-1]), square, dim="time"),
    ):
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            call()


def test_labels_of_different_types_are_compared():
    pd = pytest.importorskip("pandas")
    time = pd.date_range("2024", periods=6, tz="UTC")
    for left, right in [
        (pd.RangeIndex(6), pd.Index(range(6), dtype="Int64")),
        (time, time.tz_convert("Asia/Tokyo")),
        (time.as_unit("s"), time.as_unit("ns")),
        (pd.CategoricalIndex(list("abcdef")), pd.CategoricalIndex(list("abcdef"), list("fedcba"))),
    ]:
        assert fit(pd.Series(X, left), pd.Series(Y, right)).slope == SLOPE
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            fit(pd.Series(X, left), pd.Series(Y, right)[::-1])
    by = pytest.importorskip("narwhals").from_native(pd.Series([0, 1] * 3)[::-1], series_only=True)
    fits = fit_groups(X, pd.DataFrame({"a": Y, "b": -Y}), [0, 1] * 3)[1]
    for call in (
        lambda: fit_groups(X, pd.Series(Y), by),
        lambda: fits.predict(pd.Series({"b": 1, "a": 2})),
    ):
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            call()
    assert fit(X, pd.DataFrame({"a": Y, "b": -Y}))[(1, 0),].slope.tolist() == [-SLOPE, SLOPE]
    assert fit(pd.Series(X).astype("Sparse[int]"), Y).slope == SLOPE


def test_a_variable_has_its_dimension():
    xr = pytest.importorskip("xarray")
    y, weights = xr.DataArray(SQUARE, dims=("t", "s")), xr.Variable("s", [1, 2, 30])
    assert are_fields_identical(
        fitline.xarray.fit(None, y, dim="t", weights=weights),
        fit(None, SQUARE, weights=[[1, 2, 30]]),
    )


def test_one_column_broadcasts_over_a_pooled_table():
    table = pytest.importorskip("pandas").DataFrame({"dose": X, "first": Y, "second": 2 * Y})
    x, y = table[["dose"]], table[["first", "second"]]
    assert fit(x, y, axis=(0, 1)).slope == fit(np.r_[X, X], np.r_[Y, 2 * Y]).slope
    for mismatched in ({"x": x[::-1]}, {"x": x, "weights": y[["second", "first"]]}):
        with pytest.raises(ValueError, match=REMEDY_PATTERN):
            fit(y=y, axis=(0, 1), **mismatched)


def test_one_labelled_row_is_not_broadcast_along_the_others():
    y = pytest.importorskip("pandas").Series(Y)
    with pytest.raises(ValueError, match="one has 1 labels and the other 6"):
        fit(X, y, weights=y[:1])
