# An open GPU, and the compilations that its back end asks for.

cdef dict OPENING_FAILURES = {
    FSVM_NO_DRIVER: "NVIDIA's driver is missing ({}). Install it; in a container, pass the GPU in, "
                    "as docker run --gpus all does.",
    FSVM_NO_DEVICE: "that GPU is missing ({}). See nvidia-smi -L, and CUDA_VISIBLE_DEVICES.",
    FSVM_DEVICE_ERROR: "NVIDIA's driver could not open the GPU ({}).",
}
cdef str NO_DEVICE_MEMORY = (
    "The GPU is out of memory, even without a cache of kernel rows. Free what other programs and "
    "models hold there, use fewer rows at a time, or set device='cpu'.")

cdef set compilations = set()  # the cards and sources of those that are under way


@cython.final
@cython.no_gc_clear  # its cubins must outlive its back end
cdef class Card:
    """`compiler` turns a source and an architecture into a cubin, on a thread of its own.

    A forked child may not call the driver, so it leaves all that its parent made as it is.
    """

    cdef fsvm_backend *backend
    cdef object compiler, refusal
    cdef dict outcomes  # by source: its cubin, the compiler's exception, or None until then
    cdef int64_t refusals  # how often the back end has been told that a compilation failed
    cdef readonly str name
    cdef readonly int architecture, driver_version
    cdef readonly size_t memory

    def __cinit__(self, int ordinal, compiler, *, bint pools=True):
        cdef fsvm_cuda_settings settings = fsvm_cuda_settings(ordinal, pools, find_cubin, <void *>self)
        cdef fsvm_backend *backend = NULL
        cdef fsvm_card card
        cdef char failure[FSVM_MESSAGE_BYTES]
        self.compiler, self.outcomes, failure[0] = compiler, {}, 0
        with nogil:
            error = fsvm_cuda_open(&settings, &backend, &card, failure)
        if error in OPENING_FAILURES:
            raise DeviceError(OPENING_FAILURES[error].format(text_of(failure)))
        Call(1).check(error)
        self.backend, self.name, self.memory = backend, text_of(card.name), card.memory
        self.architecture, self.driver_version = card.architecture, card.driver_version

    def __dealloc__(self):
        if self.backend and self.is_ours():
            with nogil:
                fsvm_cuda_close(self.backend)

    cpdef bint is_ours(self):
        """Whether this process opened it."""
        return not (self.backend and fsvm_cuda_is_inherited(self.backend))

    def _compile(self, bytes source):
        try:
            self.outcomes[source] = <bytes?>self.compiler(source.decode(), self.architecture)
        except BaseException as error:
            self.outcomes[source] = error.with_traceback(None)
        compilations.discard((self, source))

    cdef outcome(self, bytes source):
        """Without the GIL, threads that ask together must still start only one compilation."""
        pending = object()
        found = self.outcomes.setdefault(source, pending)
        if found is pending:
            compilations.add((self, source))
            try:
                _thread.start_new_thread(self._compile, (source,))
            except BaseException as error:
                found = self.outcomes[source] = error
                compilations.discard((self, source))
        return None if type(found) is object else found

    cdef int64_t refusals_so_far(self) noexcept:
        with cython.critical_section(self):
            return self.refusals

    cdef str failure(self, int64_t refusals_before):
        """The cause of a call's FSVM_DEVICE_ERROR. A later call tries the compiler again."""
        cdef char failure[FSVM_MESSAGE_BYTES]
        if self.refusals_so_far() == refusals_before:
            with nogil:
                fsvm_cuda_failure(self.backend, failure)
            return f"The GPU ({self.name}) failed: {text_of(failure)}."
        for source, outcome in list(self.outcomes.items()):
            if isinstance(outcome, BaseException):
                self.outcomes.pop(source, None)
        with cython.critical_section(self):
            refusal = self.refusal
        return f"The kernel could not be compiled for the GPU ({self.name}): {refusal}"


cdef str text_of(const char *letters):
    return letters.decode("utf-8", "replace")


cdef fsvm_compilation find_cubin(void *context, const char *source, int architecture,
                                 const void **cubin) noexcept with gil:
    """Runs no Python code, so that any signal waits for `poll`, which can report its exception."""
    cdef Card card = <Card>context
    try:
        outcome = card.outcome(source)
    except BaseException as error:
        outcome = error
    if outcome is None:
        return FSVM_COMPILING
    if isinstance(outcome, bytes):
        cubin[0] = <const char *>outcome
        return FSVM_COMPILED
    with cython.critical_section(card):
        card.refusal = outcome
        card.refusals += 1
    return FSVM_NOT_COMPILED


@atexit.register
def _finish_compilations():
    """An interrupted call leaves its compilation running, which would crash as NVRTC unloads."""
    while any([card.is_ours() for card, _ in list(compilations)]):
        time.sleep(0.005)
