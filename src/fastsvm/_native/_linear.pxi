# The linear engine, which reads the caller's rows in place.

cdef class Rows:
    """Holds the buffers of a C-ordered array or a canonical CSR, of float32 or float64."""

    cdef fsvm_rows c
    cdef const unsigned char[::1] values, starts, columns

    def __cinit__(self, X):
        self.c.height, self.c.width = X.shape
        if self.c.height > INT32_MAX:
            raise ValueError(f"X has {self.c.height:,} rows, and the limit is {INT32_MAX:,}.")
        cdef bint is_dense = isinstance(X, np.ndarray)
        values = X if is_dense else X.data
        require(values.dtype in (np.float32, np.float64) and values.flags.c_contiguous
                and values.flags.aligned, "a matrix is not of floats in C order")
        self.values = values.reshape(-1).view(np.uint8)
        self.c.values, self.c.is_float32 = &self.values[0], values.itemsize == 4
        if not is_dense:
            self.starts, self.columns = X.indptr.view(np.uint8), X.indices.view(np.uint8)
            self.c.starts, self.c.columns = &self.starts[0], &self.columns[0]
            self.c.wide_starts, self.c.wide_columns = X.indptr.itemsize == 8, X.indices.itemsize == 8


def solve_linear(task, double[:, ::1] weights, *, int64_t max_steps=-1, double seconds=INFINITY,
                 int threads=1, progress=None):
    cdef Rows rows = Rows(task.X)
    cdef const int32_t[::1] labels = task.labels, positives = task.positives
    cdef const double[::1] targets = task.targets, sample_weights = task.sample_weights
    cdef const double[:, ::1] costs = task.costs
    require((labels is None) != (targets is None) and rows.c.height > 0
            and all(len(one) == rows.c.height for one in task[1:4] if one is not None),
            "there is not one label or target a row")
    require(0 < positives.shape[0] == costs.shape[0] == weights.shape[0] and costs.shape[1] == 2
            and weights.shape[1] == rows.c.width + 1, "the hyperplanes do not match the rows")
    require(not task.l1 or (task.squared and targets is None), "l1 needs the squared hinge")
    cdef fsvm_linear_task c = fsvm_linear_task(
        rows.c, NULL, NULL, NULL, positives.shape[0], &positives[0], &costs[0, 0], task.squared,
        task.l1, task.epsilon, task.bias, task.tol, max_steps, seconds, &weights[0, 0])
    if labels is None:
        c.targets = &targets[0]
    else:
        c.labels = &labels[0]
    if sample_weights is not None:
        c.sample_weights = &sample_weights[0]
    records = np.zeros(c.count, RECORD)
    cdef unsigned char[::1] out = records.view(np.uint8)
    cdef Call call = Call(threads, progress)
    with nogil:
        error = fsvm_solve_linear(&call.c, &c, <fsvm_certificate *>&out[0])
    if error == FSVM_OVERFLOW:
        raise ValueError("The features are not finite, or their squares times C overflow float64. "
                         "Scale the features (with StandardScaler, say), or lower C.")
    call.check(error)
    return records
