"""The adapter for Dask's containers. They stay lazy, and each block is read once it is computed."""

import math
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np

from .._input.adapters import get_adapter
from .._input.adapters.base import Adapter, Quantity
from .._input.column import read_column
from .._input.types import Data
from .._kernel.records import Column
from . import partitions
from .blocks import check_array_pairing
from .engine import DaskEngine
from .internals import get_meta, is_frame, to_classic_array


def _resolve_chunks(array: Any) -> Any:
    """Compute unknown chunk sizes, and drop empty chunks, which Dask cannot reshape."""
    array = array.copy().compute_chunk_sizes() if math.isnan(array.size) else array
    if not array.size:
        return np.empty(array.shape, array.dtype)
    for axis, sizes in enumerate(array.chunks):
        if 0 in sizes:
            array = array.blocks[(slice(None),) * axis + (np.flatnonzero(sizes).tolist(),)]
    return array


class Dask(Adapter):
    def is_lazy(self, values: Any) -> bool:
        return True

    def compute(
        self, columns: Sequence[Column | None], names: Sequence[str], *, by_position: bool
    ) -> list[Column | None]:
        """Compute the lazy ones of `columns`. Those beyond `names` are keys, and are not read."""
        lazy_arrays = {
            index: column.values
            for index, column in enumerate(columns)
            if column and column.is_lazy and not is_frame(column)
        }
        other_columns = (c for index, c in enumerate(columns) if c and index not in lazy_arrays)
        check_array_pairing(
            lazy_arrays.values(),
            by_position=by_position or any(c.values.ndim for c in other_columns),
        )
        (computed,) = dask.compute(lazy_arrays)
        results = partitions.collect(columns, in_order=by_position)
        for index, column in enumerate(columns):
            if column and column.is_lazy:
                values = computed.get(index, results[index])
                result = read_column(values, names[index]) if index < len(names) else Column(values)
                results[index] = result._replace(
                    labels=column.labels or result.labels, unit=column.unit or result.unit
                )
        return results

    def get_engine(self) -> Any:
        return DaskEngine()

    def unwrap(self, values: Any, name: str) -> Data:
        if is_frame(values) and values.ndim:
            return Column(values)
        if not hasattr(type(values), "chunks"):
            raise TypeError(
                f"{name} is a Dask {type(values).__name__}; pass a Dask array or Series."
            )
        column, block = Column(_resolve_chunks(to_classic_array(values))), get_meta(values)
        if type(block) is not np.ndarray:
            block = get_adapter(type(block)).unwrap(block, name)
        return Quantity(magnitude=column, unit=block.unit) if type(block) is Quantity else column

    def get_names(self, values: Any) -> list[Any] | None:
        return list(values.columns) if is_frame(values) and values.ndim == 2 else None

    def resolve_key(self, table: Any, key: Any) -> list[tuple[Any, Any]]:
        return [(key.name, key)] if is_frame(key) and key.ndim == 1 else []

    def select(self, table: Any, selectors: list[Any]) -> list[Data]:
        return [selector if is_frame(selector) else table[selector] for selector in selectors]


ADAPTER = Dask()
