"""Evaluation of a Dataset of fits at new x."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._input.column import read_column
from .._input.points import read_in_memory
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Array, Column, DataLayout
from .._result import predictions
from .._result.linefit import LineFit
from .attributes import UNKNOWN, copy_grid_mapping, get_cf_units, read_time_unit
from .saved import find_prefixes, map_prefixes, read_field

_LINE_FIELDS = "slope", "x_mean", "y_mean"


def _evaluate_block(
    options: kernel.FitOptions, column: Column | None, x: Array, *line: Array
) -> Array:
    """Evaluate one block. If there is a `column`, x holds indices into it, and not values."""
    stored = dict(zip(_LINE_FIELDS, line, strict=True)) | {"x_mean_low": 0.0, "y_mean_low": 0.0}
    fit: LineFit[Any] = LineFit._from_dict(stored, options, DataLayout())
    x_column = (
        read_column(x, "x") if column is None else column.map(lambda values: np.asarray(values[x]))
    )
    x_column = predictions.check_fitted_x(options, x_column)
    return np.asarray(predictions.evaluate(x_column, predictions.make_line(fit, x_column)))


def _index_x(x: Data) -> tuple[xr.DataArray, Column | None]:
    """Return the DataArray that is broadcast as x, and the column if x is in memory.

    xarray then gets only the index of each value, since it would lose masks and wide integers.
    """
    column = read_column(x, "x")
    if isinstance(x, xr.DataArray):
        if column.is_lazy:
            return x.copy(data=column.values), None
        dims, coords = x.dims, x.coords
    else:
        column = read_in_memory(column, "x")
        if column.values.ndim > 1 or column.offsets is not None:
            raise ValueError("x has no dimension names to match by. Pass a DataArray.")
        dims, coords = ("x",)[: column.values.ndim], None
    indices = np.arange(column.values.size).reshape(column.values.shape)
    return xr.DataArray(indices, coords, dims), column.reshape((-1,))


def _read_line(fits: xr.Dataset, prefix: str) -> list[xr.DataArray]:
    """Return the slope, and the x and y of a point on the line.

    That is the centroid, which limits cancellation at large x. If the centroid is not on the line,
    as with through_origin or after averaging, the point is the intercept.
    """
    slope, intercept = read_field(fits, f"{prefix}slope"), read_field(fits, f"{prefix}intercept")
    if not all(prefix + name in fits for name in _LINE_FIELDS):
        return [slope, xr.DataArray(0.0), intercept]
    x, y = read_field(fits, f"{prefix}x_mean"), read_field(fits, f"{prefix}y_mean")
    is_on_line = abs(intercept + slope * x - y) <= 1e-15 * (abs(slope * x) + abs(y))
    return [slope, x.where(is_on_line, 0), y.where(is_on_line, intercept)]


def _restore_options(
    fits: xr.Dataset, prefix: str, x: Data, column: Column | None
) -> kernel.FitOptions:
    """Rebuild the options of one variable's fit, and check that x is compatible with them."""
    attributes = fits[f"{prefix}slope"].attrs
    describes_x = attributes.keys() & {"x_unit", "x_cf_units"}
    time_unit = read_time_unit(attributes if describes_x else fits.attrs)
    options = kernel.FitOptions(_LINE_FIELDS, time_unit=time_unit)
    x_column = read_column(x, "x") if column is None else column
    fitted_units, given_units = attributes.get("x_cf_units", UNKNOWN), get_cf_units(x, x_column)
    is_comparable = x_column.unit or UNKNOWN not in (fitted_units, given_units)
    if is_comparable and fitted_units != given_units:
        raise TypeError(
            f"x has the units {given_units!r}, and the fit was to {fitted_units!r}. Convert x, "
            "or if those are the same, strip its unit."
        )
    if column is None:
        return options
    if column.values.dtype.kind in "Mm" and not time_unit:
        raise TypeError(
            "x holds dates, and fits has no attribute x_unit: it was fitted to numbers, or has "
            "lost its attributes since."
        )
    predictions.check_fitted_x(options, column)
    return options


def predict(fits: xr.Dataset, x: Data) -> Any:
    """Evaluate each fitted line at x.

    Parameters
    ----------
    fits : Dataset
        A result of `fitline.xarray.fit` or `fitline.xarray.fit_rolling`, with the fields slope and
        intercept, and with its attributes. It may have been saved and opened again.
    x : DataArray, scalar or 1-D array_like
        Numbers or dates, as were fitted. A DataArray broadcasts by name. A plain array gets a new
        dimension, 'x'.

    Returns
    -------
    DataArray, or Dataset if that is what was fitted
        The predicted values. They are lazy if the fits or x are.

    Raises
    ------
    ValueError
        If x is a plain array of several dimensions, or if the fits have a dimension 'x' already.
    TypeError
        If `fits` lacks those fields, or if x is of another kind or unit than was fitted.

    Notes
    -----
    It uses the rounded `x_mean`, so the error in x is up to 1 ulp of `x_mean`.

    Examples
    --------
    >>> import xarray as xr
    >>> import fitline.xarray as fx
    >>> y = xr.DataArray([[0, 5], [1, 3], [2, 4]], {"year": [2020, 2021, 2022], "lat": [0, 30]})
    >>> fx.predict(fx.fit("year", y, dim="year"), 2030).values
    array([10. , -0.5])
    """
    prefixes = find_prefixes(fits, "slope", "intercept")
    x = xr.DataArray(x) if isinstance(x, xr.Variable) else x
    indices, column = _index_x(x)
    if not isinstance(x, xr.DataArray) and indices.ndim and "x" in fits.dims:
        raise ValueError("The fits have a dimension 'x' already. Pass x as a DataArray.")

    def predict_variable(prefix: str) -> Any:
        line = _read_line(fits, prefix)
        function = partial(_evaluate_block, _restore_options(fits, prefix, x, column), column)
        result = xr.apply_ufunc(
            function,
            indices,
            *line,
            dask="parallelized",
            output_dtypes=[float],
            keep_attrs="override",
        )
        result.attrs = {"long_name": "height of the fitted line"}
        result.attrs |= {key: value for key, value in line[2].attrs.items() if key == "units"}
        return copy_grid_mapping(line[0], result)

    return map_prefixes(predict_variable, prefixes)
