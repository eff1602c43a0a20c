/* The Gram matrix of some variables' rows, without the bias. Rows that have been in it are kept
 * while there is room. */
#pragma once

#include "linear/problem.h"

/* Starts zeroed but for the last. */
typedef struct {
    int32_t *slots;      /* of each variable, or -1 */
    int32_t *rows;       /* in each slot */
    int32_t count, room; /* of slots */
    double *values;      /* a lower triangle, row after row */
    void *memory;
    const double *kept; /* for each column, 1 if it counts and else 0 */
} RowGram;

/* Gives each of them a slot. False once the call has stopped. */
bool row_gram_update(RowGram *gram, const LinearProblem *p, RowList variables);

static inline double row_gram_value(const RowGram *gram, int32_t i, int32_t j) {
    const int64_t a = gram->slots[i], b = gram->slots[j], row = max_int(a, b);
    return gram->values[row * (row + 1) / 2 + min_int(a, b)];
}
