import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fitline._kernel import VARIANT

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"

# pytest adds this directory to sys.path, where tests/xarray and tests/dask would import as empty
# namespace packages, and so keep pytest.importorskip from skipping without those libraries.
sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]


def pytest_report_header():
    return f"fitline kernel: {VARIANT}; NumPy {np.__version__}"


def pytest_itemcollected(item):
    if "python" in item.fixturenames:
        item.add_marker(pytest.mark.native)


@pytest.fixture
def data():
    """The directory of published reference data, which is not part of the repository."""
    if not DATA_DIRECTORY.is_dir():
        pytest.skip("the reference data are not in ../shared/data")
    return DATA_DIRECTORY


@pytest.fixture
def python():
    """A function that runs code in a new interpreter, and returns its standard output."""

    def run_python(code, *, flags=(), **options):
        command = [sys.executable, *flags, "-c", code]
        process = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    return run_python
