/* Reading the caller's rows in place, one entry at a time. */
#pragma once

#include "fastsvm.h"
#include "runtime/base.h"

static inline int64_t dense_start(const fsvm_rows *x, int64_t row) {
    return (x->places ? x->places[row] : row) * x->width;
}

/* Where a row's entries start among the values. */
static inline int64_t row_start(const fsvm_rows *x, int64_t row) {
    return !x->starts       ? dense_start(x, row)
           : x->wide_starts ? ((const int64_t *)x->starts)[row]
                            : ((const int32_t *)x->starts)[row];
}

static inline int64_t row_end(const fsvm_rows *x, int64_t row) {
    return x->starts ? row_start(x, row + 1) : dense_start(x, row) + x->width;
}

static inline int64_t entry_count(const fsvm_rows *x) {
    return x->starts ? row_start(x, x->height) : x->height * x->width;
}

static inline int64_t row_column(const fsvm_rows *x, int64_t start, int64_t entry) {
    return !x->starts        ? entry - start
           : x->wide_columns ? ((const int64_t *)x->columns)[entry]
                             : ((const int32_t *)x->columns)[entry];
}

static inline double row_entry(const fsvm_rows *x, int64_t entry) {
    return x->is_float32 ? ((const float *)x->values)[entry] : ((const double *)x->values)[entry];
}

static inline int64_t entry_bytes(const fsvm_rows *x) {
    return (x->is_float32 ? 4 : 8) + (!x->starts ? 0 : x->wide_columns ? 8 : 4);
}

/* For choices that affect arithmetic, which must be the same for any types. */
static inline int64_t usual_entry_bytes(const fsvm_rows *x) { return x->starts ? 12 : 8; }

/* A row's dual variable, as a share of its cost, for a given residual: 0 within epsilon, and then
 * rising at a slope until it meets a bound. */
typedef struct {
    double epsilon, slope, lower, upper;
} Ramp;
