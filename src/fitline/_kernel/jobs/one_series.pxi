# One fit on the calling thread, with no Python objects. It gives the bits of a SeriesJob.


cdef inline void sum_in_chunks(
    const MemoryLayout* layout, Workspace* work, Moments* total, ResidualPass* residual_pass
) noexcept nogil:
    cdef Py_ssize_t length = layout.shape[POINTS], chunk = length, done = 0
    cdef Moments* part = total if residual_pass == NULL else &residual_pass.residuals
    cdef Moments accumulated
    cdef Region region
    if length > CHUNK_POINTS:
        chunk = choose_chunk_length(1, length, LONG_PANEL_WIDTH, in_lanes=False)
    while True:
        region = make_row_region(0, done, min(chunk, length - done))
        reset_scratch(&work.scratch)
        sum_long_series(layout, work, &region, total, residual_pass)
        if done:
            merge_moments(&accumulated, part)
            part[0] = accumulated
        done += chunk
        if done >= length:
            return
        accumulated = part[0]


cdef inline bint fit_in_workspace(
    const MemoryLayout* layout, char* memory, Py_ssize_t rows, const FitSpec* spec, FitVector* fit,
    double* state, double* residuals,
) noexcept nogil:
    cdef Workspace work
    cdef Moments moments
    cdef ResidualPass residual_pass
    cdef SseEstimate sse_estimate
    cdef int stop = RUNNING
    partition_workspace(&work, memory, rows, rows * LANES, &stop)
    sum_in_chunks(layout, &work, &moments, residual_pass=NULL)
    if not is_pooled(layout.shape[POINTS]):  # The lanes then differ in their roundings.
        splat_lane(&moments, 0, &moments, MOMENTS_SIZE)
    if start_pass(&residual_pass, &moments, spec):
        residual_pass.out, residual_pass.order, residual_pass.starts[0] = residuals, NULL, 0
        residual_pass.step = residual_pass.lanes = 1
        sum_in_chunks(layout, &work, &moments, &residual_pass)
        while end_sweep(&residual_pass, lanes=1):
            sum_in_chunks(layout, &work, &moments, &residual_pass)
    if state == NULL:
        finish_fit(&moments, spec, &residual_pass, fit)
        return stop == RUNNING
    if get_measured_sse(&residual_pass, &sse_estimate) != NULL:
        correct_squares(&moments, &sse_estimate)
    write_lane_state(&moments, 0, state)
    return stop == RUNNING


cdef bint fit_layout(
    MemoryLayout* layout, const FitSpec* spec, FitVector* fit, double* state,
    double* residuals=NULL,
) noexcept nogil:
    """Fill `fit`, or else `state`, from a layout that has only its columns and its length set.

    Return False if a weight is invalid or allocation fails. The errors may be of any kind but HAC,
    which needs more memory. For AR1 there may be up to CHUNK_POINTS points.
    """
    # Threads can have stacks of 128 KB, so only a short series has its workspace there.
    cdef vec stack_memory[(SCRATCH_PLANES + PLANES + 1) * POOLED_ROWS]
    cdef char* memory = <char*>stack_memory
    cdef void* block = NULL
    cdef Py_ssize_t rows = POOLED_ROWS
    cdef int part
    layout.shape[SERIES] = 1
    for part in range(2):
        layout.parts[part].first = layout.parts[part].last = part
        layout.parts[part].size = layout.shape[part]
    if not is_pooled(layout.shape[POINTS]):
        rows = TILE_ROWS
        block = malloc(get_workspace_size(rows, TILE_POINTS) + 64)
        if block == NULL:
            return False
        memory = <char*>align_size(<size_t>block)
    cdef bint done = fit_in_workspace(layout, memory, rows, spec, fit, state, residuals)
    if block != NULL:
        free(block)
    return done
