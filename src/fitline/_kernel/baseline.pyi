from collections.abc import Iterable, Sequence
from typing import Any, Self

from .records import (
    Array,
    Band,
    Column,
    DataLayout,
    FailureCounts,
    Floats,
    Line,
    Segments,
    Shape,
    WindowBounds,
)
from .streams import *  # noqa: F403

ALTERNATIVES: tuple[str, ...]
FIELDS: tuple[str, ...]
ERROR_FIELDS: dict[str, tuple[str, ...]]
DF_OF_NORMAL: float
AR1_MIN_POINTS: int
UNORDERED_DATES: int
TIED_DATES: int
FIT_STRIDED: int
NO_FAILURES: FailureCounts
SHORT_WINDOW: int
STATE_SIZE: int

class Source:
    def __init__(
        self,
        x: Column,
        y: Column,
        weights: Column | None,
        series_axes: Sequence[int],
        point_axes: Sequence[int],
        segments: Segments | None = ...,
    ) -> None: ...

class FitOptions:
    through_origin: bool
    x_unit: Any
    alternative: str
    nan_policy: str
    min_count: int | None
    errors: str
    lags: int | None
    fields: tuple[str, ...]
    keepdims: bool
    workers: int
    window: Any
    halflife: Any
    center: bool
    closed: str
    include_ties: bool
    weighted: bool
    result_type: str
    partial: bool
    exponential: bool
    units: tuple[str, str, str]
    time_unit: Any
    point_weights: Array | None
    x_factor: tuple[float, float]
    computed_fields: tuple[str, ...]
    ordered: bool
    x_kind: Any
    has_row_windows: bool
    window_min_count: int
    def __init__(self, fields: Iterable[str], **options: object) -> None: ...
    def replace(self, **changes: object) -> FitOptions: ...
    def for_inputs(self, inputs: object) -> FitOptions: ...
    def for_x(self, x: Column | None) -> FitOptions: ...
    def for_ticks(self, kind: str, tick: int, calendar: str, zone: str = ...) -> FitOptions: ...

class Output:
    size: int
    array: Array
    def __init__(
        self, size: int, options: FitOptions | None = ..., min_count: float = ...
    ) -> None: ...

class Job: ...

def run(job: Job, workers: int) -> FailureCounts: ...

class SeriesJob(Job):
    interleaved: bool
    def __init__(self, source: Source, output: Output) -> None: ...

class PairsJob(Job):
    def __init__(self, source: Source, xs: Source, ys: Source, output: Output) -> None: ...

class SegmentsJob(Job):
    def __init__(self, source: Source, output: Output) -> None: ...

class GroupsJob(Job):
    def __init__(
        self, source: Source, output: Output, codes: Array, order: Array, workers: int
    ) -> None: ...

class RollingJob(Job):
    def __init__(self, source: Source, output: Output, bounds: WindowBounds) -> None: ...

class RollingSeriesJob(Job):
    interleaved: bool
    def __init__(self, source: Source, output: Output, bounds: WindowBounds) -> None: ...

class ExponentialJob(Job):
    def __init__(
        self, source: Source, output: Output, on: Array | None, halflife: float
    ) -> None: ...

class LinregressBase[F_co](tuple[F_co, F_co, F_co, F_co, F_co]):
    def __new__(cls, *values: Floats) -> Self: ...
    @property
    def slope(self) -> F_co:
        """The change in y for each unit of x."""
    @property
    def intercept(self) -> F_co:
        """The height of the line at x = 0."""
    @property
    def rvalue(self) -> F_co:
        """Pearson's correlation coefficient."""
    @property
    def pvalue(self) -> F_co:
        """The p-value of the test that the slope is zero."""
    @property
    def stderr(self) -> F_co:
        """The standard error of the slope."""
    @property
    def intercept_stderr(self) -> F_co:
        """The standard error of the intercept."""

class FitStorage:
    _options: Any
    _layout: DataLayout
    _probes: list[Array] | None
    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of each field, which is () for one fit."""
    @classmethod
    def _from_dict(cls, values: dict[str, Floats], options: object, layout: DataLayout) -> Self: ...
    @classmethod
    def _from_block(cls, block: Array, options: FitOptions, layout: DataLayout) -> Self: ...
    def _get_stored_fields(self) -> dict[str, Floats]: ...
    def _with_layout(self, layout: DataLayout) -> Self: ...
    def _select_fits(self, index: object) -> Self: ...

class FieldDescriptor:
    name: str
    def __init__(self, name: str) -> None: ...

def evaluate(
    x: Column,
    y: Column | None,
    weights: Column | None,
    line: Line,
    band: Band | None = ...,
    workers: int = ...,
) -> Any: ...
def compute_p_values(
    signed_t2_per_df: Floats, df: Floats, alternative: str, logarithm: bool = ...
) -> Floats: ...
def compute_t_quantiles(level: float, df: Floats) -> Floats: ...
def convert_builtin_numbers(values: Iterable[object]) -> Array | None: ...
def make_options(**keywords: object) -> FitOptions: ...
def restore_options(state: bytes, objects: tuple[Any, ...]) -> FitOptions: ...
def validate_alternative(value: object) -> int: ...
def validate_integer(value: object, name: str, expected: str = ...) -> int: ...
def normalize_axes(axis: object, ndim: int) -> Shape: ...
def set_callbacks(module: object) -> None: ...
def set_result_types(line_fit: type, linregress_result: type) -> None: ...
def fit_arrays(
    x: object,
    y: object,
    weights: object,
    options: FitOptions,
    axis: object,
    layout: DataLayout | None = ...,
    *,
    segments: Segments | None = ...,
    groups: object = ...,
    windows: object = ...,
) -> Any: ...
def compute_arrays(
    x: object,
    y: object,
    weights: object,
    options: FitOptions,
    axis: object,
    *,
    segments: Segments | None = ...,
    groups: object = ...,
    windows: object = ...,
) -> tuple[Array, FailureCounts]: ...
def predict_plain(fit: FitStorage, x: object, /) -> Floats | None: ...
