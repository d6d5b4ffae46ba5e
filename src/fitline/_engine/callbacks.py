"""The callbacks of the compiled route, which read containers, check labels and format errors."""
# ruff: noqa: F401

import sys

from .._input.column import read_column, read_numbers
from .._input.dates import CalendarDuration, read_duration
from .._input.labels import drop_fitted_indexes
from .._input.points import read_x
from .._input.shapes import flatten_columns, make_broadcast_error, merge_labels, reject_square
from .._input.types import XKind
from .._kernel import kernel
from .._result.fields import get_kernel_fields
from .._result.linefit import LineFit
from .._result.linregress_result import LinregressResult
from .dispatch import fit_lazy_or_ragged
from .options import (
    EXPONENTIAL_FIELDS,
    get_max_threads,
    get_time_unit,
    restore_options,
    validate_fields,
    validate_point_order,
    validate_weight_unit,
)
from .order import make_tied_dates_error, sort_by_date
from .results import compute_deferred, derive_fields
from .warnings import report_failures


def register_callbacks() -> None:
    kernel.set_callbacks(sys.modules[__name__])
    kernel.set_result_types(LineFit, LinregressResult)
