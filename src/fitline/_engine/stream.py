"""The state behind both accumulators. An Accumulator is a stream with no columns of keys.

An update first sums its chunk, without touching the state, and then commits the sums in one atomic
step. If another call has changed the schema in between, only the merge of the schemas is repeated.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._input.dates import CalendarDuration, is_blank
from .._input.key_schema import read_key_columns, to_hashables
from .._input.keys import group_arrays, merge_key_labels
from .._input.points import read_inputs
from .._input.shapes import Inputs
from .._input.types import Data
from .._kernel import kernel
from .._kernel.records import Array
from .buffering import (
    BUFFER_BYTES_PER_STATE,
    concatenate_chunks,
    copy_chunk,
    move_rows_first,
    sum_chunks,
)
from .decay import read_times, sum_decayed
from .keyed import GroupMoments, as_single_group, create_slots, sum_by_key
from .options import FitOptions, make_options
from .stream_schema import NO_LAYOUT, ROW_CLOCK, ChunkLayout, Clock, StreamSchema
from .totals import MISSING, MomentMetadata, MomentState, compute_state
from .warnings import make_missing_value_error

_MAX_PENDING_CHUNKS = 128
_MAX_PENDING_ROWS = 1 << 20
_MIN_RETAINING_ROWS = 1 << 16


class PendingChunk(NamedTuple):
    """A copy of a chunk with few rows for each slot. Such chunks are summed together."""

    inputs: Inputs  # Its rows run along the first axis.
    keys: tuple[Array, ...]
    times: Array | None  # as `read_times` returns them
    signature: list[Any]  # Chunks with equal signatures can be concatenated without an error.


def check_stream_options(*, halflife: Any, **options: Any) -> FitOptions:
    """Check the options of an accumulator, whose half-life is optional."""
    if halflife is not None:
        options["halflife"] = halflife
    return make_options(**options)


class Stream(kernel.StreamState):
    __slots__ = ("options",)
    schema: StreamSchema

    def __init__(self, options: FitOptions) -> None:
        super().__init__(StreamSchema())
        self.options = options

    def read_chunk(self, x: Data, y: Data, weights: Data, on: Data) -> Inputs:
        if x is None:
            raise TypeError("x cannot be None: chunks may come in any order. Pass the positions.")
        if on is not None and self.options.halflife is None:
            raise TypeError("on gives the ages of rows, which count only with a halflife. Set one.")
        if y is None and not hasattr(x, "__len__"):
            y = np.nan
        return read_inputs(x, y, weights, self.options.x_kind)

    def add_chunk(
        self, inputs: Inputs, by: Sequence[Data], on: Data, key_names: list[Any] | None = None
    ) -> None:
        """Add a chunk in memory. `by` has its columns of keys, if the stream has any."""
        options, shape = self.options, inputs.get_result_shape(keepdims=False)
        layout = ChunkLayout.from_layout(inputs.make_layout(keepdims=False)) if shape else NO_LAYOUT
        if not (by or options.halflife or shape):
            self.add_totals(compute_state(inputs), layout)
            return
        keys, key_schemas = read_key_columns(by, key_names)
        clock, times = None, None
        if by:
            inputs = inputs.check_rows(len(keys[0]), merge_key_labels(by), "by")
        if options.halflife is not None:
            clock, times = read_times(
                inputs if inputs.axes else move_rows_first(inputs), on, options
            )
        schema = StreamSchema(shape, MomentMetadata(), layout, key_schemas, clock)
        if chunk := self._create_pending_chunk(inputs, keys, times):
            metadata = MomentMetadata.from_points(inputs, has_points=True)
            self.add(schema._replace(metadata=metadata), buffered=(chunk,))
        elif not (by or clock):
            self.add_totals(compute_state(inputs), layout)
        elif (rows := move_rows_first(inputs)).shape[0]:
            if clock:  # Ages in rows, and ties in time, depend on the order of the chunks.
                self.flush_pending()
            moments = self._sum_groups(rows, keys, times, clock)
            self.add(schema._replace(metadata=moments.totals.metadata), moments)
        else:
            self.add(schema._replace(clock=None))

    def _sum_groups(
        self, rows: Inputs, keys: Sequence[Array], times: Array | None, clock: Clock | None
    ) -> GroupMoments:
        if rows.shape[0] > _MIN_RETAINING_ROWS:
            _retain_freed_pages()
        groups, halflife = group_arrays(keys, rows.shape[0]), self.options.halflife
        if clock is None or halflife is None:
            return sum_by_key(rows, (), groups, groups.keys, workers=1)
        return sum_decayed(rows, groups, times, clock.convert_halflife(halflife), self.options)

    def add_totals(self, totals: MomentState, layout: ChunkLayout) -> None:
        shape = totals.states.shape[:-1]
        schema = StreamSchema(shape, totals.metadata, layout if shape else NO_LAYOUT)
        self.add(schema, as_single_group(totals, 0))  # Only ages and x=None need the row count.

    def add(
        self,
        schema: StreamSchema,
        moments: GroupMoments | None = None,
        *,
        flushed: tuple[PendingChunk, ...] = (),
        buffered: tuple[PendingChunk, ...] = (),
        is_merge: bool = False,
    ) -> None:
        """Commit moments or pending chunks that have this schema; or raise and change nothing."""
        options, source = self.options, dict[str, Any]()
        if moments and options.nan_policy == "raise" and moments.totals.states[..., MISSING].any():
            raise make_missing_value_error()
        while True:
            current = self.schema
            if is_merge and current.clock == schema.clock == ROW_CLOCK:
                raise ValueError(
                    "Ages in rows cannot merge, since the rows of two streams have no common "
                    "order. Give the time of each row as on=."
                )
            merged = current.merge_with(schema)
            if moments and len(moments.headers):
                source = source or {
                    "entries": self.find_entries(_to_map_keys(moments.keys), create=True),
                    "states": moments.totals.states,
                    "headers": moments.headers,
                }
                source["source_factor_pair"] = moments.totals.metadata.get_x_factor(merged.metadata)
            config = None if merged is current else _create_config(merged, options)
            factor = current.metadata.get_x_factor(merged.metadata)
            if self.commit(
                current, merged, config, factor, flushed=flushed, buffered=buffered, **source
            ):
                return

    def _create_pending_chunk(
        self, inputs: Inputs, keys: tuple[Array, ...], times: Array | None
    ) -> PendingChunk | None:
        """Return a copy of the chunk if it is to be buffered, and flush if the buffer is full.

        Rows are buffered until their y take BUFFER_BYTES_PER_STATE for each state, which amortizes
        the merge. Single points bypass the buffer, and need their key in the map and earlier rows
        in the slot. So neither a point nor a single series with a half-life is buffered.
        """
        if len(inputs.axes) > 1 or 0 in inputs.shape:
            return None
        is_point, has_series = math.prod(inputs.shape) == 1, inputs.get_result_shape(keepdims=False)
        if not has_series and (is_point or self.options.halflife is not None):
            return None
        rows_per_slot = BUFFER_BYTES_PER_STATE // max(inputs.y.values.itemsize, 4)
        capacity = min(rows_per_slot * max(len(self), 1), _MAX_PENDING_ROWS)
        rows = move_rows_first(inputs)
        if 4 * rows.shape[0] > capacity or not _is_valid(inputs, self.options):
            return None
        signature = [column.dtype for column in keys] + [
            c and (c.values.dtype, c.values.shape[1:], c.mask is not None, c.drop_masked)
            for c in rows
        ]
        pending = self.pending
        row_count = sum([chunk.inputs.shape[0] for chunk in pending])
        if row_count >= capacity or len(pending) >= _MAX_PENDING_CHUNKS:
            self.flush_pending()
        return PendingChunk(copy_chunk(rows), keys, times, signature)

    def flush_pending(self) -> None:
        """Sum the chunks that are pending at this call. Other threads may be doing the same."""
        last = self.pending[-1:]
        while last and any(chunk is last[0] for chunk in self.pending):
            for _, run in itertools.groupby(self.pending, lambda chunk: chunk.signature):
                chunks = tuple(run)
                chunk_inputs = [chunk.inputs for chunk in chunks]
                if chunks[0].keys or self.schema.clock:
                    columns = zip(*(chunk.keys for chunk in chunks), strict=True)
                    times = [chunk.times for chunk in chunks if chunk.times is not None]
                    moments = self._sum_groups(
                        concatenate_chunks(chunk_inputs),
                        [np.concatenate(column) for column in columns],
                        np.concatenate(times) if times else None,
                        self.schema.clock,
                    )
                else:
                    moments = as_single_group(sum_chunks(chunk_inputs), 0)
                self.add(StreamSchema(), moments, flushed=chunks)

    def read_moments(
        self, keys: Sequence[Array] | None = None
    ) -> tuple[StreamSchema, GroupMoments]:
        """Return a copy of the slots of these keys, or of all, with lists as the key columns."""
        self.flush_pending()
        entries = None if keys is None else self.find_entries(_to_map_keys(keys), create=False)
        schema, pending, map_keys, states, headers = self.read_slots(entries)
        shape, decays = schema.shape or (), self.options.halflife is not None
        if not map_keys:
            states, headers = create_slots(0, shape, decays=decays)
        columns: tuple[list[Any], ...] = (map_keys,)
        if len(schema.keys) != 1:
            columns = tuple([key[index] for key in map_keys] for index in range(len(schema.keys)))
        states = states.reshape(len(states), *shape, kernel.STATE_SIZE)
        moments = GroupMoments(columns, MomentState(states, schema.metadata), headers)
        if not pending:
            return schema, moments
        private = Stream(self.options)  # Another call has buffered a chunk since the flush.
        private.add(schema, moments, buffered=pending)
        return private.read_moments(keys)

    def read_sorted(self) -> tuple[StreamSchema, GroupMoments]:
        """Return a copy of all slots, with their keys as `fit_groups` returns them."""
        schema, moments = self.read_moments()
        if not schema.keys:
            return schema, moments
        columns = []
        for column, keys in zip(schema.keys, moments.keys, strict=True):
            columns += [column.rank_categories(keys)] if column.categories else []
            columns += [column.to_array(keys)]
        groups = group_arrays(columns, len(moments.headers))
        key_indices = np.cumsum([1 + bool(column.categories) for column in schema.keys]) - 1
        totals = moments.totals._replace(states=moments.totals.states[groups.rows])
        keys = tuple(groups.keys[index] for index in key_indices)
        return schema, GroupMoments(keys, totals, moments.headers[groups.rows])

    def merge_stream(self, other: Stream) -> None:
        schema, moments = other.read_moments()

        def get_option(options: FitOptions, name: str) -> Any:
            value = getattr(options, name)
            return (
                (CalendarDuration, value.get_mean_length(schema.metadata.calendar))
                if isinstance(value, CalendarDuration)
                else value
            )

        names = "halflife", "through_origin", "x_unit", "alternative", "nan_policy"
        different = [
            name
            for name in names
            if get_option(self.options, name) != get_option(other.options, name)
        ]
        if different:
            raise ValueError(
                f"Accumulators of different models cannot merge: they differ in "
                f"{' and '.join(different)}. Create both with the same options."
            )
        self.add(schema, moments, is_merge=True)

    def drop_keys(self, by: Sequence[Data], key_names: list[Any] | None) -> None:
        keys, key_schemas = read_key_columns(by, key_names)
        if len(keys) == 1:  # The name of a single column is not needed to identify it.
            key_schemas = (key_schemas[0]._replace(name=None),)
        schema = self.schema
        schema.merge_with(schema._replace(keys=key_schemas))  # This rejects keys of another kind.
        self.flush_pending()
        self.remove_entries(self.find_entries(_to_map_keys(keys), create=False))


def _retain_freed_pages() -> None:
    """Allocate one large block and free it untouched, as any temporary array of its size would.

    glibc returns free memory to the system once that is twice the largest block freed so far. The
    temporaries of a large sum exceed that, and faulting them in again doubles a stream's time.
    """
    np.empty(1 << 24, np.uint8)


def _to_map_keys(columns: Sequence[Array | list[Any]]) -> list[Any]:
    """Return a hashable for each row: the key itself for one column, and otherwise a tuple."""
    if not columns:
        return [()]
    lists = [keys if isinstance(keys, list) else to_hashables(keys) for keys in columns]
    return lists[0] if len(lists) == 1 else list(zip(*lists, strict=True))


def _is_valid(inputs: Inputs, options: FitOptions) -> bool:
    """Return whether a chunk's x has a known kind, and summing it later cannot raise or warn."""
    weights = inputs.weights
    if weights and not ((weights.values >= 0) & (weights.values < math.inf)).all():
        return False
    if options.nan_policy == "raise" and any(
        column and (column.mask is not None or np.isnan(column.values).any()) for column in inputs
    ):
        return False
    if options.halflife is not None and any(np.isinf(c.values).any() for c in (inputs.x, inputs.y)):
        return False
    return not is_blank(inputs.x)


def _create_config(schema: StreamSchema, options: FitOptions) -> kernel.StreamConfig:
    """Return the decay parameters, and the readers of the scalars that the kernel handles."""
    metadata, clock, halflife, time_reader = schema.metadata, schema.clock, 0.0, None
    time_kind, _, time_argument = (clock or ROW_CLOCK).name.rpartition(" in ")
    if clock and options.halflife is not None:
        halflife = clock.convert_halflife(options.halflife)
        if clock != ROW_CLOCK:
            kind = {"dates": "M", "durations": "m"}.get(time_kind, "")
            time_reader = kernel.ScalarReader(kind, 1, clock.zone)
    if schema.shape != () or (options.halflife is not None and not clock):
        return kernel.StreamConfig(halflife=halflife, time_reader=time_reader)
    is_plain = metadata.units == ("", "", "") and time_kind in ("", "dates", "durations", "numbers")
    is_plain &= not (metadata.calendar or (clock and clock.calendar))
    is_plain &= all(column.zone != "zoned" for column in schema.keys)  # Naive keys would match.
    return kernel.StreamConfig(
        halflife=halflife,
        options=metadata.update_options(options),
        x_reader=kernel.ScalarReader(metadata.kind, metadata.tick, metadata.zone)
        if is_plain
        else None,
        time_reader=time_reader,
        has_on=time_argument == "on",
        new_key_type=schema.keys[0].get_scalar_type() if len(schema.keys) == 1 else None,
    )
