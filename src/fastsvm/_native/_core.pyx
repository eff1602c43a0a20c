# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The binding of the C core: buffers in, buffers out, the GIL and signals."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint64_t

from fastsvm._native._api cimport *

import os
import threading

import numpy as np

from fastsvm._native._types import Solutions

# Mirrors of fsvm_status and fsvm_certificate.
STATUSES = ("converged", "max_iter", "max_time", "precision_limit", "touching")
RECORD = np.dtype([
    ("multipliers", "f8", 2),
    ("tops", "f8", 2),
    ("bottoms", "f8", 2),
    ("noise", "f8"),
    ("kkt_gap", "f8"),
    ("dual_objective", "f8"),
    ("duality_gap", "f8"),
    ("n_iter", "i8"),
    ("kernel_evaluations", "i8"),
    ("status", "i8"),
])
assert RECORD.itemsize == sizeof(fsvm_certificate)

KERNELS = {
    "linear": FSVM_LINEAR,
    "poly": FSVM_POLYNOMIAL,
    "rbf": FSVM_RBF,
    "sigmoid": FSVM_SIGMOID,
    "precomputed": FSVM_PRECOMPUTED,
}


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
        self.c = fsvm_call(isa_index, max(threads, 1), poll, <void *>self)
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


cdef const void *address(const unsigned char[::1] data) noexcept:
    return &data[0]


cdef class Matrix:
    """Holds the buffers of a C-ordered float64 array, or of a canonical float64 CSR matrix."""

    cdef fsvm_matrix c
    cdef const double[::1] values
    cdef const unsigned char[::1] starts, columns

    def __cinit__(self, X):
        self.c.height, self.c.width = X.shape
        if self.c.height > INT32_MAX:
            raise ValueError(f"X has {self.c.height:,} rows, and the limit is {INT32_MAX:,}.")
        require(self.c.width > 0, "a matrix has no columns")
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


cdef fsvm_kernel kernel_of(kernel) except *:
    require(kernel.degree >= 0, "the degree is negative")
    return fsvm_kernel(KERNELS[kernel.name], kernel.degree, kernel.gamma, kernel.coef0)


def diagonal(kernel, X, int threads):
    cdef Matrix matrix = Matrix(X)
    cdef Call call = Call(threads)
    cdef fsvm_kernel spec = kernel_of(kernel)
    cdef double[::1] values = np.empty(matrix.c.height)
    require(spec.kind != FSVM_PRECOMPUTED or (not matrix.c.starts and matrix.c.height == matrix.c.width),
            "a precomputed matrix is not dense and square")
    with nogil:
        error = fsvm_diagonal(&call.c, &spec, &matrix.c, &values[0])
    call.check(error)
    return values.base


cdef class Gram:
    cdef fsvm_gram *c
    cdef Matrix matrix
    cdef bint precomputed
    cdef int64_t count, groups

    def __cinit__(self, kernel, X, const int32_t[::1] rows, const int32_t[::1] group_starts, *,
                  size_t cache_bytes=0, int threads=1):
        cdef Call call = Call(threads)
        cdef fsvm_kernel spec = kernel_of(kernel)
        self.matrix = Matrix(X)
        self.precomputed = spec.kind == FSVM_PRECOMPUTED
        self.count, self.groups = rows.shape[0], group_starts.shape[0] - 1
        cdef fsvm_matrix *matrix = &self.matrix.c
        cdef fsvm_selection selection = fsvm_selection(&rows[0], &group_starts[0], self.groups)
        require(partitions(group_starts, self.count), "the groups do not add up to the rows")
        require(within(rows, matrix.width if self.precomputed else matrix.height),
                "a row index is out of range")
        require(not self.precomputed or (not matrix.starts and matrix.height in (0, matrix.width)),
                "a precomputed matrix is not dense and square")
        with nogil:
            error = fsvm_gram_create(&call.c, &spec, matrix, &selection, cache_bytes, &self.c)
        call.check(error)

    def __dealloc__(self):
        with nogil:
            fsvm_gram_destroy(self.c)

    @property
    def cached_bytes(self):
        return fsvm_gram_cached_bytes(self.c)

    def solve(self, problems, *, bint shrinking=True, int64_t max_steps=-1,
              seconds=(np.inf, np.inf), int threads=1, progress=None):
        cdef const int64_t[::1] starts = problems.starts
        cdef const int32_t[::1] splits = problems.splits, rows = problems.rows
        cdef const int8_t[::1] y = problems.y
        cdef const double[::1] p = problems.p, upper = problems.upper, tols = problems.tols
        cdef const double[:, ::1] totals = problems.totals
        cdef const double[::1] touching = np.full(splits.shape[0], problems.touching, np.float64)
        cdef bint rough = problems.gradient is not None
        solution = np.array(problems.alpha, dtype=np.float64)
        cdef double[::1] alpha = solution
        cdef double[::1] gradient = np.array(problems.gradient) if rough else np.empty_like(solution)
        cdef int64_t count = splits.shape[0], k, at
        require(starts.shape[0] == count + 1 and partitions(starts, rows.shape[0])
                and rows.shape[0] == y.shape[0] == p.shape[0] == upper.shape[0] == alpha.shape[0]
                and gradient.shape[0] == rows.shape[0]
                and tols.shape[0] == totals.shape[0] == count and totals.shape[1] == 2
                and within(np.diff(starts) - splits, INT32_MAX) and within(splits, INT32_MAX),
                "the problems' arrays differ in length")
        require(within(rows, self.count) and (self.matrix.c.height or not self.count),
                "a row index is out of range")
        require(within(solution, np.inf) and within(upper, np.inf),
                "a start or a bound is negative, or is not finite")

        records = np.zeros(count, RECORD)
        cdef unsigned char[::1] out = records.view(np.uint8)
        cdef Call call = Call(threads, progress)
        cdef fsvm_settings settings = fsvm_settings(
            seconds[0], seconds[1], max_steps, shrinking, problems.by_margin, problems.generous,
            rough)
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
                batch[k].alpha, batch[k].gradient = &alpha[at], &gradient[at]
            error = fsvm_solve(&call.c, self.c, batch, count, &settings, <fsvm_certificate *>&out[0])
        PyMem_Free(batch)
        call.check(error)
        return Solutions(solution, gradient.base, records)

    def values(self, X, coefficients, intercepts, *, double tol, int threads=1):
        cdef double[:, ::1] values = np.empty((X.shape[0], len(intercepts)))
        self.predict(X, coefficients, intercepts, tol, threads,
                     fsvm_decisions(&values[0, 0], NULL, NULL))
        return values.base

    def votes(self, X, coefficients, intercepts, *, double tol, int threads=1):
        cdef int32_t[:, ::1] votes = np.empty((X.shape[0], class_count(len(intercepts))), np.int32)
        cdef double[:, ::1] margins = np.empty(votes.base.shape)
        self.predict(X, coefficients, intercepts, tol, threads,
                     fsvm_decisions(NULL, &votes[0, 0], &margins[0, 0]))
        return votes.base, margins.base

    cdef predict(self, X, const double[:, ::1] coefficients, const double[::1] intercepts,
                 double tol, int threads, fsvm_decisions decisions):
        cdef Matrix queries = Matrix(X)
        cdef Call call = Call(threads)
        cdef int64_t pairs = intercepts.shape[0], classes = class_count(pairs)
        cdef fsvm_model model = fsvm_model(self.c, classes, NULL, &intercepts[0], tol)
        require(pairs == self.count if coefficients is None else classes == self.groups,
                "there is not one intercept a class pair")
        if coefficients is not None:
            require(coefficients.shape[0] == classes - 1 and coefficients.shape[1] == self.count,
                    "the coefficients do not match the support vectors")
            model.coefficients = &coefficients[0, 0]
        require(queries.c.width == self.matrix.c.width
                and not (self.precomputed and queries.c.starts),
                "the rows do not match the support vectors")
        with nogil:
            error = fsvm_predict(&call.c, &model, &queries.c, &decisions)
        call.check(error)
