"""MArray, the masked array of the array API standard. Its data and mask are of any backend."""

from typing import Any

from ..._kernel.records import Column
from ..types import Data
from .base import Adapter
from .numpy import convert_to_array


class MArray(Adapter):
    def unwrap(self, values: Any, name: str) -> Data:
        data, mask = convert_to_array(values.data, name), convert_to_array(values.mask, name)
        return Column(data, mask=mask, drop_masked=True)


ADAPTER = MArray()
