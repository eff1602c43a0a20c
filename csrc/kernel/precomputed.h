/* A Gram matrix that the caller computed. */
#ifndef FSVM_PRECOMPUTED_H
#define FSVM_PRECOMPUTED_H

#include "kernel/operand.h"

typedef struct {
    double largest;  /* in magnitude */
    bool indefinite; /* shown by a principal minor of order 1 or 2 */
} Inspection;

/* Looks at the given rows and columns, and fails the call if they are far from symmetric. */
bool precomputed_inspect(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows,
                         int32_t count, Inspection *inspection);

/* LEVEL_EXACT reads along b's rows, as prediction must. Other levels read along a's, which is
 * faster, and the same but for whatever asymmetry the caller's rounding left. */
void precomputed_tile(const Operand *a, const int32_t *a_rows, int count, const Operand *b,
                      const int32_t *b_rows, int lanes, double *tile);

#endif
