"""setup.py finds the modules, gives each platform its flags, and never reuses a stale build."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("Cython")
pytest.importorskip("setuptools")

ROOT = Path(__file__).parents[2]


@pytest.fixture
def setup_namespace(monkeypatch):
    """The names that setup.py defines."""
    monkeypatch.chdir(ROOT)
    return runpy.run_path("setup.py")


@pytest.mark.parametrize(
    ("platform", "wide"),
    [
        ("linux-x86_64", True),
        ("win-amd64", True),
        ("macosx-10.13-x86_64", True),
        ("macosx-10.13-universal2", True),
        ("macosx-11.0-arm64", False),
        ("linux-aarch64", False),
        ("win-arm64", False),
    ],
)
def test_only_x86_gets_the_wide_variants(setup_namespace, platform, wide):
    names = {extension.name for extension in setup_namespace["find_extensions"](platform)}
    assert {"fitline._kernel.baseline", "fitline._kernel.cpu", "fitline.cython_api"} <= names
    assert ("fitline._kernel.avx2" in names) == ("fitline._kernel.avx512" in names) == wide


def test_universal2_builds_the_wide_variants_for_intel_alone(setup_namespace):
    platform = "macosx-10.13-universal2"
    for extension in setup_namespace["find_extensions"](platform):
        for flags in setup_namespace["choose_flags"](extension, platform, msvc=False):
            assert ("-arch x86_64" in " ".join(flags)) == ("avx" in extension.name)


@pytest.mark.skipif(sys.platform == "win32", reason="MSVC does not read CFLAGS")
def test_a_module_is_rebuilt_exactly_when_its_inputs_change(tmp_path, python):
    shutil.copy(ROOT / "setup.py", tmp_path)
    package = tmp_path / "src" / "toy"
    package.mkdir(parents=True)
    sources = {
        "__init__.py": "",
        "digits.pyx": 'include "tens.pxi"\n'
        'cdef extern from "ones.h":\n    int ONES, HUNDREDS\n'
        "value = 100 * HUNDREDS + 10 * TENS + ONES\n",
        "tens.pxi": "TENS = 1\n",
        "ones.h": "#define ONES 1\n",
    }
    for name, text in sources.items():
        (package / name).write_text(text)

    def build_module(*, hundreds):
        """Return the module's value, and whether it was compiled again."""
        process = subprocess.run(
            [sys.executable, "setup.py", "build", "--build-lib", "out"],
            cwd=tmp_path,
            env={**os.environ, "CFLAGS": f"-I{package} -DHUNDREDS={hundreds}"},
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stderr
        value = python("from toy.digits import value; print(value)", cwd=tmp_path / "out")
        return int(value), "building 'toy.digits'" in process.stdout + process.stderr

    def edit_with_old_mtime(name):
        (package / name).write_text(sources[name].replace("1", "2"))
        os.utime(package / name, (1e9, 1e9))

    assert build_module(hundreds=1) == (111, True)
    (package / "digits.pyx").touch()
    assert build_module(hundreds=1) == (111, False)
    assert build_module(hundreds=2) == (211, True)
    edit_with_old_mtime("tens.pxi")
    assert build_module(hundreds=2) == (221, True)
    edit_with_old_mtime("ones.h")
    assert build_module(hundreds=2) == (222, True)
