"""errors="known": weights that are exactly 1 / sigma**2."""

import mpmath
import numpy as np
import pytest

from autocorrelated import make_series
from fitline import fit


def test_known_sigmas_match_gsl(data):
    x, y, w = np.loadtxt(data / "gsl_wlinear.csv", delimiter=",", skiprows=1).T
    result = fit(x, y, weights=w, errors="known")
    np.testing.assert_allclose(result.covariance, [[0.01, -19.9], [-19.9, 39602]], rtol=1e-13)
    one_sigma = float(mpmath.erf(1 / mpmath.sqrt(2)))
    assert result.confidence_band(1970, one_sigma) == pytest.approx((9.36393, 13.8361), abs=5e-5)
    assert result.sse == pytest.approx(0.8)


@pytest.mark.parametrize("n", [2, 30])
def test_known_sigmas_use_the_normal_distribution(n):
    x, y, w = make_series(n)
    result = fit(x, y, weights=w, errors="known")
    design = np.c_[x, np.ones(n)]
    np.testing.assert_allclose(result.covariance, np.linalg.inv(design.T * w @ design), rtol=1e-11)
    assert result.pvalue == pytest.approx(
        float(mpmath.erfc(abs(result.slope / result.stderr) / 2**0.5)), rel=1e-12
    )
    assert result.slope_interval()[1] == pytest.approx(
        result.slope + 1.959963984540054 * result.stderr
    )
    confidence_edge, prediction_edge = (
        result.confidence_band(3)[1],
        result.prediction_band(3, weights=4)[1],
    )
    assert (prediction_edge - result.predict(3)) ** 2 == pytest.approx(
        (confidence_edge - result.predict(3)) ** 2 + 1.959963984540054**2 / 4
    )
    assert fit(x, y, weights=w, errors="known", through_origin=True).stderr == pytest.approx(
        (w @ x**2) ** -0.5
    )
