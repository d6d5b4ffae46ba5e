"""One adapter for each library. Each is imported for the first container of its library."""

from importlib import import_module

from .base import Adapter

_MODULES = {
    "_duckdb": ".duckdb",
    "astropy": ".astropy",
    "dask": "fitline._dask.adapter",
    "duckdb": ".duckdb",
    "marray": ".marray",
    "narwhals": ".narwhals",
    "netCDF4": ".netcdf",
    "pandas": ".pandas",
    "pint": ".pint",
    "polars": ".polars",
    "pyarrow": ".arrow",
    "xarray": ".xarray",
    "zarr": ".zarr",
}
_ARROW_METHODS = "__arrow_c_array__", "__arrow_c_stream__"
_MAX_CACHED_TYPES = 256
ADAPTER_CACHE: dict[type, Adapter] = {}  # The compiled reader looks here first.


def get_adapter(container_type: type) -> Adapter:
    """Choose by the most basic of the type's classes that a known library defines."""
    adapter = ADAPTER_CACHE.get(container_type)
    if adapter is None:
        packages = (base.__module__.partition(".")[0] for base in reversed(container_type.__mro__))
        is_arrow = any(hasattr(container_type, method) for method in _ARROW_METHODS)
        default = ".arrow" if is_arrow else ".numpy"
        module = next((_MODULES[package] for package in packages if package in _MODULES), default)
        if len(ADAPTER_CACHE) >= _MAX_CACHED_TYPES:  # Pint and MArray create classes at run time.
            ADAPTER_CACHE.clear()
        adapter = ADAPTER_CACHE[container_type] = import_module(module, __name__).ADAPTER
    return adapter
