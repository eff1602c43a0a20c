/* A Gram matrix that the caller computed. */
#ifndef FSVM_PRECOMPUTED_H
#define FSVM_PRECOMPUTED_H

#include "kernel/operand.h"

/* Looks at the given rows and columns, and fails the call if they are far from symmetric. Gives
 * sizes with |K_ij| <= sizes[i] * sizes[j], and whether a principal minor of order 1 or 2 shows
 * that the matrix is indefinite. */
void precomputed_inspect(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows,
                         int32_t count, double *sizes, bool *indefinite);

/* LEVEL_EXACT reads along b's rows, as prediction must. Other levels read along a's, which is
 * faster, and the same but for whatever asymmetry the caller's rounding left. */
void precomputed_tile(const Operand *a, const int32_t *a_rows, int count, const Operand *b,
                      const int32_t *b_rows, int lanes, double *tile);

#endif
