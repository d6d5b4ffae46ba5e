"""A change within Dask leads to an error, and never to a wrong fit."""

from importlib import import_module

import pytest

from dask_samples import LEFT, K, create_merged_frame, dd
from fitline import fit


@pytest.fixture
def renamed_shuffles():
    """Reverse the name of each class of Dask that shuffles, sorts or merges."""
    modules = (import_module(f"dask.dataframe.dask_expr.{name}") for name in ("_shuffle", "_merge"))
    names = {
        cls: cls.__name__
        for module in modules
        for cls in vars(module).values()
        if isinstance(cls, type) and cls.__module__ == module.__name__
    }
    assert {"DiskShuffle", "SortValues", "Merge", "BroadcastJoin"} <= set(names.values())
    for cls, name in names.items():
        cls.__name__ = name[::-1]
    yield
    for cls, name in names.items():
        cls.__name__ = name


def test_renamed_shuffles_are_rejected(renamed_shuffles):
    plain = dd.from_pandas(LEFT, 4)
    for df in (
        create_merged_frame(),
        create_merged_frame(broadcast=True),
        plain.shuffle("g"),
        plain.sort_values("unused"),
    ):
        assert fit(df.k, df.x).slope == 1
        for x, y in [(None, df.x), (K, df.x), (df.k.values, df.x.values), (plain.k, df.x)]:
            with pytest.raises(ValueError, match="Cannot verify"):
                fit(x, y)


def test_a_partition_that_is_another_column_is_rejected(monkeypatch):
    df = dd.from_pandas(LEFT, 2).persist()
    x = df.x
    monkeypatch.setattr(type(x.expr), "operation", staticmethod(lambda part, _: part["k"]))
    with pytest.raises(ValueError, match="'k' instead of 'x'"):
        fit(df.k, x)


@pytest.mark.native
def test_arrays_under_query_planning(python):
    code = """
import dask
dask.config.set({"array.query-planning": True})
import dask.array as da, numpy as np
from fitline import fit
x = da.arange(100, chunks=30)
y = da.from_array(np.arange(200).reshape(100, 2), chunks=(45, 1))
print(fit(x, 3 * x + 1).slope, *fit(x, y).slope, *fit(None, y, errors="hac").slope)
"""
    assert python(code) == "3.0 2.0 2.0 2.0 2.0"
