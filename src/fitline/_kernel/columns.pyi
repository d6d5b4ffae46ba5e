from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

type _Array = np.ndarray[Any, np.dtype[Any]]

DIMENSIONLESS: str

class Record:
    def _asdict(self) -> dict[str, Any]: ...
    def _replace(self, **changes: Any) -> Self: ...

@dataclass(frozen=True)
class Labels(Record):
    names: tuple[Any, ...]
    indexes: tuple[Any, ...]
    def select_axes(self, axes: Sequence[int | None]) -> Labels: ...

@dataclass(frozen=True)
class Column(Record):
    values: _Array
    mask: _Array | None = None
    drop_masked: bool = False
    offsets: _Array | None = None
    labels: Labels | None = None
    unit: str = ""
    calendar: str = ""
    local_times: Callable[[], _Array] | None = None
    grouped: bool = False
    zone: str = ""
    time_zone: Any = None
    @property
    def is_lazy(self) -> bool: ...
    @property
    def kind(self) -> str: ...
    def with_labels(self, labels: Labels | None) -> Column: ...
    def map(self, function: Callable[[_Array], _Array]) -> Column: ...
    def reshape(self, shape: tuple[int, ...]) -> Column: ...

@dataclass(frozen=True)
class DataLayout(Record):
    axes: tuple[int, ...] = (0,)
    keepdims: bool = False
    lengths: tuple[int, ...] | None = None
    windows: bool = False
    labels: Labels | None = None
    mixed: bool = False
    counted: bool = True
    def get_batch_labels(self) -> Labels | None: ...

@dataclass(frozen=True)
class WindowBounds(Record):
    before: int
    after: int = 0
    starts: _Array | None = None
    stops: _Array | None = None

@dataclass(frozen=True)
class Line(Record):
    x: Any = 0.0
    x_low: Any = 0.0
    y: Any = 0.0
    y_low: Any = 0.0
    slope: Any = 0.0
    factor: Any = 1.0
    factor_low: Any = 0.0
    def __iter__(self) -> Iterator[Any]: ...

@dataclass(frozen=True)
class Band(Record):
    min_half_width: Any
    slope: Any
    noise: Any = 0.0
    shift: Any = 0.0
    def __iter__(self) -> Iterator[Any]: ...
