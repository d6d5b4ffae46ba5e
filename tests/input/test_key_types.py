"""Keys of every type and library are grouped and sorted consistently."""

from collections import deque
from datetime import date

import numpy as np
import pytest

from fitline import fit_groups
from samples import DAYS, SLOPE, WIDE, X, Y, make_layout_variants

# Three interleaved groups of slopes 3, 1 and 2 times SLOPE.
XS, YS = np.repeat(X, 3), np.outer(Y, [3, 1, 2]).ravel()
SLOPES = np.array([44, 88, 132]) / 35


def assert_groups(by, expected_keys):
    keys, fits = fit_groups(XS, YS, by)
    np.testing.assert_equal(list(keys), expected_keys)
    assert fits.slope.tolist() == SLOPES.tolist()


@pytest.mark.parametrize(
    "keys",
    [
        [-1, 0, 7],
        [-(2**63), 5, 2**63 - 1],
        [1, 2**63, 2**64 - 1],
        [-0.5, 0.25, np.nan],
        ["", "a", "a longer piece of text"],
        [b"a", b"ab", b"b"],
        ["a", "b", None],
        [WIDE[0], WIDE[0] + 1, None],
        [False, True, None],
        [np.datetime64("1900-01-01"), np.datetime64("2024-01-01"), np.datetime64("NaT", "D")],
    ],
    ids=str,
)
def test_key_types(keys):
    by = [keys[2], keys[0], keys[1]] * 6
    assert_groups(by, keys)
    assert_groups(tuple(by), keys)
    assert_groups(deque(by), keys)
    array = np.array(by, dtype=np.uint64 if keys[0] == 1 else None)
    for copy in [array] if array.dtype == object else [array, *make_layout_variants(array)]:
        assert_groups(copy, keys)


@pytest.mark.parametrize("code", "bBhHiIqQ")
def test_every_integer_type(code):
    low, high = np.iinfo(code).min, np.iinfo(code).max
    assert_groups(np.array([high, low, high - 1] * 6, code), [low, high - 1, high])


def test_keys_that_are_equal_or_missing_in_several_ways():
    assert_groups([np.nan, 0.0, 1, -np.nan, -0.0, 1.0] * 3, [0, 1, np.nan])
    assert_groups(np.array([np.nan, 0.0, 1, -np.nan, -0.0, 1.0] * 3), [0, 1, np.nan])
    assert_groups(deque([np.nan, "a", "b"] * 6), ["a", "b", None])
    assert_groups([None, "a", "b", float("nan"), "a", "b"] * 3, ["a", "b", None])
    assert_groups(np.ma.array([1, 1, 2, 9, 1, 2] * 3, mask=[1, 0, 0] * 6), [1, 2, None])


def test_pandas_keys():
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    for dtype in (object, "string[python]", "string[pyarrow]", "category", None):
        assert_groups(pd.Series([None, "a", "b"] * 6, dtype=dtype), ["a", "b", None])
    assert_groups(
        pd.Series([None, WIDE[0], WIDE[0] + 1] * 6, dtype="Int64"), [WIDE[0], WIDE[0] + 1, None]
    )
    assert_groups(pd.Categorical([None, WIDE[0], WIDE[0] + 1] * 6), [WIDE[0], WIDE[0] + 1, None])
    assert_groups(pd.Categorical(["c", "a", "b"] * 6, ["unused", "c", "b", "a"]), ["a", "b", "c"])
    assert_groups(
        pd.Categorical(["hi", "lo", "mid"] * 6, ["lo", "mid", "hi"], True), ["lo", "mid", "hi"]
    )
    days = pd.to_datetime(["2024-03-03", "2024-03-01", "2024-03-02"] * 6, utc=True)
    assert_groups(days, list(DAYS[:3]))
    months = pd.period_range("2024-01", periods=3, freq="M")
    assert_groups(months[[2, 0, 1] * 6], list(months))


def test_polars_keys():
    pl = pytest.importorskip("polars")
    for dtype in (pl.String, pl.Categorical):
        assert_groups(pl.Series([None, "a", "b"] * 6, dtype=dtype), ["a", "b", None])
    assert_groups(
        pl.Series(["hi", "lo", "mid"] * 6, dtype=pl.Enum(["lo", "mid", "hi"])), ["lo", "mid", "hi"]
    )
    assert_groups(pl.Series([None, 1, 2**60] * 6), [1, 2**60, None])
    assert_groups(pl.Series([2**100 + 1, 1, 2**100] * 6, dtype=pl.Int128), [1, 2**100, 2**100 + 1])
    assert_groups(
        pl.Series([date(2024, 3, d) for d in (3, 1, 2)] * 6),
        list(DAYS[:3]),
    )


def test_polars_text_whose_hashes_collide(monkeypatch):
    pl = pytest.importorskip("polars")
    monkeypatch.setattr(pl.Series, "hash", lambda self: pl.Series(np.zeros(len(self), np.uint64)))
    assert_groups(pl.Series([None, "a", "b"] * 6), ["a", "b", None])


def test_polars_text_with_no_keys():
    pl = pytest.importorskip("polars")
    assert fit_groups([], [], pl.Series([], dtype=pl.String))[1].shape == (0,)
    keys, fits = fit_groups(X, Y, pl.Series([None] * 6, dtype=pl.String))
    assert np.isnan(keys.astype(float)).all()
    assert fits.slope.tolist() == [SLOPE]


def test_arrow_keys():
    pa = pytest.importorskip("pyarrow")
    text = pa.chunked_array([[None, "a", "b"] * 2, [None, "a"], ["b"], [None, "a", "b"] * 3])
    for by in (
        text,
        text.combine_chunks(),
        pa.chunked_array([c.dictionary_encode() for c in text.chunks]),
    ):
        assert_groups(by, ["a", "b", None])
    assert_groups(pa.array([None, 1, 2**60] * 6), [1, 2**60, None])
    assert_groups(pytest.importorskip("pyarrow.compute").run_end_encode(text), ["a", "b", None])


@pytest.mark.parametrize("seed", range(40))
def test_arrow_text_sorts_as_python_does(seed):
    pa, rng = pytest.importorskip("pyarrow"), np.random.default_rng(seed)
    start, letters = "station é"[: rng.integers(10)], ["\0", "a", "b", "ÿ", "😀", "12345678"]
    words = [
        start + "".join(letters[i] for i in rng.integers(6, size=rng.integers(5)))
        for _ in range(rng.integers(1, 9))
    ]
    words += ["", None, "z"][: seed % 4]
    keys, fits = fit_groups(None, np.arange(3 * len(words)), pa.array(["x", *words * 3])[1:])
    assert keys.tolist() == sorted(set(words) - {None}) + [None] * (None in words)
    assert fits.nobs.tolist() == [3 * words.count(key) for key in keys]


def test_xarray_keys():
    xr, pd = pytest.importorskip("xarray"), pytest.importorskip("pandas")
    assert_groups(xr.DataArray(["c", "a", "b"] * 6), ["a", "b", "c"])
    wide = pd.array([None, WIDE[0], WIDE[0] + 1] * 6, dtype="Int64")
    assert_groups(xr.DataArray(wide), [WIDE[0], WIDE[0] + 1, None])


def test_several_columns_of_keys():
    (first, second), fits = fit_groups(XS, YS, (["b", "a", "a"] * 6, [1, 5, None] * 6))
    assert first.tolist() == ["a", "a", "b"]
    assert second.tolist() == [5, None, 1]
    assert fits.slope.tolist() == SLOPES.tolist()
    keys, fits = fit_groups(XS, YS, [("b", 1), ("a", 5), ("a", 6)] * 6)
    assert keys.tolist() == [("a", 5), ("a", 6), ("b", 1)]


@pytest.mark.parametrize(
    ("by", "error", "text"),
    [
        ([1, 2], ValueError, "by has length 2, but there are 6 rows"),
        (([1] * 6, [1] * 5), ValueError, "differ in length"),
        ("column", ValueError, "1-D column"),
        (3, ValueError, "1-D column"),
        (np.zeros((6, 1)), ValueError, "1-D column"),
        ([[1] * 6, [2] * 6], TypeError, "as a tuple"),
        ([1, "a"] * 3, TypeError, "cannot be sorted"),
        (iter(range(6)), TypeError, "pass a list or array"),
    ],
)
def test_invalid_keys(by, error, text):
    with pytest.raises(error, match=text):
        fit_groups(X, Y, by)
