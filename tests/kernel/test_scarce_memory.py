"""Threads with a small stack, or with little address space beyond their stack."""

import os
import platform

import pytest


def test_every_function_runs_on_a_small_stack(python):
    """128 KB is the default of musl. NumPy and the import need more, so all runs once before."""
    code = """
import threading, numpy as np, fitline as f
def call_all_functions():
    for n in (50, 5000, 150_000):
        x = np.arange(n) + 2**60
        y, by, cube = 3 * x, x % 7, np.stack([x] * 9)
        for w in (None, np.ones(n, np.float32)):
            for errors in ("independent", "ar1", "hac"):
                f.fit(x, y, weights=w, errors=errors, through_origin=True)
                f.fit(x, cube, weights=w, errors=errors, axis=1)
                f.fit_groups(x, y, by, weights=w, errors=errors)
            for window in (5, 400):
                f.fit_rolling(x, y * 1e250, window, by=by, weights=w, center=True)
            f.fit_ewm(x, y, 9, weights=w), f.detrend(x, y, by=by, weights=w)
        line = f.fit(x, y.astype(">f8"))
        f.linregress(x, y), line.prediction_band(x), f.standardize(cube)
        accumulator = f.Accumulator()
        for i in range(99):
            accumulator.update(i, 3 * i)
        accumulator.update(x, y), accumulator.fit()
    print("done")
call_all_functions()
threading.stack_size(128 * 1024)
thread = threading.Thread(target=call_all_functions)
thread.start(), thread.join()
"""
    assert python(code).split() == ["done", "done"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="relies on what glibc's malloc keeps")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan needs address space")
@pytest.mark.parametrize("spare_kilobytes", [-1024, 8, 24, 48, 400, 8192])
def test_workers_near_the_address_space_limit(python, spare_kilobytes):
    """Each limit is tried many times, as the memory available to a thread depends on timing.

    No NumPy float is printed: that allocates thread-local data, and glibc aborts if that fails.
    """
    code = f"""
import os, resource, signal, threading, numpy as np, fitline
signal.alarm(60)
os.dup2(1, 2)
x = np.arange(6e5)
fitline.linregress(x, x ** 2, workers=1)
heap = [bytes(50_000) for _ in range(100)]  # free blocks that malloc keeps for the calling thread
del heap[:-1]
threading.stack_size(2**26)
with open("/proc/self/statm") as file:
    limit = int(file.read().split()[0]) * resource.getpagesize() + 2**26 + {spare_kilobytes} * 1024
def try_fit():
    try:
        return "fitted" if fitline.linregress(x, x, workers=2).slope == 1 else "wrong"
    except MemoryError, RuntimeError:
        return "raised"
original_limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (limit, original_limits[1]))
outcomes = {{try_fit() for _ in range(100)}}
resource.setrlimit(resource.RLIMIT_AS, original_limits)
print(*outcomes, try_fit(), flush=True)
os._exit(0)
"""
    *outcomes, outcome_without_limit = python(code).split()
    assert set(outcomes) <= {"fitted", "raised"}
    assert outcome_without_limit == "fitted"
    if spare_kilobytes < 0:
        assert outcomes == ["raised"]
    elif spare_kilobytes >= 8192:
        assert "fitted" in outcomes
