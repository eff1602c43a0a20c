/* When the linear engine's methods stop. */
#pragma once

#include "linear/problem.h"

static const double OUTLYING_ROW = 10; /* times a typical row's length */

/* A solve goes on until both of the first two are met. */
typedef struct {
    double gap;       /* the duality gap, as a share of the primal objective */
    double violation; /* of the KKT conditions, for the w that the shares add up to; or infinite */
    bool of_margin;   /* that is a share of half the difference of two free biases */
    double tol; /* a gap proven to be within this share counts as converged; 0 asks no proof */
} Goal;

/* The violation that it allows at this w. A margin may be 0, but no goal is below what rounding the
 * shares does to a residual. */
static inline double goal_violation(const LinearProblem *p, Goal goal, const double *w) {
    if (!goal.of_margin)
        return goal.violation;
    const double *biases = w + p->features->x.width;
    return max_real(goal.violation * p->bias * fabs(biases[1] - biases[0]) / 2,
                    OUTLYING_ROW * UNIT * size_of_totals(p) * mean_row_square(p->features));
}
