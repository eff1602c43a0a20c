/* A Gram matrix that the caller computed. */
#pragma once

#include "kernel/matrix.h"

/* Looks at the given rows and columns, and fails the call if they are far from symmetric. Gives
 * sizes with |K_ij| <= sizes[i] * sizes[j], and whether a principal minor of order 1 or 2 shows
 * that the matrix is indefinite. */
void precomputed_inspect(Worker *worker, const fsvm_matrix *matrix, const int32_t *rows,
                         int32_t count, double *sizes, bool *indefinite);
