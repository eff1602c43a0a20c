/* The duality gap under the L1 penalty, with a bound on the rounding. Shares are feasible if no
 * column's sum of y * cost * share * x exceeds 1 in size. Those of w are twice its positive
 * residuals, scaled down until they are. */
#pragma once

#include "linear/proof.h"

/* Rounded up. */
static inline double norm_of(const LinearProblem *p, int64_t column) {
    return column < p->features->x.width ? p->features->norms[column]
                                         : SAFETY * fabs(p->bias) * sqrt(p->size);
}

typedef struct {
    RowList variables; /* all that have a cost */
    const double *w;
    bool compensated;
    /* Or NULL. Each residual falls by its change before it gives a share. On large columns, no w or
     * share in float64 is fine enough to balance the sums, but a Newton step from it is. */
    const double *changes;
    double *sum, *residuals; /* out: by column, of the shares before scaling; and by place */
} L1Audit;

/* In the last digits, a row that must have a share may seem to lie just outside the margin. */
static inline bool is_inside(const L1Audit *audit, int32_t at) {
    return audit->residuals[at] > (audit->compensated ? -256 * UNIT : 0);
}

/* False once the call has stopped. */
bool l1_prove(const LinearProblem *p, const L1Audit *audit, Proof *proof);
