# The state of an accumulator. It has no lock, which a fork could inherit or a signal handler could
# deadlock on. Each method is atomic instead: it first does all that can fail or run Python code,
# and then changes the state without either.


@cython.final
cdef class StreamConfig:
    """What the compiled methods need to know of a stream's options and schema. It is immutable."""

    cdef Decay decay
    cdef FitSpec spec
    cdef FitOptions options  # This is None unless each key has one series.
    cdef ScalarReader x_reader  # This is None if no point may bypass the method in Python.
    cdef ScalarReader time_reader  # This is None if the rows have no times.
    cdef object new_key_type  # A new key of exactly this type leaves the schema as it is.
    cdef bint has_on, weighted, raises
    cdef double buffer_weights[BUFFERED_POINTS]

    def __cinit__(
        self, *, double halflife=0, FitOptions options=None, ScalarReader x_reader=None,
        ScalarReader time_reader=None, bint has_on=False, new_key_type=None,
    ):
        self.decay = Decay(halflife, time_reader is None)
        self.time_reader, self.has_on, self.new_key_type = time_reader, has_on, new_key_type
        if options is None:
            return
        if halflife:
            fill_buffer_weights(self.buffer_weights, halflife)
        field_mask = EWM_FIELDS if halflife else options.get_stored_fields()
        set_spec(&self.spec, options, field_mask)
        self.spec.min_count = options.window_min_count if halflife else 0
        self.options, self.x_reader = options, x_reader
        self.weighted, self.raises = options.weighted, options.nan_policy == "raise"


cdef enum:
    EWM_FIELDS = 1 << SLOPE | 1 << INTERCEPT | 1 << RVALUE | 1 << NOBS | MEAN_FIELDS


cdef tuple allocate_slots(Slots* slots, const Slots* template, Py_ssize_t capacity):
    """Allocate slots of the size of those in `template`, and return their two arrays.

    They are not initialized, because NumPy releases the GIL while it does that.
    """
    cdef cnp.npy_intp[3] shape = [capacity, template.width, MOMENTS_SIZE]
    states = cnp.PyArray_EMPTY(3, shape, cnp.NPY_DOUBLE, 0)
    shape[1] = template.header_size
    headers = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    slots[0] = template[0]
    slots.states, slots.headers = get_doubles(states), get_doubles(headers)
    return states, headers


cdef class StreamState(KeyMap):
    """A slot for each key, the schema that describes them, and the chunks not yet summed."""

    cdef readonly object schema
    cdef readonly tuple pending
    cdef StreamConfig config
    cdef Slots slots
    cdef PointBuffer buffer  # Every method flushes this before it uses the slots.
    cdef tuple arrays  # These own the memory of the slots.
    cdef list slot_entries  # the entry of each slot, and None up to the capacity

    def __cinit__(self):
        self.pending, self.config, self.slot_entries = (), StreamConfig(), []

    def __init__(self, schema):
        self.schema = schema

    def __len__(self):
        return self.slots.count

    @cython.final
    cdef inline void flush_buffer(self) noexcept:
        if self.buffer.count:
            flush_points(
                &self.buffer, &self.slots, &self.config.decay, self.config.buffer_weights,
                self.config.spec.x_factor,
            )

    @cython.final
    cdef int reserve_slots(self, const Slots* template, Py_ssize_t count) except -1:
        """Make the capacity at least `count`."""
        cdef Slots resized
        cdef Py_ssize_t capacity = len(self.slot_entries)
        if capacity and (
            template.width != self.slots.width or template.header_size != self.slots.header_size
        ):
            raise ValueError("The slots differ in size from those of the stream.")
        if count <= capacity:
            return 0
        count = max(count, capacity + capacity // 2)
        arrays = allocate_slots(&resized, template, count)
        self.slot_entries.extend([None] * (count - capacity))
        resized.count = self.slots.count
        if resized.count:
            copy_slots(&resized, 0, &self.slots, 0, resized.count)
        self.slots, self.arrays = resized, arrays
        return 0

    @cython.final
    cdef inline void assign_slot(self, KeyEntry entry) noexcept:
        """Give the entry an empty slot, which must have been reserved."""
        entry.index = self.slots.count
        self.slot_entries[entry.index] = entry
        self.slots.count += 1
        clear_slot(&self.slots, entry.index)

    def find_entries(self, keys, /, *, bint create):
        """Return the entry of each key. A new entry is invisible until it is committed."""
        with cython.critical_section(self):
            entries = [self.find_entry(key, create) for key in keys]
        return entries if create else [entry for entry in entries if entry is not None]

    def commit(
        self, expected_schema, schema, StreamConfig config, x_factor_pair, /, *,
        list entries=None, states=None, headers=None, source_factor_pair=(1.0, 0.0),
        tuple flushed=(), tuple buffered=(),
    ):
        """Apply an update and return True; or return False if the schema is not the expected one.

        The x of all slots is multiplied by the sum of `x_factor_pair`. Then the source slots in
        `states` and `headers` are merged into those of `entries`. `buffered` is appended to the
        pending chunks. `flushed` is removed from their start; if another call has already removed
        its first chunk, nothing changes. A `config` of None keeps the current one.
        """
        cdef double[2] x_factor = x_factor_pair
        cdef double[2] source_factor = source_factor_pair
        cdef Slots source
        cdef KeyEntry entry
        cdef cnp.ndarray indices
        cdef Py_ssize_t i, new_count = 0
        if entries:
            states, headers = to_double_array(states), to_double_array(headers)
            view_slots(&source, states, headers, (config or self.config).decay.halflife > 0)
            if len(entries) != source.count:
                raise ValueError("Each source slot needs one entry.")
            indices = np.empty(source.count, np.int64)
        with cython.critical_section(self):
            if entries:
                self.relink_entries(entries)
            if self.schema is not expected_schema:
                return False
            if flushed and not (self.pending and self.pending[0] is flushed[0]):
                return True
            pending = self.pending[len(flushed):] + buffered
            previous = self.config, self.pending  # These are released after the critical section.
            if entries:
                for entry in entries:
                    new_count += entry.index == UNASSIGNED
                self.reserve_slots(&source, self.slots.count + new_count)

            self.flush_buffer()
            self.schema, self.pending = schema, pending
            if config is not None:
                self.config = config
            if x_factor[0] != 1:
                scale_slots(&self.slots, x_factor)
            if entries:
                for i, entry in enumerate(entries):
                    if entry.index == UNASSIGNED:
                        self.assign_slot(entry)
                    get_indexes(indices)[i] = entry.index
                merge_slots(
                    &self.slots, &source, get_indexes(indices), source_factor, &self.config.decay,
                    offset_x=False,
                )
        del previous
        return True

    def remove_entries(self, list entries not None, /):
        """Remove entries of this stream. The last slot moves into each vacated one."""
        cdef KeyEntry entry, last
        cdef Py_ssize_t index
        with cython.critical_section(self):
            self.flush_buffer()
            for entry in entries:
                index = entry.index
                if index != UNLINKED:
                    self.unlink_entry(entry)
                if index < 0:
                    continue
                self.slots.count -= 1
                last = self.slot_entries[self.slots.count]
                self.slot_entries[self.slots.count] = None
                if last is not entry:
                    copy_slots(&self.slots, index, &self.slots, last.index, 1)
                    self.slot_entries[index], last.index = last, index

    def read_slots(self, list entries=None, /):
        """Return the schema, the pending chunks, and a copy of the keys, states and headers.

        The copy is of the slots of `entries`, or of all. With no slot, its arrays are None.
        """
        cdef Slots copy
        cdef KeyEntry entry
        cdef Py_ssize_t i
        states = headers = None
        with cython.critical_section(self):
            if entries is None:
                entries = self.slot_entries[:self.slots.count]
            else:
                entries = [entry for entry in entries if entry.index >= 0]
            if entries:
                states, headers = allocate_slots(&copy, &self.slots, len(entries))
            self.flush_buffer()
            for i, entry in enumerate(entries):
                copy_slots(&copy, i, &self.slots, entry.index, 1)
            return self.schema, self.pending, [entry.key for entry in entries], states, headers
