"""The variables of netCDF4, which decode themselves unless that has been switched off."""

from collections.abc import Mapping
from typing import Any

import netCDF4

from .numpy import NumPy


class NetCDF(NumPy):
    unpack_advice = "Call its set_auto_maskandscale(True) first."

    def get_encoding(self, values: Any) -> Mapping[Any, Any]:
        if not isinstance(values, netCDF4.Variable) or (values.mask and values.scale):
            return {}
        attributes = {name: values.getncattr(name) for name in values.ncattrs()}
        # Unwritten elements hold the default fill value of their type, except for bytes.
        if getattr(values.dtype, "itemsize", 1) > 1:
            attributes.setdefault("_FillValue", netCDF4.default_fillvals.get(values.dtype.str[1:]))
        return attributes


ADAPTER = NetCDF()
