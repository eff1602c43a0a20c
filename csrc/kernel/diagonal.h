/* Each row's kernel value with itself, from the caller's own values. */
#ifndef FSVM_DIAGONAL_H
#define FSVM_DIAGONAL_H

#include "runtime/team.h"

/* Of the listed rows, or if `rows` is NULL, of the first `count`. */
bool kernel_diagonal(Worker *worker, const fsvm_kernel *kernel, const fsvm_matrix *matrix,
                     const int32_t *rows, int64_t count, double *out);

#endif
