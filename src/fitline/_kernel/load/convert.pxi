# Convert runs of any NumPy numeric type, stride, alignment and byte order to doubles.

cdef enum ItemKind:
    FLOAT64
    FLOAT32
    FLOAT16
    LONG_DOUBLE
    BOOL
    INT8
    INT16
    INT32
    UINT8
    UINT16
    UINT32
    POSITION  # The sequence 0, 1, 2, ... Its item size is 0, and each address is the value.
    INT64  # This kind and the following can have more digits than a double.
    UINT64
    TICKS  # A date or duration is an int64 that may be NaT.
    UNREADABLE

ctypedef struct ItemFormat:
    ItemKind kind
    Py_ssize_t size
    bint swapped

ctypedef struct ItemRuns:  # Evenly spaced runs of evenly spaced items. Strides are in bytes.
    size_t address
    Py_ssize_t count  # the number of items in each run
    Py_ssize_t stride
    Py_ssize_t rows  # the number of runs
    Py_ssize_t row_stride
    Py_ssize_t pitch  # the number of doubles from one converted run to the next

ctypedef long double long_double

ctypedef fused number:
    double
    float
    long_double
    int8_t
    int16_t
    int32_t
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    SHORT_RUN_LENGTH = 8  # Below this length, a loop across the runs is faster than one along each.
    SWAP_RUN_LENGTH = 128  # The bytes of this many items are reversed at once.


cdef inline ItemKind get_item_kind(int type_number, Py_ssize_t size) noexcept nogil:
    """Return the `ItemKind` for NumPy's type number and item size."""
    # Some compilers have a wider long double than the one that NumPy was built with.
    if type_number == cnp.NPY_DOUBLE or (type_number == cnp.NPY_LONGDOUBLE and size == 8):
        return FLOAT64
    if cnp.PyTypeNum_ISFLOAT(type_number):
        if size > 8:
            return LONG_DOUBLE if size == sizeof(long_double) else UNREADABLE
        return FLOAT16 if size == 2 else FLOAT32
    if cnp.PyTypeNum_ISSIGNED(type_number):
        return INT8 if size == 1 else INT16 if size == 2 else INT32 if size == 4 else INT64
    if type_number == cnp.NPY_BOOL:
        return BOOL
    if cnp.PyTypeNum_ISUNSIGNED(type_number):
        return UINT8 if size == 1 else UINT16 if size == 2 else UINT32 if size == 4 else UINT64
    if type_number == cnp.NPY_DATETIME or type_number == cnp.NPY_TIMEDELTA:
        return TICKS
    return POSITION if type_number == cnp.NPY_VOID and size == 0 else UNREADABLE


cdef inline ItemRuns make_single_run(
    size_t address, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef ItemRuns runs
    runs.address, runs.count, runs.stride = address, count, stride
    runs.rows, runs.row_stride, runs.pitch = 1, 0, 0
    return runs


cdef inline const char* get_run_address(const ItemRuns* runs, Py_ssize_t row) noexcept nogil:
    return <const char*>(runs.address + <size_t>(row * runs.row_stride))


cdef inline void fill_doubles(double* out, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = value


cdef inline vec load_numbers(number item, const char* data) noexcept nogil:
    """Load LANES contiguous numbers of the type of `item`, at any alignment."""
    cdef double values[LANES]
    cdef int lane
    if number is float:
        return load_floats(data)
    elif number is int8_t or number is int16_t or number is int32_t:
        return load_integers(data, size=sizeof(number), is_signed=True)
    elif number is uint8_t or number is uint16_t:
        return load_integers(data, size=sizeof(number), is_signed=False)
    else:
        for lane in range(LANES):
            memcpy(&item, data + lane * sizeof(number), sizeof(number))
            values[lane] = <double>item
        return load(values)


cdef inline void cast_run(
    number item, const char* data, Py_ssize_t stride, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i, index = 0
    if stride == sizeof(number):
        # Without unrolling, the loop would cost more than the copy.
        while index + 4 * LANES <= count:
            for i in range(4):
                store(out + index, load_numbers(item, data + index * sizeof(number)))
                index += LANES
        while index + LANES <= count:
            store(out + index, load_numbers(item, data + index * sizeof(number)))
            index += LANES
    elif number is double and stride == 2 * sizeof(double):
        # Sorted groups and two-column tables have this stride. The compiler vectorizes a constant
        # one.
        for i in range(count):
            memcpy(&item, data + i * 2 * sizeof(double), sizeof(double))
            out[i] = item
        return
    elif stride == 0 and count >= LANES:
        memcpy(&item, data, sizeof(number))
        for i in range(count // LANES):
            store(out + i * LANES, splat(<double>item))
        store(out + count - LANES, splat(<double>item))
        return
    else:
        while index + 4 <= count:
            for i in range(4):
                memcpy(&item, data + index * stride, sizeof(number))
                out[index] = <double>item
                index += 1
    while index < count:
        memcpy(&item, data + index * stride, sizeof(number))
        out[index] = <double>item
        index += 1


cdef inline void cast_runs(number item, ItemRuns runs, double* out) noexcept nogil:
    cdef Py_ssize_t row, i
    if runs.count < SHORT_RUN_LENGTH and runs.count % LANES and runs.rows > 1:
        for i in range(runs.count):
            for row in range(runs.rows):
                memcpy(&item, get_run_address(&runs, row) + i * runs.stride, sizeof(number))
                out[row * runs.pitch + i] = <double>item
        return
    for row in range(runs.rows):
        cast_run(item, get_run_address(&runs, row), runs.stride, runs.count, out + row * runs.pitch)


cdef inline void convert_bool_run(
    const char* data, Py_ssize_t stride, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = data[i * stride] != 0


cdef inline void convert_half_run(
    const char* data, Py_ssize_t stride, Py_ssize_t count, double* out
) noexcept nogil:
    cdef uint16_t item
    cdef uint64_t bits
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&item, data + i * stride, 2)
        bits = <uint64_t>(item & 0x8000) << 48 | <uint64_t>(item & 0x7fff) << 42
        bits |= <uint64_t>(0x7ff if item & 0x7c00 == 0x7c00 else 0) << 52
        # the difference of the two exponent biases
        out[i] = from_bits(bits) * scalar_power_of_two(1008)


cdef inline bint convert_wide_run(
    ItemKind kind, const char* data, Py_ssize_t stride, Py_ssize_t count, double* out, double* low
) noexcept nogil:
    """Write each integer as the nearest double, in `out`, and the remainder, in `low`.

    Return whether `low` has a nonzero value.
    """
    cdef uint64_t item, low_bits = 0
    cdef uint64_t sign = 0 if kind == UINT64 else <uint64_t>INT64_MIN
    cdef uint64_t nat_bits = to_bits(NAN) if kind == TICKS else 0
    cdef double bias = scalar_power_of_two(84) + (0 if kind == UINT64 else scalar_power_of_two(63))
    cdef double upper, lower, high, remainder
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&item, data + i * stride, 8)
        item ^= sign
        # Each half goes into the mantissa of a power of two, which is then subtracted.
        upper = from_bits(item >> 32 | to_bits(scalar_power_of_two(84))) - bias
        lower = (
            from_bits(item & 0xffffffffU | to_bits(scalar_power_of_two(52)))
            - scalar_power_of_two(52)
        )
        high = upper + lower
        remainder = (upper - high) + lower
        out[i] = from_bits(to_bits(high) | (nat_bits if item == 0 else 0))
        low[i] = remainder
        low_bits |= to_bits(remainder)
    return low_bits != 0


cdef inline bint decode_run(
    ItemKind kind, const char* data, Py_ssize_t stride, Py_ssize_t count, double* out, double* low
) noexcept nogil:
    """Convert a run of one of the kinds that have no cast in C."""
    cdef int i
    if kind == POSITION:
        for i in range(<int>count):
            out[i] = <double><Py_ssize_t>data + <double>stride * i
    elif kind == FLOAT16 and stride == 2:
        convert_half_run(data, 2, count, out)
    elif kind == FLOAT16:
        convert_half_run(data, stride, count, out)
    elif kind == BOOL and stride == 0:
        fill_doubles(out, count, data[0] != 0)
    elif kind == BOOL and stride == 1:
        convert_bool_run(data, 1, count, out)
    elif kind == BOOL:
        convert_bool_run(data, stride, count, out)
    elif stride == 8:
        return convert_wide_run(kind, data, 8, count, out, low)
    else:
        return convert_wide_run(kind, data, stride, count, out, low)
    return False


cdef bint convert_native(ItemKind kind, ItemRuns runs, double* out, double* low) noexcept nogil:
    cdef Py_ssize_t row, offset
    cdef bint wide = False
    if kind == FLOAT64:
        cast_runs[double](0, runs, out)
    elif kind == FLOAT32:
        cast_runs[float](0, runs, out)
    elif kind == LONG_DOUBLE:
        cast_runs[long_double](0, runs, out)
    elif kind == INT8:
        cast_runs[int8_t](0, runs, out)
    elif kind == INT16:
        cast_runs[int16_t](0, runs, out)
    elif kind == INT32:
        cast_runs[int32_t](0, runs, out)
    elif kind == UINT8:
        cast_runs[uint8_t](0, runs, out)
    elif kind == UINT16:
        cast_runs[uint16_t](0, runs, out)
    elif kind == UINT32:
        cast_runs[uint32_t](0, runs, out)
    else:
        for row in range(runs.rows):
            offset = row * runs.pitch
            wide |= decode_run(
                kind,
                get_run_address(&runs, row),
                runs.stride,
                runs.count,
                out + offset,
                low + offset,
            )
    return wide


cdef inline void reverse_bytes(
    const char* data, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t size, char* out
) noexcept nogil:
    cdef Py_ssize_t i, byte
    for i in range(count):
        for byte in range(size):
            out[i * size + byte] = data[i * stride + size - 1 - byte]


cdef bint convert_swapped(
    const ItemFormat* item_format, const char* data, Py_ssize_t stride, Py_ssize_t count,
    double* out, double* low,
) noexcept nogil:
    cdef char native[SWAP_RUN_LENGTH * 16]
    cdef Py_ssize_t run_length, index = 0, size = item_format.size
    cdef bint wide = False
    while index < count:
        run_length = min(<Py_ssize_t>SWAP_RUN_LENGTH, count - index)
        if size == stride == 8:
            reverse_bytes(data + index * 8, 8, run_length, 8, native)
        elif size == stride == 4:
            reverse_bytes(data + index * 4, 4, run_length, 4, native)
        elif size == stride == 2:
            reverse_bytes(data + index * 2, 2, run_length, 2, native)
        else:
            reverse_bytes(data + index * stride, stride, run_length, size, native)
        wide |= convert_native(
            item_format.kind,
            make_single_run(<size_t>native, size, run_length),
            out + index,
            low + index,
        )
        index += run_length
    return wide


cdef inline bint convert_runs(
    const ItemFormat* item_format, ItemRuns runs, double* out, double* low
) noexcept nogil:
    """Fill `out`, and for 64-bit integers `low`. Return whether `low` has a nonzero value."""
    cdef Py_ssize_t row, offset
    cdef bint wide = False
    if item_format.kind == POSITION or not item_format.swapped:
        return convert_native(item_format.kind, runs, out, low)
    for row in range(runs.rows):
        offset = row * runs.pitch
        wide |= convert_swapped(
            item_format,
            get_run_address(&runs, row),
            runs.stride,
            runs.count,
            out + offset,
            low + offset,
        )
    return wide
