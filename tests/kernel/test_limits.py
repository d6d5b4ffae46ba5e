"""Very many points, and results that are too large for memory."""

import sys

import numpy as np
import pytest

from fitline import fit, linregress

pytestmark = pytest.mark.single_variant


def test_more_than_2_to_the_31_points():
    x, y = np.arange(4096.0), np.arange(4096.0) % 7
    repeats = 2**19 + 1
    result = fit(*(np.broadcast_to(v, (repeats, 4096)) for v in (x, y)), axis=None, workers=2)
    expected = fit(x, y)
    assert result.nobs == 4096 * repeats > 2**31
    assert (result.slope, result.intercept, result.rvalue) == (
        expected.slope,
        expected.intercept,
        expected.rvalue,
    )


def test_more_than_2_to_the_53_points_are_rejected():
    oversized_input = np.broadcast_to(1.0, (2**30, 2**24))
    with pytest.raises(ValueError, match="limit"):
        linregress(oversized_input, oversized_input, axis=None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_oversized_outputs_raise_memory_error(python):
    code = """
import resource, numpy as np, fitline
with open("/proc/self/statm") as file:
    limit = int(file.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
y = np.broadcast_to(np.arange(3.0), (10**9, 3))
for call in (
    lambda: fitline.linregress(y, y, axis=1),
    lambda: fitline.fit_rolling(None, y, 1000),
    lambda: fitline.standardize(y, axis=1),
    lambda: fitline.standardize(np.broadcast_to(np.arange(3.0), (10**12, 3)), axis=None),
    lambda: fitline.Accumulator().update(y, y, axis=1),
    lambda: fitline.fit([0, 1], [0, 1]).predict(y),
):
    try:
        call()
    except MemoryError:
        print("MemoryError")
"""
    assert python(code).split() == ["MemoryError"] * 6
