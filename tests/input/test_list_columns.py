"""A column of lists holds one series in each row."""

import numpy as np
import pytest

import fitline
from fitline import fit
from oracle import are_fields_identical
from samples import SLOPE, WIDE, X, Y

pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])


def test_list_columns_with_no_items():
    rows = pl.Series([[1, 2, 4], [1, 2, 3]])
    assert fit(rows, pl.Series([None, None], dtype=rows.dtype), axis=1).nobs.tolist() == [0, 0]
    for empty in (rows[:0], rows.list.to_array(3)[:0]):
        assert fit([1, 2, 4], empty, axis=1).shape == (0,)
    accumulator = fitline.Accumulator()
    for chunk in (rows, rows.list.head(0)):
        accumulator.update(chunk, chunk, axis=1)
    assert accumulator.fit().slope.tolist() == [1, 1]


def test_a_null_row_with_a_shared_x():
    fits = fit(X, pl.Series([Y.tolist(), None], dtype=pl.Array(pl.Float64, 6)), axis=1)
    np.testing.assert_equal(fits.slope, [SLOPE, np.nan])


ROWS = [Y.tolist(), None, [1.0, None, 5.0], [], [2.0, 0.0]]
LISTS = {
    "python": lambda rows: rows,
    "polars": lambda rows: pl.Series([rows[0], *rows])[1:],
    "arrow": lambda rows: pa.array([rows[0], *rows])[1:],
    "arrow chunks": lambda rows: pa.chunked_array(
        [rows[:1], rows[1:]], pa.large_list(pa.float64())
    ),
    "pandas": lambda rows: pd.Series([row and np.array(row, float) for row in rows]),
    "pandas on Arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(rows))),
}


@pytest.mark.parametrize("kind", LISTS)
def test_list_columns(kind):
    ragged, positions = (
        LISTS[kind](ROWS),
        LISTS[kind]([row and X[: len(row)].tolist() for row in ROWS]),
    )
    for x in (None, positions):
        fits = fit(x, ragged, axis=1)
        np.testing.assert_equal(
            [fits.slope, fits.nobs], [[SLOPE, np.nan, 2, np.nan, -2], [6, 0, 2, 0, 2]]
        )
    with pytest.raises(ValueError, match="ragged"):
        fit(None, ragged)
    with pytest.raises(ValueError, match="Row 0 of y has 6 items"):
        fit([row and row[:2] for row in ROWS], ragged, axis=1)
    regular = np.c_[Y, -Y]
    assert are_fields_identical(fit(X, LISTS[kind](regular.tolist())), fit(X, regular))


def test_lists_keep_their_digits_and_dates():
    for make in (pl.Series, pa.array, lambda rows: pl.Series(rows, dtype=pl.Array(pl.Int64, 7))):
        fits = fit(make([[*WIDE.tolist(), None]] * 2), [*Y, 0], axis=1, nan_policy="omit")
        assert fits.slope.tolist() == [11 / 875] * 2
