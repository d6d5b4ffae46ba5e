"""The logarithm of the p-value, and the test of a slope against a value."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from fitline import fit
from oracle import ExactFit
from samples import X, Y


@pytest.mark.parametrize("n", [6, 200, 20_000])
@pytest.mark.parametrize("noise", [1e-3, 1, 1e4])
def test_log10_pvalue(n, noise):
    x = np.arange(n) / n
    y = x + noise * np.random.default_rng(0).normal(size=n)
    exact = ExactFit(x, y)
    unexplained_fraction = Fraction(exact.sse / exact.syy)
    with mpmath.workdps(60):
        z, a = (
            mpmath.mpf(unexplained_fraction.numerator) / unexplained_fraction.denominator,
            mpmath.mpf(n - 2) / 2,
        )
        tail = mpmath.quad(
            lambda s: mpmath.exp(-s) / mpmath.sqrt(1 - z * mpmath.exp(-s / a)),
            [0, 1e-6, 1e-3, 1, 10, 200],
        )
        log10 = mpmath.log10(tail * z**a / a / mpmath.beta(a, 0.5))
    line = fit(x, y)
    assert line.log10_pvalue == pytest.approx(float(log10), rel=1e-11)
    matching_side, opposite_side = ("greater", "less") if line.slope > 0 else ("less", "greater")
    assert fit(x, y, alternative=matching_side).log10_pvalue == pytest.approx(
        float(log10 - mpmath.log10(2))
    )
    assert fit(x, y, alternative=opposite_side).log10_pvalue == pytest.approx(
        float(mpmath.log1p(-(10**log10) / 2) / mpmath.log(10)), rel=1e-9, abs=1e-300
    )
    assert "p = 0 " not in line.summary()


def test_slope_test():
    line = fit(X, np.c_[Y, -Y])
    np.testing.assert_allclose(line.slope_test(0), line.pvalue, rtol=1e-14)
    np.testing.assert_allclose(
        line.slope_test([1, -1], "less")[0], fit(X, Y - X, alternative="less").pvalue
    )
    assert line.covariance.shape == (2, 2, 2)
