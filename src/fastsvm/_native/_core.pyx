# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The binding of the C core: buffers in, buffers out, the GIL and signals."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport sqrt
from libc.string cimport memcpy
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint64_t

from fastsvm._native._api cimport *

import os
import threading

import numpy as np

from fastsvm._native._types import STEP, Operation, OwnRows, Solutions

# Mirrors of fsvm_fault, fsvm_stage, fsvm_status and fsvm_certificate.
FAULTS = ("", "no number", "no pair", "no value", "low index", "high index", "repeated index",
          "falling index")
STAGES = ("select", "block", "steps", "update", "direct", "certify")
STATUSES = ("converged", "max_iter", "max_time", "precision_limit", "touching", "settled")
RECORD = np.dtype([
    ("multipliers", "f8", 2),
    ("tops", "f8", 2),
    ("bottoms", "f8", 2),
    ("noise", "f8"),
    ("kkt_gap", "f8"),
    ("dual_objective", "f8"),
    ("duality_gap", "f8"),
    ("probe_value", "f8"),
    ("n_iter", "i8"),
    ("kernel_evaluations", "i8"),
    ("status", "i8"),
])
assert RECORD.itemsize == sizeof(fsvm_certificate)
assert STEP.itemsize == sizeof(fsvm_step) and len(Operation) == FSVM_OPERATIONS

MOST_MISMATCHES, LONGEST_MISMATCH_WORD = FSVM_MOST_MISMATCHES, FSVM_LONGEST_MISMATCH_WORD
DISTANCE_ROUNDING = FSVM_DISTANCE_ROUNDING


cdef tuple available_isas():
    names = []
    while fsvm_isa_name(len(names)):
        names.append(fsvm_isa_name(len(names)).decode())
    return tuple(names)


ISAS = available_isas()
ISA = os.environ.get("FASTSVM_ISA") or ISAS[0]
if ISA not in ISAS:
    raise ValueError(f"FASTSVM_ISA is {ISA!r}, but this processor runs only {', '.join(ISAS)}.")
cdef int isa_index = ISAS.index(ISA)


cdef require(bint condition, str what):
    if not condition:
        raise ValueError(f"Inconsistent arrays: {what}.")


cdef bint within(values, double limit) except -1:
    values = np.asarray(values)
    return not values.size or (values.min() >= 0 and values.max() < limit)


cdef bint partitions(starts, int64_t size) except -1:
    starts = np.asarray(starts)
    return len(starts) > 1 and starts[0] == 0 and starts.max() == size and within(np.diff(starts), size + 1)


cdef int64_t class_count(int64_t pairs) except -1:
    cdef int64_t classes = 1 + <int64_t>sqrt(2 * pairs)
    require(pairs > 0 and 2 * pairs == classes * (classes - 1), "there is not one value a class pair")
    return classes


cdef class Call:
    """One call into the core, which holds what interrupted it until the core has unwound."""

    cdef fsvm_call c
    cdef object progress, interruption

    def __cinit__(self, int threads, progress=None):
        self.c = fsvm_call(isa_index, max(threads, 1), poll, compare, <void *>self)
        self.progress = progress
        if progress is None and threading.current_thread() is not threading.main_thread():
            self.c.poll = NULL  # only the main thread runs signal handlers

    cdef check(self, fsvm_error error):
        if error == FSVM_INTERRUPTED or self.interruption is not None:
            try:
                raise self.interruption
            finally:
                self.interruption = None
        if error == FSVM_NO_MEMORY:
            raise MemoryError("fastsvm could not allocate the memory that it needs.")
        if error == FSVM_OVERFLOW:
            raise ValueError(
                "The kernel's values, or their sums, overflow float64. Scale the features (with "
                "StandardScaler, say), or lower gamma, degree or C."
            )
        if error == FSVM_NOT_SYMMETRIC:
            raise ValueError(
                "The matrix is not symmetric, as a precomputed kernel's k(x_i, x_j), or Q, must be. "
                "(K + K.T) / 2 makes it so."
            )
        if error == FSVM_BAD_DIAGONAL:
            raise ValueError(
                "normalize and Tanimoto divide by k(x, x), which for some rows is negative, or "
                "overflows or underflows float64 (it must be 0, or from 1e-300 to 1e300)."
            )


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


cdef const void *address(const unsigned char[::1] data) noexcept:
    return &data[0]


cdef class Matrix:
    """Holds the buffers of a C-ordered float64 array or a canonical float64 CSR, or Objects."""

    cdef fsvm_matrix c
    cdef const double[::1] values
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
            self.values = X.reshape(-1)
        else:
            require(X.indptr.dtype == X.indices.dtype, "a matrix mixes index types")
            self.values = X.data
            self.starts, self.columns = X.indptr.view(np.uint8), X.indices.view(np.uint8)
            self.c.starts, self.c.columns = address(self.starts), address(self.columns)
            self.c.wide_indices = X.indices.itemsize == 8
        self.c.values = &self.values[0]


def variance(X, const double[::1] weights, int threads):
    cdef Matrix matrix = Matrix(X)
    cdef Call call = Call(threads)
    cdef double result
    require(weights.shape[0] == matrix.c.height, "there is not one weight a row")
    with nogil:
        error = fsvm_variance(&call.c, &matrix.c, &weights[0], &result)
    call.check(error)
    return result


def fingerprints(X, int threads):
    cdef Matrix matrix = Matrix(X)
    cdef Call call = Call(threads)
    cdef uint64_t[::1] hashes = np.empty(matrix.c.height, np.uint64)
    with nogil:
        error = fsvm_fingerprints(&call.c, &matrix.c, &hashes[0])
    call.check(error)
    return hashes.base


def fit_sigmoids(const int64_t[::1] starts, const double[::1] values, const int8_t[::1] y,
                 const double[::1] weights, int threads):
    require(partitions(starts, values.shape[0]) and values.shape[0] == y.shape[0] == weights.shape[0],
            "the samples' arrays differ in length")
    cdef Call call = Call(threads)
    cdef fsvm_samples samples = fsvm_samples(
        starts.shape[0] - 1, &starts[0], &values[0], &weights[0], &y[0])
    cdef double[:, ::1] sigmoids = np.empty((samples.count, 2))
    with nogil:
        error = fsvm_fit_sigmoids(&call.c, &samples, &sigmoids[0, 0])
    call.check(error)
    return sigmoids.base


def couple(const double[:, ::1] wins, int threads):
    cdef Call call = Call(threads)
    cdef int64_t classes = class_count(wins.shape[1])
    cdef double[:, ::1] probabilities = np.empty((wins.shape[0], classes))
    with nogil:
        error = fsvm_couple(&call.c, wins.shape[0], classes, &wins[0, 0], &probabilities[0, 0])
    call.check(error)
    return probabilities.base


def read_table(bytes text, int64_t leading, int64_t first_index, int64_t last_index):
    require(text.endswith(b"\n") and leading > 0 and last_index - first_index < INT32_MAX,
            "the text has no end, or its indices have no limit")
    cdef const char *letters = text
    cdef int64_t length = len(text), lines = text.count(b"\n"), pairs = text.count(b":") + 1
    cdef double[::1] numbers = np.empty(min(lines * leading, length) + leading), values = np.empty(pairs)
    cdef int64_t[::1] ends = np.empty(lines, np.int64)
    cdef int32_t[::1] columns = np.empty(pairs, np.int32)
    cdef fsvm_table table = fsvm_table(leading, first_index, last_index, &numbers[0], &ends[0],
                                       &columns[0], &values[0], 0, 0, 0)
    with nogil:
        fault = fsvm_read_table(letters, length, &table)
    return FAULTS[fault], table.place, (
        numbers.base[:table.rows * leading].reshape(-1, leading), ends.base[:table.rows],
        columns.base[:table.entries], values.base[:table.entries])


cdef class Lexicon:
    """The distinct substrings of one length in some strings."""

    cdef fsvm_lexicon c
    cdef Matrix strings
    cdef int64_t[::1] places
    cdef readonly object own_words

    def __cinit__(self, strings, int32_t length):
        require(length > 0, "the words have no letters")
        cdef int bits = int(2 * strings.nnz + 1).bit_length()
        self.strings, self.places = Matrix(strings), np.full(2 ** <object>bits, -1, np.int64)
        self.c = fsvm_lexicon(self.strings.c.values, length, bits, &self.places[0])
        self.own_words = self.search(strings, True)

    def find(self, strings):
        return self.search(strings, False)

    cdef search(self, strings, bint learn):
        cdef Matrix matrix = Matrix(strings)
        cdef Call call = Call(1)
        words = np.maximum(np.diff(strings.indptr) - (self.c.length - 1), 0).sum()
        cdef int64_t[::1] places = np.empty(words, np.int64)
        with nogil:
            error = fsvm_find_words(&call.c, &self.c, &matrix.c, learn, &places[0])
        call.check(error)
        return places.base


cdef class Inputs:
    """Holds a matrix for each input of a kernel."""

    cdef fsvm_matrix *c
    cdef list matrices
    cdef bint has_objects

    def __cinit__(self, inputs):
        self.matrices = [Matrix(X) for X in inputs]
        require(len(self.matrices) > 0, "a kernel has no input")
        self.c = <fsvm_matrix *>PyMem_Malloc(len(self.matrices) * sizeof(fsvm_matrix))
        if not self.c:
            raise MemoryError()
        cdef int i
        for i in range(len(self.matrices)):
            self.c[i] = (<Matrix>self.matrices[i]).c
            self.has_objects |= self.c[i].objects != NULL
            require(self.c[i].height == self.c.height, "the inputs differ in height")

    def __dealloc__(self):
        PyMem_Free(self.c)

    cdef Call call(self, int threads, progress=None):
        """Users' functions run on the calling thread alone, so they need not be thread-safe."""
        return Call(1 if self.has_objects else threads, progress)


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


def diagonal(kernel, inputs, int threads):
    cdef Inputs rows = Inputs(inputs)
    cdef Call call = rows.call(threads)
    cdef Kernel program = Kernel(kernel, rows)
    cdef double[::1] values = np.empty(rows.c.height)
    with nogil:
        error = fsvm_diagonal(&call.c, &program.c, rows.c, &values[0])
    call.check(error)
    return values.base


cdef int64_t height_of(inputs) except -1:
    return len(inputs.queries) if isinstance(inputs, OwnRows) else inputs[0].shape[0]


cdef class Gram:
    cdef fsvm_gram *c
    cdef Inputs inputs
    cdef bint precomputed
    cdef int64_t count, groups

    def __cinit__(self, kernel, inputs, const int32_t[::1] rows, const int32_t[::1] group_starts, *,
                  size_t cache_bytes=0, int threads=1):
        self.inputs = Inputs(inputs)
        cdef Call call = self.inputs.call(threads)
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

    def __dealloc__(self):
        with nogil:
            fsvm_gram_destroy(self.c)

    @property
    def cached_bytes(self):
        return fsvm_gram_cached_bytes(self.c)

    @property
    def value_cycles(self):
        return fsvm_gram_computing_cycles(self.c)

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
        require(alike and not (self.precomputed and queries.c.starts),
                "the rows do not match the support vectors")
        return queries

    def evaluate(self, inputs, double[:, ::1] out, *, double tol, int threads=1):
        cdef Inputs queries = self.inputs if inputs is None else self.queries(inputs)
        cdef const fsvm_matrix *matrices = NULL if inputs is None else queries.c
        cdef Call call = self.inputs.call(threads)
        require(out.shape[0] == (queries.c.height if matrices else self.count)
                and out.shape[1] == self.count and not self.precomputed,
                "the output does not match the rows")
        with nogil:
            error = fsvm_gram_evaluate(&call.c, self.c, matrices, tol, &out[0, 0])
        call.check(error)

    def multiply(self, inputs, const double[:, ::1] vectors, *, double tol, int threads=1):
        cdef Inputs queries = self.inputs if inputs is None else self.queries(inputs)
        cdef const fsvm_matrix *matrices = NULL if inputs is None else queries.c
        cdef Call call = self.inputs.call(threads)
        require(vectors.shape[1] == self.count and vectors.shape[0] <= INT32_MAX
                and (matrices or not self.precomputed), "the vectors do not match the rows")
        cdef double[:, ::1] products = np.empty(
            (vectors.shape[0], queries.c.height if matrices else self.count))
        with nogil:
            error = fsvm_gram_multiply(&call.c, self.c, matrices, tol, vectors.shape[0],
                                       &vectors[0, 0], &products[0, 0])
        call.check(error)
        return products.base

    def neighbours(self, inputs, int32_t count, const double[::1] diagonal, *, int threads=1):
        cdef Inputs queries = self.queries(inputs)
        cdef Call call = self.inputs.call(threads)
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
        cdef Call call = self.inputs.call(threads)
        require(0 < rows.shape[0] == len(np.unique(rows)) and within(rows, self.count)
                and weights.shape[0] == self.count and self.inputs.c.height,
                "the medoids do not match the rows")
        cdef fsvm_medoids task = fsvm_medoids(
            rows.shape[0], &rows[0], &weights[0], most_bytes, most_passes, 0, False)
        with nogil:
            error = fsvm_find_medoids(&call.c, self.c, &task)
        call.check(error)
        return rows.base, task.passes, task.converged

    def solve(self, problems, *, bint shrinking=True, int64_t max_steps=-1,
              seconds=(np.inf, np.inf), int threads=1, progress=None, int64_t[:, ::1] profile=None):
        cdef const int64_t[::1] starts = problems.starts
        cdef const int32_t[::1] splits = problems.splits, rows = problems.rows
        cdef const int8_t[::1] y = problems.y
        cdef const double[::1] p = problems.p, upper = problems.upper, tols = problems.tols
        cdef const double[:, ::1] totals = problems.totals
        cdef const double[::1] touching = np.full(splits.shape[0], problems.touching, np.float64)
        cdef bint hinted = problems.gradient is not None
        cdef const int32_t[::1] probes = problems.probes
        solution = np.array(problems.alpha, dtype=np.float64)
        cdef double[::1] alpha = solution
        cdef double[::1] gradient = np.array(problems.gradient) if hinted else np.empty_like(solution)
        cdef int64_t count = splits.shape[0], k, at
        require(starts.shape[0] == count + 1 and partitions(starts, rows.shape[0])
                and rows.shape[0] == y.shape[0] == p.shape[0] == upper.shape[0] == alpha.shape[0]
                and gradient.shape[0] == rows.shape[0]
                and tols.shape[0] == totals.shape[0] == count and totals.shape[1] == 2
                and within(np.diff(starts) - splits, INT32_MAX) and within(splits, INT32_MAX),
                "the problems' arrays differ in length")
        require(within(rows, self.count) and (self.inputs.c.height or not self.count),
                "a row index is out of range")
        require(probes is None or (probes.shape[0] == count and within(probes, self.count)),
                "there is not one probe a problem")
        require(within(solution, np.inf) and within(upper, np.inf),
                "a start or a bound is negative, or is not finite")
        require(profile is None or (profile.shape[0] == FSVM_STAGES and profile.strides[0] == sizeof(fsvm_effort)),
                "the profile does not match the stages")

        records = np.zeros(count, RECORD)
        cdef unsigned char[::1] out = records.view(np.uint8)
        cdef Call call = self.inputs.call(threads, progress)
        cdef fsvm_settings settings = fsvm_settings(
            seconds[0], seconds[1], max_steps, shrinking, problems.by_margin, problems.generous,
            hinted, hinted and problems.rough, NULL)
        if profile is not None:
            settings.profile = <fsvm_effort *>&profile[0, 0]
        cdef fsvm_problem *batch = <fsvm_problem *>PyMem_Malloc(count * sizeof(fsvm_problem))
        if not batch:
            raise MemoryError()
        with nogil:
            for k in range(count):
                at = starts[k]
                batch[k].size, batch[k].split = starts[k + 1] - at, splits[k]
                batch[k].rows, batch[k].y = &rows[at], &y[at]
                batch[k].p, batch[k].upper, batch[k].tol = &p[at], &upper[at], tols[k]
                batch[k].totals[0], batch[k].totals[1] = totals[k, 0], totals[k, 1]
                batch[k].touching = touching[k]
                batch[k].probe = NULL if probes is None else &probes[k]
                batch[k].alpha, batch[k].gradient = &alpha[at], &gradient[at]
            error = fsvm_solve(&call.c, self.c, batch, count, &settings, <fsvm_certificate *>&out[0])
        PyMem_Free(batch)
        call.check(error)
        return Solutions(solution, gradient.base, records)

    def values(self, inputs, coefficients, intercepts, *, double tol, int threads=1):
        cdef double[:, ::1] values = np.empty((height_of(inputs), len(intercepts)))
        self.predict(inputs, coefficients, intercepts, tol, threads,
                     fsvm_decisions(&values[0, 0], NULL, NULL))
        return values.base

    def votes(self, inputs, coefficients, intercepts, *, double tol, int threads=1):
        cdef int32_t[:, ::1] votes = np.empty((height_of(inputs), class_count(len(intercepts))), np.int32)
        cdef double[:, ::1] margins = np.empty(votes.base.shape)
        self.predict(inputs, coefficients, intercepts, tol, threads,
                     fsvm_decisions(NULL, &votes[0, 0], &margins[0, 0]))
        return votes.base, margins.base

    cdef predict(self, inputs, const double[:, ::1] coefficients, const double[::1] intercepts,
                 double tol, int threads, fsvm_decisions decisions):
        cdef Call call = self.inputs.call(threads)
        cdef int64_t pairs = intercepts.shape[0], classes = class_count(pairs), count = self.count
        cdef fsvm_model model = fsvm_model(self.c, classes, NULL, NULL, NULL, &intercepts[0], tol)
        cdef fsvm_queries queries = fsvm_queries(NULL, NULL, height_of(inputs))
        cdef const int32_t[::1] own, vectors, starts
        cdef Inputs matrices
        if isinstance(inputs, OwnRows):
            own, vectors, starts = inputs
            count = vectors.shape[0]
            require(within(own, self.count) and within(vectors, self.count) and self.inputs.c.height
                    and starts.shape[0] == classes + 1 and partitions(starts, count)
                    and coefficients is not None, "a row index is out of range")
            queries.rows, model.rows, model.class_starts = &own[0], &vectors[0], &starts[0]
        else:
            matrices = self.queries(inputs)
            queries.inputs = matrices.c
            require(pairs == self.count if coefficients is None else classes == self.groups,
                    "there is not one intercept a class pair")
        if coefficients is not None:
            require(coefficients.shape[0] == classes - 1 and coefficients.shape[1] == count,
                    "the coefficients do not match the support vectors")
            model.coefficients = &coefficients[0, 0]
        with nogil:
            error = fsvm_predict(&call.c, &model, queries, &decisions)
        call.check(error)
