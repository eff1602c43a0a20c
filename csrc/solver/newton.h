/* One proximal step, by a semismooth Newton method (Li, Sun and Toh, 2018).
 *
 * The step maximises the objective less ridge |beta - centre|^2 / 2, over the active variables. Its
 * answer is beta = clip(centre + pull / ridge), where a variable's pull is its v less its part's
 * multiplier. That is the gradient condition of a convex, piecewise quadratic function of w and the
 * multipliers: the primal problem, with each hinge rounded off. Newton's method minimises it. Only
 * the variables that are not clipped, the band, enter its linear system, the ridge makes that
 * definite, and the rest land exactly on their bounds. */
#ifndef FSVM_NEWTON_H
#define FSVM_NEWTON_H

#include "solver/solver.h"

static inline double clip(const Newton *n, int32_t at, double value) {
    return min_real(max_real(value, n->lower[at]), n->upper[at]);
}

static inline double unclipped(const Newton *n, int32_t at, double pull) {
    return n->centre[at] + pull * n->per_ridge;
}

/* newton.c. A solve returns its iterations, or 0 if it had to give up, with nothing changed. */
void newton_begin(Solver *s, double ridge);
RowList newton_band(Solver *s, bool with_free); /* the free variables too, for an estimate */
double newton_iteration_cycles(const Solver *s, int32_t band); /* but for the linear system */
int newton_solve(Solver *s, double goal, double last_cycle, double deadline);

/* aim.c */
bool take_aim(Solver *s, RowList band);

#endif
