# A linear model's weights, and their product with rows that are read in place.

cdef class Weights:
    """Holds a row for each hyperplane as a Fortran-ordered array, or as `Pages` or `Lines`."""

    cdef fsvm_weights c
    cdef int64_t width
    cdef const double[::1] values
    cdef const int64_t[::1] starts, columns
    cdef const int32_t[::1] planes, directory

    def __cinit__(self, weights):
        self.c.count, self.width = weights.shape
        require(self.c.count > 0 and self.width > 0, "there are no weights")
        if isinstance(weights, np.ndarray):
            require(weights.flags.f_contiguous and weights.flags.aligned, "weights are out of order")
            self.values = weights.ravel("F")
            self.c.values = &self.values[0]
            return
        if isinstance(weights, Pages):
            _, self.values, self.directory, self.c.shift = weights
            require(0 <= self.c.shift < 63 and self.directory.shape[0] > (self.width - 1) >> self.c.shift
                    and within(self.directory, self.values.shape[0] // self.c.count >> self.c.shift),
                    "the pages of weights do not add up")
            self.c.values, self.c.directory = &self.values[0], &self.directory[0]
            return
        _, self.values, self.starts, self.planes, self.columns, self.directory, self.c.shift = weights
        require(self.planes.shape[0] == self.values.shape[0] and within(self.planes, self.c.count)
                and self.starts.shape[0] == self.columns.shape[0] + 1
                and (self.starts.shape[0] == 1 or partitions(self.starts, self.values.shape[0]))
                and partitions(self.directory, self.columns.shape[0]) and 0 <= self.c.shift < 63,
                "the lines of weights do not add up")
        self.c.values, self.c.starts, self.c.planes = &self.values[0], &self.starts[0], &self.planes[0]
        self.c.columns, self.c.directory = &self.columns[0], &self.directory[0]
        self.c.buckets = self.directory.shape[0] - 1

    def evaluate(self, X, const double[::1] intercepts, *, bint by_class=False, int threads=1,
                 const double[::1] origin=None, double[::1] squares=None):
        """As `Gram.predict`, for float32 or float64 rows: an array, or CSR with valid indices.

        It raises ValueError where a value is not finite, as is so for any row that is not. Dense
        rows may be measured from an `origin`. `squares` takes the sums of their squared entries.
        """
        cdef bint by_columns = False
        if isinstance(X, np.ndarray) and not (X.flags.c_contiguous and X.flags.aligned):
            by_columns = X.flags.f_contiguous and X.flags.aligned
            X = X.T if by_columns else X.copy()
        cdef Rows rows = Rows(X)
        if by_columns:
            rows.c.width, rows.c.height = X.shape
        require(rows.c.width == self.width, "the rows do not match the weights")
        require(intercepts.shape[0] == self.c.count, "there is not one intercept a hyperplane")
        require(origin is None or (origin.shape[0] == self.width and not rows.c.starts),
                "the origin does not match the rows")
        require(squares is None or squares.shape[0] == rows.c.height, "there is not one square a row")
        cdef double *sums = NULL if squares is None else &squares[0]
        cdef fsvm_hyperplanes model = fsvm_hyperplanes(
            self.c, &intercepts[0], class_count(self.c.count) if by_class else 0, NULL)
        if origin is not None:
            model.origin = &origin[0]
        cdef Decisions decisions = Decisions(rows.c.height, self.c.count, by_class)
        cdef Call call = Call(threads)
        with nogil:
            error = fsvm_apply_hyperplanes(&call.c, &model, &rows.c, by_columns, &decisions.c, sums)
        if error == FSVM_OVERFLOW:
            raise ValueError("The model's values overflow float64. Scale the features.")
        call.check(error)
        return decisions.arrays
