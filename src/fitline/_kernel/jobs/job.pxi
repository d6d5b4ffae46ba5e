# A job is a number of tasks that threads can run in any order without changing a bit of the result.

cdef enum:
    GIL_POINTS = 1 << 12  # With fewer points, releasing the GIL costs more than it frees.
    POLL_POINTS = 1 << 22  # Loops check for signals after this many points, or 1 ms to 0.3 s.

ctypedef struct Workspace:  # the memory and state of one thread
    Scratch scratch
    LoadedPoints points
    FailureCounts failures
    Py_ssize_t points_since_poll
    bint interruptible  # Only the thread that made the call checks for signals.
    double* histories  # storage for the ring buffers of Scores, under HAC errors
    Py_ssize_t history_size  # the number of points in each ring
    char* memory  # The job defines the layout of this. It is aligned for vectors.


cdef extern from "Python.h":
    int run_signal_handlers "PyErr_CheckSignals"()  # If one raises, the error stays set.


cdef void check_signals(Workspace* work) noexcept with gil:
    if run_signal_handlers():
        work.points.stop[0], work.interruptible = CANCELLED, False


cdef inline bint is_stopped(const Workspace* work) noexcept nogil:
    return work.points.stop[0] != RUNNING


cdef inline bint poll(Workspace* work, Py_ssize_t points) noexcept nogil:
    """Count the points done, and return whether to stop. What is summed so far stays valid."""
    work.points_since_poll += points
    if work.points_since_poll >= POLL_POINTS and work.interruptible:
        work.points_since_poll = 0
        check_signals(work)
    return is_stopped(work)


cdef inline size_t align_size(size_t size) noexcept nogil:
    return (size + 63) // 64 * 64


cdef inline char* partition_workspace(
    Workspace* work, char* memory, Py_ssize_t rows, Py_ssize_t buffer_size, volatile int* stop
) noexcept nogil:
    """Assign memory for tiles of `rows` rows and for the buffers. Return the end address."""
    partition_scratch(&work.scratch, <vec*>memory, rows)
    memory += SCRATCH_PLANES * rows * sizeof(vec)
    init_loaded_points(&work.points, <double*>memory, buffer_size, stop)
    work.interruptible, work.points_since_poll = False, 0
    reset_scratch(&work.scratch)
    return memory + align_size((PLANES + 1) * buffer_size * sizeof(double))


cdef inline size_t get_workspace_size(Py_ssize_t rows, Py_ssize_t buffer_size) noexcept nogil:
    return SCRATCH_PLANES * rows * sizeof(vec) + align_size((PLANES + 1) * buffer_size * 8)


cdef class Job:
    """Run every task once, then `finish_round`; repeat while it requests another round.

    A job that splits the points of its fits into chunks leaves a state for each in `partial`. If
    the merged states need a residual pass, that is the second round.
    """

    cdef Py_ssize_t tasks
    cdef int extra_point_work  # the work of a point beyond summing it once, in the same unit
    cdef Source source
    cdef Output output
    cdef Py_ssize_t buffer_size  # the number of doubles in each buffer of Workspace.points
    cdef size_t memory_size
    cdef Py_ssize_t histories
    cdef Py_ssize_t history_size
    cdef Py_ssize_t chunks
    cdef Output partial
    cdef Output merged  # This has the merged states in the second round, and is None before.

    cdef void run_task(self, Py_ssize_t task, Workspace* work) noexcept nogil:
        pass

    @cython.final
    cdef int attach(self, Source source, Output output, Py_ssize_t fits) except -1:
        cdef const Part* parts = source.layout.parts
        cdef double points = <double>parts[SERIES].size * parts[POINTS].size
        if self.source is not None:
            raise RuntimeError("A job is initialized once.")
        if output.size != fits or (
            output.residuals is not None
            and cnp.PyArray_SIZE(output.residuals) != points
        ):
            raise ValueError("The output does not match the input.")
        self.source, self.output, self.chunks = source, output, 1
        return 0

    @cython.final
    cdef int set_chunk_count(self, Py_ssize_t chunks) except -1:
        self.chunks = chunks
        if chunks > 1:
            self.partial = Output(chunks * self.output.size)
        return 0

    @cython.final
    cdef void reserve_histories(self, Py_ssize_t series, Py_ssize_t longest) noexcept:
        cdef const FitSpec* spec = &self.output.destination.spec
        cdef double lags = spec.lags if spec.lags >= 0 else get_default_lags(<double>longest)
        if spec.pass_kind == HAC:
            self.histories, self.history_size = series, <Py_ssize_t>min(lags, <double>longest) + 1

    @cython.final
    cdef inline bint has_complete_moments(self) noexcept nogil:
        """Return whether the current Moments are those of whole fits, and not of chunks."""
        return self.chunks <= 1 or self.merged is not None

    @cython.final
    cdef void read_merged(
        self, Moments* moments, Py_ssize_t first, Py_ssize_t count
    ) noexcept nogil:
        read_states(moments, self.merged.destination.states + first * MOMENTS_SIZE, count, step=1)

    @cython.final
    cdef void store_chunk_results(
        self, Workspace* work, Py_ssize_t chunk, Moments* moments, ResidualPass* residual_pass,
        Py_ssize_t index, Py_ssize_t count,
    ) noexcept nogil:
        """Store `count` results from `index` on: finished, or as the states of one chunk."""
        if self.chunks <= 1:
            store_results(
                &self.output.destination, &work.failures, moments, residual_pass, index, count
            )
            return
        if self.merged is not None and residual_pass != NULL and residual_pass.active:
            moments = &residual_pass.residuals
        store_results(
            &self.partial.destination, NULL, moments, NULL, chunk * self.output.size + index, count
        )

    @cython.final
    cdef size_t get_memory_size(self) noexcept:
        return (
            get_workspace_size(TILE_ROWS, self.buffer_size) + align_size(self.memory_size)
            + align_size(2 * self.histories * self.history_size * sizeof(double))
        )

    @cython.final
    cdef void start_workspace(self, Workspace* work, char* memory, volatile int* stop) noexcept:
        work.memory = partition_workspace(work, memory, TILE_ROWS, self.buffer_size, stop)
        work.histories = <double*>(work.memory + align_size(self.memory_size))
        work.history_size = self.history_size

    cdef int finish_round(self, FailureCounts* failures) except -1:
        """Merge and finish the chunks, if any. Return whether the tasks must run again."""
        if self.chunks <= 1:
            return False
        cdef const Destination* destination = &self.output.destination
        cdef const double* partial = self.partial.destination.states
        cdef Py_ssize_t first, size = self.output.size
        cdef bint needs_second_round = False, second_round = self.merged is not None
        cdef Moments moments
        cdef ResidualPass residual_pass
        if not second_round:
            self.merged = Output(size)
        for first in range(0, size, <int>LANES):
            if second_round:
                self.read_merged(&moments, first, size - first)
            else:
                merge_layers(&moments, partial, size, self.chunks, first)
                store_results(&self.merged.destination, NULL, &moments, NULL, first, size - first)
            if start_pass(&residual_pass, &moments, &destination.spec) and not second_round:
                needs_second_round = True
                continue
            if residual_pass.active:
                merge_layers(&residual_pass.residuals, partial, size, self.chunks, first)
            store_results(destination, failures, &moments, &residual_pass, first, size - first)
        return needs_second_round
