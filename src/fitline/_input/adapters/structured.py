"""NumPy structured arrays, as tables for `fit_table`."""

from typing import Any

import numpy as np

from ..._kernel.records import Array
from ..types import Data
from .base import Adapter


class Structured(Adapter):
    def get_names(self, values: Any) -> list[Any] | None:
        return list(values.dtype.names) if values.dtype.names and values.ndim == 1 else None

    def take(self, table: Any, names: list[Any], rows: Array, added: dict[str, Data]) -> Data:
        columns = {name: table[name][rows] for name in names} | added
        dtype = [(name, column.dtype) for name, column in columns.items()]
        is_masked = any(map(np.ma.is_masked, columns.values()))
        result = (np.ma.zeros if is_masked else np.zeros)(len(rows), dtype)
        for name, column in columns.items():
            result[name] = column
        return result


ADAPTER = Structured()
