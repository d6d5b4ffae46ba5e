"""Fits along named dimensions. Needs the extra `xarray`."""

from ._docstrings import expand_docstrings as _expand_docstrings
from ._input.extras import require_extra
lazy from ._xarray.detrend import detrend
lazy from ._xarray.fit import fit, fit_rolling
lazy from ._xarray.interval import slope_interval
lazy from ._xarray.predict import predict

require_extra("xarray", "xarray")
__all__ = ["detrend", "fit", "fit_rolling", "predict", "slope_interval"]
_expand_docstrings(globals()[name] for name in __all__)
