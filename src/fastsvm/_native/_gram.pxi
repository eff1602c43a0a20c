# A Gram matrix, and all that the core does with one.

@cython.no_gc_clear  # its card must outlive it
cdef class Gram:
    cdef fsvm_gram *c
    cdef readonly Card device
    cdef Inputs inputs
    cdef bint precomputed
    cdef int64_t count, groups
    cdef readonly double value_cycles, diagonal_error

    def __cinit__(self, kernel, inputs, const int32_t[::1] rows, const int32_t[::1] group_starts, *,
                  size_t cache_bytes=0, int threads=1, Card device=None):
        self.inputs, self.device = Inputs(inputs), device
        cdef Call call = self.call(threads)
        cdef Kernel program = Kernel(kernel, self.inputs)
        self.precomputed = program.precomputed
        self.count, self.groups = rows.shape[0], group_starts.shape[0] - 1
        cdef fsvm_matrix *matrices = self.inputs.c
        cdef fsvm_selection selection = fsvm_selection(&rows[0], &group_starts[0], self.groups)
        require(partitions(group_starts, self.count), "the groups do not add up to the rows")
        require(within(rows, matrices.width if self.precomputed else matrices.height),
                "a row index is out of range")
        with nogil:
            error = fsvm_gram_create(&call.c, &program.c, matrices, &selection, cache_bytes, &self.c)
        call.check(error)
        self.value_cycles = fsvm_gram_computing_cycles(self.c)
        self.diagonal_error = fsvm_gram_diagonal_error(self.c)

    def __dealloc__(self):
        if self.device is None or self.device.is_ours():
            with nogil:
                fsvm_gram_destroy(self.c)

    cdef Call call(self, int threads, progress=None):
        return self.inputs.call(threads, progress, self.device)

    @property
    def cached_bytes(self):
        with nogil:
            size = fsvm_gram_cached_bytes(self.c)
        return size

    def diagonal(self):
        cdef double[::1] values = np.empty(self.count)
        memcpy(&values[0], fsvm_gram_diagonal(self.c), self.count * sizeof(double))
        return values.base

    cdef Inputs queries(self, inputs):
        cdef Inputs queries = Inputs(inputs)
        cdef bint alike = len(queries.matrices) == len(self.inputs.matrices)
        cdef int i
        for i in range(len(queries.matrices) * alike):
            alike &= queries.c[i].width == self.inputs.c[i].width
            alike &= (not queries.c[i].objects) == (not self.inputs.c[i].objects)
        require(alike and not (self.precomputed and (queries.c.starts or queries.c.float32_values)),
                "the rows do not match the support vectors")
        return queries

    def evaluate(self, inputs, double[:, ::1] out, *, double tol, int threads=1):
        cdef Inputs queries = self.inputs if inputs is None else self.queries(inputs)
        cdef const fsvm_matrix *matrices = NULL if inputs is None else queries.c
        cdef Call call = self.call(threads)
        require(out.shape[0] == (queries.c.height if matrices else self.count)
                and out.shape[1] == self.count and not self.precomputed,
                "the output does not match the rows")
        with nogil:
            error = fsvm_gram_evaluate(&call.c, self.c, matrices, tol, &out[0, 0])
        call.check(error)

    def multiply(self, inputs, vectors, *, tol, threads=1):
        return self.multiply_within(inputs, vectors, tol=tol, slack=0, threads=threads)[0]

    def multiply_within(self, inputs, const double[:, ::1] vectors, *, double tol, double slack,
                        int threads=1):
        """The products, and for its own rows the most that shortcuts have moved one."""
        cdef Inputs queries = self.inputs if inputs is None else self.queries(inputs)
        cdef const fsvm_matrix *matrices = NULL if inputs is None else queries.c
        cdef Call call = self.call(threads)
        require(vectors.shape[1] == self.count and vectors.shape[0] <= INT32_MAX
                and (matrices or not self.precomputed), "the vectors do not match the rows")
        cdef double[:, ::1] products = np.empty(
            (vectors.shape[0], queries.c.height if matrices else self.count))
        with nogil:
            error = fsvm_gram_multiply(&call.c, self.c, matrices, tol, &slack, vectors.shape[0],
                                       &vectors[0, 0], &products[0, 0])
        call.check(error)
        return products.base, slack

    def multiply_part(self, const int32_t[::1] rows, const int32_t[::1] terms,
                      const double[:, ::1] vectors, *, double tol, int threads=1):
        """K(rows, terms) times each vector, for two lists of its own rows."""
        cdef Call call = self.call(threads)
        require(within(rows, self.count) and within(terms, self.count) and self.inputs.c.height,
                "a row index is out of range")
        require(vectors.shape[1] == terms.shape[0]
                and max(vectors.shape[0], terms.shape[0], rows.shape[0]) <= INT32_MAX,
                "the vectors do not match the rows")
        cdef double[:, ::1] products = np.empty((vectors.shape[0], rows.shape[0]))
        with nogil:
            error = fsvm_gram_multiply_part(&call.c, self.c, &terms[0], terms.shape[0], &rows[0],
                                            rows.shape[0], tol, vectors.shape[0], &vectors[0, 0],
                                            &products[0, 0])
        call.check(error)
        return products.base

    def near_cost(self, double cutoff, *, int threads=1):
        cdef Call call = self.call(threads)
        cdef double share = 1
        with nogil:
            error = fsvm_gram_near_cost(&call.c, self.c, cutoff, &share)
        call.check(error)
        return share

    def neighbours(self, inputs, int32_t count, const double[::1] diagonal, *, int threads=1):
        cdef Inputs queries = self.queries(inputs)
        cdef Call call = self.call(threads)
        require(0 < count <= self.count == diagonal.shape[0], "the neighbours outnumber the rows")
        cdef int32_t[:, ::1] rows = np.empty((queries.c.height, count), np.int32)
        cdef double[:, ::1] values = np.empty((queries.c.height, count))
        cdef fsvm_neighbours out = fsvm_neighbours(count, &diagonal[0], &rows[0, 0], &values[0, 0])
        with nogil:
            error = fsvm_find_neighbours(&call.c, self.c, queries.c, &out)
        call.check(error)
        return rows.base, values.base

    def medoids(self, start, const double[::1] weights, *, size_t most_bytes, int64_t most_passes,
                int threads=1):
        cdef int32_t[::1] rows = np.array(start, np.int32)
        cdef Call call = self.call(threads)
        require(0 < rows.shape[0] == len(np.unique(rows)) and within[int32_t](rows, self.count)
                and weights.shape[0] == self.count and self.inputs.c.height,
                "the medoids do not match the rows")
        cdef fsvm_medoids task = fsvm_medoids(
            rows.shape[0], &rows[0], &weights[0], most_bytes, most_passes, 0, False)
        with nogil:
            error = fsvm_find_medoids(&call.c, self.c, &task)
        call.check(error)
        return rows.base, task.passes, task.converged

    def solve(self, problems, *, places=None, bint shrinking=True, int64_t max_steps=-1,
              seconds=(np.inf, np.inf), int threads=1, progress=None, int64_t[:, ::1] profile=None,
              double[::1] gap=None, int64_t families=0, int64_t uses=1):
        """With `places`, the problems' rows are indices into that."""
        cdef const int64_t[::1] starts = problems.starts
        cdef const int32_t[::1] splits = problems.splits, rows = problems.rows
        cdef const int8_t[::1] y = problems.y
        cdef const double[::1] upper = problems.upper, tols = problems.tols
        cdef const double[:, ::1] totals = problems.totals
        cdef const fsvm_rules[::1] rules = problems.rules
        cdef bint has_gradient = problems.gradient is not None
        solution = np.array(problems.alpha, dtype=np.float64)
        cdef double[::1] alpha = solution
        cdef double[::1] gradient = np.array(problems.gradient) if has_gradient else np.empty_like(solution)
        cdef int64_t count = splits.shape[0], longest = 0, k, at
        require(starts.shape[0] == count + 1 and partitions(starts, rows.shape[0])
                and rows.shape[0] == y.shape[0] == len(problems.p) == upper.shape[0] == alpha.shape[0]
                and gradient.shape[0] == rows.shape[0]
                and rules.shape[0] == tols.shape[0] == totals.shape[0] == count and totals.shape[1] == 2,
                "the problems' arrays differ in length")
        if places is not None:
            rows = looked_up(rows, places)
        require(within(rows, self.count) and (self.inputs.c.height or not self.count),
                "a row index is out of range")
        for k in range(count):
            longest = max(longest, starts[k + 1] - starts[k])
            if not 0 <= splits[k] <= starts[k + 1] - starts[k] < INT32_MAX:
                require(False, "a split lies outside its problem")
            if (not 0 <= rules[k].held_out_row < max(self.count, 1)
                    or rules[k].start in (FSVM_START_GRADIENT, FSVM_START_MULTIPLE) and not has_gradient):
                require(False, "a rule needs a row or a gradient that is not there")
        require(within[double](alpha, INFINITY) and within(upper, INFINITY),
                "a start or a bound is negative, or is not finite")
        require(profile is None or (profile.shape[0] == FSVM_STAGES and profile.strides[0] == sizeof(fsvm_effort)),
                "the profile does not match the stages")

        cdef bint shares_p = problems.p.strides == (0,)  # one value, which every problem can read
        cdef const double[::1] p = np.array(problems.p[:longest]) if shares_p else problems.p
        records = np.zeros(count, RECORD)
        cdef unsigned char[::1] out = records.view(np.uint8)
        cdef Call call = self.call(threads, progress)
        cdef fsvm_settings settings = fsvm_settings(seconds[0], seconds[1], max_steps, shrinking, NULL, NULL,
                                                    families, uses)
        if gap is not None and gap.shape[0]:
            settings.gap = &gap[0]
        if profile is not None:
            settings.profile = <fsvm_effort *>&profile[0, 0]
        cdef bytearray storage = bytearray(count * sizeof(fsvm_problem))
        cdef fsvm_problem *batch = <fsvm_problem *><char *>storage
        with nogil:
            for k in range(count):
                at = starts[k]
                batch[k].size, batch[k].split = starts[k + 1] - at, splits[k]
                batch[k].rows, batch[k].y = &rows[at], &y[at]
                batch[k].p, batch[k].upper, batch[k].tol = &p[0 if shares_p else at], &upper[at], tols[k]
                batch[k].totals[0], batch[k].totals[1] = totals[k, 0], totals[k, 1]
                batch[k].rules = rules[k]
                batch[k].alpha, batch[k].gradient = &alpha[at], &gradient[at]
            error = fsvm_solve(&call.c, self.c, batch, count, &settings, <fsvm_certificate *>&out[0])
        call.check(error)
        return Solutions(solution, gradient.base, records)

    def norm(self, const double[:, ::1] coefficients):
        """Of a model on all its rows, to spare `predict` from finding that each time."""
        require(coefficients.shape[1] == self.count, "the coefficients do not match the support vectors")
        cdef fsvm_model model = fsvm_model(self.c, coefficients.shape[0] + 1, NULL, NULL,
                                           &coefficients[0, 0], NULL, 0, 0)
        with nogil:
            norm = fsvm_model_norm(&model)
        return norm

    def predict(self, inputs, const double[:, ::1] coefficients not None,
                const double[::1] intercepts, *, double tol, double norm=0, bint by_class=False,
                int threads=1):
        """Each class pair's values, or `by_class` each class's votes and its sum of margins."""
        cdef Call call = self.call(threads)
        cdef int64_t pairs = intercepts.shape[0], classes = class_count(pairs), count = self.count
        cdef fsvm_model model = fsvm_model(self.c, classes, NULL, NULL, NULL, &intercepts[0], tol, norm)
        cdef fsvm_queries queries = fsvm_queries(NULL, NULL, 0)
        cdef const int32_t[::1] own, vectors, starts
        cdef Inputs matrices
        if isinstance(inputs, OwnRows):
            own, vectors, starts = inputs
            queries.count, count = own.shape[0], vectors.shape[0]
            require(within(own, self.count) and within(vectors, self.count) and self.inputs.c.height
                    and starts.shape[0] == classes + 1 and partitions(starts, count),
                    "a row index is out of range")
            queries.rows, model.rows, model.class_starts = &own[0], &vectors[0], &starts[0]
        else:
            matrices = self.queries(inputs)
            queries.inputs, queries.count = matrices.c, matrices.c.height
            require(classes == self.groups, "there is not one intercept a class pair")
        require(coefficients.shape[0] == classes - 1 and coefficients.shape[1] == count,
                "the coefficients do not match the support vectors")
        model.coefficients = &coefficients[0, 0]
        cdef Decisions decisions = Decisions(queries.count, pairs, by_class)
        with nogil:
            error = fsvm_predict(&call.c, &model, queries, &decisions.c)
        call.check(error)
        return decisions.arrays
