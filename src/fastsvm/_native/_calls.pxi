# A call into the core: its threads, its signals, users' functions and its errors.

cdef dict MESSAGES = {
    FSVM_OVERFLOW: "The kernel's values, or their sums, overflow float64. Scale the features (with "
                   "StandardScaler, say), or lower gamma, degree or C.",
    FSVM_NOT_SYMMETRIC: "The matrix is not symmetric, as a precomputed kernel's k(x_i, x_j), or Q, "
                        "must be. (K + K.T) / 2 makes it so.",
    FSVM_BAD_DIAGONAL: "normalize and Tanimoto divide by k(x, x), which for some rows is negative, or "
                       "overflows or underflows float64 (it must be 0, or from 1e-300 to 1e300).",
    FSVM_CHANGED: "The rows changed while they were in use. Another thread must not write to them.",
    FSVM_UNSUPPORTED: "The device cannot compute this kernel.",
}


cdef object this_thread = threading.local()


def clock():
    """The seconds that time limits count: all but this thread's waits for a GPU's compiler."""
    return time.monotonic() - getattr(this_thread, "uncounted_seconds", 0.0)


cdef class Trace:
    """While it is entered, this thread's calls write `fsvm_event`s to the rows of an array."""

    cdef fsvm_trace c
    cdef double[:, ::1] events

    def __cinit__(self, double[:, ::1] events not None):
        require(events.shape[0] > 0 and events.shape[1] == 3, "a trace has rows of three numbers")
        self.events, self.c = events, fsvm_trace(<fsvm_event *>&events[0, 0], events.shape[0], 0)

    def __len__(self):
        return self.c.count

    def __enter__(self):
        this_thread.trace = self
        return self

    def __exit__(self, *_):
        del this_thread.trace


cdef class Call:
    """One call into the core, which holds what interrupted it until the core has unwound."""

    cdef fsvm_call c
    cdef object progress, interruption
    cdef Card card
    cdef Trace trace
    cdef int64_t refusals  # the card's, before this call
    cdef double compiling

    def __cinit__(self, int threads, progress=None, Card card=None):
        self.c = fsvm_call(isa_index, max(threads, 1), poll, compare, <void *>self, NULL, &self.compiling, NULL)
        self.trace = getattr(this_thread, "trace", None)
        if self.trace is not None:
            self.c.trace = &self.trace.c
        self.progress, self.card = progress, card
        if card is not None:
            if not card.is_ours():
                raise DeviceError("A forked process cannot go on with its parent's work on a GPU.")
            self.c.backend, self.refusals = card.backend, card.refusals_so_far()
        if progress is None and threading.current_thread() is not threading.main_thread():
            self.c.poll = NULL  # only the main thread runs signal handlers

    cdef check(self, fsvm_error error):
        if self.compiling:
            this_thread.uncounted_seconds = getattr(this_thread, "uncounted_seconds", 0.0) + self.compiling
        if error == FSVM_INTERRUPTED or self.interruption is not None:
            try:
                raise self.interruption
            finally:
                self.interruption = None
        if error == FSVM_NO_MEMORY:
            raise MemoryError("fastsvm could not allocate the memory that it needs.")
        if error == FSVM_NO_DEVICE_MEMORY:
            raise DeviceMemoryError(NO_DEVICE_MEMORY)
        if error == FSVM_DEVICE_ERROR:
            raise DeviceError(self.card.failure(self.refusals))
        if error == FSVM_DEVICE_FAULT:
            raise DeviceError(
                f"The GPU ({self.card.name}) computed wrong values, as the CPU found by computing "
                "some of them again. The card, its driver or fastsvm is at fault. Use device='cpu'.")
        if error != FSVM_OK:
            raise ValueError(MESSAGES[error])


cdef int poll(void *context, double share_done) noexcept with gil:
    cdef Call call = <Call>context
    try:
        PyErr_CheckSignals()
        if call.progress is not None:
            call.progress(share_done)
    except BaseException as interruption:
        call.interruption = interruption
        return 1
    return 0


cdef listed(const fsvm_objects *some):
    cdef int32_t[::1] rows = np.empty(some.count, np.int32)
    memcpy(&rows[0], some.rows, some.count * sizeof(int32_t))
    return (<object>some.objects)[rows.base]


cdef int compare(void *context, const fsvm_objects *a, const fsvm_objects *b,
                 double *out) noexcept with gil:
    cdef const double[::1] values
    try:
        values = (listed(a).compare(listed(b)) if b else listed(a).diagonal()).ravel()
        require(values.shape[0] == a.count * (b.count if b else 1), "a block has the wrong size")
        memcpy(out, &values[0], values.shape[0] * sizeof(double))
    except BaseException as interruption:
        (<Call>context).interruption = interruption
        return 1
    return 0
