/* How wrong the tile engine can be at each level, and so which level a task needs. */
#ifndef FSVM_ROUNDING_H
#define FSVM_ROUNDING_H

#include "kernel/errors.h"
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
    ValueError errors[LEVELS]; /* of a value at each float64 level; a proof too */
    double encoding;           /* of a linear kernel's rows, as a share of their lengths */
    /* How much distances from products, and powers, usually magnify rounding, and at LEVEL_EXACT.
     * These estimates choose levels and say when to give up. No certificate rests on them. */
    double cancellation, exact_cancellation;
} Rounding;

/* How a product adds up its terms. Both of the last two keep what each addition loses, so that
 * their error hardly grows with the number of terms. */
typedef enum {
    SUM_PLAIN,
    SUM_TILED,       /* plain within a tile, and compensated from one to the next */
    SUM_COMPENSATED, /* every product and addition, at about twice the cost */
} Summation;

/* The coefficients of a product. */
typedef struct {
    double count;
    double total; /* of their magnitudes */
    double mass;  /* of their magnitudes times their rows' sizes */
} Load;

/* Below this, float32 kernel values may have underflowed. */
static const double SINGLE_FLOOR = 1e-18;
/* Within this range and its inverse, the product of two numbers is safe in float32. */
static const double SINGLE_RANGE = 1e15;
static const double DOUBLE_RANGE = 1e300; /* leaves room for sums of kernel values */

/* Fails the call if the kernel overflows. The arguments are those of bounds_find. */
bool rounding_assess(Worker *worker, const Program *program, int32_t count, const Extent *extents,
                     const double *diagonals, Rounding *rounding);
void rounding_assess_precomputed(int32_t count, Rounding *rounding); /* from its sizes */

/* A float64 product's result for row i is within relative * sizes[i] + absolute of the truth,
 * before it is itself rounded. */
ValueError rounding_bound(const Rounding *rounding, Level level, Summation summation, Load load);

/* Likewise for a linear kernel's product, through a compensated w of this length. */
ValueError rounding_bound_through_w(const Rounding *rounding, double length, Load load);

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
