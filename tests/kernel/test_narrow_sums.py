"""Cubes of float32 and short integers, whose fast sums are verified or else fall back."""

import warnings

import numpy as np
import pytest

from fitline import Accumulator, fit
from oracle import SCATTER_FIELDS, SCIPY_FIELDS, ExactFit, are_fields_identical

ROW_COUNT, SERIES_COUNT = 141, 75  # neither is a multiple of the tile, row group or vector size
CHECKED_SERIES = (0, 9, 38, 63, 74)
INTEGER_DTYPES = ["int8", "uint8", "int16", "uint16"]


def make_shared_x(kind, rng):
    steps = np.arange(ROW_COUNT)
    return {
        "steps": steps,
        "23 bits": rng.choice([-1, 1], ROW_COUNT) * (2**23 - 1 - steps % 2),
        "24 bits": rng.choice([-1, 1], ROW_COUNT) * (2**24 - 1 - 2 * (steps % 2)),
        "years": 1990 + steps / 12,
        "many magnitudes": rng.normal(size=ROW_COUNT) * 10.0 ** rng.integers(-25, 1, ROW_COUNT),
        "nanoseconds": 1_700_000_000 * 10**9 + np.cumsum(rng.integers(1, 10**12, ROW_COUNT)),
        "huge": rng.normal(size=ROW_COUNT) * 1e200,
        "one outlier": np.where(steps == 5, 1e15, rng.normal(size=ROW_COUNT)),
    }[kind]


X_KINDS = [
    "steps", "23 bits", "24 bits", "years", "many magnitudes", "nanoseconds", "huge",
    "one outlier",
]  # fmt: skip


def fit_without_warnings(x, y, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return fit(x, y, nan_policy=options.pop("nan_policy", "omit"), **options)


def check_cube(x, y):
    result = fit_without_warnings(x, y)
    for i in CHECKED_SERIES:
        valid_mask = ~np.ma.getmaskarray(y)[:, i]
        exact = ExactFit(x[valid_mask], np.ma.getdata(y)[valid_mask, i])
        exact.check(result, i, SCIPY_FIELDS + SCATTER_FIELDS, in_memory=True)
        assert result.nobs[i] == exact.n


def add_missing_values(y, pattern, rng):
    missing_mask = rng.random(y.shape) < 0.2
    missing_mask[:11, 9] = missing_mask[5, 38] = True
    if pattern == "NaN":
        return np.where(missing_mask, np.float32(np.nan), y)
    return np.ma.array(y, mask=missing_mask) if pattern == "masked" else y


@pytest.mark.parametrize("pattern", ["none", "masked"])
@pytest.mark.parametrize("kind", X_KINDS)
def test_integers_at_both_ends_of_their_range(kind, pattern):
    rng = np.random.default_rng(0)
    x = make_shared_x(kind, rng)
    for dtype in INTEGER_DTYPES:
        limits = np.iinfo(dtype)
        y = rng.integers(limits.min, limits.max, (ROW_COUNT, SERIES_COUNT), dtype, endpoint=True)
        y[:, 0] = np.where(x > np.median(x), limits.max, limits.min)
        y[:, 38], y[0, 38] = limits.max, limits.min
        check_cube(x, add_missing_values(y, pattern, rng))


@pytest.mark.parametrize("pattern", ["none", "NaN", "masked"])
@pytest.mark.parametrize("kind", X_KINDS)
def test_float32_near_280(kind, pattern):
    rng = np.random.default_rng(1)
    x, y = (
        make_shared_x(kind, rng),
        rng.normal(280, 20, (ROW_COUNT, SERIES_COUNT)).astype(np.float32),
    )
    y[:, 63] *= -1
    check_cube(x, add_missing_values(y, pattern, rng))


@pytest.mark.parametrize("kind", ["23 bits", "24 bits", "years", "many magnitudes"])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_cancelling_cross_sum_is_accurate(kind, dtype):
    """The second half cancels the first except for one ulp of x, which determines Sxy."""
    rng = np.random.default_rng(2)
    half = make_shared_x(kind, rng)[:64].astype(float)
    x = np.r_[half, half[::-1]]
    x[-1] = np.nextafter(x[-1], np.inf) if half[0] % 1 else x[-1] - np.sign(x[-1])
    if dtype == "int16":
        y = rng.integers(-32767, 32767, (64, SERIES_COUNT))
        y = np.r_[y, -y[::-1]]
    else:
        y = rng.integers(-(2**22), 2**22, (64, SERIES_COUNT))
        y = (3 * 2**22 + np.r_[y, -y[::-1]]) / 2**15
    check_cube(x, y.astype(dtype))


@pytest.mark.parametrize("spread", [0.9, 0.999, 1.001, 1.1, 1.5, 3, 100])
@pytest.mark.parametrize("scale", [1, -1, 2.0**-71, 2.0**69, 2.0**-140, 2.0**110])
def test_float32_on_both_sides_of_the_limit(spread, scale):
    """The limit is a root mean square distance of 1 from the first value, for a minimum of 1.

    The points lie exactly on a line, so one rounded square would give a nonzero SSE. A stream of
    merged sums has no residual pass to hide that.
    """
    rng = np.random.default_rng(3)
    deviations = rng.uniform(0.99, 1.01, 120) * spread * (128 / 120) ** 0.5
    x = (scale * (1 + np.r_[rng.random(8) / 1000, deviations]).astype(np.float32)).astype(
        np.float32
    )
    y = np.repeat(x[:, None], SERIES_COUNT, axis=1)
    result = fit(x.astype(float), y)
    assert (set(result.slope), set(result.intercept), set(result.rvalue)) == ({1}, {0}, {1})
    accumulator = Accumulator()
    accumulator.update(x.astype(float), y)
    assert not accumulator.fit().stderr.any()


@pytest.mark.parametrize("row", [0, 3, 100, 130])
@pytest.mark.parametrize("outlier", [0, 1e-30, 1e30, -280, np.inf, np.nan])
def test_one_outlier_in_a_float32_cube(outlier, row):
    rng = np.random.default_rng(4)
    x, y = (
        1990 + np.arange(ROW_COUNT) / 12,
        rng.normal(280, 5, (ROW_COUNT, SERIES_COUNT)).astype(np.float32),
    )
    y[row, 9] = y[row, 63] = outlier
    for policy in ("omit", "propagate"):
        result = fit_without_warnings(x, y, nan_policy=policy)
        assert are_fields_identical(
            result, fit_without_warnings(x, y.astype(float), nan_policy=policy)
        )


def test_series_with_few_points_or_one_value():
    rng = np.random.default_rng(5)
    x = np.repeat(rng.normal(size=ROW_COUNT), 3)[:ROW_COUNT]
    y = rng.normal(280, 5, (ROW_COUNT, SERIES_COUNT)).astype(np.float32)
    y[:, 0], y[:, 1], y[:, 2], y[:, 3], y[:, 16:32] = 0, 9.97e36, 281.5, np.nan, np.nan
    y[:40, 2] = y[1:, 40] = y[3:, 48] = y[4:, 56] = np.nan  # 48 is left with one value of x
    result = fit_without_warnings(x, y)
    assert are_fields_identical(
        result,
        fit_without_warnings(x, y.astype(float)),
        (*SCIPY_FIELDS, "nobs", "x_mean", "y_mean"),
    )
    assert result.slope[:3].tolist() == [0, 0, 0]
    assert np.isnan(result.slope[[3, 20, 40, 48]]).all()
    ExactFit(x, y[:, 56]).check(result, 56)


def test_masked_nan_is_omitted_and_unmasked_nan_propagates():
    y = np.ma.array(
        np.random.default_rng(6).normal(280, 5, (ROW_COUNT, SERIES_COUNT)).astype(np.float32)
    )
    y[7, :2] = np.nan
    y[7, 1:3] = np.ma.masked
    result = fit(None, y, nan_policy="propagate")
    assert np.flatnonzero(np.isnan(result.slope)).tolist() == [0]
    assert result.nobs[:4].tolist() == [ROW_COUNT, ROW_COUNT - 1, ROW_COUNT - 1, ROW_COUNT]


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8"])
@pytest.mark.parametrize("masked", [False, True])
def test_views_of_a_cube(dtype, masked):
    rng = np.random.default_rng(7)
    cube = rng.normal(150, 9, (ROW_COUNT, 9, 37)).astype(dtype)
    unaligned = np.frombuffer(b"\0" + cube.tobytes(), dtype, offset=1).reshape(cube.shape)
    for values in (cube, unaligned):
        y = np.ma.array(values, mask=rng.random(cube.shape) < 0.1) if masked else values
        for view in (y[:, 1:, 3:30], y[::-1], y[::2, ::-1]):
            assert are_fields_identical(fit(None, view), fit(None, view.astype(float)))
    x, split = rng.normal(size=(3, 40, 1, 1)), y.reshape(3, 47, 9, 37)[:, :40]
    assert are_fields_identical(
        fit(x, split, axis=(0, 1)), fit(x, split.astype(float), axis=(0, 1))
    )


def test_nan_in_x():
    x, y = (
        np.arange(float(ROW_COUNT)),
        np.random.default_rng(8).integers(0, 99, (ROW_COUNT, SERIES_COUNT), "i2"),
    )
    x[135] = np.nan
    check_cube(x, y)


@pytest.mark.parametrize("shape", [(300, 1100), (9000, 70)])
def test_bits_do_not_depend_on_workers(shape):
    rng = np.random.default_rng(9)
    x = rng.normal(size=shape[0])
    y = (280 + 5 * x[:, None] + rng.normal(size=shape) * 1e-5).astype(np.float32)
    y[:, 50:600] -= 280
    y[rng.random(shape) < 0.001] = np.nan
    expected = fit_without_warnings(x, y)
    for workers in (2, 5):
        assert are_fields_identical(
            expected, fit_without_warnings(x, y, workers=workers), (*SCIPY_FIELDS, "sse")
        )
    ExactFit(x, y[:, 3]).check(expected, 3, in_memory=True)


@pytest.mark.parametrize("pattern", ["none", "NaN", "masked"])
@pytest.mark.parametrize("kind", X_KINDS)
def test_float32_near_zero(kind, pattern):
    rng = np.random.default_rng(10)
    x, y = make_shared_x(kind, rng), rng.normal(size=(ROW_COUNT, SERIES_COUNT)).astype(np.float32)
    y[:, 1], y[:, 2], y[50, 0], y[60, 0], y[:, 63] = 0, 9.97e36, 0, 1e-30, y[:, 63] + 2
    check_cube(x, add_missing_values(y, pattern, rng))


@pytest.mark.parametrize("scale", [1, 2.0**-120, 2.0**95])
@pytest.mark.parametrize("growth", [0, 1e-9, 0.1, 3, 4, 5, 30, 1e8])
def test_float32_near_zero_whose_first_rows_misestimate_the_bound(growth, scale):
    """The second half mirrors the first, so Sxy cancels and any rounded product shows."""
    rng = np.random.default_rng(11)
    x = np.tile(rng.normal(size=64), 2)
    x[-1] = np.nextafter(x[-1], np.inf)
    half = rng.normal(size=(64, SERIES_COUNT)) * scale
    half[8:] *= growth
    half[:8, 38] = scale  # This series is constant at first.
    check_cube(x, np.r_[half, -half].astype(np.float32))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "int64"])
@pytest.mark.parametrize("shape", [(ROW_COUNT, SERIES_COUNT), (3000, SERIES_COUNT), (20, 41)])
def test_x_that_is_y_gives_the_result_of_a_copy(dtype, shape):
    rng = np.random.default_rng(12)
    values = rng.normal(0, 300, shape).astype(dtype)
    values[:, 1] = 7
    if dtype == "int64":
        values += 2**62
    elif dtype != "int16":
        values[3, 2], values[4, 3] = np.inf, np.nan
    names = ("slope", "intercept", "nobs", "x_mean", "y_mean", "sse")
    for y in (values, add_missing_values(values, "masked", rng)):
        assert are_fields_identical(
            fit_without_warnings(y, y), fit_without_warnings(y.copy(), y), names
        )
