# The windows of LANES runs at once: sum the suffixes backwards, then the prefixes forwards, and
# join one of each for every window. This file has the merging scan, which merges point by point and
# is accurate for any values.

cdef enum:
    # These rows of padding put arrays that are traversed together in different cache sets.
    CACHE_PADDING = 21

ctypedef struct Side:  # the rows that suffixes, or prefixes, are taken from
    Plane planes[PLANES]
    Py_ssize_t count

ctypedef struct Scan:
    Side left  # Each lane of this side ends at the split of its run.
    Side right
    vec rows[PLANES][SUFFIX_ROWS + RUN_ROWS + CACHE_PADDING]  # storage for both sides
    vec shifted_x[SUFFIX_ROWS + RUN_ROWS]  # 64-bit integers of x, minus `x_shift`
    vec x_shift
    Py_ssize_t slots  # the number of window slots in each lane
    vec depths[RUN_ROWS]  # the number of rows that each window takes from the left side
    vec prefix_depths[RUN_ROWS]  # the same for the right side, unless the runs are in step
    bint in_step
    bint exponential  # The weights decay with age.
    bint has_core
    Moments core
    vec fields[FIELD_COUNT][RUN_ROWS + CACHE_PADDING]
    Py_ssize_t stored  # the rows of `fields` that earlier scans have filled
    vec suffixes[(SUFFIX_ROWS + 1) * MOMENTS_SIZE]  # the Sums or Moments of each depth
    vec prefixes[(RUN_ROWS + 1) * MOMENTS_SIZE]
    FailureCounts failures
    Lookahead ahead
    double* targets[FIELD_COUNT]  # the output addresses to prefetch
    size_t target_step


cdef inline void start_scan(
    Scan* scan, const FailureCounts* failures, bint exponential
) noexcept nogil:
    scan.failures, scan.exponential, scan.stored = failures[0], exponential, 0
    scan.has_core, scan.targets[SLOPE] = False, NULL


cdef void shape_scan(Scan* scan, const Windows* windows, const Run* runs) noexcept nogil:
    """Set the lengths of the sides and the depths of the windows, for one run in each lane."""
    cdef int lane
    scan.left.count = scan.right.count = scan.slots = 0
    scan.in_step = True
    for lane in range(LANES):
        scan.left.count = max(scan.left.count, runs[lane].split - runs[lane].left)
        scan.right.count = max(scan.right.count, runs[lane].end - runs[lane].right)
        scan.slots = max(scan.slots, runs[lane].stop - runs[lane].slot)
        scan.in_step &= runs[lane].in_step
    find_depths(
        windows, runs, scan.slots, scan.depths, NULL if scan.in_step else &scan.prefix_depths[0]
    )


cdef inline bint has_plane(const Scan* scan, int plane) noexcept nogil:
    return scan.left.planes[plane].data != NULL or scan.right.planes[plane].data != NULL


cdef inline bint is_slope_only(const FitSpec* spec) noexcept nogil:
    return spec.field_mask == 1 << SLOPE and not spec.through_origin


cdef inline int gather_by_depth(
    const vec* table, const vec* depth, int size, vec* out
) noexcept nogil:
    """Give each lane the entry of its own depth. Return the bits of lanes that have a window."""
    cdef const double* depths = <const double*>depth
    cdef int i, lane, requested = mask_to_bits(less_equal(zero(), depth[0]))
    cdef double chosen = max(depths[0], 0.0)
    cdef const vec* entry = table + <Py_ssize_t>chosen * size
    cdef mask same
    cdef int pending = requested & ~mask_to_bits(equal(depth[0], splat(chosen)))
    for i in range(size):
        out[i] = entry[i]
    if not pending:
        return requested
    for lane in range(1, LANES):  # No lane is skipped, as that branch would often be mispredicted.
        entry = table + <Py_ssize_t>max(depths[lane], 0.0) * size
        same = equal(depth[0], splat(depths[lane]))
        for i in range(size):
            out[i] = where(same, entry[i], out[i])
    return requested


cdef inline void buffer_field(
    Scan* scan, Py_ssize_t row, const FitVector* fit, int field
) noexcept nogil:
    row += scan.stored
    scan.fields[field][row] = fit.fields[field]
    prefetch(<size_t>scan.targets[field] + row * scan.target_step)


cdef inline void buffer_fit(
    Scan* scan, Py_ssize_t row, const FitVector* fit, int requested
) noexcept nogil:
    cdef int field
    for field in range(UNCONSTRAINED_SLOPE):
        if requested & 1 << field:
            buffer_field(scan, row, fit, field)
    # Compilers unroll no loop of over 16 steps.
    for field in range(UNCONSTRAINED_SLOPE, FIELD_COUNT):
        if requested & 1 << field:
            buffer_field(scan, row, fit, field)


cdef void run_merging_scan(Scan* scan, const FitSpec* spec) noexcept nogil:
    cdef Moments* suffixes = <Moments*>scan.suffixes
    cdef Moments* prefixes = <Moments*>scan.prefixes
    cdef Moments prefix, window, copy
    cdef Point point
    cdef FitVector fit
    cdef Py_ssize_t row
    cdef int lanes
    suffixes[0] = scan.core
    for row in range(scan.left.count):
        point = load_point(scan.left.planes, scan.left.count - 1 - row)
        suffixes[row + 1] = suffixes[row]
        merge_point(&suffixes[row + 1], &point)
    clear_moments(&prefix)
    prefixes[0] = prefix
    if not scan.in_step:
        for row in range(scan.right.count):
            point = load_point(scan.right.planes, row)
            merge_point(&prefix, &point)
            prefixes[row + 1] = prefix
    for row in range(scan.slots):
        if scan.in_step:
            point = load_point(scan.right.planes, row)
            merge_point(&prefix, &point)
            copy = prefix
        else:
            gather_by_depth(scan.prefixes, &scan.prefix_depths[row], MOMENTS_SIZE, <vec*>&copy)
        lanes = gather_by_depth(scan.suffixes, &scan.depths[row], MOMENTS_SIZE, <vec*>&window)
        merge_moments(&window, &copy)
        if scan.exponential:
            zero_underflowed_x(&window)
        finish_moments(&window, spec, sse_estimate=NULL, fit=&fit)
        count_failures(&scan.failures, &fit, &window, lanes)
        buffer_fit(scan, row, &fit, spec.field_mask)
