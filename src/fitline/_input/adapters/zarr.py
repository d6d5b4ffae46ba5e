"""zarr's arrays, with the fill value where xarray stores it in each format."""

from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .numpy import NumPy


class Zarr(NumPy):
    def get_encoding(self, values: Any) -> Mapping[Any, Any]:
        attributes = dict(values.attrs)
        # Otherwise `fill_value` is only the value of unwritten chunks, which is 0 by default.
        if values.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes:
            attributes.setdefault("_FillValue", values.fill_value)
        elif isinstance(text := attributes.get("_FillValue"), str) and text.endswith("="):
            with suppress(ValueError):  # Format 3 stores a float as a base64-encoded double.
                attributes["_FillValue"] = np.frombuffer(b64decode(text), "<f8")
        return attributes


ADAPTER = Zarr()
