"""Factories for every container of a column. Each takes values and a mask of the missing ones.

A factory returns None for data that its container cannot hold. Add an entry for each new adapter.
"""

from collections import deque
from decimal import Decimal
from functools import cache, partial
from uuid import uuid4

import numpy as np
import pytest


def make_objects(values, missing_mask, missing_value=None):
    items = list(values) if values.dtype.kind == "M" else values.tolist()
    return [
        missing_value if absent else item for item, absent in zip(items, missing_mask, strict=True)
    ]


def make_masked_array(values, missing_mask):
    """Put a value under the mask that would change any fit."""
    sentinel = np.array(-999).astype(values.dtype)
    return np.ma.array(np.where(missing_mask, sentinel, values), mask=missing_mask)


def make_arrow_array(values, missing_mask):
    """Return a slice, which has a non-zero offset into its buffers."""
    return pytest.importorskip("pyarrow").array(
        np.r_[values[:3], values], mask=np.r_[missing_mask[:3], missing_mask]
    )[3:]


def make_chunked_array(values, missing_mask):
    array = make_arrow_array(values, missing_mask)
    return pytest.importorskip("pyarrow").chunked_array([array[:5], array[5:5], array[5:]])


def make_nullable_series(values, missing_mask):
    pd = pytest.importorskip("pandas")
    return pd.Series(pd.array(values)).mask(missing_mask)


def make_polars_series(values, missing_mask):
    series = pytest.importorskip("polars").Series(np.r_[values[:3], values])
    return series.scatter(np.flatnonzero(np.r_[missing_mask[:3], missing_mask]), None)[3:]


def make_netcdf_variable(values, missing_mask):
    file = pytest.importorskip("netCDF4").Dataset(uuid4().hex, "w", diskless=True)
    file.createDimension("t", len(values))
    variable = file.createVariable("v", values.dtype, ("t",), fill_value=-999)
    variable[:] = make_masked_array(values, missing_mask)
    return variable


def make_undecoded_netcdf_variable(values, missing_mask):
    variable = make_netcdf_variable(values, missing_mask)
    variable.set_auto_maskandscale(False)
    return variable


def make_astropy_masked(values, missing_mask):
    return pytest.importorskip("astropy.utils.masked").Masked(
        make_masked_array(values, missing_mask).data, mask=missing_mask
    )


def make_astropy_column(values, missing_mask):
    return pytest.importorskip("astropy.table").MaskedColumn(
        make_masked_array(values, missing_mask), name="v"
    )


@cache
def get_unit_registry():
    return pytest.importorskip("pint").UnitRegistry()


class ArrayWrapper:
    """An array-like that has no adapter."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array

    def __len__(self):
        return len(self.array)


class ArrowStreamExporter:
    def __init__(self, array):
        self.array = array

    def __arrow_c_stream__(self, requested_schema=None):
        return self.array.__arrow_c_stream__(requested_schema)


class BufferExporter:
    def __init__(self, array):
        self.array = array

    def __buffer__(self, flags):
        return memoryview(self.array)


class DLPackExporter:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def make_exporter(exporter_type, values, missing_mask):
    """Return None if integers are missing, since these protocols have no mask."""
    if not missing_mask.any():
        return exporter_type(values)
    return (
        exporter_type(np.where(missing_mask, np.nan, values)) if values.dtype.kind == "f" else None
    )


def make_marray(values, missing_mask):
    return pytest.importorskip("marray").numpy.asarray(
        make_masked_array(values, missing_mask).data, mask=missing_mask
    )


def make_zarr(values, missing_mask):
    return pytest.importorskip("zarr").array(
        make_masked_array(values, missing_mask).data, attributes={"_FillValue": -999}
    )


def make_undecoded_data_array(values, missing_mask):
    file = make_netcdf_variable(values, missing_mask).group()
    xr = pytest.importorskip("xarray")
    return xr.open_dataset(xr.backends.NetCDF4DataStore(file), mask_and_scale=False).v.load()


class CustomSequence:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def restrict_to_numbers(make):
    return lambda values, missing_mask: (
        make(values, missing_mask) if values.dtype.kind != "M" else None
    )


def restrict_to_dates(make):
    return lambda values, missing_mask: (
        make(values, missing_mask) if values.dtype.kind == "M" else None
    )


def make_dask_series(series):
    return pytest.importorskip("dask.dataframe").from_pandas(series, 3)


CONTAINERS = {
    "list": make_objects,
    "list with NaN": restrict_to_numbers(lambda v, g: make_objects(v, g, np.nan)),
    "list of masked": lambda v, g: list(make_masked_array(v, g)),
    "list of 0-d arrays": lambda v, g: [
        make_masked_array(v, g)[i : i + 1].reshape(()) for i in range(len(v))
    ],
    "list of Arrow scalars": lambda v, g: list(make_arrow_array(v, g)),
    "decimals": restrict_to_numbers(
        lambda v, g: [i if i is None else Decimal(i) for i in make_objects(v, g)]
    ),
    "deque": lambda v, g: deque(make_objects(v, g)),
    "object array": lambda v, g: np.array(make_objects(v, g), object),
    "masked array": make_masked_array,
    "unknown wrapper": lambda v, g: ArrayWrapper(make_masked_array(v, g)),
    "unknown sequence": lambda v, g: CustomSequence(make_objects(v, g)),
    "unknown capsule": lambda v, g: ArrowStreamExporter(make_chunked_array(v, g)),
    "pandas": make_nullable_series,
    "pandas index": lambda v, g: pytest.importorskip("pandas").Index(make_nullable_series(v, g)),
    "pandas objects": lambda v, g: pytest.importorskip("pandas").Series(
        make_objects(v, g), dtype=object
    ),
    "pandas categories": lambda v, g: make_nullable_series(v, g).astype("category"),
    "pandas zoned": restrict_to_dates(
        lambda v, g: make_nullable_series(v, g).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "pandas on Arrow": lambda v, g: pytest.importorskip("pandas").Series(
        pytest.importorskip("pandas").arrays.ArrowExtensionArray(make_chunked_array(v, g))
    ),
    "polars": make_polars_series,
    "arrow": make_arrow_array,
    "arrow chunks": make_chunked_array,
    "arrow dictionary": lambda v, g: make_chunked_array(v, g).dictionary_encode(),
    "arrow runs": lambda v, g: pytest.importorskip("pyarrow.compute").run_end_encode(
        make_arrow_array(v, g)
    ),
    "nanoarrow": lambda v, g: pytest.importorskip("nanoarrow").Array(make_arrow_array(v, g)),
    "narwhals": lambda v, g: pytest.importorskip("narwhals").from_native(
        make_polars_series(v, g), series_only=True
    ),
    "xarray": restrict_to_numbers(
        lambda v, g: pytest.importorskip("xarray").DataArray(
            make_nullable_series(v, g).array, dims="t"
        )
    ),
    "xarray with a fill value": restrict_to_numbers(make_undecoded_data_array),
    "zarr": restrict_to_numbers(make_zarr),
    "MArray": make_marray,
    "buffer": restrict_to_numbers(partial(make_exporter, BufferExporter)),
    "DLPack": restrict_to_numbers(partial(make_exporter, DLPackExporter)),
    "netCDF": restrict_to_numbers(make_netcdf_variable),
    "netCDF undecoded": restrict_to_numbers(make_undecoded_netcdf_variable),
    "astropy": restrict_to_numbers(make_astropy_masked),
    "astropy column": restrict_to_numbers(make_astropy_column),
    "pint": restrict_to_numbers(
        lambda v, g: get_unit_registry().Quantity(make_masked_array(v, g), "")
    ),
    "dask array": lambda v, g: pytest.importorskip("dask.array").from_array(
        make_masked_array(v, g), chunks=7
    ),
    "dask series": lambda v, g: make_dask_series(make_nullable_series(v, g)),
}
