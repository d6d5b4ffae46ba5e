# Running a job on threads that last for one call, so that none is inherited by a fork.
#
# The helpers run no Python and allocate nothing, so one that has started cannot fail, even when
# memory is exhausted.

cdef extern from "pythread.h" nogil:
    ctypedef void* Lock "PyThread_type_lock"
    Lock new_lock "PyThread_allocate_lock"()
    void free_lock "PyThread_free_lock"(Lock)
    int acquire "PyThread_acquire_lock_timed"(Lock lock, long long microseconds, int interruptible)
    void release "PyThread_release_lock"(Lock)
    unsigned long start_thread "PyThread_start_new_thread"(void (*)(void*) noexcept nogil, void*)

cdef enum:
    SPANS_PER_WORKER = 32  # This many are enough to balance the load.
    WAIT_MICROSECONDS = 20000  # A waiting caller checks for signals this often.
    NO_TIMEOUT = -1
    # Work is counted in points summed, at about 0.7 ns each. Starting and joining a thread takes
    # about 0.07 ms, which is a tenth of the least work that an automatic thread gets.
    WORK_PER_THREAD = 1 << 20
    WORK_PER_FIT = 16
    WORK_PER_TASK = 1 << 16  # for a job that fits nothing

ctypedef struct Queue:  # Workers take spans of consecutive tasks from this.
    void* job
    Lock lock  # This guards the rest. It is NULL with one worker.
    Py_ssize_t next
    Py_ssize_t span
    FailureCounts failures
    Py_ssize_t vertical_span  # The last span with a vertical fit is reported, whenever it ran.

ctypedef struct Worker:
    Workspace work
    Queue* queue
    Lock running  # This is held until the helper is done.


cdef Py_ssize_t take_next_span(
    Queue* queue, Py_ssize_t done, FailureCounts* failures
) noexcept nogil:
    """Accumulate the failures of one span, and take the next span."""
    cdef int status
    if queue.lock != NULL:
        acquire(queue.lock, microseconds=NO_TIMEOUT, interruptible=False)
    for status in range(STATUS_COUNT):
        queue.failures.counts[status] += failures.counts[status]
    if failures.counts[VERTICAL] and done >= queue.vertical_span:
        queue.vertical_span, queue.failures.vertical_at = done, failures.vertical_at
    cdef Py_ssize_t start = queue.next
    queue.next += queue.span
    if queue.lock != NULL:
        release(queue.lock)
    memset(failures, 0, sizeof(FailureCounts))
    return start


cdef void run_spans(Job job, Queue* queue, Workspace* work) noexcept nogil:
    cdef Py_ssize_t task, start = 0
    memset(&work.failures, 0, sizeof(FailureCounts))
    while start < job.tasks:
        start = take_next_span(queue, start, &work.failures)
        for task in range(start, min(start + queue.span, job.tasks)):
            if is_stopped(work):
                return
            reset_scratch(&work.scratch)
            job.run_task(task, work)


cdef void run_helper(void* argument) noexcept nogil:
    cdef Worker* helper = <Worker*>argument
    run_spans(<Job>helper.queue.job, helper.queue, &helper.work)
    release(helper.running)


cdef bint start_helper(Worker* helper) noexcept:
    helper.running = new_lock()
    if helper.running == NULL:
        return False
    acquire(helper.running, microseconds=NO_TIMEOUT, interruptible=False)
    if start_thread(run_helper, helper) != <unsigned long>-1:
        return True
    release(helper.running)
    free_lock(helper.running)
    return False


cdef void join_helper(Worker* helper, Workspace* work) noexcept nogil:
    while not acquire(helper.running, microseconds=WAIT_MICROSECONDS, interruptible=False):
        poll(work, POLL_POINTS)
    release(helper.running)
    free_lock(helper.running)


cdef double estimate_work(Job job) noexcept:
    if job.source is None:
        return WORK_PER_TASK * <double>job.tasks
    cdef const Part* parts = job.source.layout.parts
    cdef double point_count = <double>parts[SERIES].size * parts[POINTS].size
    return (1 + job.extra_point_work) * point_count + WORK_PER_FIT * <double>job.output.size


cdef Py_ssize_t count_workers(Py_ssize_t workers, double work) except -1:
    """Return `workers`, or if that is automatic, as many as `work` keeps busy."""
    if workers > AUTOMATIC_WORKERS:
        return workers
    if work < 2 * WORK_PER_THREAD:
        return 1
    return <Py_ssize_t>min(work / WORK_PER_THREAD, <double>callbacks.get_max_threads(-workers))


cdef int run_tasks(Job job, Py_ssize_t workers, bint is_automatic, Queue* queue) except -1:
    """Run every task once. The calling thread is the first worker.

    If threads cannot start, an automatic job runs on fewer, and any other job fails.
    """
    cdef size_t header = align_size(sizeof(Worker)), size = header + job.get_memory_size()
    if <double>workers * size > MAX_POINTS:
        raise MemoryError(f"{workers} workspaces of {size} bytes cannot be allocated.")
    cdef cnp.npy_intp length = workers * size + 64
    block = cnp.PyArray_EMPTY(1, &length, cnp.NPY_UINT8, 0)
    cdef char* memory = <char*>align_size(<size_t>get_doubles(block))
    cdef Workspace* work = &(<Worker*>memory).work
    cdef Worker* worker
    cdef Py_ssize_t i, started = 1
    cdef volatile int stop = RUNNING
    for i in range(workers):
        worker = <Worker*>(memory + i * size)
        worker.queue = queue
        job.start_workspace(&worker.work, <char*>worker + header, &stop)
    work.interruptible = True
    queue.job, queue.next, queue.span = <void*>job, 0, job.tasks // (workers * SPANS_PER_WORKER) + 1
    queue.lock = new_lock() if workers > 1 else NULL
    if queue.lock != NULL:
        while started < workers and start_helper(<Worker*>(memory + started * size)):
            started += 1
    if started < workers and not is_automatic:
        stop = CANCELLED
    if started == 1 and estimate_work(job) < GIL_POINTS:
        run_spans(job, queue, work)
    else:
        with nogil:
            run_spans(job, queue, work)
            for i in range(1, started):
                join_helper(<Worker*>(memory + i * size), work)
    if queue.lock != NULL:
        free_lock(queue.lock)
    if PyErr_Occurred() != NULL:  # A signal handler has raised.
        return -1
    if started < workers and not is_automatic:
        raise RuntimeError(f"The system can't start {workers} threads. Ask for fewer workers.")
    return raise_for_weights(stop)


cpdef object run(Job job, Py_ssize_t workers):
    """Run a job to completion, and return the FailureCounts."""
    cdef Queue queue
    if job is None:
        raise TypeError("The kernel needs a job.")
    cdef Py_ssize_t count = max(1, min(count_workers(workers, estimate_work(job)), job.tasks))
    while True:
        memset(&queue, 0, sizeof(Queue))
        run_tasks(job, count, workers <= AUTOMATIC_WORKERS, &queue)
        if not job.finish_round(&queue.failures):
            return make_failure_counts(&queue.failures)
