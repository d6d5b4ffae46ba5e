"""Run the examples of a page or a docstring in an empty namespace."""

import contextlib
import doctest
import re

import pytest

# Examples need these libraries without importing them, if they contain the substring.
IMPLICIT_DEPENDENCIES = {
    ".plot(": "matplotlib",
    "to_netcdf": "netCDF4",
    "use_cftime": "cftime",
    "open_mfdataset": "dask",
    "fitline.polars": "polars",
    "fitline.xarray": "xarray",
}


def run_examples(text, name, directory):
    """Fail unless each example prints what the text shows. Skip if a library is not installed."""
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    code = "".join(example.source for example in test.examples)
    required = {
        *re.findall(r"^(?:from|import) (\w+)", code, re.M),
        *re.findall(r", (\w+) as ", code),
    }
    required |= {
        library for substring, library in IMPLICIT_DEPENDENCIES.items() if substring in code
    }
    libraries = {library: pytest.importorskip(library) for library in sorted(required)}
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    with contextlib.chdir(directory), contextlib.ExitStack() as stack:
        if "matplotlib" in libraries:
            from matplotlib import pyplot

            pyplot.switch_backend("agg")
            stack.callback(pyplot.close, "all")
        failed, attempted = runner.run(test, out=report.append)
    assert attempted
    assert not failed, "".join(report)
