"""From a block of the kernel's fields to a result."""

from typing import Any

import numpy as np

from .._input.shapes import broadcast_inputs, to_inputs
from .._kernel import kernel
from .._kernel.records import Array, Column, DataLayout, FailureCounts, Floats, Segments
from .._result.fields import FIELD_TABLE
from .._result.linefit import LineFit
from .._result.linregress_result import LinregressResult
from .._result.predictions import evaluate, make_line
from .options import FitOptions
from .warnings import report_failures

FieldValues = dict[str, Floats]

# Deferred fields are computed in two passes at most: these common ones, and all the others.
_COMMON_FIELDS = frozenset(
    {"intercept", "rvalue", "rsquared", "stderr", "intercept_stderr", "nobs", "signed_t2_per_df"}
)


def derive_fields(
    block: Array,
    options: FitOptions,
    layout: DataLayout,
    x: Column | Array | None = None,
    segments: Segments | None = None,
) -> LineFit[Any]:
    """Return fits with only `options.fields`, from a block with the kernel's fields."""
    sources: LineFit[Any] = LineFit._from_block(block, options.replace(partial=False), layout)
    values = {}
    for name in options.fields:
        if name != "fitted":
            values[name] = getattr(sources, FIELD_TABLE[name].attribute)
            continue
        (axis,) = layout.axes
        column = broadcast_inputs(to_inputs(x, block[0], None), axis, check_labels=False).x
        if column.grouped and segments is not None and segments.order is not None:
            column = _restore_row_order(column, segments.order, axis)
        values[name] = evaluate(column, make_line(sources, column))
    return LineFit._from_dict(values, options, layout)


def _restore_row_order(column: Column, order: Array, axis: int) -> Column:
    """Undo the gathering of the rows in `order`."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return Column(column.values, column.mask).map(lambda values: values.take(inverse, axis))


def compute_deferred(
    name: str,
    options: FitOptions,
    x: Column | Array | None,
    y: Column | Array,
    weights: Column | Array | None,
    axis: int,
    layout: DataLayout,
    segments: Segments | None,
    windows: Any,
) -> FieldValues:
    """Compute the deferred field `name`, and the others of its pass."""
    is_common = name in _COMMON_FIELDS
    names = [n for n in options.fields if n != "slope" and (n in _COMMON_FIELDS) == is_common]
    options = options.replace(fields=names)
    block, _ = kernel.compute_arrays(
        x, y, weights, options, axis, segments=segments, windows=windows
    )
    return derive_fields(block, options, layout, x, segments)._get_stored_fields()


def make_result(
    block: Array, failures: FailureCounts, options: FitOptions, layout: DataLayout
) -> Any:
    """Report the failures, and return `options.result_type` for a block of the kernel's fields."""
    report_failures(failures, options, block[0].size)
    if options.result_type == "LinregressResult":
        return LinregressResult._make(block)
    if options.partial:
        return derive_fields(block, options, layout)
    return LineFit._from_block(block, options, layout)
