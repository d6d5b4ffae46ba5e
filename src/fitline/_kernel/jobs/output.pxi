# The output of a job: arrays of fields, or an array of unfinished states.

STATE_SIZE = MOMENTS_SIZE
AR1_MIN_POINTS = MIN_AR1_POINTS
UNORDERED_DATES, TIED_DATES = UNORDERED, TIED
NO_FAILURES = records.FailureCounts()

ctypedef struct Destination:
    FitSpec spec
    double* fields[FIELD_COUNT_WITH_ERRORS]
    double* states  # If this is not NULL, nothing is finished.
    double* residuals
    Py_ssize_t pitch  # the number of doubles from one field to the next

ctypedef struct FailureCounts:
    Py_ssize_t counts[STATUS_COUNT]
    double vertical_at  # the x of a vertical fit


cdef inline void count_failures(
    FailureCounts* failures, const FitVector* fit, const Moments* moments, int lanes
) noexcept nogil:
    cdef int status, bits
    if not fit.failed_lanes & lanes:
        return
    bits = fit.status[VERTICAL] & lanes
    if bits:
        failures.vertical_at = get_lane(moments.x.origin.high, find_lowest_bit(bits))
    for status in range(STATUS_COUNT):
        bits = fit.status[status] & lanes
        while bits:
            failures.counts[status] += 1
            bits &= bits - 1


cdef void store_results(
    const Destination* destination, FailureCounts* failures, Moments* moments,
    ResidualPass* residual_pass, Py_ssize_t index, Py_ssize_t count,
) noexcept nogil:
    """Store the first `count` lanes as the results from `index` on."""
    cdef FitVector fit
    cdef SseEstimate sse_estimate
    cdef int k, lanes = <int>min(count, <Py_ssize_t>LANES)
    if destination.states != NULL:
        if get_measured_sse(residual_pass, &sse_estimate) != NULL:
            correct_squares(moments, &sse_estimate)
        for k in range(lanes):
            write_lane_state(moments, k, destination.states + (index + k) * MOMENTS_SIZE)
        return
    finish_fit(moments, &destination.spec, residual_pass, &fit)
    count_failures(failures, &fit, moments, (1 << lanes) - 1)
    for k in range(FIELD_COUNT):
        if destination.spec.field_mask & 1 << k:
            store_partial(destination.fields[k] + index, lanes, fit.fields[k])
    if destination.spec.field_mask & ERROR_MODEL_FIELDS:
        for k in range(FIELD_COUNT, FIELD_COUNT_WITH_ERRORS):
            if destination.spec.field_mask & 1 << k:
                store_partial(destination.fields[k] + index, lanes, fit.fields[k])


cdef FitSpec STATE_SPEC  # States are independent of the model.
start_spec(
    &STATE_SPEC, field_mask=0, through_origin=False, omit_missing=True, alternative=TWO_SIDED
)


cdef int set_spec(FitSpec* spec, FitOptions options, int field_mask) except -1:
    """Copy the FitSpec of `options`, for other fields."""
    spec[0] = options.scalars.spec
    select_fields(spec, &options.scalars, field_mask)
    return 0


cdef cnp.ndarray allocate_rows(Py_ssize_t rows, Py_ssize_t length, Py_ssize_t pitch):
    """Make a 2-D array of doubles whose rows start `pitch` apart."""
    cdef cnp.npy_intp[2] shape = [rows, pitch]
    cdef cnp.ndarray block = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    if length == pitch:
        return block
    shape[1] = length
    return make_view(block, 2, shape, cnp.PyArray_STRIDES(block), get_doubles(block))


@cython.final
cdef class Output:
    """Storage for `size` results: the fields that `options` computes, or without options, states.
    """

    cdef Destination destination
    cdef readonly Py_ssize_t size
    cdef readonly cnp.ndarray array  # Its shape is (fields, size) or (size, STATE_SIZE).
    cdef readonly cnp.ndarray residuals

    def __init__(
        self, Py_ssize_t size, FitOptions options=None, double min_count=0, bint refine=True
    ):
        if self.array is not None:
            raise RuntimeError("An Output is initialized once.")
        if options is not None:
            self.allocate_fields(size, &options.scalars.spec, min_count)
            return
        self.size, self.array = size, allocate_rows(size, MOMENTS_SIZE, pitch=MOMENTS_SIZE)
        self.destination.states, self.destination.spec = get_doubles(self.array), STATE_SPEC
        if not refine:
            self.destination.spec.pass_kind = NO_PASS

    cdef int allocate_fields(
        self, Py_ssize_t size, const FitSpec* spec, double min_count
    ) except -1:
        """Allocate a row for each field of `spec`, in the order of their numbers."""
        cdef Destination* destination = &self.destination
        cdef int field
        self.size, destination.pitch, destination.spec = size, round_up(size, LANES), spec[0]
        destination.spec.min_count = max(spec.min_count, min_count)
        self.array = allocate_rows(count_fields(spec.field_mask), size, pitch=destination.pitch)
        cdef double* row = get_doubles(self.array)
        for field in range(FIELD_COUNT_WITH_ERRORS):
            if spec.field_mask >> field & 1:
                destination.fields[field] = row
                row += destination.pitch
        return 0


cdef object make_failure_counts(FailureCounts* failures):
    cdef int status
    for status in range(STATUS_COUNT):
        if failures.counts[status]:
            counts = [failures.counts[each] for each in range(STATUS_COUNT)]
            return records.FailureCounts(*counts, failures.vertical_at)
    return NO_FAILURES
