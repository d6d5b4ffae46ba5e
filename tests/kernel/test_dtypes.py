"""The kernel loads every dtype of NumPy, in every layout."""

import numpy as np
import pytest

from fitline import fit, linregress
from oracle import are_fields_identical
from samples import Y, make_layout_variants


@pytest.mark.parametrize("code", "?bBhHiIlLqQefdg")
@pytest.mark.parametrize("n", [5, 1500])
def test_every_dtype_and_layout(code, n):
    values = np.random.default_rng(0).uniform(-100, 100, n)
    values = (values > 0 if code == "?" else abs(values) if code.isupper() else values).astype(code)
    other = np.arange(n) ** 2.0
    for copy in (values, *make_layout_variants(values)):
        before = copy.copy()
        assert are_fields_identical(
            linregress(copy, other), linregress(values.astype(float), other)
        )
        assert are_fields_identical(
            linregress(other, copy), linregress(other, values.astype(float))
        )
        assert np.array_equal(copy, before)


def test_any_byte_but_zero_is_true():
    assert linregress(np.array([0, 0, 0, 1, 7, 255], np.uint8).view(bool), Y).slope == 4


def test_every_half_precision_value():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(fit([0, 1], [0, 1]).predict(halves), halves)
