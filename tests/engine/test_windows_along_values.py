"""Windows of a duration or a distance."""

import warnings
from itertools import product

import numpy as np
import pytest

from fitline import ConstantInputWarning, fit_rolling
from oracle import are_fields_identical
from samples import DAYS, X, Y
from window_samples import KEYS, TICKS, XS, YS, N, assert_close

pytestmark = pytest.mark.filterwarnings("ignore::fitline.SmallSampleWarning")


@pytest.mark.parametrize(("window", "center"), [*product([5, 8, 300, "90s", "1h"], [False, True])])
def test_windows_match_pandas(window, center):
    pd = pytest.importorskip("pandas")
    table, is_duration = pd.DataFrame({"x": XS, "y": YS}, TICKS), isinstance(window, str)
    expected = np.empty((2, N))
    for key in range(4):
        group = table[key == KEYS]
        rolling = group.x.rolling(window, center=center, min_periods=3)
        expected[:, key == KEYS] = rolling.cov(group.y) / rolling.var(), rolling.mean()
    fits = fit_rolling(
        XS, YS, window, by=KEYS, on=TICKS if is_duration else None, center=center, min_count=3
    )
    assert_close([fits.slope, fits.x_mean], expected)


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", [0.5, 3, 100, np.float32(2), 10**30])
def test_windows_at_the_integer_limits(window, center):
    steps = np.array([0, 0, 1, 2, 4, 4])
    expected = fit_rolling(None, Y, window, on=steps * 1.0, center=center).nobs
    for on in (steps.astype("u8"), steps + -(2**63), steps.astype("u8") + np.uint64(2**64 - 5)):
        assert (fit_rolling(None, Y, window, on=on, center=center).nobs == expected).all()


def test_a_window_under_the_spacing_of_floats_holds_its_ties():
    on = 1.7e18 + 256 * (np.arange(6) // 3)
    assert fit_rolling(None, Y, 1, on=on).nobs.tolist() == [1, 2, 3] * 2


@pytest.mark.parametrize("on", [X * 10, X / 8, (X * 10).astype(np.uint64) + np.uint64(2**63 - 25)])
def test_a_distance_along_numbers(on):
    assert are_fields_identical(
        fit_rolling(X, Y, 2.5 * float(on[1] - on[0]), on=on, min_count=3), fit_rolling(X, Y, 3)
    )


def test_durations_are_open_on_the_left_as_in_pandas():
    pd = pytest.importorskip("pandas")
    dates = DAYS[[0, 1, 1, 2, 4, 5]].astype("M8[s]")
    for window in ("2D", "49h"):
        expected = pd.Series(Y, dates).rolling(window).count()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConstantInputWarning)
            assert fit_rolling(dates, Y, window, x_unit="D").nobs.tolist() == expected.tolist()


def test_centred_windows_with_descending_dates():
    actual = fit_rolling(DAYS[::-1], Y, "3D", x_unit="D", center=True)
    assert actual.slope.tolist() == [2, -0.5, -2.5, -0.5, -1.5, -4]


@pytest.mark.parametrize("by", [None, KEYS])
@pytest.mark.parametrize(
    ("on", "window"),
    [
        (TICKS, "40s"),
        (TICKS, "1h"),
        (TICKS.astype(int) / 1e6, 16),
        (np.arange(N).astype("M8[D]"), "2M"),
    ],
)
def test_descending_values_give_the_windows_of_the_sorted_rows(on, window, by):
    columns = np.stack([YS, XS], axis=1)
    expected = fit_rolling(XS, columns, window, on=on, by=by, center=True)
    by = None if by is None else by[::-1]
    actual = fit_rolling(XS[::-1], columns[::-1], window, on=on[::-1], by=by, center=True)
    np.testing.assert_array_equal(actual.nobs[::-1], expected.nobs)
    np.testing.assert_allclose(actual.slope[::-1], expected.slope, rtol=3e-16)


def test_centred_windows_reject_non_monotonic_values():
    with pytest.raises(ValueError, match="on must be sorted"):
        fit_rolling(X, Y, 2, on=[5, 4, 3, 4, 5, 6], center=True)


ALIGNMENTS = [{}, {"center": True}, {"closed": "left"}]


def assert_same_rows(on, window, integer_on, integer_window, alignment):
    """Compare the size and the mean row index of each window with integer arithmetic."""
    doubled, rows = 2 * integer_on, np.arange(len(on))
    if "center" in alignment:
        edges = [doubled - integer_window, doubled + integer_window]
        starts, stops = np.searchsorted(doubled, edges, "right")
    elif "closed" in alignment:
        starts, stops = np.searchsorted(integer_on, [integer_on - integer_window, integer_on])
    else:
        starts, stops = np.searchsorted(integer_on, integer_on - integer_window, "right"), rows + 1
    result = fit_rolling(rows, rows, window, on=on, fields=["nobs", "x_mean"], **alignment)
    np.testing.assert_array_equal(result.nobs, stops - starts)
    has_fit = stops - starts >= 2
    np.testing.assert_array_equal(result.x_mean[has_fit], (starts + stops - 1)[has_fit] / 2)


def generate_grid(kind, first, step, row_count, scale, dtype):
    """Return the floats (first + step * i) / scale, as a user would generate them."""
    indices = np.arange(row_count)
    start, stop = first / scale, (first + step * (row_count - 1)) / scale
    arange_arguments = start, stop + step / scale / 2, step / scale
    grids = {
        "typed": lambda: (first + step * indices) / scale,
        "product": lambda: start + step / scale * indices,
        "cumsum": lambda: np.cumsum(np.where(indices, step / scale, start)),
        "linspace": lambda: np.linspace(start, stop, row_count),
        "arange": lambda: np.arange(*arange_arguments),
        "arange in dtype": lambda: np.arange(*arange_arguments, dtype=dtype),
        "reversed arange": lambda: np.arange(stop, start - step / scale / 2, -step / scale)[::-1],
    }
    return grids[kind]().astype(dtype)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "kind",
    ["typed", "product", "cumsum", "linspace", "arange", "arange in dtype", "reversed arange"],
)
def test_decimal_grids_match_integer_arithmetic(kind, dtype, alignment):
    rng = np.random.default_rng(0)
    max_digits = 10 if dtype == np.float64 else 4 if kind == "arange in dtype" else 5
    for _ in range(60):
        scale, step = 10 ** int(rng.integers(1, 5)), int(rng.choice([1, 2, 3, 5, 7, 25]))
        first = int(rng.uniform(-1, 1) * 10 ** rng.integers(0, max_digits + 1))
        row_count, window = int(rng.integers(2, 400)), step * int(rng.integers(1, 60))
        window += int(rng.choice([0, 0, 1, -1])) * (step > 1)
        on = generate_grid(kind, first, step, row_count, scale, dtype)
        assert_same_rows(on, window / scale, first + step * np.arange(row_count), window, alignment)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize(
    ("dtype", "first", "scale"),
    [
        (np.float64, -700, 10),
        (np.float64, 1_700_000_000 * 10**6, 10**6),  # Unix time in microseconds: 4 ulps a step
        (np.float64, 2**52, 1),
        (np.float32, 10**6, 100),
        (np.float32, 2**23, 1),  # exact integers in adjacent floats
    ],
)
def test_uneven_decimals_match_integer_arithmetic(dtype, first, scale, alignment):
    rng = np.random.default_rng(0)
    integers = first + np.cumsum(rng.integers(0, 4, 2000))
    for window in (2, 6, 30, 1000):
        on = (integers / scale).astype(dtype)
        assert_same_rows(on, window / scale, integers, window, alignment)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_arange_with_dropped_rows_and_merged_grids(alignment):
    is_kept = np.random.default_rng(0).random(1000) < 0.7
    on = np.arange(1000, 1099.95, 0.1)[is_kept]
    assert_same_rows(on, 30.0, np.flatnonzero(is_kept), 300, alignment)
    merged = np.sort(np.append(np.arange(100) * 0.1, np.arange(100) / 10))
    assert_same_rows(merged, 0.6, np.repeat(np.arange(100), 2), 6, alignment)


def test_a_row_on_the_open_edge_is_excluded():
    x = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
    result = fit_rolling(x, [3, 1, 4, 6, 5, 9, 2, 7], 0.3, on=x, min_count=3)
    np.testing.assert_allclose(result.slope[2:], [5, 25, 5, 15, -15, -10], rtol=1e-14)


def test_a_row_just_inside_the_edge_is_included():
    on = [1e-12, 0.1, 0.2, 0.3]
    assert fit_rolling(None, Y[:4], 0.3, on=on).nobs.tolist() == [1, 2, 3, 4]
