/* How wrong the tile engine can be at each level, and so which level a task needs. */
#ifndef FSVM_ROUNDING_H
#define FSVM_ROUNDING_H

#include "kernel/operand.h"

typedef struct {
    Level lowest, highest; /* that can serve these rows at all */
    /* |k(i, j)|, and the terms whose rounding reaches it, are within sizes[i] * sizes[j]. */
    double *sizes;
    /* A float32 term of a sum is within slacks[i] * slacks[j] of the truth, for each unit of its
     * coefficient; if `relative`, times the computed k(i, j). This is a proof, not an estimate. */
    double *slacks;
    bool relative;
    double largest_size;
    /* How much distances from products, and powers, magnify rounding, and at LEVEL_EXACT. */
    double cancellation, exact_cancellation;
    double growth; /* of that usual error with the length of the rows, which a certificate counts */
} Rounding;

/* Below this, float32 kernel values may have underflowed. */
static const double SINGLE_FLOOR = 1e-18;
/* Within this range and its inverse, the product of two numbers is safe in float32. */
static const double SINGLE_RANGE = 1e15;
static const double DOUBLE_RANGE = 1e300; /* leaves room for sums of kernel values */

/* Fails the call if the kernel overflows. The arguments are those of bounds_find. */
bool rounding_assess(Worker *worker, const Program *program, int32_t count, const Extent *extents,
                     const double *diagonals, Rounding *rounding);
void rounding_assess_precomputed(int32_t count, Rounding *rounding); /* from its sizes */

/* The usual error, for each unit of its own size, of a row's sum against coefficients whose
 * magnitudes times their rows' sizes add up to `mass`. */
double rounding_noise(const Rounding *rounding, Level level, double mass);

/* The cheapest level, from `least` up, whose noise is within `tolerance` for every row. */
Level rounding_level(const Rounding *rounding, Level least, double mass, double tolerance);

/* The cheapest float64 level whose noise is within `tol` times the largest value. */
static inline Level rounding_level_for_values(const Rounding *rounding, double tol) {
    const double size = rounding->largest_size;
    return rounding_level(rounding, LEVEL_DOUBLE, size, tol * size * size);
}

#endif
