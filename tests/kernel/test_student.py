"""Student's t against mpmath."""

from fractions import Fraction

import numpy as np
import pytest

from fitline._kernel import kernel
from oracle import compute_t_pvalue

DF_VALUES = [
    0.05,
    0.5,
    1.5,
    2.7,
    17.3,
    63.5,
    64.25,
    *range(1, 20),
    28,
    33,
    62,
    63,
    64,
    65,
    100,
    999,
    10**4,
    123_457,
    10**6,
    10**9,
]


@pytest.mark.parametrize("df", DF_VALUES)
def test_tail(df):
    t = np.r_[0, np.geomspace(1e-9, 1, 8), np.linspace(1.2, 4, 29), np.geomspace(4.5, 37, 12)]
    edges = np.outer([7 / df, 0.4], [1 - 1e-15, 1 + 1e-15]).ravel()  # where the method changes
    far_tail = np.expm1(np.minimum(np.array([600, 1000, 1360]) / df, 45))
    z_values = np.r_[t**2 / df, edges, far_tail]
    actual = kernel.compute_p_values(z_values, np.full(len(z_values), df), "two-sided")
    for z, p in zip(z_values, actual, strict=True):
        assert p == pytest.approx(compute_t_pvalue(Fraction(z), df), rel=5e-13, abs=1e-312)


def test_lanes_do_not_affect_each_other():
    rng = np.random.default_rng(0)
    df = rng.choice(DF_VALUES, 200)
    z_values = rng.normal(size=200) ** 2 * 4 / df
    vectorized = kernel.compute_p_values(z_values, df, "less")
    assert vectorized.tolist() == [
        kernel.compute_p_values(*pair, "less") for pair in zip(z_values, df, strict=True)
    ]


@pytest.mark.parametrize("level", [1e-3, 0.3, 0.5, 0.6827, 0.95, 0.99, 1 - 1e-9, 1 - 2.0**-53])
def test_quantile(level):
    for df, t in zip(DF_VALUES, kernel.compute_t_quantiles(level, DF_VALUES), strict=True):
        if t == np.inf:
            assert compute_t_pvalue(Fraction(10**280) / Fraction(df), df) > 1 - level
            continue
        tails = [
            compute_t_pvalue(Fraction(t * (1 + step)) ** 2 / Fraction(df), df)
            for step in (1e-12, -1e-12)
        ]
        assert tails[0] <= 1 - level <= tails[1]


def test_quantile_of_a_tiny_level():
    assert kernel.compute_t_quantiles(1e-200, 1) == pytest.approx(
        np.pi / 2 * 1e-200, rel=1e-14, abs=0
    )
    assert np.isnan(kernel.compute_t_quantiles(0.95, 0))
