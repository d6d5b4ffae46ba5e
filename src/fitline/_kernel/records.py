"""The records that pass between Python and the kernel."""

from typing import Any, NamedTuple

import numpy as np

from .columns import Band as Band
from .columns import Column as Column
from .columns import DataLayout as DataLayout
from .columns import Labels as Labels
from .columns import Line as Line
from .columns import WindowBounds as WindowBounds

type Array = np.ndarray[Any, np.dtype[Any]]
type Floats = Any  # np.float64 for one fit, a float64 array for many
type Shape = tuple[int, ...]


class Segments(NamedTuple):
    """Segment i is the rows order[offsets[i]:offsets[i + 1]]."""

    offsets: Array
    order: Array | None = None  # This is None if the rows already lie in order.


class FailureCounts(NamedTuple):
    """How many fits have no answer, by cause, in the order of the kernel's statuses."""

    has_nan: int = 0
    too_short: int = 0
    short_after_omitting: int = 0
    infinite: int = 0
    vertical: int = 0
    too_short_for_errors: int = 0  # These have a line, but no errors.
    vertical_at: float = 0.0  # the x of one vertical fit
