"""The part of each variant's interface that streams/ defines."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .baseline import Output
from .records import Array, FailureCounts

type _Factor = tuple[float, float]

class ScalarReader:
    def __init__(self, kind: str, tick: int, zone: str) -> None: ...

class StreamConfig:
    def __init__(
        self,
        *,
        halflife: float = ...,
        options: object = ...,
        x_reader: ScalarReader | None = ...,
        time_reader: ScalarReader | None = ...,
        has_on: bool = ...,
        new_key_type: type | None = ...,
    ) -> None: ...

class KeyEntry: ...

class StreamState:
    schema: Any
    pending: tuple[Any, ...]
    def __init__(self, schema: object) -> None: ...
    def __len__(self) -> int: ...
    def find_entries(self, keys: Iterable[object], /, *, create: bool) -> list[KeyEntry]: ...
    def commit(
        self,
        expected_schema: object,
        schema: object,
        config: StreamConfig | None,
        x_factor_pair: _Factor,
        /,
        *,
        entries: list[KeyEntry] | None = ...,
        states: Array | None = ...,
        headers: Array | None = ...,
        source_factor_pair: _Factor = ...,
        flushed: tuple[Any, ...] = ...,
        buffered: tuple[Any, ...] = ...,
    ) -> bool: ...
    def remove_entries(self, entries: list[KeyEntry], /) -> None: ...
    def read_slots(
        self, entries: list[KeyEntry] | None = ..., /
    ) -> tuple[Any, tuple[Any, ...], list[Any], Array, Array]: ...

def merge_states(
    layers: Iterable[Array], output: Output, factors: Sequence[_Factor] | None = ...
) -> FailureCounts: ...
def merge_groups(
    states: Array,
    headers: Array,
    source_states: Array,
    source_headers: Array,
    indices: Array,
    x_factor_pair: _Factor,
    offset_x: bool,
    /,
) -> None: ...
def sum_decayed_rows(
    states: Array,
    headers: Array,
    indices: Array,
    planes: Sequence[Array],
    time_array: Array | None,
    halflife: float,
    x_factor_pair: _Factor,
    /,
) -> None: ...
def create_update_entry[F: Callable[..., Any]](general: F) -> F: ...
def create_group_update_entry[F: Callable[..., Any]](general: F) -> F: ...
def create_fit_entry[F: Callable[..., Any]](general: F, result_type: type) -> F: ...
def create_fit_group_entry[F: Callable[..., Any]](general: F, result_type: type) -> F: ...
