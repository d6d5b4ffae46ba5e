"""Batches, groups and windows keep the labels of their data, through indexing and pickling."""

import enum
import pickle
import sys
from datetime import date, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

from fitline import GroupAccumulator, fit, fit_ewm, fit_groups, fit_rolling
from samples import SLOPE, X, Y

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.single_variant
assert_frame_equal, assert_series_equal = (
    pd.testing.assert_frame_equal,
    pd.testing.assert_series_equal,
)

PRICES = pd.DataFrame(
    {"MAR": Y, "AAPL": 2 * X, "XOM": -Y},
    index=pd.date_range("2024-02-27", periods=6, tz="Asia/Tokyo", name="day"),
).rename_axis(columns="ticker")
SITES = pd.Series(["south", "north"] * 3, name="site")
KEYS = pd.DataFrame({"site": ["b", "a", "a"] * 2, "year": [2020, 2021, 2020] * 2})


def pickle_roundtrip(value):
    return pickle.loads(pickle.dumps(value))


def test_batch_has_a_row_for_each_column():
    fits = fit(X, PRICES)
    assert_frame_equal(fits.to_pandas(), pd.DataFrame(fits.to_dict(), index=PRICES.columns))
    expected = pd.Series([SLOPE, 2, -SLOPE], PRICES.columns, name="slope")
    assert_series_equal(fits.to_pandas("slope"), expected)
    assert_series_equal(fit(X, PRICES.T, axis=1).to_pandas("slope"), expected)
    assert fit(X, PRICES, keepdims=True).to_pandas("tvalue").columns.equals(PRICES.columns)


def test_labels_of_y_take_precedence_over_those_of_x():
    other = PRICES.add_prefix("other ")
    assert fit(other, PRICES).to_pandas().index.equals(PRICES.columns)
    assert fit(PRICES, other[["other XOM"]]).to_pandas().index.equals(PRICES.columns)


def test_axes_without_labels_are_numbered():
    assert fit(X, Y).to_pandas().slope.to_dict() == {0: SLOPE}
    assert fit(X, Y).to_pandas("slope").to_dict() == {0: SLOPE}
    fits = fit(X, np.random.default_rng(0).normal(size=(6, 2, 3, 4)))
    assert fits.to_pandas("slope").to_dict() == dict(np.ndenumerate(fits.slope))
    assert fits[:0].to_pandas().shape == (0, 13)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_column_names_of_other_tables(library):
    module = pytest.importorskip(library)
    fits = fit(X, (module.DataFrame if library == "polars" else module.table)({"a": Y, "b": -Y}))
    assert fits["b"].slope == pickle_roundtrip(fits)["b"].slope == -SLOPE
    assert fits[::-1].to_pandas("slope").to_dict() == {"b": -SLOPE, "a": SLOPE}


def test_coordinates_of_a_data_array():
    xr = pytest.importorskip("xarray")
    values = np.random.default_rng(0).normal(size=(2, 6, 3))
    cube = xr.DataArray(values, {"model": ["u", "v"], "lat": [5, 0, -5]}, ("model", "time", "lat"))
    expected = cube.polyfit("time", 1).polyfit_coefficients.sel(degree=1, drop=True)
    fits = fit(X, cube, axis=1)
    assert_frame_equal(fits.to_pandas("slope"), expected.to_pandas())
    assert_series_equal(fits.to_pandas().slope, expected.to_series().rename("slope"))
    assert_series_equal(fits["v"].to_pandas("slope"), fits.to_pandas().slope["v"])


def test_windows_have_the_index_and_columns_of_y():
    x = pd.Series(X, PRICES.index)
    windows = fit_rolling(x, PRICES, 3)
    expected = PRICES.rolling(3).cov(x).div(x.rolling(3).var(), axis=0)
    assert_frame_equal(windows.to_pandas("slope"), expected)
    assert_series_equal(windows.to_pandas().slope, expected.stack().rename("slope"))
    assert_frame_equal(windows["MAR"].to_pandas(), fit_rolling(x, PRICES.MAR, 3).to_pandas())
    assert fit_ewm(None, PRICES.MAR, 2).to_pandas("fitted").index.equals(PRICES.index)
    assert list(fit_rolling(x, PRICES, 3, fields="slope").to_pandas()) == ["slope"]


@pytest.mark.parametrize(
    "index",
    [
        np.s_[2:], np.s_[::-2, 1:], np.s_[-1], np.s_[:, 2], np.s_[[4]], np.s_[:, [1]], np.s_[3:3],
        np.s_[[5, 2], 1], np.s_[X > 3], np.s_[-1, [2, 0]], np.s_[-1, [2]], np.s_[[4], 2],
        np.s_[-1, [2, 2]],
    ],
    ids=str,
)  # fmt: skip
def test_labels_follow_an_index(index):
    windows = fit_rolling(None, PRICES, 3)
    actual, expected = windows[index].to_pandas("slope"), windows.to_pandas("slope").iloc[index]
    assert actual.equals(expected)
    assert all(map(pd.Index.equals, actual.axes, expected.axes, strict=True))


def test_groups_are_labelled_by_their_keys():
    keys, fits = fit_groups(X, Y, SITES)
    keys[:] = "overwritten"
    expected = pd.Series([2, 0.5], pd.Index(["north", "south"], name="site"), name="slope")
    assert_series_equal(fits.to_pandas("slope"), expected)
    assert fits["south"].slope == fits[::-1][["south"]].slope == 0.5
    with pytest.raises(ValueError, match="different labels"):
        fits.slope_test(expected[::-1])
    assert fits.slope_test(expected)[0] == 1
    assert fits.slope_difference(pickle_roundtrip(fits))[0].tolist() == [0, 0]
    with pytest.raises(ValueError, match="different labels"):
        fits.slope_difference(fits[::-1])


@pytest.mark.parametrize("dtype", ["f2", ">i4", "u8", "M8[D]", "m8[ns]", "S", "T", "?"])
def test_keys_of_any_dtype(dtype):
    keys, fits = fit_groups(X, Y, np.array([5, 0] * 3).astype(dtype))
    for result in (fits, pickle_roundtrip(fits)):
        slopes = result.to_pandas("slope")
        assert [slopes.loc[key] for key in keys] == [2, 0.5]


def test_compound_keys_and_columns():
    y = PRICES.reset_index(drop=True)
    fits = fit_groups(X, y, KEYS)[1]
    expected = y.groupby([KEYS.site, KEYS.year]).agg(lambda pair: np.diff(pair)[0] / 3)
    assert_frame_equal(fits.to_pandas("slope"), expected)
    assert_frame_equal(pickle_roundtrip(fits).to_pandas("slope"), expected)
    assert_series_equal(fits.to_pandas().slope, expected.stack().rename("slope"))
    assert_frame_equal(fits["a"].to_pandas("slope"), expected.loc[["a"]])
    assert_series_equal(fits["XOM"].to_pandas("slope"), expected.XOM.rename("slope"))
    assert fits.summary().splitlines()[-1].startswith("b, 2020, XOM ")


def test_group_accumulator_is_labelled():
    accumulator = GroupAccumulator()
    accumulator.update(X, Y, ["a", None] * 3)
    fits = accumulator.fit()[1]
    assert fits["a"].slope == 0.5
    assert fits.to_pandas().index.isna().tolist() == [False, True]


def test_text_indexes():
    windows = fit_rolling(None, PRICES, 3)
    for by_label, by_position in [
        ("AAPL", np.s_[:, 1]),
        (["XOM", "MAR"], np.s_[:, [2, 0]]),
        (PRICES.columns[1:], np.s_[:, 1:]),
        (np.s_[-1, "XOM"], np.s_[-1, 2]),
        (np.s_[..., "XOM"], np.s_[:, 2]),
        (np.s_[None, X > 3, "XOM"], np.s_[None, 4:, 2]),
        (np.s_["2024-03", :], np.s_[3:]),
    ]:
        np.testing.assert_array_equal(
            windows[by_label].slope, windows.slope[by_position], strict=True
        )
    assert windows["MAR"]["2024-02-29"].slope == 0.5
    assert fit(X, PRICES.set_axis(["a", "b", "a"], axis=1))["a"].slope.tolist() == [SLOPE, -SLOPE]


def test_invalid_labels_and_fields_are_rejected():
    for fits in (fit(X, PRICES), fit(X, PRICES.to_numpy()), fit_groups(X, Y, [1, 2] * 3)[1]):
        for label in ("1", "slope", ["MAR", "GOOG"]):
            with pytest.raises(KeyError, match="not among the labels"):
                fits[label]
    with pytest.raises(IndexError, match="Too many"):
        fit(X, PRICES)[0, "MAR"]
    fits = fit_groups(X, PRICES, ["MAR", "APR"] * 3)[1]
    with pytest.raises(KeyError, match=r"fits\['MAR', :\]"):
        fits["MAR"]
    assert fits["MAR", "MAR"].slope == 0.5
    for field in ("predict", "_settings", ["slope"]):
        with pytest.raises(ValueError, match="field must be"):
            fits.to_pandas(field)
    with pytest.raises(TypeError, match=r"to_pandas\(\)"):
        pd.DataFrame(fit(X, PRICES))


def test_converted_results_are_independent_copies():
    for fits in (fit_rolling(None, PRICES, 3), fit(X, PRICES), fit_groups(X, Y, SITES)[1]):
        expected = pickle_roundtrip(fits).to_pandas()
        for converted in (fits.to_pandas(), fits.to_pandas("slope")):
            converted.iloc[-1] = 99
            converted.index.names = ["renamed"] * converted.index.nlevels
        assert_frame_equal(fits.to_pandas(), expected)


@pytest.mark.parametrize(
    "index",
    [
        PRICES.index,
        PRICES.index.tz_convert(timezone(timedelta(hours=-3))),
        pd.date_range("2024-10-27", periods=6, freq="30min", tz="Europe/London", unit="ns"),
        pd.DatetimeIndex(["2024-01-02", None] * 3),
        pd.period_range("2020-01", periods=6, freq="M"),
        pd.to_timedelta(X, "h"),
        pd.RangeIndex(10, 22, 2, name=3),
        pd.Index([2**63 + k for k in range(6)]),
        pd.Index([1, None] * 3, dtype="Int64"),
        pd.Index(["a", None] * 3),
        pd.Index(["a", None] * 3, dtype="string"),
        pd.Index([date(2020, 1, 1), "a", 1.5] * 2),
        pd.MultiIndex.from_arrays([SITES, PRICES.index[[0, 1, 2, 2, 4, 5]]]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_pickle_restores_the_index(index):
    windows = fit_rolling(None, pd.Series(Y, index), 3)
    assert b"pandas" not in pickle.dumps(windows)
    restored = pickle_roundtrip(windows)
    assert_frame_equal(restored.to_pandas(), windows.to_pandas())
    assert restored.summary() == windows.summary()
    np.testing.assert_equal(restored.residuals(X, pd.Series(Y, index)), windows.residuals(X, Y))


def test_pickle_stores_categories_as_values_and_other_objects_as_text():
    colors = list(enum.Enum("Color", "RED GREEN BLUE"))  # A local class cannot be pickled.
    for columns, expected in [
        (pd.CategoricalIndex([3, 1, 2], [4, 3, 2, 1], ordered=True), [3, 1, 2]),
        (pd.interval_range(0, 3), ["(0, 1]", "(1, 2]", "(2, 3]"]),
        (colors, ["Color.RED", "Color.GREEN", "Color.BLUE"]),
    ]:
        y = PRICES.set_axis(columns, axis=1)
        restored = pickle_roundtrip(fit(X, y))
        assert restored.to_pandas().index.tolist() == expected
        with pytest.raises(ValueError, match="different labels"):
            restored.residuals(X, y.iloc[:, ::-1])


def make_format_4_fits():
    """tests/data/results-4.pickle holds the result of this function."""
    return [
        fit(PRICES.index, PRICES.mask(PRICES == 4), x_unit="D"),
        fit_rolling(None, PRICES, 3),
        fit_groups(X, Y, KEYS)[1],
    ]


def test_stored_pickles_keep_their_labels():
    directory = Path(__file__).parents[1] / "data"
    restored = pickle.loads((directory / "results-4.pickle").read_bytes())
    for actual, expected in zip(restored, make_format_4_fits(), strict=True):
        assert_frame_equal(actual.to_pandas(), expected.to_pandas())
    assert restored[0].summary().endswith("2 points were dropped for missing values.")
    with pytest.raises(ValueError, match="naive"):
        restored[0].predict(PRICES.index.tz_localize(None))
    format_3_fits = pickle.loads((directory / "all-3.pickle").read_bytes())["labelled"][0]
    assert format_3_fits.to_pandas("slope").to_dict() == {"a": SLOPE, "b": -SLOPE}


def test_pickle_opens_without_pandas(python):
    saved = pickle.dumps(fit_rolling(None, PRICES, 3))
    code = "import pickle, sys; sys.modules['pandas'] = None; "
    code += f"fits = pickle.loads({saved!r}); "
    code += "print(fits['AAPL'][-1].slope, fits[-1].summary().split()[7])"
    assert python(code) == "2.0 MAR"


def test_missing_pandas_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    for field in (None, "slope"):
        with pytest.raises(ImportError, match=r"\[pandas\]"):
            fit(X, Y).to_pandas(field)


def test_reports_show_escaped_labels():
    fits = fit(X, PRICES.set_axis(["<script>", "a long name & more", "c"], axis=1))
    assert "<td>&lt;script&gt;</td>" in fits._repr_html_()
    assert "<script>" not in fits._repr_html_()
    lines = fits[1:].summary().splitlines()
    assert [line[:18].strip() for line in lines] == ["fit", "a long name & more", "c"]
    assert len(set(map(len, lines))) == 1
    y = pd.Series(np.sin(np.arange(31)), pd.date_range("2024-01-01", periods=31))
    labels = [line[:11].strip() for line in fit_rolling(None, y, 3).summary().splitlines()]
    assert labels[10:13] == ["2024-01-10", "... 11 more", "2024-01-22"]
