"""The pickle formats of LineFit, which docs/formats.md describes.

A pickle holds only NumPy and standard library types, so it opens without the library of its labels.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
lazy import pandas as pd

from .._input.dates import TimeUnit
from .._input.labels import convert_to_text, map_indexes
from .._input.objects import is_missing
from .._kernel import kernel
from .._kernel.records import Array, DataLayout, Floats, Labels
from .fields import Fields
from .labels import KeyIndex

FORMAT_VERSION = 4
_PORTABLE_TYPES = {type(None), bool, int, float, Decimal, str, bytes}
_PORTABLE_TYPES |= {date, datetime, time, timedelta}

type FitState = tuple[dict[str, Floats], kernel.FitOptions, DataLayout]

# The options that a pickled LineFit stores. These names are part of its format.
_STORED_OPTIONS = (
    "fields", "alternative", "through_origin", "weighted", "time_unit", "errors", "lags", "partial",
    "exponential", "units", "point_weights",
)  # fmt: skip
_STORED_LAYOUT = {  # the attribute of DataLayout for each stored key
    "axes": "axes", "kept": "keepdims", "lengths": "lengths", "windows": "windows",
    "labels": "labels", "mixed": "mixed", "counted": "counted",
}  # fmt: skip


def encode_labels(labels: Labels | None) -> list[Any] | None:
    """Convert labels to strings, as accumulators and formats 2 and 3 store them."""
    if labels is None:
        return None
    names = [None if name is None else str(name) for name in labels.names]
    return [names, [map_indexes(index, convert_to_text) for index in labels.indexes]]


def decode_labels(state: list[Any] | None) -> Labels | None:
    return None if state is None else Labels(names=tuple(state[0]), indexes=tuple(state[1]))


def _encode_options(options: kernel.FitOptions, layout: DataLayout) -> dict[str, Any]:
    """Encode with built-in types, by name, so that a later release can add to them."""
    return {name: getattr(options, name) for name in _STORED_OPTIONS} | {
        "time_unit": options.time_unit and options.time_unit._asdict(),
        "layout": {key: getattr(layout, name) for key, name in _STORED_LAYOUT.items()},
    }


def _decode_options(state: dict[str, Any]) -> tuple[kernel.FitOptions, DataLayout]:
    """Invert `_encode_options`. In format 2, `counted` is an option, and layout may be None."""
    options = {name: value for name, value in state.items() if name not in ("layout", "counted")}
    options["time_unit"] = state["time_unit"] and TimeUnit(**state["time_unit"])
    layout = {"counted": state.get("counted", True)} | (state["layout"] or {"axes": ()})
    layout["labels"] = decode_labels(layout.get("labels"))
    attributes = {_STORED_LAYOUT[key]: value for key, value in layout.items()}
    return kernel.FitOptions(**options), DataLayout(**attributes)


def _is_portable(label: Any) -> bool:
    if type(label) is tuple:
        return all(map(_is_portable, label))
    return type(label) in _PORTABLE_TYPES or isinstance(label, np.generic)


def _serialize_names(names: Iterable[Any]) -> list[Any]:
    return [name if _is_portable(name) else str(name) for name in names]


def _serialize_level(level: Any) -> Array | range:
    """Return the values of one level. Zoned dates become UTC, and other libraries' objects text."""
    if hasattr(level, "step"):
        return range(level.start, level.stop, level.step)
    values = np.asarray(level.tz_convert(None) if getattr(level, "tz", None) else level)
    if values.dtype != object or all(map(_is_portable, values)):
        return values
    return np.array([None if is_missing(label) else str(label) for label in values], object)


def _restore_pandas_index(
    levels: list[Array | range], names: list[Any], dtypes: list[str], frequency: str | None
) -> Any:
    indexes = []
    for values, name, dtype in zip(levels, names, dtypes, strict=True):
        index = pd.Index(values, name=name)
        if isinstance(pd.api.types.pandas_dtype(dtype), pd.DatetimeTZDtype):
            index = index.tz_localize("UTC")
        indexes.append(index if dtype == "category" else index.astype(dtype, copy=False))
    if frequency:
        with suppress(ValueError):  # The name of a custom frequency omits its holidays.
            indexes[0].freq = frequency
    return pd.MultiIndex.from_arrays(indexes) if len(indexes) > 1 else indexes[0]


def _serialize_index(index: Any) -> tuple[Any, ...] | list[str]:
    """Return (levels, names, dtypes, frequency), or text if those do not restore a pandas Index."""
    if isinstance(index, list):
        return convert_to_text(index)
    levels = [index.get_level_values(level) for level in range(len(index.names))]
    values, names = list(map(_serialize_level, levels)), _serialize_names(index.names)
    if isinstance(index, KeyIndex):
        return values, names, None, None
    frequency = getattr(index, "freqstr", None) if index.dtype.kind in "Mm" else None
    state = values, names, [str(level.dtype) for level in levels], frequency
    with suppress(TypeError, ValueError, NotImplementedError):
        if _restore_pandas_index(*state).equals(index):
            return state
    return convert_to_text(index)


def _deserialize_index(state: tuple[Any, ...] | list[str]) -> Any:
    if isinstance(state, list):
        return state
    levels, names, dtypes, _ = state
    if dtypes is not None:
        with suppress(ImportError):
            return _restore_pandas_index(*state)
    return KeyIndex([np.asarray(level) for level in levels], names)


def serialize_fit(fit: Fields[Any]) -> tuple[Any, ...]:
    """Return the arguments of `deserialize_fit`: the version, fields, options and labels."""
    fields = {
        name: values if np.ndim(values) else float(values)
        for name, values in fit._get_stored_fields().items()
    }
    layout, labels = fit._layout, None
    if layout.labels is not None:
        entries = [map_indexes(entry, _serialize_index) for entry in layout.labels.indexes]
        labels = _serialize_names(layout.labels.names), entries
        layout = layout._replace(labels=None)
    return FORMAT_VERSION, fields, _encode_options(fit._options, layout), labels


def _migrate_format_1(
    fields: dict[str, Any],
    alternative: str,
    time_unit: Any,
    through_origin: bool,
    weighted: bool,
    axis: Any,
) -> FitState:
    partial = "odds" not in fields
    fields = {"signed_t2_per_df" if name == "odds" else name: v for name, v in fields.items()}
    axes, keepdims = axis or (0, False)
    axes = axes if isinstance(axes, tuple) else (axes,)
    shape = np.shape(next(iter(fields.values())))
    windows = keepdims and len(axes) == 1 and len(shape) > axes[0] and shape[axes[0]] > 1
    # After slicing, the x_mean of a window with x=None exceeds the position of its row.
    means = (
        np.moveaxis(fields["x_mean"], axes[0], -1)
        if windows and "x_mean" in fields
        else np.zeros(0)
    )
    counted = not (means > np.arange(means.shape[-1])).any()
    options = kernel.FitOptions(
        fields=tuple(fields),
        alternative=alternative,
        through_origin=through_origin,
        weighted=weighted,
        time_unit=time_unit and TimeUnit(*time_unit),
        partial=partial,
    )
    lengths = None if axis else ()  # With no axis, arguments broadcast by NumPy's rules.
    layout = DataLayout(
        axes=axes, keepdims=keepdims, lengths=lengths, windows=windows, counted=counted
    )
    return fields, options, layout


def deserialize_fit(version: int, *state: Any) -> FitState:
    """Return the fields, options and layout from the arguments in a pickle of any format."""
    if version > FORMAT_VERSION:
        raise ValueError(f"This LineFit was saved in format {version}. Upgrade fitline.")
    if version == 1:
        fields, options, layout = _migrate_format_1(*state)
    else:
        fields, (options, layout) = state[0], _decode_options(state[1])
    if version >= 4 and state[2] is not None:
        names, entries = state[2]
        indexes = tuple(map_indexes(entry, _deserialize_index) for entry in entries)
        layout = layout._replace(labels=Labels(tuple(names), indexes))
    values = {name: np.asarray(stored, np.float64)[()] for name, stored in fields.items()}
    return values, options, layout
