/* Proven bounds on the error of a kernel value that is computed in float64.
 *
 * They follow the standard model, in which each operation is off by at most one unit of rounding
 * (Higham, Accuracy and Stability of Numerical Algorithms, chapters 3 and 4). They hold for sums in
 * any order, and whether or not a multiply and an add are fused. */
#ifndef FSVM_ERRORS_H
#define FSVM_ERRORS_H

#include "kernel/bounds.h"
#include "kernel/operand.h"

static const double DOUBLE_UNIT = DBL_EPSILON / 2;

/* The value of rows i and j is within relative * sizes[i] * sizes[j] + absolute of the truth. */
typedef struct {
    double relative, absolute;
} ValueError;

/* What so many roundings can add up to, as a share of the result: Higham's gamma. */
static inline double roundings(double count) {
    return count * DOUBLE_UNIT < 1 ? count * DOUBLE_UNIT / (1 - count * DOUBLE_UNIT) : HUGE_VAL;
}

/* The share of its length by which encoding may have moved a row of a product step. */
static inline double encoding_error(const fsvm_step *step, const Peak *peak) {
    return step->a ? roundings(step->a + peak->entries / 2) : 0;
}

/* At any float64 level. `peaks` has one for each step. */
bool errors_find(Worker *worker, const Program *program, const Peak *peaks, Level level,
                 ValueError *error);

#endif
