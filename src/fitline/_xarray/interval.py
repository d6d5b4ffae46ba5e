"""Confidence intervals from a Dataset of fits."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._kernel.records import Array
from .._result.fields import NORMAL_DF
from .._result.predictions import compute_t_quantile
from .attributes import copy_grid_mapping
from .saved import find_prefixes, map_prefixes, read_field

_FIELDS = "slope", "stderr", "df"


def _compute_quantiles(level: float, df: Array) -> Array:
    """Compute each distinct quantile once, since most fits share their degrees of freedom."""
    distinct, indices = np.unique(np.asarray(df, np.float64), return_inverse=True)
    return np.asarray(compute_t_quantile(level, distinct)[indices]).reshape(np.shape(df))


def _has_known_sigmas(fits: xr.Dataset, name: str) -> bool:
    """Check the attributes of the variable `name` first, since a merge preserves those."""
    attributes = fits[name].attrs
    if not attributes and "errors" not in fits.attrs:
        raise ValueError(
            f"{name} has lost its attributes, which record the `errors` option of the fit. Set "
            f"fits[{name!r}].attrs['errors'] to that option, such as 'independent'."
        )
    return bool(attributes.get("errors", fits.attrs.get("errors")) == "known")


def slope_interval(fits: xr.Dataset, confidence_level: float = 0.95) -> tuple[Any, Any]:
    """Compute the two-sided confidence interval of each slope.

    Parameters
    ----------
    fits : Dataset
        A result of `fitline.xarray.fit` or `fitline.xarray.fit_rolling`, with the fields slope,
        stderr and df, and with its attributes. It may have been saved and opened again.
    confidence_level
        As in `fitline.LineFit.slope_interval`.

    Returns
    -------
    low, high : DataArray, or Dataset if that is what was fitted
        The limits of each interval. They are lazy if the fits are.

    Raises
    ------
    ValueError
        If `confidence_level` does not lie between 0 and 1, or the fits have lost their attributes.
    TypeError
        If `fits` lacks those fields.

    Examples
    --------
    >>> import xarray as xr
    >>> import fitline.xarray as fx
    >>> y = xr.DataArray([0.1, 2.0, 3.9, 6.1], {"year": [2020, 2021, 2022, 2023]})
    >>> low, high = fx.slope_interval(fx.fit("year", y, dim="year"))
    >>> print(f"{float(low):.2f} to {float(high):.2f}")
    1.77 to 2.21
    """
    prefixes = find_prefixes(fits, *_FIELDS)
    normal_quantile = compute_t_quantile(confidence_level, NORMAL_DF)

    def compute_limit(name: str, sign: int, prefix: str) -> Any:
        slope, stderr, df = (read_field(fits, prefix + field) for field in _FIELDS)
        quantile = normal_quantile
        if not _has_known_sigmas(fits, f"{prefix}stderr"):
            function = partial(_compute_quantiles, confidence_level)
            quantile = xr.apply_ufunc(
                function, df, dask="parallelized", output_dtypes=[float], keep_attrs="override"
            )
        result = slope + sign * quantile * stderr
        title = slope.attrs.get("long_name", "slope")
        result.attrs = {key: value for key, value in slope.attrs.items() if key == "units"}
        result.attrs["long_name"] = f"{name} {100 * confidence_level:.10g}% limit of the {title}"
        return copy_grid_mapping(slope, result)

    return (
        map_prefixes(partial(compute_limit, "lower", -1), prefixes),
        map_prefixes(partial(compute_limit, "upper", 1), prefixes),
    )
