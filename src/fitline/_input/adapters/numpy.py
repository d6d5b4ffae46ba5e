"""Subclasses of NumPy's array, and any type that has no adapter of its own."""

from collections.abc import Iterator, Mapping, Set, ValuesView
from typing import Any

import numpy as np

from ..._kernel.records import Array, Column, Shape
from ..encodings import mask_fills, read_fill_values
from ..types import Data
from ..units import Unit
from .base import Adapter, Quantity, create_column_error

_ARRAY_PROTOCOLS = "__array__", "__array_interface__", "__buffer__", "__dlpack__"


def _get_unit(values: Any) -> str:
    """Return the unit of a quantity. A unit in plain text, as in netCDF, is ignored."""
    units = (getattr(values, name, None) for name in ("unit", "units"))
    return next(
        (Unit.create(str(u), u) for u in units if u is not None and not isinstance(u, str)), ""
    )


def _get_mask(values: Any, shape: Shape) -> Array | None:
    mask = getattr(values, "mask", None)
    if not isinstance(mask, np.ndarray | np.bool_) or mask.dtype != bool:
        return None
    if mask.shape == shape:
        return np.asarray(mask)
    return np.broadcast_to(np.asarray(mask), shape) if mask.any() else None


def _is_array_like(values: Any) -> bool:
    return any(hasattr(values, protocol) for protocol in _ARRAY_PROTOCOLS)


def convert_to_array(values: Any, name: str) -> Array:
    """Convert through the array, buffer or DLPack protocol."""
    if hasattr(values, "__array__") or not hasattr(values, "__dlpack__"):
        array: Array = np.asanyarray(values)  # np.asarray would drop the mask from __array__.
        return array
    try:
        return np.from_dlpack(values)
    except (BufferError, RuntimeError) as error:
        raise TypeError(
            f"NumPy cannot import {name} through DLPack ({error}). Copy it to a NumPy array."
        ) from error


class NumPy(Adapter):
    unpack_advice = "Open its file with xarray, which decodes them."

    def get_encoding(self, values: Any) -> Mapping[Any, Any]:
        """Return the attributes that conversion to an array ignores, as in h5py."""
        attributes = getattr(values, "attrs", None)
        return attributes if isinstance(attributes, Mapping) else {}

    def unwrap(self, values: Any, name: str) -> Data:
        if values is None:
            raise TypeError(f"{name} is None; pass a list or array.")
        if hasattr(values, "todense"):
            raise TypeError(
                f"{name} is a sparse {type(values).__name__}. If its implicit entries are zeros, "
                "pass its .todense(). To fit the stored entries alone, pass them to fit_groups."
            )
        if isinstance(values, Iterator | Set | Mapping | ValuesView):
            raise create_column_error(values, name, "a list or array")
        if isinstance(values, str | bytes | np.generic):
            return np.asarray(values)
        if not _is_array_like(values):  # np.asarray could round the items, or change their type.
            if hasattr(values, "__len__") and hasattr(values, "__getitem__"):
                return list(values)
            return np.fromiter([values], object, 1).reshape(())
        array = convert_to_array(values, name)
        if encoding := self.get_encoding(values):
            fills = read_fill_values(encoding, array.dtype, name, self.unpack_advice)
            is_from_file = not hasattr(values, "__add__")  # A file's variable has no operators.
            array = mask_fills(array, fills, name, is_from_file) if fills else array
        mask = _get_mask(array, array.shape)
        if mask is None:
            mask = _get_mask(values, array.shape)
        column = Column(np.asarray(array), mask=mask, drop_masked=True)
        unmasked = array.data if isinstance(array, np.ma.MaskedArray) else array
        unit = _get_unit(values) or _get_unit(unmasked)
        return Quantity(magnitude=column, unit=unit) if unit else column


ADAPTER = NumPy()
