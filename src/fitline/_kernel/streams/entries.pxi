# The compiled methods of the accumulators, for one point or one key. A Python frame before them
# would double their cost. They accept only input that leaves the schema as it is and needs no
# warning or error, and pass all else to the method in Python.

cdef object NO_KEY = object()  # This selects the only slot of an Accumulator.


cdef inline Py_ssize_t find_slot(
    StreamState stream, StreamConfig config, key, bint create
) except -2:
    """Return the index of the slot of `key`, or -1 if there is none or `config` is outdated."""
    cdef KeyEntry entry
    if key is NO_KEY:
        return 0 if stream.slots.count and stream.config is config else -1
    create = create and type(key) is config.new_key_type and stream.slots.count > 0
    if create and type(key) is int:
        create = key.bit_length() < 64
    try:
        entry = stream.find_entry(key, create)
    except (TypeError, ValueError):  # The key is not hashable, or not comparable.
        return -1
    if entry is None or stream.config is not config:
        return -1
    if entry.index == UNASSIGNED and create:
        stream.reserve_slots(&stream.slots, stream.slots.count + 1)
        stream.assign_slot(entry)
    return entry.index


cdef int add_scalar_point(StreamState stream, x, y, key, weight, on) except -1:
    """Add one point, and return whether it was accepted."""
    cdef double point[PLANES]
    cdef PointBuffer* buffer = &stream.buffer
    cdef double time[2]
    cdef double weight_low
    cdef Py_ssize_t index
    cdef StreamConfig config
    with cython.critical_section(stream):
        config = stream.config
    point[W], point[Y], point[Y_LOW] = 1, NAN, 0
    if (
        config.x_reader is None or config.has_on != (on is not None)
        or not config.x_reader.read(x, point + X, point + X_LOW)
        or not (y is None or read_number(y, point + Y, point + Y_LOW))
    ):
        return False
    if weight is not None and not (
        config.weighted and read_number(weight, point + W, &weight_low)
        and 0 <= point[W] < INFINITY
    ):
        return False
    if config.time_reader is not None and not (
        config.time_reader.read(x if on is None else on, time, time + 1)
        and fabs(time[0]) < INFINITY
    ):
        return False
    if fabs(point[X]) == INFINITY or fabs(point[Y]) == INFINITY:
        return False
    if config.raises and (point[X] != point[X] or point[Y] != point[Y]):
        return False
    with cython.critical_section(stream):
        index = find_slot(stream, config, key, create=True)
        if index >= 0 and stream.slots.width == 1:
            if key is NO_KEY and can_buffer(point, &config.decay):
                buffer.x[buffer.count], buffer.y[buffer.count] = point[X], point[Y]
                buffer.count += 1
                if buffer.count == BUFFERED_POINTS:
                    stream.flush_buffer()
            else:
                stream.flush_buffer()
                add_point(&stream.slots, index, point, time, &config.decay, config.spec.x_factor)
    return index >= 0


cdef inline bint is_sequence(values) noexcept:
    return type(values) is cnp.ndarray or type(values) is list


cdef int sum_series(x, y, weights, double* state) except -1:
    """Sum into `state`, and return whether the arguments were one short series of real numbers."""
    cdef MemoryLayout layout
    cdef Broadcast broadcast
    cdef bint is_done
    x, y, weights = convert_list(x), convert_list(y), convert_list(weights)
    if not (is_real_array(x) and is_real_array(y) and (weights is None or is_real_array(weights))):
        return False
    start_layout(&layout)
    set_operands(&layout, x, y, weights)
    if count_axes(&layout) > 1:
        return False
    broadcast_operands(&layout, &broadcast, 0, as_scipy=False)
    if broadcast.shape[0] > CHUNK_POINTS:
        return False
    set_single_axis(&layout, broadcast.shape[0])
    if broadcast.shape[0] < GIL_POINTS:
        return fit_layout(&layout, &STATE_SPEC, NULL, state)
    with nogil:
        is_done = fit_layout(&layout, &STATE_SPEC, NULL, state)
    return is_done


cdef int add_series(StreamState stream, x, y, weights) except -1:
    """Add 1-D arrays or lists of numbers to an Accumulator. Return whether they were accepted."""
    cdef double state[MOMENTS_SIZE]
    cdef Moments total, moments
    cdef StreamConfig config
    with cython.critical_section(stream):
        config = stream.config
    if (
        config.x_reader is None or config.x_reader.is_time or config.decay.halflife
        or not (weights is None or config.weighted)
        or not sum_series(x, y, weights, state)
    ):
        return False
    load_states(&moments, state, 1)
    if config.raises and get_lane(moments.missing_count, 0):
        return False
    with cython.critical_section(stream):
        if find_slot(stream, config, NO_KEY, create=False) < 0:
            return False
        stream.flush_buffer()
        load_states(&total, stream.slots.states, 1)
        merge_moments(&total, &moments)
        store_states(&total, stream.slots.states, 1)
    return True


cdef object store_ewm_fit(
    type result_type, StreamConfig config, const FitVector* fit, const double* newest_x
):
    """Return a result with the fields of `fit_ewm`, or None if `fitted` is not finite."""
    cdef DoubleDouble run = dd(splat(newest_x[0]), splat(newest_x[1])), height = to_dd(zero())
    if not config.spec.through_origin:
        run = dd_sub_accurate(run, dd(fit.fields[<int>X_MEAN], fit.fields[<int>X_MEAN_LOW]))
        height = dd(fit.fields[<int>Y_MEAN], fit.fields[<int>Y_MEAN_LOW])
    cdef double fitted = get_lane(
        dd_add(height, dd_mul_double(run, fit.fields[<int>SLOPE])).high, 0
    )
    if not fabs(fitted) < INFINITY:
        return None
    cdef FitStorage storage = store_lane(
        result_type, fit, EWM_FIELDS | 1 << FITTED, config.options, COUNTED
    )
    storage.values[<int>FITTED] = fitted
    return storage


cdef object fit_slot(StreamState stream, key, type result_type):
    """Return the fit of one key, or None if that needs the Python method."""
    cdef Moments total
    cdef FitVector fit
    cdef double newest_x[2]
    cdef Py_ssize_t index
    cdef StreamConfig config
    with cython.critical_section(stream):
        config = stream.config
        index = find_slot(stream, config, key, create=False)
        if index < 0 or config.options is None or stream.pending or stream.slots.width != 1:
            return None
        stream.flush_buffer()
        load_states(&total, get_state(&stream.slots, index, 0), 1)
        if config.decay.halflife:
            memcpy(newest_x, get_header(&stream.slots, index) + HEADER_X, sizeof(newest_x))
            total.weight_exponent = zero()  # No field of `fit_ewm` depends on it.
    finish_moments(&total, &config.spec, sse_estimate=NULL, fit=&fit)
    if fit.failed_lanes & 1:
        return None
    if config.decay.halflife:
        return store_ewm_fit(result_type, config, &fit, newest_x)
    return store_lane(result_type, &fit, config.spec.field_mask, config.options, COUNTED)


def create_update_entry(general):
    """Create `Accumulator.update`."""

    def update(self, x, y, *, weights=None, axis=0, on=None):
        cdef StreamState stream = <StreamState?>self._stream
        if type(axis) is int and axis == 0:
            if not is_sequence(y):
                if add_scalar_point(stream, x, y, NO_KEY, weights, on):
                    return
            elif on is None and add_series(stream, x, y, weights):
                return
        general(self, x, y, weights=weights, axis=axis, on=on)

    return update


def create_group_update_entry(general):
    """Create `GroupAccumulator.update`."""

    def update(self, x, y, by, *, weights=None, on=None):
        if not add_scalar_point(<StreamState?>self._stream, x, y, by, weights, on):
            general(self, x, y, by, weights=weights, on=on)

    return update


def create_fit_entry(general, type result_type not None):
    """Create `Accumulator.fit`."""

    def fit(self):
        result = fit_slot(<StreamState?>self._stream, NO_KEY, result_type)
        return general(self) if result is None else result

    return fit


def create_fit_group_entry(general, type result_type not None):
    """Create `GroupAccumulator.fit_group`."""

    def fit_group(self, key):
        result = fit_slot(<StreamState?>self._stream, key, result_type)
        return general(self, key) if result is None else result

    return fit_group
