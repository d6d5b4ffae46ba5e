# Declarations of the SIMD operations in vector.h, and small helpers built on them.

cdef extern from "math/vector.h" nogil:
    enum:
        LANES
        HAS_FMA  # 1 if `muladd` rounds once
        UNROLL_FACTOR  # the unroll factor of the tile summation loop

    ctypedef struct vec:
        pass

    ctypedef struct mask:
        pass

    uint64_t to_bits(double)
    double from_bits(uint64_t)
    vec splat "v_splat"(double)
    vec load "v_load"(const double*)
    # The next three functions accept any alignment. Integers have 1 or 2 bytes, or 4 if signed.
    vec load_floats "v_load_floats"(const char*)
    vec load_integers "v_load_integers"(const char* data, size_t size, bint is_signed)
    # True for each of LANES bytes that is 0.
    mask load_zero_byte_mask "v_load_zero_byte_mask"(const char*)
    void store "v_store"(double*, vec)
    vec add "v_add"(vec, vec)
    vec sub "v_sub"(vec, vec)
    vec mul "v_mul"(vec, vec)
    vec div "v_div"(vec, vec)
    vec muladd "v_muladd"(vec, vec, vec)
    vec mulsub "v_mulsub"(vec, vec, vec)  # a * b - c
    vec submul "v_submul"(vec, vec, vec)  # a - b * c
    vec sqrt "v_sqrt"(vec)
    vec negate "v_negate"(vec)
    vec absolute "v_abs"(vec)
    vec minimum "v_min"(vec, vec)  # With a NaN, the result differs by instruction set.
    vec maximum "v_max"(vec, vec)
    vec shift_to_exponent "v_shift_to_exponent"(vec)  # bits << 52
    # (bits of the first operand >> 52) | bits of the second
    vec shift_from_exponent "v_shift_from_exponent"(vec, vec)
    vec swap_lanes "v_swap_lanes"(vec, int)  # Lane i takes lane i ^ distance.
    # The next two functions split both vectors into blocks of the given size, and interleave them.
    vec interleave_even "v_interleave_even"(vec, vec, int)
    vec interleave_odd "v_interleave_odd"(vec, vec, int)
    vec where "v_where"(mask, vec, vec)
    mask less "v_less"(vec, vec)
    mask less_equal "v_less_equal"(vec, vec)
    mask equal "v_equal"(vec, vec)
    mask ordered "v_ordered"(vec, vec)  # True where neither operand is NaN.
    mask mask_and "v_mask_and"(mask, mask)
    mask mask_or "v_mask_or"(mask, mask)
    mask mask_and_not "v_mask_and_not"(mask, mask)  # first & ~second
    int mask_to_bits "v_mask_to_bits"(mask)
    void prefetch "v_prefetch"(size_t)

cdef enum:
    ALL_LANES = (1 << LANES) - 1

ctypedef vec (*BinaryOperation)(vec, vec) noexcept nogil


cdef inline double scalar_power_of_two(int power) noexcept nogil:
    """Return 2**power. Cython would write that as pow(), which a compiler need not fold."""
    return from_bits(<uint64_t>(power + 1023) << 52)


cdef inline vec zero() noexcept nogil:
    return splat(0)


cdef inline vec one() noexcept nogil:
    return splat(1)


cdef inline vec mul_scalar(vec a, double factor) noexcept nogil:
    return mul(a, splat(factor))


cdef inline vec add_scalar(vec a, double term) noexcept nogil:
    return add(a, splat(term))


cdef inline vec clip(vec a, double low, double high) noexcept nogil:
    return minimum(maximum(a, splat(low)), splat(high))


cdef inline vec zero_unless(mask condition, vec a) noexcept nogil:
    return where(condition, a, zero())


cdef inline vec nan_where(mask condition, vec a) noexcept nogil:
    return where(condition, splat(NAN), a)


cdef inline mask is_zero(vec a) noexcept nogil:
    return equal(a, zero())


cdef inline mask true_mask() noexcept nogil:
    return is_zero(zero())


cdef inline mask false_mask() noexcept nogil:
    return is_zero(one())


cdef inline mask mask_not(mask condition) noexcept nogil:
    return mask_and_not(true_mask(), condition)


cdef inline mask is_nan(vec a) noexcept nogil:
    return mask_not(ordered(a, a))


cdef inline mask is_between(vec a, double low, double high) noexcept nogil:
    return mask_and(less_equal(splat(low), a), less_equal(a, splat(high)))


cdef inline mask is_zero_or_in_range(vec a, double factor) noexcept nogil:
    """Return the lanes where `a` is 0, or its magnitude is within `factor` of 1."""
    return mask_or(is_zero(a), is_between(absolute(a), 1 / factor, factor))


cdef inline bint any_lane(mask condition) noexcept nogil:
    return mask_to_bits(condition) != 0


cdef inline bint all_lanes(mask condition) noexcept nogil:
    return mask_to_bits(condition) == ALL_LANES


cdef inline double get_lane(vec a, int lane) noexcept nogil:
    cdef double values[LANES]
    store(values, a)
    return values[lane]


cdef inline int find_lowest_bit(int bits) noexcept nogil:
    """Return the index of the lowest set bit, without a branch."""
    return <int>(to_bits(<double>(bits & -bits)) >> 52) - 1023


cdef inline int pop_lowest_bit(int* bits) noexcept nogil:
    """Clear the lowest set bit, and return its index."""
    cdef int bit_index = find_lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return bit_index


cdef inline mask make_prefix_mask(Py_ssize_t count) noexcept nogil:
    cdef double indices[LANES]
    cdef int lane
    for lane in range(LANES):
        indices[lane] = lane
    return less(load(indices), splat(<double>count))


cdef inline Py_ssize_t ceil_divide(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return ceil_divide(count, multiple) * multiple


cdef inline vec reduce_lanes(BinaryOperation combine, vec a) noexcept nogil:
    """Reduce all lanes with `combine`, and broadcast the result to every lane."""
    if LANES > 4:
        a = combine(a, swap_lanes(a, 4))
    if LANES > 2:
        a = combine(a, swap_lanes(a, 2))
    if LANES > 1:
        a = combine(a, swap_lanes(a, 1))
    return a


cdef inline void transpose_step(vec* matrix, int block_size) noexcept nogil:
    """Swap blocks of `block_size` lanes between rows that are `block_size` apart."""
    cdef vec a, b
    cdef int i
    if block_size >= LANES:
        return
    for i in range(LANES):
        if not i & block_size:
            a, b = matrix[i], matrix[i + block_size]
            matrix[i], matrix[i + block_size] = (
                interleave_even(a, b, block_size), interleave_odd(a, b, block_size)
            )


cdef inline void transpose(vec* matrix) noexcept nogil:
    """Transpose a matrix of LANES vectors in place."""
    transpose_step(matrix, 1)
    transpose_step(matrix, 2)
    transpose_step(matrix, 4)


cdef inline vec round_to_anchor(vec a, vec anchor) noexcept nogil:
    """Round `a` to a multiple of the ulp of `anchor`, which must be at least twice as large."""
    return sub(add(anchor, a), anchor)


cdef inline vec round_to_integer(vec a) noexcept nogil:
    # Doubles around 1.5 * 2**52 are one apart, so the addition rounds.
    return add_scalar(add_scalar(a, 1.5 * scalar_power_of_two(52)), -1.5 * scalar_power_of_two(52))


cdef inline vec floor_half(vec integer) noexcept nogil:
    return round_to_integer(muladd(integer, splat(0.5), splat(-0.25)))


cdef inline vec get_exponent(vec a) noexcept nogil:
    """Return floor(log2(|a|)). Zero and subnormals give -1023; infinity and NaN give 1024."""
    return add_scalar(
        shift_from_exponent(absolute(a), splat(scalar_power_of_two(52))),
        -(scalar_power_of_two(52) + 1023),
    )


cdef inline vec power_of_two(vec exponent) noexcept nogil:
    """Return 2**exponent, for an integer exponent from -1022 to 1023."""
    return shift_to_exponent(add_scalar(exponent, scalar_power_of_two(52) + 1023))


cdef vec scalb(vec a, vec exponent) noexcept nogil:
    """Return a * 2**exponent for any integer exponent. It is exact within the range of doubles."""
    cdef vec step_exponent
    for _ in range(3):
        step_exponent = clip(exponent, -1022, 1023)
        a = mul(a, power_of_two(step_exponent))
        exponent = sub(exponent, step_exponent)
        if all_lanes(is_zero(exponent)):
            break
    return a


cdef inline vec load_partial(const double* values, Py_ssize_t count) noexcept nogil:
    """Load at most `count` values. The remaining lanes repeat the first value."""
    cdef double padded[LANES]
    cdef int lane
    if count >= LANES:
        return load(values)
    for lane in range(LANES):
        padded[lane] = values[lane if lane < count else 0]
    return load(padded)


cdef inline void store_partial(double* out, Py_ssize_t count, vec a) noexcept nogil:
    cdef int lane
    if count >= LANES:
        store(out, a)
    else:
        for lane in range(<int>count):
            out[lane] = get_lane(a, lane)


cdef inline void copy_lane(
    const void* source, int lane, void* target, int target_lane, size_t vector_count
) noexcept nogil:
    """Copy one lane of a struct of vectors to a lane of another."""
    cdef size_t i
    for i in range(vector_count):
        (<double*>target)[i * LANES + target_lane] = (<const double*>source)[i * LANES + lane]


cdef inline void splat_lane(
    const void* source, int lane, void* target, size_t vector_count
) noexcept nogil:
    """Copy one lane of a struct of vectors to every lane of another."""
    cdef size_t i
    for i in range(vector_count):
        (<vec*>target)[i] = splat((<const double*>source)[i * LANES + lane])


cdef inline void copy_doubles(double* out, const double* values, Py_ssize_t count) noexcept nogil:
    """Copy an array so short that a call of memcpy would cost more than the copy."""
    cdef Py_ssize_t i
    if count < LANES:
        memcpy(out, values, count * sizeof(double))
        return
    for i in range(count // LANES):
        store(out + i * LANES, load(values + i * LANES))
    store(out + count - LANES, load(values + count - LANES))
