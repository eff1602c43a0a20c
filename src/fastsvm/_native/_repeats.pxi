# Whether sparse rows can be read without sorting them. scikit-learn's vectorizers leave them unsorted.

cdef bint finds_repeat(const index[::1] starts, const index[::1] columns,
                       index[::1] last_seen) noexcept nogil:
    """`last_seen` comes as zeros, and gets each column's last place among the entries, plus 1."""
    cdef Py_ssize_t row, at
    cdef index first
    cdef bint found = False
    for row in range(starts.shape[0] - 1):
        first = starts[row]
        for at in range(first, starts[row + 1]):
            found |= last_seen[columns[at]] > first
            last_seen[columns[at]] = at + 1
    return found


def has_repeats(X):
    """Whether some row of a well-formed CSR matrix names a column twice."""
    last_seen = np.zeros(X.shape[1], np.result_type(X.indptr, X.indices, np.int32))
    starts, columns = [np.require(one, last_seen.dtype, ["C", "A"]) for one in (X.indptr, X.indices)]
    if last_seen.dtype == np.int32:
        return finds_repeat[int32_t](starts, columns, last_seen)
    return finds_repeat[int64_t](starts, columns, last_seen)
