/* The Gram matrix of the columns, the bias's too, over some variables: the sum of cost * x x'. It
 * follows the variables as they come and go. */
#pragma once

#include "linear/problem.h"
#include "runtime/bands.h"

/* Starts zeroed. The lower triangle is laid out as a Cholesky factor's. */
typedef struct {
    Line *lines;
    int32_t *held, count, *changes; /* variables; a change that removes one is its complement */
    double *peaks;                  /* of the diagonal, since it was last built afresh */
    void *memory;
} ColumnGram;

static inline int64_t triangle_lines(int64_t bands) { return BAND * bands * (bands + 1) / 2; }

static inline double *gram_entry(Line *lines, int64_t row, int64_t column) {
    return &lines[triangle_lines(row / BAND) + column][row % BAND];
}

/* The variables ascend. It is built afresh where removals have cancelled too many digits, beside
 * the `ridge` that its diagonal will gain. False once the call has stopped. */
bool column_gram_update(ColumnGram *gram, const LinearProblem *p, RowList variables, double ridge);
/* The next update builds it afresh. */
void column_gram_forget(ColumnGram *gram);
double column_gram_cycles(const LinearProblem *p, double variables);
