"""Repeated calls leak no Python objects, no references and no memory from malloc."""

import ctypes
import gc
import os
import platform
import sys
import sysconfig

import numpy as np
import pytest

import fitline
from fitline import fit, linregress
from samples import DAYS, X, Y, make_noisy_line

pytestmark = [pytest.mark.single_variant, pytest.mark.filterwarnings("ignore")]


class MallocInfo(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in (
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"),
        )
    )


# AddressSanitizer replaces malloc, and has its own leak check.
USES_GLIBC_MALLOC = platform.libc_ver()[0] == "glibc" and "asan" not in os.getenv("LD_PRELOAD", "")
MALLINFO = getattr(ctypes.CDLL(None), "mallinfo2", None) if USES_GLIBC_MALLOC else None
if MALLINFO:
    MALLINFO.restype = MallocInfo


def count_malloc_bytes():
    """Return the bytes in use on the heap and in mapped blocks, or 0 without mallinfo2."""
    info = MALLINFO() if MALLINFO else MallocInfo()
    return info.uordblks + info.hblkhd


def assert_rejected(function, *arguments, **options):
    with pytest.raises(ValueError, match=r"negative|incompatible"):
        function(*arguments, **options)


def use_accumulator(**options):
    accumulator = fitline.Accumulator(**options)
    accumulator.update(1.0, 2.0)
    accumulator.update(LONG_X, LONG_Y)
    accumulator.fit()


def use_group_accumulator():
    accumulator = fitline.GroupAccumulator()
    accumulator.update(X, Y, KEYS)
    accumulator.fit()


# A short series has its buffer on the stack, and a long one gets it from malloc.
LONG_X, LONG_Y = make_noisy_line(2000)
THREADED_Y = make_noisy_line(300_000)[1]
Y_LIST, KEYS, BATCH, LINE = Y.tolist(), [0, 1] * 3, np.stack([Y] * 9, axis=1), fit(X, Y)
ACCUMULATOR = fitline.Accumulator()
CALLS = {
    "linregress": lambda: linregress(X, Y_LIST).intercept_stderr,
    "long series": lambda: linregress(LONG_X, LONG_Y),
    "weights": lambda: fit(X, Y, weights=Y).pvalue,
    "ar1": lambda: fit(LONG_X, LONG_Y, errors="ar1"),
    "hac": lambda: fit(LONG_X, LONG_Y, errors="hac"),
    "threads": lambda: fit(None, THREADED_Y, workers=2),
    "bands": lambda: LINE.prediction_band(X),
    "bad weights": lambda: assert_rejected(fit, X, Y, weights=-Y),
    "bad weights of a long series": lambda: assert_rejected(
        fit, LONG_X, LONG_Y, weights=-(LONG_X**2)
    ),
    "bad weights of a batch": lambda: assert_rejected(fit, X, BATCH, weights=-Y),
    "bad shapes": lambda: assert_rejected(linregress, X, Y_LIST[1:]),
    "constant x": lambda: linregress(X * 0, Y),
    "batch": lambda: fit(DAYS, BATCH, x_unit="D").pvalue,
    "groups": lambda: fitline.fit_groups(X, Y, KEYS),
    "detrend": lambda: fitline.detrend(X, Y),
    "row windows": lambda: fitline.fit_rolling(LONG_X, LONG_Y, 20).stderr,
    "time windows": lambda: fitline.fit_rolling(DAYS, Y, "3D", x_unit="D"),
    "exponential windows": lambda: fitline.fit_ewm(X, Y, 2).intercept,
    "point update": lambda: ACCUMULATOR.update(1.0, 2.0),
    "accumulator": use_accumulator,
    "accumulator with a half-life": lambda: use_accumulator(halflife=500),
    "group accumulator": use_group_accumulator,
}
WATCHED_OBJECTS = [X, Y, LONG_X, LONG_Y, THREADED_Y, Y_LIST, KEYS, BATCH, DAYS, LINE, X.dtype]
if not sysconfig.get_config_var("Py_GIL_DISABLED"):  # Free threading defers the counts of classes.
    WATCHED_OBJECTS += [fitline.LineFit, fitline.LinregressResult]


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Exclude from each collection the objects of all libraries that other tests have imported."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def measure_usage():
    gc.collect()
    reference_count = sum(map(sys.getrefcount, WATCHED_OBJECTS))
    return np.array([sys.getallocatedblocks(), reference_count, count_malloc_bytes()])


def find_leaks(call, call_count):
    """Return the resources whose usage changes in every round. A cache grows only in early ones."""
    names = np.array(["objects", "references", "malloc"])
    tolerances = [call_count // 10, 0, 4 * call_count]
    is_leaking = np.ones(len(names), bool)
    for _ in range(5):
        before = measure_usage()
        for _ in range(call_count):
            call()
        is_leaking &= abs(measure_usage() - before) > tolerances
        if not is_leaking.any():
            break
    return names[is_leaking].tolist()


@pytest.mark.parametrize("name", CALLS)
def test_no_leaks(name):
    assert find_leaks(CALLS[name], 100 if name == "threads" else 500) == []


def test_leaked_objects_and_references_are_detected():
    retained = []
    assert "objects" in find_leaks(lambda: retained.append(object()), 100)
    assert "references" in find_leaks(lambda: retained.append(X), 100)


@pytest.mark.skipif(not MALLINFO, reason="needs mallinfo2 of glibc 2.33")
def test_a_leaked_malloc_is_detected():
    malloc = ctypes.CDLL(None).malloc
    assert find_leaks(lambda: malloc(1), 100) == ["malloc"]
