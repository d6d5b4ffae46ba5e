"""The comparison that other tests rely on rejects results that differ."""

from types import SimpleNamespace

import numpy as np
import pytest

from oracle import are_fields_identical


def compare_slopes(left, right, **options):
    return are_fields_identical(
        SimpleNamespace(slope=left), SimpleNamespace(slope=right), ["slope"], **options
    )


@pytest.mark.parametrize(
    ("left", "right"),
    [(0.0, -0.0), (1.0, np.nextafter(1, 2)), ([1.0, np.nan], [1.0, 2.0]), ([1.0], [[1.0]])],
)
def test_different_bits_or_shapes_are_unequal(left, right):
    assert compare_slopes(left, left)
    assert not compare_slopes(left, right)


@pytest.mark.parametrize("slope", [np.nan, [np.nan, np.nan], []])
def test_results_without_a_fit_must_be_expected(slope):
    with pytest.raises(AssertionError, match="all NaN"):
        compare_slopes(slope, slope)
    assert compare_slopes(slope, slope, allow_all_nan=True)
