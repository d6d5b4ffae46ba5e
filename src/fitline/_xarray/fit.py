"""Fits and window fits that return a Dataset of fields."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any, SupportsIndex

import xarray as xr

from .._engine.dispatch import get_engine
from .._engine.options import FitOptions, make_options, validate_point_order
from .._engine.results import FieldValues
from .._engine.windows import fit_window_inputs
from .._input.labels import join_labels
from .._input.points import read_in_memory
from .._input.shapes import Inputs
from .._input.types import Alternative, Closed, Data, Duration, Errors, NanPolicy
from .._result.fields import DEFAULT, FieldName, make_writeable
from .arguments import (
    Arguments,
    Dims,
    check_aligned,
    get_grid_mappings,
    iterate_variables,
    read_argument,
)
from .attributes import copy_grid_mapping, get_field_attributes, get_fit_attributes


def _build_dataset(
    stored: FieldValues, arguments: Arguments, options: FitOptions, keep_fitted_dims: bool
) -> xr.Dataset:
    dims = [name for name in arguments.dims if keep_fitted_dims or name not in arguments.fitted]
    coords, y = arguments.merge_coords(keep_fitted_dims), arguments.arrays["y"]
    if collisions := set(stored) & {*dims, *coords}:
        raise ValueError(f"The input has a coordinate named like a field: {collisions}. Rename it.")
    fields = {
        name: copy_grid_mapping(
            y,
            xr.Variable(
                dims, make_writeable(values), get_field_attributes(name, arguments, options)
            ),
        )
        for name, values in stored.items()
    }
    return xr.Dataset(fields, coords, get_fit_attributes(options))


def _merge_variables(fits_by_name: dict[Hashable, xr.Dataset], y: Any) -> xr.Dataset:
    """Merge the fits of a Dataset's variables, with each name as the prefix of its fields."""
    if not isinstance(y, xr.Dataset):
        return fits_by_name[None]
    result = xr.Dataset()
    for name, fields in fits_by_name.items():
        fits = fields.rename_vars({field: f"{name}_{field}" for field in fields.data_vars})
        if collisions := set(fits.data_vars) & set(result.variables):
            raise ValueError(f"The fields of two variables are named {collisions}. Rename one.")
        result = result.assign(fits.data_vars).assign_attrs(fits.attrs)
        for mapping in set(get_grid_mappings(y[name])) & set(y.data_vars):
            variable = y[mapping].variable  # open_mfdataset repeats this along the time dimension.
            first = variable.isel({d: 0 for d, size in variable.sizes.items() if size})
            result = result.assign_coords({mapping: first})
    return result


def fit(
    x: Data,
    y: xr.DataArray | xr.Dataset,
    *,
    dim: Dims,
    min_count: SupportsIndex | None = None,
    fields: Iterable[FieldName] | FieldName | None = None,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
    errors: Errors = "independent",
    lags: SupportsIndex | None = None,
) -> xr.Dataset:
    """Fit a line along `dim` at every position of the other dimensions.

    Parameters
    ----------
    x : DataArray, str, 1-D array_like or None
        A DataArray broadcasts against y by name, and shared coordinates must be equal. A string
        names a coordinate of y, such as 'time' or 'time.year'. A plain array runs along `dim`.
        None means 0, 1, 2, ...
    y : DataArray or Dataset
        Of a Dataset, each numeric variable that has `dim` is fitted, except for bounds and grid
        mappings.
    dim : str, or list of str
        The dimension along which the points of one fit lie. A list pools several.
    min_count
        As in `fitline.fit`.
    fields
        As in `fitline.fit_table`.
    workers
        As in `fitline.fit`.
    weights : DataArray, str or 1-D array_like, optional
        Relative inverse variances, 1 / sigma**2, in any form that x can have.
    through_origin, x_unit, alternative, nan_policy, errors, lags
        As in `fitline.fit`.

    Returns
    -------
    Dataset
        The fields, with the remaining coordinates and with CF attributes. If y is a Dataset, they
        are named '<variable>_<field>'. It is lazy if any input is, and warnings are then issued
        when it is computed.

    Raises
    ------
    ValueError
        If a dimension or a named coordinate does not exist, if shared coordinates differ, if an
        option or a weight is out of range, or if a value is missing under nan_policy='raise'.
    TypeError
        As in `fitline.fit`. Also if y is not a DataArray or a Dataset.

    Warns
    -----
    SmallSampleWarning, ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    See Also
    --------
    fitline.xarray.predict : The values of these lines at any x.
    fitline.xarray.slope_interval : The confidence intervals of these slopes.

    Notes
    -----
    The guide `docs/maps.md` has examples.

    Examples
    --------
    >>> import xarray as xr
    >>> import fitline.xarray as fx
    >>> y = xr.DataArray([[0, 5], [1, 3], [2, 4]], {"year": [2020, 2021, 2022], "lat": [0, 30]})
    >>> fx.fit("year", y, dim="year").slope.values
    array([ 1. , -0.5])
    """
    options = make_options(
        min_count=min_count,
        fields=DEFAULT if fields is None else fields,
        workers=workers,
        weighted=weights is not None,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
        errors=errors,
        lags=lags,
    )
    fits = {}
    for name, arguments in iterate_variables(x, y, weights, dim, options.x_kind):
        inputs = arguments.inputs
        validate_point_order(options, inputs.axes)
        engine = get_engine(inputs)
        stored, resolved = engine.compute_requested_fields(inputs, options.for_inputs(inputs))
        fits[name] = _build_dataset(stored, arguments, resolved, keep_fitted_dims=False)
    return _merge_variables(fits, y)


def _fit_windows(options: FitOptions, on: Data, inputs: Inputs) -> FieldValues:
    return fit_window_inputs(inputs, options.for_x(inputs.x), None, on)._get_stored_fields()


def fit_rolling(
    x: Data,
    y: xr.DataArray | xr.Dataset,
    window: SupportsIndex | float | Duration,
    *,
    dim: Hashable,
    on: Data = None,
    center: bool = False,
    closed: Closed = "right",
    min_count: SupportsIndex | None = None,
    fields: Iterable[FieldName] | FieldName | None = None,
    workers: SupportsIndex | None = None,
    weights: Data = None,
    through_origin: bool = False,
    x_unit: Duration | None = None,
    alternative: Alternative = "two-sided",
    nan_policy: NanPolicy = "omit",
) -> xr.Dataset:
    """Fit a line to the window of each position along `dim`.

    Parameters
    ----------
    x, y
        As in `fitline.xarray.fit`.
    window
        As in `fitline.fit_rolling`.
    dim : str
        The dimension along which the windows run.
    on : DataArray, str or 1-D array_like, optional
        Sorted dates or numbers along `dim`, or the name of such a coordinate. Windows are then
        measured along it, instead of x or the rows.
    center, closed, min_count
        As in `fitline.fit_rolling`.
    fields
        As in `fitline.fit_table`. 'fitted' is the value of each line at its own position.
    workers
        As in `fitline.fit`.
    weights
        As in `fitline.xarray.fit`.
    through_origin, x_unit, alternative, nan_policy
        As in `fitline.fit`.

    Returns
    -------
    Dataset
        The fields, each with all the dimensions of the input. It is lazy if any input is.

    Raises
    ------
    ValueError
        As in `fitline.xarray.fit`. Also if the times are not sorted, or one is missing.
    TypeError
        As in `fitline.fit`. Also if `dim` is a list.

    Warns
    -----
    ConstantInputWarning, RuntimeWarning
        As in `fitline.fit`.

    Notes
    -----
    Lazy input is rechunked to whole series; see `docs/maps.md`.

    Examples
    --------
    >>> import xarray as xr
    >>> import fitline.xarray as fx
    >>> y = xr.DataArray([3, 1, 4, 6, 5, 9], {"year": range(2020, 2026)})
    >>> fx.fit_rolling("year", y, 3, dim="year", center=True).slope.values
    array([nan, 0.5, 2.5, 0.5, 1.5, nan])
    """
    options = make_options(
        window=window,
        has_on=on is not None,
        center=center,
        closed=closed,
        min_count=min_count,
        fields=DEFAULT if fields is None else fields,
        workers=workers,
        weighted=weights is not None,
        through_origin=through_origin,
        x_unit=x_unit,
        alternative=alternative,
        nan_policy=nan_policy,
    )
    if isinstance(dim, list | tuple | set):
        raise TypeError(f"Windows run along one dimension, so dim cannot be {dim!r}.")
    on_column = None
    if on_argument := read_argument(on, "on", y, dim):
        if on_argument.array.dims != (dim,):
            raise ValueError(f"on must run along dim={dim!r}, and have no other dimension.")
        check_aligned({"y": y, "on": on_argument.array})
        on_column = read_in_memory(on_argument.column, "on")
    fits = {}
    for name, arguments in iterate_variables(x, y, weights, dim, options.x_kind):
        if on_argument is not None:
            on_labels = on_argument.get_labels_along(dim)
            join_labels(arguments.labels, on_labels, "on and the other data")
        inputs = arguments.inputs
        engine = get_engine(inputs)
        resolved = engine.resolve_time_unit(inputs, options.for_inputs(inputs))
        function = partial(_fit_windows, resolved, on_column)
        stored = engine.map_series(function, inputs, resolved.fields, options.x_kind)
        fits[name] = _build_dataset(stored, arguments, resolved, keep_fitted_dims=True)
    return _merge_variables(fits, y)
