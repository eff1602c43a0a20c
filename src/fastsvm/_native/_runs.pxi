# Copies between a training set's columns and the variables of class pairs, a class at a time.

cdef int64_t total_of(const int64_t[::1] firsts, const int64_t[::1] lengths, int64_t size) except -1:
    cdef int64_t k, total = 0
    cdef bint fits = firsts.shape[0] == lengths.shape[0]
    for k in range(firsts.shape[0] * fits):
        fits &= 0 <= firsts[k] <= size and 0 <= lengths[k] <= size - firsts[k]
        total += lengths[k]
    require(fits, "a run lies outside its array")
    return total


def read_runs(values, const int64_t[::1] firsts, const int64_t[::1] lengths):
    """Those stretches of a flat array of numbers, end to end."""
    cdef const unsigned char[::1] source = np.ascontiguousarray(values).view(np.uint8)
    joined = np.empty(total_of(firsts, lengths, len(values)), values.dtype)
    cdef unsigned char[::1] target = joined.view(np.uint8)
    cdef int64_t k, at = 0, size = values.itemsize
    with nogil:
        for k in range(firsts.shape[0]):
            if lengths[k]:
                memcpy(&target[at], &source[firsts[k] * size], lengths[k] * size)
                at += lengths[k] * size
    return joined


def write_signed_runs(const double[::1] values, const int64_t[::1] firsts, const int64_t[::1] lengths,
                      double[::1] out):
    """The reverse, with every second run negated. No zero is left with a sign."""
    require(total_of(firsts, lengths, out.shape[0]) == values.shape[0], "the runs miss some values")
    cdef int64_t k, i, at = 0
    cdef double sign
    with nogil:
        for k in range(firsts.shape[0]):
            sign = -1 if k % 2 else 1
            for i in range(lengths[k]):
                out[firsts[k] + i] = sign * values[at + i] + 0.0
            at += lengths[k]


def group_rows(const Py_ssize_t[:] labels, const double[:] weights, const double[:] class_weights):
    """The rows that have any weight, in the order of their classes; and where each class starts."""
    cdef Py_ssize_t row, label, classes = class_weights.shape[0]
    cdef int32_t[::1] starts = np.zeros(classes + 1, np.int32)
    cdef bint fits = labels.shape[0] == weights.shape[0] <= INT32_MAX
    for row in range(labels.shape[0] * fits):
        label = labels[row]
        fits &= 0 <= label < classes
        if fits:
            starts[label + 1] += weights[row] != 0 and class_weights[label] > 0
    require(fits, "the labels do not match the weights")
    for label in range(classes):
        starts[label + 1] += starts[label]
    cdef int32_t[::1] ends = np.array(starts), rows = np.zeros(starts[classes], np.int32)
    for row in range(labels.shape[0]):
        label = labels[row]
        # Another thread may have changed the caller's weights since they were counted.
        if weights[row] != 0 and class_weights[label] > 0 and ends[label] < starts[label + 1]:
            rows[ends[label]] = row
            ends[label] += 1
    return rows.base, starts.base
