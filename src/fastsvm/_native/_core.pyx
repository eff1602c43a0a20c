# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# cython: freethreading_compatible=True
"""The binding of the C core: buffers in, buffers out, the GIL and signals."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint64_t

from fastsvm._native._api cimport *

import _thread
import atexit
import os
import threading
import time

import numpy as np

from fastsvm._errors import DeviceError, DeviceMemoryError
from fastsvm._native._types import RULES, STEP, Operation, OwnRows, Pages, Solutions

# Mirrors of fsvm_fault, fsvm_stage, fsvm_status, fsvm_cause and fsvm_certificate.
FAULTS = ("", "no number", "no pair", "no value", "low index", "high index", "repeated index",
          "falling index")
STAGES = ("select", "block", "steps", "update", "direct", "certify")
STATUSES = ("converged", "max_iter", "max_time", "precision_limit", "hulls_touch", "sign_proven")
CAUSES = ("", "zero_margin", "zero_w", "gap_at_rounding", "no_progress", "rounded_kernel",
          "huge_coefficients", "direct_stalled")
RECORD = np.dtype([
    ("multipliers", "f8", 2),
    ("max_up", "f8", 2),
    ("min_low", "f8", 2),
    ("gradient_error", "f8"),
    ("kkt_gap", "f8"),
    ("proven_gap", "f8"),
    ("dual_objective", "f8"),
    ("duality_gap", "f8"),
    ("held_out_value", "f8"),
    ("n_iter", "i8"),
    ("kernel_evaluations", "i8"),
    ("status", "i8"),
    ("cause", "i8"),
])
assert RECORD.itemsize == sizeof(fsvm_certificate) and RULES.itemsize == sizeof(fsvm_rules)
assert STEP.itemsize == sizeof(fsvm_step) and len(Operation) == FSVM_OPERATIONS

MOST_MISMATCHES, LONGEST_MISMATCH_WORD = FSVM_MOST_MISMATCHES, FSVM_LONGEST_MISMATCH_WORD
DISTANCE_ROUNDING = FSVM_DISTANCE_ROUNDING

ISAS = ()
while fsvm_isa_name(len(ISAS)):
    ISAS += (fsvm_isa_name(len(ISAS)).decode(),)
ISA = os.environ.get("FASTSVM_ISA") or ISAS[0]
if ISA not in ISAS:
    raise ValueError(f"FASTSVM_ISA is {ISA!r}, but this processor runs only {', '.join(ISAS)}.")
cdef int isa_index = ISAS.index(ISA)


include "_card.pxi"
include "_calls.pxi"
include "_buffers.pxi"
include "_decisions.pxi"
include "_gram.pxi"
include "_linear.pxi"
include "_repeats.pxi"
include "_runs.pxi"
include "_hyperplanes.pxi"


def finite_rows(X, int threads, const int32_t[::1] rows=None, bint in_place=False):
    """Some or all of an aligned float32 or float64 array, as float64 in C order; X itself if it is
    that, or `in_place`. None if a value is not finite."""
    cdef const float[:, :] singles = X if X.itemsize == 4 else None
    cdef const double[:, :] doubles = None if X.itemsize == 4 else X
    cdef fsvm_array array
    array.width, array.is_float32 = X.shape[1], doubles is None
    array.row_stride, array.column_stride = X.strides[0] // X.itemsize, X.strides[1] // X.itemsize
    array.values = <const void *>&singles[0, 0] if doubles is None else <const void *>&doubles[0, 0]
    require(X.flags.aligned and (rows is None or within(rows, len(X))), "a row index is out of range")
    cdef int64_t count = len(X) if rows is None else rows.shape[0]
    cdef bint copies = rows is not None or not (in_place or doubles is not None and X.flags.c_contiguous)
    cdef double[:, ::1] copy = np.empty((count, array.width)) if copies else None
    cdef const int32_t *listed = NULL
    if rows is not None:
        listed = &rows[0]
    cdef double *out = &copy[0, 0] if copies else NULL
    cdef Call call = Call(threads)
    cdef c_bool finite
    with nogil:
        error = fsvm_copy_rows(&call.c, &array, listed, count, out, &finite)
    call.check(error)
    return None if not finite else copy.base if copies else X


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


def combine(coefficients, X, out):
    cdef Matrix factors = Matrix(coefficients), rows = Matrix(X), pattern = Matrix(out)
    cdef Call call = Call(1)
    require(factors.c.starts != NULL and factors.c.width == rows.c.height
            and out.shape == (factors.c.height, rows.c.width), "the coefficients do not match the rows")
    require(not (factors.c.float32_values or rows.c.float32_values), "a factor is not float64")
    cdef double[::1] values = out.data if pattern.c.starts else out.reshape(-1)
    with nogil:
        error = fsvm_combine(&call.c, &factors.c, &rows.c, &pattern.c, &values[0])
    call.check(error)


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
        self.own_words = self.find(strings, learn=True)

    def find(self, strings, bint learn=False):
        cdef Matrix matrix = Matrix(strings)
        cdef Call call = Call(1)
        words = np.maximum(np.diff(strings.indptr) - (self.c.length - 1), 0).sum()
        cdef int64_t[::1] places = np.empty(words, np.int64)
        with nogil:
            error = fsvm_find_words(&call.c, &self.c, &matrix.c, learn, &places[0])
        call.check(error)
        return places.base


def diagonal(kernel, inputs, int threads):
    cdef Inputs rows = Inputs(inputs)
    cdef Call call = rows.call(threads)
    cdef Kernel program = Kernel(kernel, rows)
    cdef double[::1] values = np.empty(rows.c.height)
    with nogil:
        error = fsvm_diagonal(&call.c, &program.c, rows.c, &values[0])
    call.check(error)
    return values.base
