"""Attributes which declare that the stored numbers are not the values.

Arithmetic keeps attributes, so they can be stale. A fill value is masked only in an array read
directly from a file. Packed numbers are rejected, since their scale may have been applied already.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .._kernel.records import Array

# These are the names in the CF conventions, and those that readers of rasters write.
_FILL_ATTRIBUTES = "_FillValue", "missing_value", "fill_value", "nodata", "nodatavals"
_NEUTRAL_PACKING = {"scale_factor": 1, "add_offset": 0, "scales": 1, "offsets": 0}


def _parse_numbers(attribute: Any) -> list[Any]:
    """Return the numbers in an attribute, which may be one, several, or written as text."""
    numbers = []
    for item in np.ravel(attribute).tolist():
        with suppress(TypeError, ValueError):
            numbers.append(item if isinstance(item, int) else float(item))
    return numbers


def _require_unpacked(attributes: Mapping[Any, Any], dtype: Any, name: str, remedy: str) -> None:
    """Raise if the numbers still need a scale, an offset or a change of signedness."""
    declared = [
        key
        for key, neutral in _NEUTRAL_PACKING.items()
        if key in attributes
        and any(number != neutral for number in _parse_numbers(attributes[key]))
    ]
    if (dtype.kind, str(attributes.get("_Unsigned")).lower()) in (("i", "true"), ("u", "false")):
        declared.append("_Unsigned")
    if declared:
        raise ValueError(
            f"{name} has the attribute {declared[0]}={attributes[declared[0]]}, so its numbers are "
            f"packed, and are not its values. {remedy}"
        )


def read_fill_values(
    attributes: Mapping[Any, Any], dtype: Any, name: str, remedy: str
) -> list[Any]:
    """Return the declared fill values that `dtype` can hold, except NaN. Reject packed numbers."""
    _require_unpacked(attributes, dtype, name, remedy)
    declared = [
        n for key in _FILL_ATTRIBUTES if key in attributes for n in _parse_numbers(attributes[key])
    ]
    dtype = getattr(dtype, "numpy_dtype", dtype)  # The nullable types of pandas wrap a NumPy dtype.
    if not declared or not is_real_dtype(dtype):
        return []
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return [int(n) for n in declared if limits.min <= n <= limits.max and n == int(n)]
    # A float holds a fill value if it only rounds it, as float32 rounds 1e20.
    with np.errstate(all="ignore"):
        stored = np.array(declared, np.float64).astype(dtype).astype(np.float64)
    return list(stored[np.isclose(stored, declared, rtol=2**-7, atol=0)])


def is_real_dtype(dtype: Any) -> bool:
    """Return whether `dtype` holds real numbers. The cast accepts bfloat16 and similar types."""
    return dtype.kind in "fiub" or (dtype.kind == "V" and np.can_cast(dtype, np.float32))


def mask_fills(array: Array, fills: list[Any], name: str, is_from_file: bool) -> Array:
    """Mask the fill values in `array`. Unless `is_from_file`, raise if it has any."""
    is_fill = np.zeros(array.shape, bool)
    for fill in np.array(fills, array.dtype):
        is_fill |= np.ma.filled(np.asanyarray(array) == fill, False)
    if not is_fill.any():
        return array
    if is_from_file:
        return np.ma.masked_array(array, is_fill)
    raise ValueError(
        f"{name} holds its declared fill value {' or '.join(map(str, fills))}, and is not read "
        "directly from a file, so the attribute may be stale. If those entries are missing, mask "
        f"them, as with array.where(array != {fills[0]}). If they are data, delete the attribute, "
        "as with array.drop_attrs()."
    )
