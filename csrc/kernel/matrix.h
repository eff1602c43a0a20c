/* Reading the caller's rows. Dense and CSR read alike, so nothing later tells them apart. */
#pragma once

#include "runtime/team.h"

/* The non-zero entries of a row, by increasing column. */
typedef struct {
    int64_t count;
    int64_t *columns;
    double *values;
} Entries;

static inline int64_t index_at(const fsvm_matrix *matrix, const void *indices, int64_t at) {
    return matrix->wide_indices ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
}

/* Where a CSR row's entries start, and the column of one. */
static inline int64_t matrix_start(const fsvm_matrix *matrix, int64_t row) {
    return index_at(matrix, matrix->starts, row);
}

static inline int64_t matrix_column(const fsvm_matrix *matrix, int64_t entry) {
    return index_at(matrix, matrix->columns, entry);
}

static inline double matrix_entry(const fsvm_matrix *matrix, int64_t entry) {
    return matrix->float32_values ? matrix->float32_values[entry] : matrix->values[entry];
}

static inline const double *widen_values(const float *values, int64_t count, double *out) {
    for (int64_t at = 0; at < count; at++)
        out[at] = values[at];
    return out;
}

static inline double matrix_bytes(const fsvm_matrix *matrix) {
    const double value = matrix->float32_values ? 4 : 8, index = matrix->wide_indices ? 8 : 4;
    const double height = (double)matrix->height;
    return matrix->starts
               ? (value + index) * (double)matrix_start(matrix, matrix->height) + index * height
               : value * height * (double)matrix->width;
}

/* A row less `centre`, which may be NULL. It lasts until the worker's next read. */
Entries matrix_read(Worker *worker, const fsvm_matrix *matrix, int64_t row, const Entries *centre);

bool matrix_rows_are_equal(const fsvm_matrix *matrix, int64_t a, int64_t b);

/* Calls `visit` with every index below `count`, in parallel, at the cost of reading a row. */
bool matrix_visit(Worker *worker, const fsvm_matrix *matrix, int64_t count, Piece visit,
                  void *context);
