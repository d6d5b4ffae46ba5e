"""The types of arguments."""

from collections.abc import Sequence
from datetime import date, timedelta
from enum import Enum
from typing import Any, Literal, Protocol, SupportsIndex

import numpy as np


class Offset(Protocol):
    """A pandas offset, such as pd.offsets.Hour(2)."""

    @property
    def freqstr(self) -> str: ...


class XKind(Enum):
    """What a call accepts as x."""

    NUMBERS = "numbers"
    TIMES = "dates or durations"
    ANY = "any of these"
    DURATIONS = "durations"  # This and the next are for a line through the origin.
    NOT_DATES = "numbers or durations"


type Data = Any  # an array, a sequence, or a container of another library
type Scalar = float | np.number[Any] | date | timedelta | np.datetime64 | np.timedelta64
type Vector = Sequence[Scalar | None] | np.ndarray[tuple[int], np.dtype[Any]]
type Axis = SupportsIndex | tuple[SupportsIndex, ...] | None
type Duration = str | timedelta | np.timedelta64 | Offset
type Alternative = Literal["two-sided", "less", "greater"]
type Closed = Literal["right", "left"]
type NanPolicy = Literal["propagate", "omit", "raise"]
type Errors = Literal["independent", "known", "ar1", "hac"]
