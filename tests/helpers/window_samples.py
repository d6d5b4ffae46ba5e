"""Shared data and assertions for the tests of windows."""

import numpy as np

from fitline import fit_rolling
from oracle import ExactFit
from samples import make_noisy_line

RX, RY = np.arange(20.0), np.tile([3.0, 1, 4, 6, 5], 4)
REFERENCE_FITS = fit_rolling(RX, RY, 5)
CHECKED_FIELDS = ("slope", "intercept", "rvalue", "stderr", "intercept_stderr")

N = 3000
XS, YS = make_noisy_line(N)
_rng = np.random.default_rng(0)
KEYS = _rng.integers(0, 4, N)
TICKS = np.datetime64("2024-01-01", "us") + np.cumsum(_rng.integers(0, 9, N)).astype("m8[s]")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-8)


def assert_windows_exact(fits, x, y, starts, rows, weights=None, **options):
    for i in rows:
        rows = slice(starts[i], i + 1)
        exact = ExactFit(x[rows], y[rows], None if weights is None else weights[rows], **options)
        exact.check(fits, i, CHECKED_FIELDS)
        assert fits.nobs[i] == exact.n
