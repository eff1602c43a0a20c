/* A Cholesky factor L that gains and loses rows. Unlike LAPACK's, its bits do not depend on the
 * threads, and it can be interrupted. A function that returns false has found the call stopped. */
#pragma once

#include "runtime/bands.h"
#include "runtime/team.h"

/* Starts zeroed but for its worker and its table. The last band is filled up with the identity. */
typedef struct {
    Worker *worker;
    Line **bands; /* each up to the end of its square on the diagonal */
    int32_t size, reserved_bands;
    void *memory; /* owns all of the bands */
} Factor;

/* Right-hand sides: a band of them, which is 0 before the square `first`. */
typedef struct {
    Line *lines;
    int32_t first;
} Sides;

static inline double *factor_entry(const Factor *factor, int32_t row, int32_t column) {
    return &factor->bands[row / BAND][column][row % BAND];
}

bool factor_reserve(Factor *factor, int32_t size);
void factor_free(Factor *factor);

/* Grows a factor of whole bands by `count` rows of the symmetric matrix, each as long as the new
 * size. Also false, and then it keeps its size, if the matrix is not positive definite. */
bool factor_append(Factor *factor, const double *rows, int32_t count);

/* Factors, in place, a matrix of this size whose lower triangle the caller has written to the
 * reserved bands. It has a size of 0 if that fails. */
bool factor_in_place(Factor *factor, int32_t size);

/* Takes out the listed rows, which ascend, and then the last ones down to whole bands. `work` has
 * room for removal_lines. */
bool factor_remove(Factor *factor, RowList removed, Line *work);
int64_t removal_lines(int32_t size, int32_t count);

/* Solves L X = B for some bands of right-hand sides, and L' x = b for one, of whole bands. */
bool solve_forward(const Factor *factor, const Sides *sides, int32_t count);
bool solve_backward(const Factor *factor, double *x);
