"""Real users of the installed package: Cython, Numba, mypy and pyright."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fitline
from fitline import LinregressResult, linregress
from samples import SLOPE, WIDE, X, Y, make_noisy_line

CLIENT_DIRECTORY = Path(__file__).parents[1] / "users"


def get_fields(result):
    return tuple(result._asdict().values())


def generate_samples():
    for n in (3, 50, 2000, 300_001):
        x, y = make_noisy_line(n)
        yield from [(x, y), (x[::-2], y[::-2]), (x, 3 * x + 1e-12 * y)]


def run_module(module, *arguments, directory):
    pytest.importorskip(module.partition(".")[0])
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


@pytest.fixture(scope="module")
def cython_client(tmp_path_factory):
    """A module that cimports fitline, built as a user would build it."""
    directory = tmp_path_factory.mktemp("cython")
    shutil.copy(CLIENT_DIRECTORY / "compiled.pyx", directory)
    pytest.importorskip("setuptools")
    process = run_module("Cython.Build.Cythonize", "-3", "-i", "compiled.pyx", directory=directory)
    assert process.returncode == 0, process.stderr
    (path,) = (p for p in directory.glob("compiled.*") if p.suffix in (".so", ".pyd"))
    module = importlib.util.module_from_spec(
        spec := importlib.util.spec_from_file_location("compiled", path)
    )
    spec.loader.exec_module(module)
    return module


def test_the_cython_abi_is_that_of_earlier_releases(cython_client):
    """Callers compile these numbers in, and Cython's check on import compares only type names."""
    assert cython_client.get_result_layout() == {
        "slope": (0, 8),
        "intercept": (8, 8),
        "rvalue": (16, 8),
        "pvalue": (24, 8),
        "stderr": (32, 8),
        "intercept_stderr": (40, 8),
        "status": (48, 4),
        "struct": (0, 56),
    }
    assert cython_client.list_statuses() == list(range(8))
    assert cython_client.list_alternatives() == list(range(3))


def test_cython(cython_client):
    for x, y in generate_samples():
        np.testing.assert_equal(cython_client.fit(x, y), (get_fields(linregress(x, y)), 0))
    y_with_nan = np.where(X == 2, np.nan, Y)
    assert cython_client.fit(X, y_with_nan, True) == (
        get_fields(linregress(X, y_with_nan, "greater", nan_policy="omit")),
        0,
    )
    for status, (x, y) in {
        1: (X, y_with_nan),
        2: (X[:1], Y),
        4: (X, Y * np.inf),
        5: (X * 0, Y),
    }.items():
        np.testing.assert_equal(cython_client.fit(x, y), ([np.nan] * 6, status))


@pytest.fixture
def numba():
    return pytest.importorskip("numba")


def test_numba_gives_the_same_bits(numba):
    compiled = numba.njit(lambda x, y: linregress(x, y))
    for x, y in [
        *generate_samples(),
        (WIDE, Y.astype(np.float32)),
        (X > 2, Y.astype(np.uint8)),
        (X, Y[:1]),
    ]:
        result = compiled(x, y)
        assert type(result) is LinregressResult
        np.testing.assert_equal(get_fields(result), get_fields(linregress(x, y)))
    assert np.isnan(compiled(X * 0, Y).slope)
    with pytest.raises(ValueError, match="incompatible"):
        compiled(X, Y[:5])
    with pytest.raises(numba.TypingError, match="1-D array of real numbers"):
        compiled(X, np.c_[Y, Y])


def test_numba_in_parallel_and_with_options(numba):
    @numba.njit(parallel=True)
    def fit_rows(x, rows):
        out = np.empty((len(rows), 3))
        for i in numba.prange(len(rows)):
            result = fitline.linregress(x, rows[i], "less", nan_policy="omit")
            _, _, _, pvalue, _ = result
            out[i, 0], out[i, 1], out[i, 2] = result[0], pvalue, result.intercept_stderr
        return out

    rows = np.random.default_rng(0).normal(size=(200, 6))
    rows[::3, 1] = np.nan
    expected = linregress(X, rows, "less", axis=1, nan_policy="omit")
    np.testing.assert_equal(
        fit_rows(X, rows).T, [expected.slope, expected.pvalue, expected.intercept_stderr]
    )
    with_policy = numba.njit(lambda x, y, policy: linregress(x, y, nan_policy=policy).slope)
    for policy, text in (("raise", "contains nan"), ("drop", "nan_policy must be")):
        with pytest.raises(ValueError, match=text):
            with_policy(X, rows[0], policy)
    assert numba.njit(lambda result: result.slope * len(result))(linregress(X, Y)) == 5 * SLOPE


def test_numba_caches(numba, tmp_path, python):
    (tmp_path / "cached.py").write_text(
        "import numba, fitline\n"
        "@numba.njit(cache=True)\n"
        "def slope(x): return fitline.linregress(x, 2 * x).slope\n"
    )
    code = "from cached import slope as f; import numpy as n; "
    code += "print(f(n.arange(3)), len(f.stats.cache_hits))"
    assert [python(code, cwd=tmp_path) for _ in range(2)] == ["2.0 0", "2.0 1"]


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]],
    ids=lambda c: c[0],
)
def test_types(checker, tmp_path):
    lines = Path(shutil.copy(CLIENT_DIRECTORY / "typed.py", tmp_path)).read_text().splitlines()
    report = run_module(*checker, "typed.py", directory=tmp_path).stdout
    error_lines = {int(line) for line in re.findall(r"typed\.py:(\d+)\S* (?:- )?error", report)}
    assert error_lines == {n for n, line in enumerate(lines, 1) if line.endswith("# error")}, report
