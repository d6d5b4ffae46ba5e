"""The units of quantities. Conversion factors come from their own library."""

import math
from typing import Any

from .._kernel.columns import DIMENSIONLESS


class Unit(str):
    """The name of a unit, which is all that is compared and stored."""

    original: Any

    @staticmethod
    def create(name: str, original: Any) -> Unit:
        unit = Unit(name or DIMENSIONLESS)
        unit.original = original
        return unit

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def is_inverse_square(weights: Any, y: Any) -> bool:
    """Return whether the unit of the weights is one over the square of a difference of y.

    For temperatures and magnitudes, a difference has another unit than y itself.
    """
    try:
        difference = 1 * y.original - 1 * y.original
        difference_unit = difference.units if hasattr(difference, "units") else difference.unit
        return math.isclose(float(1.0 * (difference_unit**2 * weights.original)), 1, rel_tol=1e-12)
    except AttributeError, TypeError, ValueError:
        return False
