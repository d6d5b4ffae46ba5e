"""DataArrays, broadcast by dimension name."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .._input.adapters.xarray import get_index
from .._input.column import read_column
from .._input.encodings import is_real_dtype
from .._input.labels import join_labels
from .._input.points import compute_lazy_columns, read_inputs
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Data, XKind
from .._kernel.records import Column, Labels

Dims = Hashable | Sequence[Hashable]


class Argument(NamedTuple):
    """One argument as it was read. For a plain array, the DataArray has only its shape."""

    array: xr.DataArray
    column: Column

    def get_labels_along(self, dim: Hashable) -> Labels | None:
        """Return the index along a fitted dimension. For a pandas Series, that is its own."""
        if self.column.labels is not None and self.array.ndim:
            return self.column.labels
        return Labels(names=(None,), indexes=(get_index(self.array, dim),))


class Arguments(NamedTuple):
    """The arguments for one variable of y, with an axis for each of `dims`."""

    inputs: Inputs
    dims: list[Hashable]
    fitted: list[Hashable]
    arrays: dict[str, xr.DataArray]  # y comes first.
    labels: Labels | None  # All arguments share these along the first fitted dimension.

    def merge_coords(self, keep_fitted_dims: bool) -> Any:
        """Return the coordinates of a result. y overrides x, and an index overrides a scalar."""
        owners: dict[Hashable, Any] = {}
        for array in self.arrays.values():
            for name, coord in array.coords.items():
                dropped = not keep_fitted_dims and set(coord.dims) & set(self.fitted)
                if not (dropped or (name in self.dims and coord.dims != (name,))):
                    owners.setdefault(name, array)
        coords = xr.Dataset()
        for array in reversed(self.arrays.values()):
            others = [name for name in array.coords if owners.get(name) is not array]
            coords = coords.assign_coords(array.coords.to_dataset().drop_vars(others).coords)
        return coords.coords


def _list_dims(dim: Dims) -> list[Hashable]:
    return list(dim) if isinstance(dim, list | tuple | set) else [dim]


def get_grid_mappings(array: Any) -> list[str]:
    """Return the tokens of the grid_mapping attribute, which name the variables of projections."""
    return str((array.encoding | array.attrs).get("grid_mapping", "")).replace(":", " ").split()


def _select_variables(y: xr.Dataset, dim: Dims, *arguments: Data) -> dict[Hashable, xr.DataArray]:
    """Return the numeric variables along `dim` that are neither metadata nor arguments."""
    skipped = {(array.attrs | array.encoding).get("bounds") for array in y.variables.values()}
    skipped |= {name for array in y.data_vars.values() for name in get_grid_mappings(array)}
    skipped |= {name for name in arguments if isinstance(name, str)}
    selected = {
        name: array
        for name, array in y.data_vars.items()
        if name not in skipped
        and set(_list_dims(dim)) <= set(array.dims)
        and is_real_dtype(array.dtype)
    }
    if not selected:
        raise ValueError(f"No variable of y holds numbers along dim={dim!r}.")
    return selected


def _get_variable(text: str, name: str, y: Any) -> Any:
    """Look up a coordinate, a variable, or a virtual coordinate such as 'time.year'."""
    if (
        text.partition(".")[0] in y.coords
        or text in y.coords
        or text in getattr(y, "data_vars", ())
    ):
        with suppress(KeyError, AttributeError):
            return y[text]
    raise ValueError(f"{name}={text!r} is not a coordinate of y: {list(y.coords)}.")


def read_argument(values: Data, name: str, y: Any, dim: Dims) -> Argument | None:
    """Read x, weights or on, once for all variables of y. A plain array runs along `dim`."""
    if not isinstance(y, xr.DataArray | xr.Dataset):
        raise TypeError(f"y must be a DataArray or a Dataset, not a {type(y).__name__}.")
    if values is None:
        return None
    if isinstance(values, str):
        values = _get_variable(values, name, y)
    if isinstance(values, xr.DataArray | xr.Variable):
        array = xr.DataArray(values) if isinstance(values, xr.Variable) else values
        return Argument(array=array, column=read_column(values, name, labelled=False))
    column, fitted = read_column(values, name), _list_dims(dim)
    if column.is_lazy and not hasattr(column.values, "chunks"):
        # A Dask Series has no known length, and it is small compared with y, so it is computed now.
        column = compute_lazy_columns([column], [name], by_position=True)[0] or column
    ndim = column.values.ndim
    if column.offsets is not None or (ndim and (ndim, len(fitted)) != (1, 1)):
        raise ValueError(f"{name} has no dimension names to match by. Pass a DataArray.")
    array = xr.DataArray(np.broadcast_to(0, column.values.shape), dims=fitted[:ndim])
    return Argument(array=array, column=column)


def check_aligned(arrays: dict[str, Any]) -> None:
    try:
        xr.align(*arrays.values(), join="exact", copy=False)
    except ValueError as error:
        raise ValueError(
            f"{' and '.join(arrays)} differ in a dimension that they share ({error}). "
            "Align them first."
        ) from None


def _transpose_to_dims(argument: Argument, dims: list[Hashable]) -> Column:
    """Return the column with one axis for each of `dims`, in that order."""
    own_dims = argument.array.dims
    order = [own_dims.index(dim) for dim in dims if dim in own_dims]
    index = tuple(slice(None) if dim in own_dims else None for dim in dims)
    return argument.column.map(lambda a: a.transpose(order)[index])._replace(labels=None)


def _broadcast_arguments(
    x: Argument | None, y: xr.DataArray, weights: Argument | None, dim: Dims, x_kind: XKind
) -> Arguments:
    """Broadcast x and weights against one variable by the names of their dimensions."""
    optional = {"y": read_argument(y, "y", y, dim), "x": x, "weights": weights}
    present = {name: argument for name, argument in optional.items() if argument is not None}
    arrays, fitted = {name: argument.array for name, argument in present.items()}, _list_dims(dim)
    check_aligned(arrays)
    dims = list(dict.fromkeys(name for array in arrays.values() for name in array.dims))
    if not fitted:
        raise ValueError(f"dim is empty. Pass one or more of the dimensions {dims}.")
    if not set(fitted) <= set(dims):
        raise ValueError(f"dim={dim!r} is not among the dimensions of the input: {dims}.")
    labels = None
    for name, argument in present.items():  # xr.align does not check a Series' index.
        own_labels = argument.get_labels_along(fitted[0])
        labels = join_labels(labels, own_labels, f"{name} and the other data")
    columns = {name: _transpose_to_dims(argument, dims) for name, argument in present.items()}
    points = read_inputs(columns.get("x"), columns["y"], columns.get("weights"), x_kind)
    inputs = broadcast_inputs(points, tuple(dims.index(name) for name in fitted))
    return Arguments(inputs=inputs, dims=dims, fitted=fitted, arrays=arrays, labels=labels)


def iterate_variables(
    x: Data, y: Any, weights: Data, dim: Dims, x_kind: XKind
) -> Iterator[tuple[Hashable, Arguments]]:
    """Yield the name and the arguments of each variable to fit. A DataArray has the name None."""
    x_argument = read_argument(x, "x", y, dim)
    weights_argument = read_argument(weights, "weights", y, dim)
    arrays = _select_variables(y, dim, x, weights) if isinstance(y, xr.Dataset) else {None: y}
    for name, array in arrays.items():
        yield name, _broadcast_arguments(x_argument, array, weights_argument, dim, x_kind)
