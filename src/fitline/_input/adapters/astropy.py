"""astropy's tables. Its quantities and masks are those of any subclass of NumPy's array."""

from typing import Any

from ..._kernel.records import Labels
from ..types import Data
from .base import Table, create_column_labels
from .numpy import NumPy


class Astropy(NumPy):
    def unwrap(self, values: Any, name: str) -> Data:
        columns = self.get_columns(values)
        if columns is not None:
            return Table(columns=columns, row_count=len(values))
        if hasattr(values, "jd1"):
            raise TypeError(
                f"{name} is an astropy {type(values).__name__}; pass its .datetime64 or .mjd."
            )
        return super().unwrap(values, name)

    def get_labels(self, values: Any) -> Labels | None:
        return create_column_labels(self.get_names(values))

    def get_names(self, values: Any) -> list[Any] | None:
        return list(values.colnames) if hasattr(values, "itercols") else None


ADAPTER = Astropy()
