"""Numbering the distinct keys of an array, in the order of their first appearance."""

import numpy as np

from .._kernel.keys import factorize_dense, factorize_items
from .._kernel.records import Array


def factorize_array(values: Array) -> tuple[Array, Array]:
    """Return an int32 code for each row, and the first row of each code.

    Rows are compared by their bytes, so equal keys such as 0.0 and -0.0 may get several codes.
    """
    dtype = values.dtype
    if dtype.kind in "iubMm" and values.ndim == 1 and dtype.isnative and values.flags.aligned:
        dense = factorize_dense(values.view(f"i{dtype.itemsize}"))
        if dense is not None:
            return dense
    size = values.nbytes // max(len(values), 1)
    return factorize_items(np.ascontiguousarray(values).view(np.uint8).reshape(len(values), size))


def separate_missing(codes: Array, rows: Array, missing: Array | None) -> tuple[Array, Array]:
    """Give the missing rows a code of their own."""
    if missing is None or not missing.any():
        return codes, rows
    codes[missing] = -1
    return factorize_array(codes)
