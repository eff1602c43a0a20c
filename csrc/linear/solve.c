#include "linear/solve.h"

#include "linear/coordinates.h"
#include "linear/coordinates_tuning.h"
#include "linear/system.h"

/* By conjugate gradients, or by factors of the smaller Gram matrix. */
double newton_cycles(const LinearProblem *p, double variables, double stiffness) {
    const double effort = p->loss.curvature ? 1 : UNSQUARED_EFFORT;
    const double pass = pass_cycles(p->features, variables), columns = (double)columns_in(p);
    const double passes = effort * NEWTON_PASSES * sqrt(1 + min_real(stiffness, MOST_STIFFNESS));
    const double gram =
        columns <= variables ? column_gram_cycles(p, variables) : pass * variables / 2;
    const double step = pass + factor_cycles(min_real(columns, variables));
    return min_real(passes * pass, gram + effort * NEWTON_STEPS * step);
}

static double descent_cycles(const LinearProblem *p, double variables, double stiffness) {
    if (!p->features->mean_entries) /* the rows are the bias alone, and so all parallel */
        return INFINITY;
    const double felt =
        min_real(stiffness, STIFFNESS_PER_TALLNESS * variables / (double)columns_in(p));
    return EASY_EPOCHS * (1 + felt) * epoch_cycles(p) * variables / p->size;
}

fsvm_status linear_solve(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                         Proof *proof) {
    double variables;
    /* Both methods' iterations grow with a typical row's square times its cost. */
    const double stiffness =
        mean_cost(p, &variables) * p->features->squares / (double)p->features->x.height;
    const double rival = newton_cycles(p, variables, stiffness);
    if (descent_cycles(p, variables, stiffness) < rival && !limit_reached(p, limits) &&
        coordinates_descend(p, point, goal, rival, limits, proof) &&
        (!goal.tol || proof->proven_share <= goal.tol))
        return FSVM_CONVERGED;
    return newton_minimise(p, point, goal, limits, proof);
}
