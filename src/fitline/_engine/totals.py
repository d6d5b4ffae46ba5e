"""The moments of some points, with the metadata that gives their units."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._input.dates import SECOND, divide_exactly, get_tick_length, merge_calendars, merge_zones
from .._input.points import NAMES
from .._input.shapes import Inputs
from .._kernel import kernel
from .._kernel.records import Array, DataLayout
from .options import FitOptions, make_options
from .results import make_result

COUNT, MISSING, WEIGHT_EXPONENT = 0, 1, 2  # These are indices in a state.
UNIT_FACTOR = 1.0, 0.0  # This is a factor of 1, as the sum of two floats.


class MomentMetadata(NamedTuple):
    """The units of some moments. The field names are a stored format."""

    weighted: bool = False
    kind: str = ""  # "M" is for dates and "m" for durations. Numbers, or no points, have neither.
    tick: int = 0  # the length of one step of x, in attoseconds
    calendar: str = ""
    zone: str = ""  # as in Column.zone
    units: tuple[str | None, str | None, str | None] = (None, None, None)  # None before any point

    @staticmethod
    def from_points(points: Inputs, has_points: bool) -> MomentMetadata:
        x, weighted = points.x, points.weights is not None
        if not has_points:
            return MomentMetadata(weighted=weighted)
        if x is None or x.values.dtype.kind not in "Mm":
            return MomentMetadata(weighted=weighted, units=points.units)
        dtype = x.values.dtype
        return MomentMetadata(
            weighted=weighted,
            kind=dtype.kind,
            tick=get_tick_length(dtype),
            calendar=x.calendar,
            zone=x.zone,
            units=points.units,
        )

    def merge_with(self, other: MomentMetadata) -> MomentMetadata:
        if other == self:
            return self
        calendar = self.calendar if self.kind else other.calendar
        if self.kind and other.kind:
            if self.kind != other.kind:
                raise ValueError("x cannot mix dates and durations. Convert one to the other.")
            calendar = merge_calendars(self.calendar, other.calendar)
        for name, left, right in zip(NAMES, self.units, other.units, strict=True):
            if None not in (left, right) and left != right:
                raise TypeError(
                    f"{name} was in {left or 'plain numbers'}, and now is in "
                    f"{right or 'plain numbers'}. Convert to one unit, or strip the units, as "
                    "with .value or .magnitude."
                )
        merged = MomentMetadata(
            weighted=self.weighted or other.weighted,
            kind=self.kind or other.kind,
            tick=math.gcd(self.tick, other.tick),  # Scaling by an integer keeps origins exact.
            calendar=calendar,
            zone=merge_zones(self.zone, other.zone),
            units=other.units if self.units[1] is None else self.units,
        )
        return self if merged == self else merged

    def get_x_factor(self, merged: MomentMetadata) -> tuple[float, float]:
        return divide_exactly(self.tick, merged.tick) if self.tick else UNIT_FACTOR

    def update_options(self, options: FitOptions) -> FitOptions:
        """Return `options` with the units and the time unit of these moments."""
        x, y, weights = (unit or "" for unit in self.units)
        options = options.for_ticks(self.kind or "M", self.tick or SECOND, self.calendar, self.zone)
        return options.replace(weighted=self.weighted, units=(x, y, weights))


class MomentState(NamedTuple):
    states: Array  # This has the shape of the fits, and a last axis of STATE_SIZE.
    metadata: MomentMetadata

    @staticmethod
    def from_points(states: Array, points: Inputs) -> MomentState:
        has_points = states[COUNT] > 0 if states.ndim == 1 else states[..., COUNT].any()
        return MomentState(
            states=states, metadata=MomentMetadata.from_points(points, has_points=bool(has_points))
        )


def sum_moments(inputs: Inputs, workers: int = 1, **partition: Any) -> Array:
    """Return the states, in the shape (*series, STATE_SIZE).

    `partition` may hold the kernel's `segments` or `groups`, which add a first axis.
    """
    options = make_options(result_type="states", workers=workers or None)
    x, y, weights = inputs
    states, _ = kernel.compute_arrays(x, y, weights, options, inputs.axes, **partition)
    return states.transpose(*range(1, states.ndim), 0)


def compute_state(inputs: Inputs, workers: int = 1) -> MomentState:
    return MomentState.from_points(sum_moments(inputs, workers), inputs)


def merge_metadata(
    parts: Sequence[MomentState],
) -> tuple[MomentMetadata, list[tuple[float, float]]]:
    """Return the merged metadata, and for each part the factor that converts its x to it."""
    metadata = parts[0].metadata
    for part in parts[1:]:
        metadata = metadata.merge_with(part.metadata)
    return metadata, [part.metadata.get_x_factor(metadata) for part in parts]


def merge(parts: Sequence[MomentState]) -> MomentState:
    """Merge parts of one shape, in order."""
    if len(parts) == 1:
        return parts[0]
    metadata, factors = merge_metadata(parts)
    shape = parts[0].states.shape
    output = kernel.Output(math.prod(shape[:-1]))
    kernel.merge_states([part.states for part in parts], output, factors)
    return MomentState(states=output.array.reshape(shape), metadata=metadata)


def finish_totals(totals: MomentState, options: FitOptions, layout: DataLayout) -> Any:
    """Report the failures, and return `options.result_type` for the states."""
    options, shape = totals.metadata.update_options(options), totals.states.shape[:-1]
    # In a batch, a series with no valid point gives no warning, except in `linregress`.
    is_batch = bool(shape) and options.result_type == "LineFit"
    min_count = options.window_min_count if options.exponential else int(is_batch)
    output = kernel.Output(math.prod(shape), options, min_count)
    failures = kernel.merge_states([totals.states], output)
    return make_result(output.array.reshape(len(output.array), *shape), failures, options, layout)
