"""Each container gives the result of a plain array, or an error that names the cause."""

import array
from collections import UserList, deque
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from fitline import linregress
from samples import DAYS, SLOPE, WIDE, WIDE_SLOPE, X, Y

WIDE_WITH_NULL = [*WIDE.tolist(), None]
LONGER_Y = [*Y, 100.0]


@pytest.mark.parametrize(
    "x",
    [
        [0, 1, 2, 3, 4, 5],
        (0, 1.0, 2, 3.0, 4, 5),
        [False, True, np.int8(2), np.float32(3), Fraction(4), Decimal(5)],
        range(6),
        deque(range(6)),
        array.array("i", range(6)),
        memoryview(X),
        X.astype(object),
        np.ma.array(X),
        list(X),
    ],
    ids=lambda x: type(x).__name__,
)
def test_sequences(x):
    assert linregress(x, Y) == linregress(X, Y)


def test_wide_integers_in_sequences():
    for x in (WIDE.tolist(), range(WIDE[0], WIDE[-1] + 1, 100), [2**63 + int(v) for v in WIDE]):
        assert linregress(x, Y).slope == WIDE_SLOPE
    for missing_value in (None, np.nan, np.ma.masked, Decimal("NaN")):
        x = [*WIDE.tolist(), missing_value]
        assert linregress(x, LONGER_Y, nan_policy="omit").slope == WIDE_SLOPE
        assert np.isnan(linregress(x, LONGER_Y).slope) == (missing_value is not np.ma.masked)
    for container in (deque, UserList):
        check_missing_value(container([*WIDE.tolist(), np.nan]))
    for number in (Decimal, Fraction):
        check_missing_value([*map(number, WIDE.tolist()), None])


def test_widely_spaced_integers_above_64_bits():
    assert linregress([10**30 * i for i in range(6)], Y).slope == pytest.approx(SLOPE / 1e30, abs=0)


def test_masks_are_preserved_in_lists_and_objects():
    masked = np.ma.masked_greater(LONGER_Y, 50)
    assert linregress(range(7), list(masked)).slope == SLOPE
    assert linregress(range(7), [masked, masked], axis=1).slope.tolist() == [SLOPE] * 2
    objects = np.ma.array([*Y, "n/a"], dtype=object, mask=masked.mask)
    assert linregress(range(7), objects).slope == SLOPE
    assert objects.data[-1] == "n/a"


def check_missing_value(x, slope=WIDE_SLOPE):
    assert linregress(x, LONGER_Y, nan_policy="omit").slope == slope
    assert np.isnan(linregress(x, LONGER_Y).slope)
    with pytest.raises(ValueError, match="contains nan"):
        linregress(x, LONGER_Y, nan_policy="raise")


BOOLEANS = [False, False, False, True, True, True, None]


def test_pandas():
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    assert linregress(pd.Series(X, index=X[::-1]), pd.Index(Y)) == linregress(X, Y)
    for dtype in ("Int64", "UInt64", "int64[pyarrow]", object):
        check_missing_value(pd.Series(WIDE_WITH_NULL, dtype=dtype))
    check_missing_value(pd.array(WIDE_WITH_NULL, dtype="Int64"))
    check_missing_value(pd.Series(WIDE_WITH_NULL, dtype="Int64").astype("category"))
    check_missing_value([*WIDE.tolist(), pd.NA])
    for dtype in ("Float32", "Int8", "double[pyarrow]", "Sparse[float]", "category"):
        check_missing_value(pd.Series([*range(6), None], dtype=dtype), SLOPE)
    check_missing_value(pd.Series(BOOLEANS, dtype="boolean"), 4)
    for text in (pd.Series(list("123456")), pd.Series(list("123456"), dtype="category")):
        with pytest.raises(TypeError, match="x must hold real numbers"):
            linregress(text, Y)


def test_polars():
    pl = pytest.importorskip("polars")
    assert linregress(pl.Series(X), pl.Series(Y)) == linregress(X, Y)
    for dtype in (pl.Int64, pl.UInt64, pl.Int128):
        check_missing_value(pl.Series(WIDE_WITH_NULL, dtype=dtype))
    for dtype in (pl.Float32, pl.Int8, pl.Decimal(10, 2)):
        check_missing_value(pl.Series([*range(6), None]).cast(dtype), SLOPE)
    check_missing_value(pl.Series(WIDE_WITH_NULL).cast(pl.Decimal(30, 0)))
    check_missing_value(pl.Series(BOOLEANS), 4)
    rows = [pl.Series(WIDE_WITH_NULL)] * 2
    assert linregress(rows, LONGER_Y, axis=1, nan_policy="omit").slope.tolist() == [WIDE_SLOPE] * 2
    with pytest.raises(TypeError, match="pass a Series"):
        linregress(pl.col("x"), Y)
    rows = pl.DataFrame([linregress(X, Y)] * 2)
    assert rows["slope"].to_list() == [SLOPE] * 2


def test_arrow():
    pa = pytest.importorskip("pyarrow")
    check_missing_value(pa.array(WIDE_WITH_NULL))
    check_missing_value(pa.array([0, *WIDE_WITH_NULL])[1:])
    check_missing_value(pa.array(WIDE_WITH_NULL).dictionary_encode())
    check_missing_value(pa.chunked_array([WIDE_WITH_NULL[:2], WIDE_WITH_NULL[2:]]))
    check_missing_value(pa.array([*X, None], pa.float32()), SLOPE)
    check_missing_value(pa.array([*map(Decimal, range(6)), None]), SLOPE)
    check_missing_value(pa.array(BOOLEANS), 4)
    check_missing_value(
        pytest.importorskip("pyarrow.compute").run_end_encode(pa.array(WIDE_WITH_NULL))
    )
    assert linregress(X, pa.array([[v, -v] for v in Y])).slope.tolist() == [SLOPE, -SLOPE]


def test_xarray():
    xr, pd = pytest.importorskip("xarray"), pytest.importorskip("pandas")
    assert linregress(xr.DataArray(X), xr.Variable("t", Y)) == linregress(X, Y)
    check_missing_value(xr.DataArray(pd.array(WIDE_WITH_NULL, dtype="Int64")))
    with pytest.raises(TypeError, match="pass a DataArray"):
        linregress(X, xr.Dataset({"y": ("t", Y)}))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_table_has_a_series_in_each_column(library):
    module, pa = pytest.importorskip(library), pytest.importorskip("pyarrow")

    def make_frame(**columns):
        table = pa.table(columns)
        if library == "pandas":
            return table.to_pandas(types_mapper={pa.int64(): module.Int64Dtype()}.get)
        return module.from_arrow(table) if library == "polars" else table

    mixed = make_frame(a=WIDE_WITH_NULL, b=[*X, None], c=BOOLEANS)
    assert linregress(mixed, LONGER_Y, nan_policy="omit").slope.tolist() == [WIDE_SLOPE, SLOPE, 4]
    with pytest.raises(ValueError, match="more digits than float64"):
        linregress(make_frame(a=WIDE, b=X + 0.5), Y)


@pytest.mark.parametrize(
    ("invalid", "error", "text"),
    [
        (["1", "2"], TypeError, "real numbers.*text"),
        ("12", TypeError, "real numbers.*text"),
        ([1, "2", None], TypeError, "real numbers.*str"),
        ([1j, 2], TypeError, "complex"),
        (np.zeros(2, "f8,f8"), TypeError, "records"),
        (np.empty(2, dtype=[]), TypeError, "records"),
        (object(), TypeError, "real numbers.*object"),
        (DAYS[:2], TypeError, "x_unit"),
        (DAYS[:2] - DAYS[0], TypeError, "x_unit"),
        ([date(2024, 1, 1), date(2024, 1, 2)], TypeError, "x_unit"),
        (iter([1, 2]), TypeError, "pass a list or array"),
        ({1, 2}, TypeError, "pass a list or array"),
        ({1: 2, 3: 4}.keys(), TypeError, "pass a list or array"),
        ({1: 2, 3: 4}.values(), TypeError, "pass a list or array"),
        (None, TypeError, "pass a list or array"),
        ([[1, 2], [3]], ValueError, "ragged"),
        ([10**20, 10**20 + 20_000], ValueError, "Subtract an offset"),
        ([1, 10**400], ValueError, "too large"),
    ],
)
def test_invalid_input(invalid, error, text):
    with pytest.raises(error, match=f"^x .*{text}"):
        linregress(invalid, [1, 2])
    with pytest.raises(error, match=f"^y .*{text}"):
        linregress([1, 2], invalid)


def test_ranges_at_the_limits_of_int64():
    for x in (
        range(-(2**63), 2**63 - 1, 2**64 // 6 + 1),
        range(2**63 - 1, -(2**63), -(2**64 // 6) - 1),
        range(2**63 - 3, 2**63 + 3),
        range(5, -1, -1),
    ):
        assert linregress(x, Y) == linregress(list(x), Y)


def nest_value(value, depth, container=list, width=1):
    for _ in range(depth):
        value = container([value] * width)
    return value


def make_object_array(items):
    return np.fromiter(items, object)


@pytest.mark.parametrize("container", [list, tuple, deque, make_object_array])
def test_nesting_limit(container):
    assert linregress(X, nest_value(Y.tolist(), 15, container), axis=-1).slope.item() == SLOPE
    doubled = nest_value(1.0, 30, container, width=2)
    for y in (nest_value(Y.tolist(), 17, container), doubled, [[1.0], doubled]):
        with pytest.raises(ValueError, match="nested more than 16 deep"):
            linregress(X, y)


@pytest.mark.parametrize("container", [list, deque, make_object_array])
@pytest.mark.parametrize("length", [2, 3, 20_000])
def test_a_list_that_contains_itself(container, length):
    cyclic = container([[]] * length)
    for index in range(length > 2, length):
        cyclic[index] = cyclic
    with pytest.raises(ValueError, match="contains itself"):
        linregress(X, cyclic)


def test_a_failed_dlpack_import_names_the_remedy():
    class DeviceArray:
        def __dlpack__(self, **options):
            raise BufferError("not on the CPU")

    with pytest.raises(TypeError, match=r"import y .*not on the CPU.*Copy it"):
        linregress(X, DeviceArray())


def test_a_list_of_marrays_keeps_their_masks():
    y = pytest.importorskip("marray").numpy.asarray(Y, mask=X == 2)
    assert linregress(X, [y[index] for index in range(6)]).slope == 54 / 43
    assert linregress(X, [y, y], axis=1).slope.tolist() == [54 / 43] * 2
