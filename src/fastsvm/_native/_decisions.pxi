# What a model decides for some rows.

cdef class Decisions:
    """Holds each pair's values, or `by_class` each class's votes and margins."""

    cdef fsvm_decisions c
    cdef object arrays

    def __cinit__(self, int64_t height, int64_t pairs, bint by_class):
        cdef double[:, ::1] values = np.empty((height, class_count(pairs) if by_class else pairs))
        cdef int32_t[:, ::1] votes
        self.c, self.arrays = fsvm_decisions(&values[0, 0], NULL, NULL), values.base
        if by_class:
            votes = np.empty((height, values.shape[1]), np.int32)
            self.c = fsvm_decisions(NULL, &votes[0, 0], &values[0, 0])
            self.arrays = votes.base, values.base


def to_scores(const int32_t[:, ::1] votes, double[:, ::1] margins):
    """Adds each margin, squeezed into (-1/3, 1/3), to its votes. The sums replace the margins."""
    require(votes.shape[0] == margins.shape[0] and votes.shape[1] == margins.shape[1],
            "there is not one margin a class")
    cdef const int32_t *vote = &votes[0, 0]
    cdef double *score = &margins[0, 0]
    cdef double margin
    cdef Py_ssize_t at
    with nogil:
        for at in range(margins.shape[0] * margins.shape[1]):
            margin = min(max(score[at], -DBL_MAX), DBL_MAX)  # their sums can overflow
            score[at] = vote[at] + margin / (fabs(margin) + 1) / 3
    return margins.base
