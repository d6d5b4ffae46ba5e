"""Residuals with the labels of y."""

from functools import partial
from typing import SupportsIndex

import xarray as xr

from .._engine.dispatch import get_engine
from .._engine.options import FitOptions, make_options
from .._engine.results import FieldValues
from .._input.shapes import Inputs
from .._input.types import Data, NanPolicy
from .._kernel import kernel
from .._kernel.records import DataLayout
from .arguments import Dims, iterate_variables
from .attributes import copy_grid_mapping, get_units


def _compute_residuals(options: FitOptions, inputs: Inputs) -> FieldValues:
    x, y, weights = inputs
    return {"residuals": kernel.fit_arrays(x, y, weights, options, inputs.axes, DataLayout())}


def detrend[Y: (xr.DataArray, xr.Dataset)](
    x: Data,
    y: Y,
    *,
    dim: Dims,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    nan_policy: NanPolicy = "omit",
) -> Y:
    """Subtract from y its line of best fit along `dim`.

    Parameters
    ----------
    x
        As in `fitline.xarray.fit`. Dates need no unit.
    y, dim
        As in `fitline.xarray.fit`.
    workers
        As in `fitline.fit`.
    weights
        As in `fitline.xarray.fit`.
    through_origin, nan_policy
        As in `fitline.fit`.

    Returns
    -------
    DataArray or Dataset
        The residuals, labelled as y is. Variables of a Dataset that are not fitted stay as they
        are. The result is lazy if any input is.

    Raises
    ------
    ValueError
        As in `fitline.xarray.fit`.
    TypeError
        As in `fitline.fit`. Also if y is not a DataArray or a Dataset.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    Notes
    -----
    Lazy input is rechunked to whole series. For a large cube, `docs/maps.md` has a two-pass
    method that takes much less memory.

    Examples
    --------
    >>> import xarray as xr
    >>> import fitline.xarray as fx
    >>> y = xr.DataArray([1, 5, 3], {"year": [2020, 2021, 2022]})
    >>> fx.detrend("year", y, dim="year").values
    array([-1.,  2., -1.])
    """
    options = make_options(
        result_type="residuals",
        workers=workers,
        through_origin=through_origin,
        nan_policy=nan_policy,
    )
    results = {}
    for name, arguments in iterate_variables(x, y, weights, dim, options.x_kind):
        inputs, array = arguments.inputs, arguments.arrays["y"]
        engine = get_engine(inputs)
        function = partial(_compute_residuals, engine.resolve_time_unit(inputs, options))
        values = engine.map_series(function, inputs, ["residuals"], options.x_kind)
        attributes = {}  # y's ranges, packing and standard name do not hold for its residuals
        if (units := get_units(array, inputs.y)) is not None:
            attributes["units"] = units
        if (subject := array.attrs.get("long_name", array.name)) is not None:
            attributes["long_name"] = f"detrended {subject}"
        coords = arguments.merge_coords(keep_fitted_dims=True)
        result = xr.DataArray(values["residuals"], coords, arguments.dims, attrs=attributes)
        result.name = array.name  # The constructor replaces None with the name of a Dask array.
        results[name] = copy_grid_mapping(array, result)
    return y.assign(results) if isinstance(y, xr.Dataset) else results[None]
