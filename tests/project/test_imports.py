"""Imports, help() and the error for a missing extra, by default and with all imports lazy."""

import sysconfig

import pytest

OPTIONAL_PACKAGES = {
    "cftime", "dask", "matplotlib", "numba", "pandas", "polars", "pyarrow", "scipy", "xarray",
}  # fmt: skip
BLOCK_OPTIONAL_PACKAGES = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL_PACKAGES}))\n"

both_import_modes = pytest.mark.parametrize("flags", [[], ["-X", "lazy_imports=all"]], ids=str)


def test_import_loads_no_optional_package(python):
    loaded = python("import sys, fitline; print(*sys.modules)").split()
    assert "numpy" in loaded
    assert not OPTIONAL_PACKAGES.intersection(loaded)


def test_import_does_not_flush_subnormals(python):
    assert python("import fitline; tiny = 1e-308; print(tiny / 100 > 0)") == "True"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_import_does_not_enable_the_gil(python):
    assert python("import sys, fitline; print(sys._is_gil_enabled())") == "False"


@pytest.mark.parametrize("package", [None, "polars", "xarray"])
def test_help_is_the_same_with_lazy_imports(python, package):
    """help(fitline) reads every attribute, and must not need an optional package."""
    code = BLOCK_OPTIONAL_PACKAGES + "import fitline as module\n"
    if package:
        pytest.importorskip(package)
        code = f"import fitline.{package} as module\n"
    code += "import pydoc, re\n"
    code += "print(ascii(re.sub('0x[0-9a-fA-F]+', '', pydoc.render_doc(module))))"
    text = python(code, flags=["-X", "lazy_imports=all"])
    assert "nan_policy : " in text
    assert "As in `" not in text
    assert text == python(code)


@both_import_modes
def test_a_missing_extra_is_named(python, flags):
    code = """
import fitline
class ArrowArray:
    def __arrow_c_array__(self, requested_schema=None): ...
x, y = [0, 1, 2], [3, 1, 4]
for call in (
    lambda: fitline.fit(x, y).plot(x, y),
    lambda: fitline.fit(x, ArrowArray()),
    lambda: fitline.polars.fit,
    lambda: fitline.xarray.fit,
):
    try:
        call()
    except ImportError as error:
        print(error)
"""
    extras = {"plot": "matplotlib", "arrow": "pyarrow", "polars": "polars", "xarray": "xarray"}
    messages = python(BLOCK_OPTIONAL_PACKAGES + code, flags=flags).splitlines()
    for message, (extra, package) in zip(messages, extras.items(), strict=True):
        assert message.endswith(f"extra [{extra}]: pip install {package}")


def test_public_functions_run_with_lazy_imports(python):
    """Compiled modules and pickles must find the names that lazy imports leave unresolved."""
    code = """
import pickle, fitline
x, y = [0, 1, 2], [3, 1, 4]
accumulator = fitline.Accumulator()
accumulator.update(x, y)
results = [
    fitline.linregress(x, y), fitline.fit(x, y), fitline.fit_groups(x, y, [7] * 3)[1][0],
    fitline.fit_rolling(x, y, 3)[2], pickle.loads(pickle.dumps(accumulator)).fit(),
]
print(*(result.slope for result in pickle.loads(pickle.dumps(results))))
"""
    assert python(code, flags=["-X", "lazy_imports=all"]).split() == ["0.5"] * 5
