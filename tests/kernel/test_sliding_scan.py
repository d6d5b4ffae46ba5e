"""The sliding scan meets the accuracy promise in every window, and rejects those that it cannot."""

import warnings

import numpy as np
import pytest

from fitline import fit_rolling
from oracle import ExactFit

FIELD_SETS = [("slope",), ("slope", "intercept", "nobs")]
FIELD_SETS.append(("slope", "intercept", "rvalue", "stderr", "intercept_stderr", "nobs"))
FIELD_SETS.append((*FIELD_SETS[-1], "sse"))
ALIGNMENTS = [{}, {"center": True}, {"closed": "left"}]
KINDS = [
    "noise", "prices", "cents", "integers", "outliers", "level_shifts", "constant_x",
    "exact_line", "infinite", "extreme", "nanoseconds",
]  # fmt: skip


def make_points(rng, kind, row_count):
    x, y = rng.normal(size=(2, row_count))
    rows = rng.choice(row_count, 3)
    if kind == "prices":
        x, y = 1e4 + np.cumsum(x), 30 + np.cumsum(x + y) / 10
    elif kind == "cents":
        y = (50_000 + np.cumsum(np.round(y) * (rng.random(row_count) < 0.1))) / 100
    elif kind == "integers":
        x, y = np.round(x * 2), np.round(y)
    elif kind == "outliers":
        x[rows[0]], y[rows[1:]] = 1e7, (1e5, -1e22)
    elif kind == "level_shifts":
        x[rows[0] :] += 10.0 ** rng.integers(2, 9)
        y[rows[1] :] -= 10.0 ** rng.integers(2, 12)
    elif kind == "constant_x":
        x[rows[0] : rows[0] + row_count // 3] = 0.1
    elif kind == "exact_line":
        x = np.round(x * 1e6)
        y = 3 * x + 7 * rng.integers(2)
    elif kind == "infinite":
        x[rows[0]], y[rows[1]] = np.inf, -np.inf
    elif kind == "extreme":
        x[rows[0] :] *= 1e-200
        y[rows[1] :] *= 1e100
    elif kind == "nanoseconds":
        x = 17 * 10**17 + np.cumsum(rng.integers(1, 10**9, row_count))
    return x, y


def get_window_slice(row, window, alignment):
    if "center" in alignment:
        return slice(max(row - window // 2, 0), row + (window + 1) // 2)
    stop = row + ("closed" not in alignment)
    return slice(max(stop - window, 0), stop)


def fit_window_exactly(x, y, window, index, options):
    """Return the exact fit of the window at `index`, for the arguments of `fit_rolling`."""
    axis = options.get("axis", 0)
    series, row = (*index[:axis], slice(None), *index[axis + 1 :]), index[axis]
    y = np.ma.filled(y, np.nan)[series]
    x = np.arange(len(y)) if x is None else x if x.ndim == 1 else x[series]
    if "by" in options:
        in_group = options["by"] == options["by"][row]
        x, y, row = x[in_group], y[in_group], np.count_nonzero(in_group[:row])
    rows = get_window_slice(row, window, options)
    return ExactFit(x[rows], y[rows])


def fit_with_warnings(*args, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = fit_rolling(*args, **options)
    return result, [str(warning.message).split("; ")[-1] for warning in caught]


def assert_matches_general_scan(x, y, window, fields, **options):
    """Compare every window with the general scans, which handle any call that has weights."""
    result, messages = fit_with_warnings(x, y, window, fields=fields, **options)
    expected, expected_messages = fit_with_warnings(
        x, y, window, fields=fields, weights=1, **options
    )
    assert messages == expected_messages
    for name in fields:
        actual, reference = getattr(result, name), getattr(expected, name)
        assert np.array_equal(np.isnan(actual), np.isnan(reference))
        # A field that is tiny beside its terms has only an absolute error bound.
        differs = ~np.isclose(actual, reference, rtol=4.5e-16, atol=1e-19, equal_nan=True)
        for index in map(tuple, np.argwhere(differs)):
            fit_window_exactly(x, y, window, index, options).check(result, index, [name])
    return result


@pytest.mark.parametrize("window", [2, 3, 20, 33, 252, 258, 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_windows_of_one_series(kind, window):
    rng = np.random.default_rng([window, KINDS.index(kind)])
    row_count = 2500 + 14 * window
    for case in range(16):
        x, y = make_points(rng, kind, row_count)
        if case & 1:
            y[rng.random(row_count) < rng.choice([0.001, 0.01, 0.6])] = np.nan
        fields, alignment = FIELD_SETS[case >> 2], ALIGNMENTS[rng.integers(3)]
        x, x_argument = (np.arange(row_count), None) if case & 2 else (x, x)
        min_count = int(rng.choice([1, 2, window]))
        result = assert_matches_general_scan(
            x_argument, y, window, fields, min_count=min_count, **alignment
        )
        for row in rng.choice(row_count, 3):
            rows = get_window_slice(row, window, alignment)
            if not (np.isinf(x[rows]).any() or np.isinf(y[rows]).any()):
                exact = ExactFit(x[rows], y[rows])
                if exact.n >= min_count:
                    exact.check(result, row, [name for name in fields if name != "nobs"])


@pytest.mark.parametrize("window", [2, 20, 257, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_windows_of_groups_and_of_many_series(kind, window):
    rng = np.random.default_rng([window, KINDS.index(kind)])
    x, y = (values.reshape(19, 700) for values in make_points(rng, kind, 19 * 700))
    for case in range(6):
        fields = FIELD_SETS[rng.integers(4)]
        options = {"min_count": int(rng.choice([1, 2, window])), **ALIGNMENTS[rng.integers(3)]}
        options["nan_policy"] = rng.choice(["omit", "propagate"])
        y[rng.integers(19), rng.integers(700)] = np.nan
        masked = np.ma.masked_invalid(y) if case == 2 else y
        x_argument = [None, x[0], x][case // 2]
        assert_matches_general_scan(x_argument, masked, window, fields, axis=1, **options)
        transposed = x.T.copy() if x_argument is x else x_argument
        assert_matches_general_scan(transposed, masked.T.copy(), window, fields, **options)
        keys = rng.geometric(0.3, y.size)
        assert_matches_general_scan(x.ravel(), masked.ravel(), window, fields, by=keys, **options)


@pytest.mark.parametrize("window", [4096, 4097])
def test_longest_sliding_window(window):
    x, y = make_points(np.random.default_rng(0), "prices", 70_000)
    y[30_000] = 1e20
    result = assert_matches_general_scan(x, y, window, FIELD_SETS[1])
    for row in (window - 1, 30_000, 30_000 + window, 65_536):
        rows = get_window_slice(row, window, {})
        ExactFit(x[rows], y[rows]).check(result, row, ("slope", "intercept"))


@pytest.mark.parametrize("intercept", [0, -7])
@pytest.mark.parametrize("slope", [0, 3])
def test_integer_lines_are_exact(slope, intercept):
    x = np.cumsum(np.random.default_rng(0).integers(1, 10**6, 3000))
    result = fit_rolling(x, slope * x + intercept, 20, fields=["slope", "intercept"])
    assert set(result.slope[19:]) == {slope}
    assert set(result.intercept[19:]) == {intercept}


@pytest.mark.parametrize("fields", FIELD_SETS)
def test_dates_with_a_unit(fields):
    rng = np.random.default_rng(0)
    x, y = make_points(rng, "nanoseconds", 3000)
    assert_matches_general_scan(x.view("M8[ns]"), y, 20, fields, x_unit="D")


def test_bits_do_not_depend_on_workers():
    rng = np.random.default_rng(0)
    x, y = make_points(rng, "level_shifts", 200_000)
    y[rng.choice(200_000, 50)] = np.nan
    single, threaded = (fit_rolling(x, y, 300, fields="slope", workers=n).slope for n in (1, 3))
    assert single.tobytes() == threaded.tobytes()
