"""Workers, callers on many threads, fork and Ctrl-C."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fitline import detrend, fit, fit_ewm, fit_groups, fit_rolling, linregress
from fitline._engine import callbacks, options
from oracle import are_fields_identical
from samples import make_noisy_line

pytestmark = pytest.mark.single_variant

X, NOISE = make_noisy_line(600_000)
Y = 3 * X + 1e-10 * NOISE  # the last bits of a near-perfect line show any change in the sums
KEYS = np.random.default_rng(0).integers(0, 30_000, len(X))
CALLS = {
    "long": lambda **o: linregress(X, Y, **o),
    "rows": lambda **o: linregress(X.reshape(-1, 30), Y.reshape(-1, 30), axis=1, **o),
    "columns": lambda **o: fit(X.reshape(-1, 20), Y.reshape(-1, 20), **o),
    "few groups": lambda **o: fit_groups(X, Y, KEYS % 7, **o)[1],
    "many groups": lambda **o: fit_groups(X, Y, KEYS, **o)[1],
    "windows": lambda **o: fit_rolling(X, Y, 700, **o),
    "small": lambda **o: linregress(X[:50], Y[:50], **o),
}


@pytest.mark.parametrize("name", CALLS)
def test_bits_do_not_depend_on_workers(name):
    expected = CALLS[name](workers=1)
    for workers in (None, 2, 3, 100, 10**30, -1):
        assert are_fields_identical(CALLS[name](workers=workers), expected)


def test_only_a_large_default_call_chooses_a_number_of_threads(monkeypatch):
    calls = []
    monkeypatch.setattr(callbacks, "get_max_threads", lambda limit: calls.append(limit) or 3)
    cube = np.broadcast_to(Y[:2000], (3000, 2000))
    expected = fit(None, cube, axis=1, workers=1)
    fit(None, cube[:100], axis=1)
    assert calls == []
    assert are_fields_identical(fit(None, cube, axis=1), expected)
    assert calls == [0]


@pytest.mark.parametrize(
    ("core_count", "variable", "expected"),
    [
        (64, "", 8),
        (3, "", 3),
        (64, "2", 2),
        (64, "4,1", 4),
        (2, "16", 2),
        (64, "0", 1),
        (4, "x", 4),
    ],
)
def test_the_limit_on_default_threads(monkeypatch, core_count, variable, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: core_count)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert options.get_max_threads(0) == expected


def test_eight_threads_at_once():
    expected = {name: call() for name, call in CALLS.items()}
    with ThreadPoolExecutor(8) as pool:
        names = list(CALLS) * 4
        assert all(
            pool.map(
                lambda name: are_fields_identical(CALLS[name](workers=2), expected[name]), names
            )
        )


WEIGHTED = {
    "long": lambda w, **o: fit(X, Y, weights=w, **o),
    "hac": lambda w, **o: fit(X, Y, weights=w, errors="hac", **o),
    "rows": lambda w, **o: fit(None, Y.reshape(-1, 30), weights=w.reshape(-1, 30), axis=1, **o),
    "columns": lambda w, **o: detrend(None, Y.reshape(-1, 64), weights=w.reshape(-1, 64), **o),
    "groups": lambda w, **o: fit_groups(X, Y, KEYS, weights=w, **o),
    "segments": lambda w, **o: detrend(X, Y, by=KEYS, weights=w, **o),
    "short windows": lambda w, **o: fit_rolling(X, Y, 20, weights=w, **o),
    "long windows": lambda w, **o: fit_rolling(X, Y, 700, weights=w, **o),
    "many windows": lambda w, **o: fit_rolling(
        None, Y.reshape(-1, 64), 20, weights=w.reshape(-1, 64), **o
    ),
    "half-life": lambda w, **o: fit_ewm(X, Y, 20, weights=w, **o),
}


@pytest.mark.parametrize("name", WEIGHTED)
@pytest.mark.parametrize(("row", "weight"), [(0, -1), (300_000, np.inf), (-1, -1e-300)])
def test_an_error_on_any_thread_reaches_the_caller(name, row, weight):
    weights = np.ones(len(X))
    weights[row] = weight
    for workers in (1, 4):
        with pytest.raises(ValueError, match="negative or infinite"):
            WEIGHTED[name](weights, workers=workers)


def test_the_warning_does_not_depend_on_workers():
    x = np.repeat(np.arange(20_000.0), 30).reshape(-1, 30)
    for workers in (1, 2, 5):
        with pytest.warns(RuntimeWarning, match=r"x = 199\d\d.0; 20000 of 20000"):
            fit(x, Y.reshape(-1, 30), axis=1, workers=workers)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_fork_after_use(python):
    code = """
import multiprocessing, numpy as np, fitline
def run_fit(kind):
    x = np.arange(1e6)
    return getattr(fitline, kind)(x, 2 * x, workers=2)
run_fit("fit")
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*(result.slope for result in pool.map(run_fit, ["fit", "linregress"])))
"""
    assert python(code) == "2.0 2.0"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("axis", [None, 0])
def test_ctrl_c_stops_a_call_that_would_take_hours(python, workers, axis):
    code = f"""
import os, signal, threading, time, numpy as np, fitline
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.broadcast_to(np.arange(1000.0), (10**11, 1000))
timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
try:
    timer.start()
    fitline.linregress(x, x, axis={axis}, workers={workers})
except KeyboardInterrupt:
    timer.join()
    start_cpu_time = time.process_time()
    time.sleep(0.3)
    print("stopped" if time.process_time() - start_cpu_time < 0.2 else "still running")
"""
    assert python(code) == "stopped"
