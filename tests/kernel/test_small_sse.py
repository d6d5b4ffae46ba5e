"""A tiny SSE is measured accurately, and that of an exact line is zero."""

import numpy as np
import pytest

import fitline
from fitline import Accumulator, detrend, fit, fit_groups, fit_rolling, linregress
from oracle import SCATTER_FIELDS, SCIPY_FIELDS, ExactFit, are_fields_identical

MINUTES = np.arange(1440)
CLOCK = 1_700_000_000 * 10**9 + 60 * 10**9 * MINUTES
DRIFTING_CLOCK = CLOCK + 7 * MINUTES + 37 * MINUTES % 101 - 50
STDERR, RESIDUAL_STD = 3.08381568947e-14, 29.1872161561


def fit_data_array(x, y):
    xr = pytest.importorskip("xarray")
    return fitline.xarray.fit(x, xr.DataArray(y, dims="t"), dim="t")


def fit_in_chunks(x, y, chunks):
    accumulator = Accumulator()
    for rows in np.array_split(np.arange(len(x)), chunks):
        accumulator.update(*((v[rows] if len(rows) != 1 else v[rows].item()) for v in (x, y)))
    return accumulator.fit()


IN_MEMORY = {
    "fit": fit,
    "general": lambda x, y: fit(x, y, axis=(0,)),
    "weighted": lambda x, y: fit(x, y, weights=np.ones(len(x))),
    "columns": lambda x, y: fit(x, np.stack([y[::-1]] * 8 + [y], axis=1))[8],
    "rows": lambda x, y: fit(x, np.stack([y[::-1], y]), axis=1)[1],
    "groups": lambda x, y: fit_groups(np.repeat(x, 2), np.repeat(y, 2), [0, 1] * len(x))[1][1],
    "xarray": fit_data_array,
}
FROM_MOMENTS = {
    "window": lambda x, y: fit_rolling(x, y, len(x))[-1],
    "chunks": lambda x, y: fit_in_chunks(x, y, 3),
    "points": lambda x, y: fit_in_chunks(x, y, len(x)),
    "dask": lambda x, y: fit(x, pytest.importorskip("dask.array").from_array(y, len(y) // 3)),
}
FIT_FUNCTIONS = IN_MEMORY | FROM_MOMENTS


@pytest.mark.parametrize("function_name", FIT_FUNCTIONS)
def test_two_clocks(function_name):
    result, tolerance = (
        FIT_FUNCTIONS[function_name](CLOCK, DRIFTING_CLOCK),
        1e-11 if function_name in IN_MEMORY else 1e-4,
    )
    assert float(result.stderr) == pytest.approx(STDERR, rel=tolerance, abs=0)
    assert float(result.residual_std) == pytest.approx(RESIDUAL_STD, rel=tolerance)


@pytest.mark.parametrize("function_name", IN_MEMORY)
@pytest.mark.parametrize("outlier", [1e13, 1e20])
def test_one_outlier(function_name, outlier):
    x, y = np.array([0, 1, 2, 3, outlier]), np.array([1, 0, 3, 2, outlier])
    ExactFit(x, y).check(
        IN_MEMORY[function_name](x, y), fields=SCIPY_FIELDS + SCATTER_FIELDS, in_memory=True
    )


@pytest.mark.parametrize("function_name", FIT_FUNCTIONS)
def test_exact_lines_have_zero_sse(function_name):
    rng = np.random.default_rng(0)
    for bits in (5, 20, 40, 46, 49):
        for n in (9, 100, 1500):
            steps = rng.integers(0, 2**bits, n)
            steps[n // 3 :] //= 1 if bits % 2 else 2**bits  # the worst case: mostly one value
            result = FIT_FUNCTIONS[function_name](CLOCK[0] + 3 * steps, 7 * steps - 5)
            assert (result.sse, result.stderr, result.intercept_stderr) == (0, 0, 0)


def test_long_input_on_any_number_of_workers():
    i = np.arange(400_000)
    x = CLOCK[0] + 10**9 * i
    y = x + 37 * i % 101
    exact, keys = ExactFit(x, y), np.zeros(len(x), int)
    for call in (
        lambda **o: linregress(x, y, **o),
        lambda **o: fit(x, np.stack([y] * 9, axis=1), **o)[8],
        lambda **o: fit_groups(x, y, keys, **o)[1][0],
    ):
        exact.check(call(), fields=("stderr",), in_memory=True)
        assert are_fields_identical(call(workers=3), call())
    np.testing.assert_equal(detrend(x, y, workers=3), detrend(x, y))
    assert np.std(detrend(x, y), ddof=2) == pytest.approx(fit(x, y).residual_std, rel=1e-12)
