"""Reading a Dataset of fits, which may have been saved, merged or opened again."""

from collections.abc import Callable
from typing import Any

import xarray as xr

from .._input.adapters.xarray import ADAPTER, get_declared_fills, is_from_file


def find_prefixes(fits: Any, *fields: str) -> list[str]:
    """Return '<variable>_' for each variable that has these fields, or '' for a DataArray's fit."""
    names = [str(name) for name in fits.data_vars] if isinstance(fits, xr.Dataset) else []
    prefixes = [name.removesuffix("slope") for name in names if f"_{name}".endswith("_slope")]
    prefixes = [prefix for prefix in prefixes if all(prefix + field in names for field in fields)]
    if not prefixes:
        raise TypeError(f"fits must be a Dataset from fit, with its {' and '.join(fields)}.")
    return prefixes


def read_field(fits: xr.Dataset, name: str) -> xr.DataArray:
    """Return a field, with NaN for any fill value that the file's backend left in it."""
    field = fits[name]
    if not is_from_file(field):  # The adapter raises if it holds a fill value.
        return field.copy(deep=False, data=ADAPTER.unwrap(field, name))
    for fill in get_declared_fills(field, name):
        field = field.where(field != fill)
    return field


def map_prefixes(function: Callable[[str], Any], prefixes: list[str]) -> Any:
    """Return the single result if a DataArray was fitted, and otherwise a Dataset of them."""
    results = {prefix[:-1]: function(prefix).rename(prefix[:-1] or None) for prefix in prefixes}
    return results[""] if prefixes == [""] else xr.Dataset(results)
