# Holders of the arrays that the core reads, and checks of their shapes.

cdef require(bint condition, str what):
    if not condition:
        raise ValueError(f"Inconsistent arrays: {what}.")


ctypedef fused number:
    int32_t
    int64_t
    double


cdef bint within(const number[::1] values, double limit) noexcept nogil:
    cdef Py_ssize_t i
    cdef bint inside = True
    for i in range(values.shape[0]):
        inside &= (values[i] >= 0) & (values[i] < limit)
    return inside


cdef bint partitions(const number[::1] starts, int64_t size) noexcept nogil:
    cdef Py_ssize_t i, count = starts.shape[0]
    cdef bint rises = count > 1 and starts[0] == 0 and starts[count - 1] == size
    for i in range(1, count):
        rises &= starts[i - 1] <= starts[i]
    return rises


ctypedef fused index:
    int32_t
    int64_t


cdef bint rows_rise(const index[::1] starts, const index[::1] columns, int64_t width) noexcept nogil:
    """A column may fail to rise only where a row starts. One pass counts such falls, in vectors."""
    cdef const index *column = &columns[0]
    cdef Py_ssize_t at, first, last
    cdef index falls = 0
    if not partitions(starts, columns.shape[0]):
        return False
    for at in range(1, columns.shape[0]):
        falls += column[at] <= column[at - 1]
    for at in range(starts.shape[0] - 1):
        first, last = starts[at], starts[at + 1]
        if first < last:
            if column[first] < 0 or column[last - 1] >= width:
                return False
            falls -= first > 0 and column[first] <= column[first - 1]
    return falls == 0


def is_canonical(X):
    """Whether a CSR matrix is well formed, with plain indices that rise along each row."""
    starts, columns = X.indptr, X.indices
    cdef int64_t height = X.shape[0], width = X.shape[1]
    for array in starts, columns:
        if not (type(array) is np.ndarray and array.ndim == 1 and array.flags.c_contiguous
                and array.flags.aligned and array.dtype == starts.dtype):
            return False
    if len(starts) != height + 1 or np.shape(X.data) != columns.shape:
        return False
    if starts.dtype == np.int32:
        return rows_rise[int32_t](starts, columns, width)
    return starts.dtype == np.int64 and rows_rise[int64_t](starts, columns, width)


cdef const int32_t[::1] looked_up(const int32_t[::1] rows, const int32_t[::1] places):
    require(within(rows, places.shape[0]), "a row index is out of range")
    cdef int32_t[::1] found = np.empty(rows.shape[0], np.int32)
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        found[i] = places[rows[i]]
    return found


cdef int64_t class_count(int64_t pairs) except -1:
    cdef int64_t classes = 1 + <int64_t>sqrt(2 * pairs)
    require(pairs > 0 and 2 * pairs == classes * (classes - 1), "there is not one value a class pair")
    return classes


cdef class Matrix:
    """Holds the buffers of a C-ordered array or a canonical CSR of floats, or Objects."""

    cdef fsvm_matrix c
    cdef const double[::1] values
    cdef const float[::1] float32_values
    cdef const unsigned char[::1] starts, columns
    cdef object objects

    def __cinit__(self, X):
        self.c.height, self.c.width = X.shape
        if self.c.height > INT32_MAX:
            raise ValueError(f"X has {self.c.height:,} rows, and the limit is {INT32_MAX:,}.")
        require(self.c.width > 0, "a matrix has no columns")
        if hasattr(X, "compare"):
            self.objects, self.c.objects = X, <void *>X
            return
        if isinstance(X, np.ndarray):
            require(X.flags.c_contiguous, "a matrix is not in C order")
            values = X.reshape(-1)
        else:
            require(X.indptr.dtype == X.indices.dtype, "a matrix mixes index types")
            values = X.data
            self.starts, self.columns = X.indptr.view(np.uint8), X.indices.view(np.uint8)
            self.c.starts, self.c.columns = &self.starts[0], &self.columns[0]
            self.c.wide_indices = X.indices.itemsize == 8
        if values.itemsize == 4:
            self.float32_values = values
            self.c.float32_values = &self.float32_values[0]
        else:
            self.values = values
            self.c.values = &self.values[0]


cdef class Inputs:
    """Holds a matrix for each input of a kernel."""

    cdef fsvm_matrix *c
    cdef bytearray storage  # of `c`
    cdef list matrices
    cdef bint has_objects

    def __cinit__(self, inputs):
        self.matrices = [Matrix(X) for X in inputs]
        require(len(self.matrices) > 0, "a kernel has no input")
        self.storage = bytearray(len(self.matrices) * sizeof(fsvm_matrix))
        self.c = <fsvm_matrix *><char *>self.storage
        cdef int i
        for i in range(len(self.matrices)):
            self.c[i] = (<Matrix>self.matrices[i]).c
            self.has_objects |= self.c[i].objects != NULL
            require(self.c[i].height == self.c.height, "the inputs differ in height")

    cdef Call call(self, int threads, progress=None, Card card=None):
        """Users' functions run on the calling thread alone, so they need not be thread-safe."""
        return Call(1 if self.has_objects else threads, progress, card)


cdef class Kernel:
    """Holds a program's steps, which must suit the inputs."""

    cdef fsvm_kernel c
    cdef const unsigned char[::1] steps
    cdef bint precomputed

    def __cinit__(self, kernel, Inputs inputs):
        steps = kernel.steps
        require(steps.dtype == STEP and len(steps) and steps["input"].max() < len(inputs.matrices),
                "the steps do not match the inputs")
        self.steps = steps.view(np.uint8)
        self.c = fsvm_kernel(<const fsvm_step *>&self.steps[0], len(steps), len(inputs.matrices),
                             kernel.indefinite)
        self.precomputed = steps["operation"][0] == Operation.PRECOMPUTED
        require(not self.precomputed
                or (not inputs.c.starts and inputs.c.height in (0, inputs.c.width)),
                "a precomputed matrix is not dense and square")
        require(not (self.precomputed and inputs.c.float32_values), "a precomputed matrix is not float64")
