"""The accumulators have no lock, so neither a fork nor a signal handler can make them hang."""

import sys

import pytest

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@POSIX
def test_fork_while_another_thread_updates(python):
    code = """
import os, signal, sys, threading, warnings, numpy as np, fitline
warnings.simplefilter("ignore")
sys.setswitchinterval(1e-5)
running, batch, x = fitline.Accumulator(), fitline.Accumulator(), np.arange(5000.0)
keyed = fitline.GroupAccumulator()
def feed():
    while True:
        running.update(x, 2 * x), running.update(1, 2), batch.update(x, np.c_[x, x])
        keyed.update(x, x, x % 2)
running.update(x, 2 * x), batch.update(x, np.c_[x, x]), keyed.update(x, x, x % 2)
threading.Thread(target=feed, daemon=True).start()
for _ in range(60):
    if not (child := os.fork()):
        signal.alarm(20)
        running.update(3, 6), keyed.update(3, 3, 1.0)
        os._exit(int(running.fit().slope + batch.fit().slope.sum() + keyed.fit()[1].slope.sum()))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)
"""
    assert python(code).split() == ["6"] * 60


@POSIX
def test_an_accumulator_in_a_signal_handler(python):
    code = """
import signal, numpy as np, fitline
running, x, added, updates = fitline.Accumulator(), np.arange(50.0), [], 0
running.update(x, x)
def handle(*_):
    running.update(x[:2], x[:2])
    added.append(running.fit().slope)
signal.signal(signal.SIGALRM, handle)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
while len(added) < 200:
    running.update(x, x), running.update(1, 1)
    updates += 1
signal.setitimer(signal.ITIMER_REAL, 0)
print(set(added) == {1}, running.fit().nobs == 50 + 51 * updates + 2 * len(added))
"""
    assert python(code) == "True True"
