/* The duality gap of a point, from its w and its shares alone, with a bound on the rounding. */
#pragma once

#include "linear/pass.h"

static const double LAST_DIGITS = 1e-10; /* of a residual, as a share of the targets' size */

static const double SAFETY = 1.01; /* covers the rounding of the bounds themselves */

/* The share of its terms' magnitudes by which a pass's sum may be off. */
static inline double sum_error(double terms, bool compensated) {
    const double plain = SAFETY * (terms + MOST_PIECES) * UNIT;
    return compensated ? plain * plain : plain;
}

/* Of a row's product with w, whose terms' magnitudes add up to `reach` at most. The caller's model
 * holds the bias times its weight, rounded. */
static inline double product_rounding(const LinearProblem *p, const double *w, double reach,
                                      bool compensated) {
    const double intercept = p->bias == 1 ? 0 : fabs(p->bias * w[p->features->x.width]);
    return reach * sum_error((double)p->features->most_entries, compensated) + UNIT * intercept;
}

typedef struct {
    double primal, gap,
        violation;        /* as computed; the last of a row, or with no free bias a weight */
    double proven_share;  /* the most that gap / primal can be in exact arithmetic */
    double row_violation; /* the worst of a row */
} Proof;

/* One pass over the variables, which must be all that have a cost. `sum` gets the w that the shares
 * add up to, and `residuals`, unless NULL, each listed variable's. Nothing is proven with a free
 * bias, as its sums are not exact. */
bool prove(const LinearProblem *p, LinearPoint point, RowList variables, bool compensated,
           double *sum, double *residuals, Proof *proof);

/* Likewise with compensated sums, for shares that have more digits: `low` has them for each listed
 * variable, and keeps it within its bounds with a few roundings to spare. */
bool prove_longer(const LinearProblem *p, LinearPoint point, RowList variables, const double *low,
                  double *sum, Proof *proof);

void write_record(const Proof *proof, const Limits *limits, fsvm_status status,
                  fsvm_certificate *record);
