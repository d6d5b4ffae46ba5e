"""Many series in one call."""

import warnings

import numpy as np
import pytest

from fitline import ConstantInputWarning, SmallSampleWarning, fit, linregress
from oracle import ExactFit, are_fields_identical
from samples import SLOPE, X, Y, make_layout_variants


def draw_operand(rng, shape, axes):
    shape = [size if a in axes or rng.random() < 0.7 else 1 for a, size in enumerate(shape)]
    dtype = np.dtype(rng.choice(["f8", "f8", "f4", "i2", "i8"]))
    values = (rng.normal(size=shape) * 1000).astype(dtype)
    if dtype == "i8":
        values += 2**61
    if dtype.kind == "f" and rng.random() < 0.4:
        values[rng.random(shape) < 0.1] = np.nan
    order = rng.permutation(len(shape))
    values = values.transpose(order).copy().transpose(np.argsort(order))
    if rng.random() < 0.4:
        values = list(make_layout_variants(values))[rng.integers(6)]
    return np.ma.array(values, mask=rng.random(shape) < 0.1) if rng.random() < 0.2 else values


@pytest.mark.parametrize("seed", range(150))
def test_random_shapes_layouts_dtypes_and_missing_values(seed):
    rng = np.random.default_rng(seed)
    shape = [rng.choice([1, 2, 3, 8, 13]) for _ in range(rng.integers(2, 5))]
    shape[rng.integers(len(shape))] = rng.choice([7, 64, 130, 520, 1100])
    axes = tuple(rng.choice(len(shape), rng.integers(1, 3), replace=False).tolist())
    x, y = (draw_operand(rng, shape, axes) for _ in "xy")
    w = abs(draw_operand(rng, shape, axes)) if rng.random() < 0.3 else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        result = fit(x, y, weights=w, axis=axes, nan_policy="omit", keepdims=True)
    operands = [x, y, np.ones(1) if w is None else w.astype(float)]
    *broadcast_operands, mask = np.broadcast_arrays(
        *operands, sum(map(np.ma.getmaskarray, operands))
    )
    for _ in range(4):
        index = tuple(rng.integers(size) for size in result.shape)
        series = tuple(slice(None) if a in axes else i for a, i in enumerate(index))
        ExactFit(*(values[series][mask[series] == 0] for values in broadcast_operands)).check(
            result, index
        )


@pytest.mark.parametrize("shape", [(30, 1100), (300, 128), (3000, 70), (70_000, 3)])
@pytest.mark.parametrize("order", "CF")
def test_every_series_of_a_wide_batch(shape, order):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=shape[0]), np.asarray(rng.normal(size=shape), order=order)
    y[rng.integers(shape[0]), ::19] = np.nan
    result = linregress(x, y, nan_policy="omit")
    for i in range(shape[1]):
        expected = linregress(x, y[:, i], nan_policy="omit")
        assert [field[i] for field in result] == list(expected)


def test_series_with_missing_values_in_a_batch():
    y = np.stack([Y, [2, 4, 6, 8, 10, np.nan], Y * np.nan], axis=1)
    with pytest.warns(SmallSampleWarning, match="1 of 3 fits"):
        np.testing.assert_equal(linregress(X, y, nan_policy="omit").slope, [SLOPE, 2, np.nan])
    np.testing.assert_equal(linregress(X, y).slope, [SLOPE, np.nan, np.nan])


@pytest.mark.parametrize("n", [6, 700])
@pytest.mark.parametrize("axis", [0, 1])
def test_degenerate_series_do_not_affect_other_series(n, axis):
    x, y = np.random.default_rng(0).normal(size=(2, 20, n))
    y[::2] = 3 * x[::2] + 1e-13 * y[::2]  # the last bits of these show any change in the sums

    def fit_batch():
        pair = (x, y) if axis else (x.T.copy(), y.T.copy())
        return fit(*pair, axis=axis, nan_policy="omit")

    baseline = fit_batch()
    x[1], y[3], y[5, 1:], y[7, 2], x[9], y[11] = 4, 5, np.nan, np.inf, np.nan, y[11] * 1e300
    with pytest.warns(RuntimeWarning) as caught:
        result = fit_batch()
    assert are_fields_identical(result[::2], baseline[::2])
    assert np.isnan(result.slope[[1, 5, 7, 9]]).all()
    assert result.slope[3] == 0
    (warning,) = caught
    assert isinstance(warning.message, SmallSampleWarning)
    assert isinstance(warning.message, ConstantInputWarning)
    for text in ("two points; 1 of 20", "x = 4.0; 1 of 20", "infinite values; 1 of 20"):
        assert text in str(warning.message)


def test_empty_series():
    with pytest.warns(SmallSampleWarning, match="9 of 9"):
        assert np.isnan(linregress(np.empty(0), np.empty((0, 9))).slope).all()


def test_a_shared_y():
    x = np.stack([X * k for k in range(1, 11)])
    assert linregress(x, Y, axis=1).slope == pytest.approx(SLOPE / np.arange(1, 11), rel=1e-15)
