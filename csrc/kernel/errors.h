/* Proven bounds on the error of a kernel value that is computed in float64.
 *
 * They follow the standard model, in which each operation is off by at most one unit of rounding
 * (Higham, Accuracy and Stability of Numerical Algorithms, chapters 3 and 4). They hold for sums in
 * any order, and whether or not a multiply and an add are fused. */
#pragma once

#include "kernel/bounds.h"
#include "kernel/error_model.h"

/* The share of its length by which encoding may have moved a row of a product step. */
static inline double encoding_error(const fsvm_step *step, const Peak *peak) {
    return step->a ? roundings(step->a + peak->entries / 2) : 0;
}

/* For each step, `peaks` has one and `work` has room for two. The rows' values with themselves are
 * as good as `of_diagonal`. */
ValueError value_error(const Program *program, const Peak *peaks, const Precision *precision,
                       const Precision *of_diagonal, ValueError *work);
