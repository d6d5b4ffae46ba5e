"""xarray's DataArray and Variable."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.indexes import PandasIndex

from ..._kernel.records import Labels
from ..encodings import mask_fills, read_fill_values
from ..types import Data
from .base import Adapter
from .numpy import convert_to_array


def is_from_file(array: Any) -> bool:
    """Return whether the encoding shows that a backend read the values. Arithmetic clears it."""
    encoding = array.encoding
    has_backend = "source" in encoding or "preferred_chunks" in encoding  # zarr sets no source.
    stored_dtype = encoding.get("dtype", array.dtype)  # copy(data=...) can change the dtype.
    return has_backend and getattr(stored_dtype, "name", stored_dtype) == array.dtype.name


def get_declared_fills(array: Any, name: str) -> list[Any]:
    """Return the fill values that a DataArray declares. Raise if it is packed."""
    remedy = (
        "Decode it with xr.decode_cf(array.to_dataset(name='v')).v, or open it with "
        "mask_and_scale=True. If you have unpacked it yourself, delete that attribute."
    )
    return read_fill_values(array.attrs, array.dtype, name, remedy)


def get_index(values: Any, dim: Any) -> Any:
    """Return the labels along a dimension, from any kind of index, or None."""
    if not isinstance(values, xr.DataArray) or dim not in values.coords:
        return None
    index = values.xindexes.get(dim)
    if isinstance(index, PandasIndex):
        return index.index
    coordinate = values.coords[dim].variable
    if coordinate.dims != (dim,):
        return None
    if hasattr(coordinate.data, "units"):  # As text, each label keeps its unit.
        return [str(label) for label in coordinate.data]
    return coordinate.to_index()


class Xarray(Adapter):
    def unwrap(self, values: Any, name: str) -> Data:
        if not isinstance(values, xr.DataArray | xr.Variable):
            raise TypeError(f"{name} is an xarray {type(values).__name__}; pass a DataArray.")
        data = values.data  # This may be an array of Dask, pandas or Pint.
        fills = get_declared_fills(values, name) if values.attrs else []
        if not fills:
            return data
        if type(data) is np.ndarray:
            return mask_fills(data, fills, name, is_from_file(values))
        if type(getattr(data, "_meta", None)) in (np.ndarray, np.ma.MaskedArray):
            return data.map_blocks(mask_fills, fills, name, is_from_file(values), meta=data._meta)
        # A backend never returns any other container, such as a Pint or pandas array.
        array = convert_to_array(getattr(data, "magnitude", data), name)
        mask_fills(array, fills, name, is_from_file=False)
        return data

    def get_labels(self, values: Any) -> Labels | None:
        indexes = tuple(get_index(values, dim) for dim in values.dims)
        return Labels(names=tuple(values.dims), indexes=indexes)


ADAPTER = Xarray()
