"""Pint's quantities."""

from typing import Any

from ..types import Data
from ..units import Unit
from .base import Adapter, Quantity, create_column_error


class Pint(Adapter):
    def unwrap(self, values: Any, name: str) -> Data:
        if not hasattr(values, "magnitude"):
            raise create_column_error(values, name, "a Quantity")
        text = f"{values.units:D}"
        unit = Unit.create("" if text == "dimensionless" else text, values.units)
        return Quantity(magnitude=values.magnitude, unit=unit)


ADAPTER = Pint()
