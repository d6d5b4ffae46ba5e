"""The attributes of results, by the CF conventions. All can be stored in NetCDF and zarr."""

import re
from typing import Any

import xarray as xr

from .._engine.options import FitOptions
from .._input.dates import TimeUnit, read_duration
from .._kernel.records import Column
from .._result.fields import FIELD_TABLE
from .arguments import Arguments

# These are singular, since xarray would decode a field in "days" as durations.
_TIME_UNITS = {"Y": "year", "M": "month", "W": "week", "D": "day", "h": "hour", "m": "minute"}
UNKNOWN = "unknown"
_VIRTUAL_COORDINATES = {"year", "month", "day", "hour", "minute", "second"}


def get_units(array: xr.DataArray, column: Column) -> str | None:
    units = column.unit or array.attrs.get("units")
    return None if units is None else str(units).partition(" since ")[0] or "1"


def _get_x_units(arguments: Arguments, time_unit: TimeUnit | None) -> str | None:
    x = arguments.arrays.get("x")
    if time_unit:
        count, name = re.findall(r"(\d*)(\D+)", str(time_unit))[0]
        return f"{count} {_TIME_UNITS.get(name, name)}".strip()
    if x is None:
        return "1"
    if x.name in _VIRTUAL_COORDINATES and x.dims != (x.name,):
        return str(x.name)
    return get_units(x, arguments.inputs.x)


def _multiply_units(factors: list[tuple[str | None, float]]) -> str | None:
    """Multiply powers of units. Return None for an unknown unit or a fractional power."""
    factors = [(units, power) for units, power in factors if power and units != "1"]
    if any(units is None or power % 1 for units, power in factors):
        return None
    terms = [
        str(units)
        if power == 1
        else f"{units if str(units).replace('_', '').isalpha() else f'({units})'}{power:.0f}"
        for units, power in factors
    ]
    return " ".join(terms) or "1"


def copy_grid_mapping(y: xr.DataArray, result: Any) -> Any:
    """Copy grid_mapping from the attributes and the encoding of y to those of `result`."""
    for target, source in ((result.attrs, y.attrs), (result.encoding, y.encoding)):
        if "grid_mapping" in source:
            target["grid_mapping"] = source["grid_mapping"]
    return result


def get_field_attributes(name: str, arguments: Arguments, options: FitOptions) -> dict[str, Any]:
    inputs, arrays, field = arguments.inputs, arguments.arrays, FIELD_TABLE[name]
    y, (x_power, y_power, root_power) = arrays["y"], field.units
    weights = get_units(arrays["weights"], inputs.weights) if inputs.weights else "1"
    units = _multiply_units(
        [
            (get_units(y, inputs.y), y_power),
            (_get_x_units(arguments, options.time_unit), x_power),
            (weights, root_power / 2),
        ]
    )
    subject = y.attrs.get("long_name", y.name)
    long_name = field.title if subject is None else f"{field.title} of {subject}"
    attributes = {"long_name": long_name} | ({} if units is None else {"units": units})
    # These are also set on the variables, since a merge keeps the attributes of one Dataset only.
    if name == "stderr":
        attributes["errors"] = options.errors
    if name == "slope":
        x_attributes = {"x_cf_units": get_cf_units(arrays.get("x"), inputs.x)}
        attributes |= _get_time_attributes(options.time_unit) or x_attributes
    return attributes


def get_cf_units(x: Any, column: Column) -> str:
    """Return the units of x in full, with an epoch such as 'since 1850' if they have one."""
    return str(column.unit or getattr(x, "attrs", {}).get("units", UNKNOWN))


def _get_time_attributes(time_unit: TimeUnit | None) -> dict[str, str]:
    if time_unit is None:
        return {}
    attributes = {"x_unit": str(time_unit)}
    if time_unit.kind == "M":
        attributes["x_epoch"] = "1970-01-01"
        attributes["x_calendar"] = time_unit.calendar or "proleptic_gregorian"
    return attributes | ({"x_zone": time_unit.zone} if time_unit.zone else {})


def get_fit_attributes(options: FitOptions) -> dict[str, Any]:
    """Return the options that affect the meaning of the fields, unless they are the defaults."""
    attributes: dict[str, Any] = _get_time_attributes(options.time_unit)
    if options.through_origin:
        attributes["through_origin"] = 1
    defaults = {"errors": "independent", "lags": None, "alternative": "two-sided"}
    return attributes | {
        k: getattr(options, k) for k, default in defaults.items() if getattr(options, k) != default
    }


def read_time_unit(attributes: dict[Any, Any]) -> TimeUnit | None:
    if "x_unit" not in attributes:
        return None
    calendar = attributes.get("x_calendar", "")
    length = read_duration(attributes["x_unit"], "x_unit").get_mean_length(calendar)
    kind, zone = "M" if calendar else "m", attributes.get("x_zone", "")
    return TimeUnit(length=length, kind=kind, calendar=calendar, zone=zone)
