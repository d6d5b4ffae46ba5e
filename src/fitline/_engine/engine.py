"""The operations that depend on whether the input is in memory."""

from collections.abc import Callable, Sequence
from typing import Any

from .._input.ragged import flatten_ragged_inputs, mark_empty_rows
from .._input.shapes import Inputs, broadcast_inputs
from .._input.types import Axis, XKind
from .._kernel import kernel
from .._kernel.records import DataLayout
from .groups import fit_groups
from .options import FitOptions
from .results import FieldValues
from .totals import MomentState, compute_state


def compute_series_fields(options: FitOptions, inputs: Inputs) -> FieldValues:
    options = options.for_x(inputs.x)
    fits = kernel.fit_arrays(inputs.x, inputs.y, inputs.weights, options, inputs.axes, DataLayout())
    return fits._get_stored_fields()  # type: ignore[no-any-return]


class Engine:
    """The engine for input in memory. That of a lazy library overrides every method."""

    fit_groups = staticmethod(fit_groups)

    def fit_series(self, points: Inputs, options: FitOptions, axis: Axis) -> Any:
        """Fit each series. Series in memory may differ in length."""
        as_scipy, segments = options.result_type == "LinregressResult", None
        options = options.for_inputs(points)
        points = points if as_scipy else mark_empty_rows(points, axis)
        if points.is_ragged:
            inputs, segments, layout = flatten_ragged_inputs(points, axis)
            layout = layout._replace(keepdims=options.keepdims)
        else:
            inputs = broadcast_inputs(points, axis, as_scipy=as_scipy)
            layout = inputs.make_layout(options.keepdims)
        return kernel.fit_arrays(
            inputs.x, inputs.y, inputs.weights, options, inputs.axes, layout, segments=segments
        )

    def sum_series(
        self, points: Inputs, options: FitOptions, axis: Axis
    ) -> tuple[MomentState, DataLayout]:
        inputs = broadcast_inputs(points, axis)
        return compute_state(inputs), inputs.make_layout(keepdims=False)

    def resolve_time_unit(self, inputs: Inputs, options: FitOptions) -> FitOptions:
        """Return `options` with the time unit of x."""
        return options.for_x(inputs.x)

    def compute_requested_fields(
        self, inputs: Inputs, options: FitOptions
    ) -> tuple[FieldValues, FitOptions]:
        """Return `options.fields`, lazy if the input is, and the options with the time unit."""
        return compute_series_fields(options, inputs), self.resolve_time_unit(inputs, options)

    def map_series(
        self,
        function: Callable[[Inputs], FieldValues],
        inputs: Inputs,
        names: Sequence[str],
        x_kind: XKind,
    ) -> FieldValues:
        """Apply a function that needs whole series, and returns a result for each point."""
        return function(inputs)
