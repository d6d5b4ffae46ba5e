"""The tests of the kernel run with each instruction set that this machine supports."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fitline._kernel import VARIANT, list_variants

TEST_DIRECTORY = Path(__file__).parents[1]
# These directories, and tests marked single_variant, reach no loop that the other tests do not.
EXCLUDED_DIRECTORIES = ["project", "dask", "xarray"]


@pytest.mark.native
@pytest.mark.variants
@pytest.mark.parametrize("variant", [name for name in list_variants() if name != VARIANT])
def test_suite_passes_with_another_variant(variant):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", TEST_DIRECTORY]
    command += ["-m", "not single_variant and not variants"]
    command += [f"--ignore={TEST_DIRECTORY / name}" for name in EXCLUDED_DIRECTORIES]
    process = subprocess.run(
        command, env={**os.environ, "FITLINE_SIMD": variant}, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout
    assert f"fitline kernel: {variant}" in process.stdout


def test_an_unknown_variant_is_rejected(python):
    code = "try: import fitline\nexcept ImportError as error: print(error)"
    assert "choose from" in python(code, env={**os.environ, "FITLINE_SIMD": "mmx"})
