"""Correct digits against exact arithmetic, for fitline and for SciPy."""

import math
import sys
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy import stats

import fitline

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from oracle import ExactFit


def count_correct_digits(actual, bounds):
    exact = sum(bounds) / 2
    if not math.isfinite(actual):
        return 0
    error = abs(Fraction(float(actual)) / exact - 1)
    return 16 if error < 2**-52 else max(0, math.floor(-math.log10(error)))


def measure_accuracy():
    i, y = np.arange(6), np.array([3.0, 1, 4, 6, 5, 9])
    noise = np.random.default_rng(0).normal(size=1000)
    ramp = np.arange(1000.0)
    cases = [
        ("a line with noise", "intercept", ramp, 0.5 * ramp + noise),
        ("a close fit: noise of 1e-4", "stderr", ramp, 0.5 * ramp + 1e-4 * noise),
        ("int64 times in nanoseconds", "slope", 1_700_000_000 * 10**9 + 100 * i, y),
        ("values near 1e160", "rvalue", i * 1e160, y * 1e160),
    ]
    rows = []
    for name, field, x, y_values in cases:
        bounds = ExactFit(x, y_values).get_bounds(field)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = [module.linregress(x, y_values) for module in (fitline, stats)]
        rows.append(
            [name, field, *(str(count_correct_digits(getattr(r, field), bounds)) for r in results)]
        )
    return ["data", "field", "fitline: correct digits", "SciPy"], rows
