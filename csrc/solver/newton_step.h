/* The subproblem of one proximal step, and the Newton equations on it.
 *
 * The step maximises the objective less ridge |beta - centre|^2 / 2 over the active variables. Its
 * solution has beta = clip(centre + reduced gradient / ridge). That is the optimality condition of
 * a convex, piecewise quadratic function of w and the multipliers: the primal problem, with each
 * hinge rounded off. Only the variables that are not clipped enter Newton's equations for it, the
 * ridge makes those definite, and the rest land exactly on their bounds. */
#pragma once

#include "algebra/low_rank.h"
#include "solver/active.h"

/* The coefficients of a w, which need not be feasible, and the reduced gradient there. */
typedef struct {
    double *beta, *reduced;
} Point;

/* All by place in the active set. */
typedef struct {
    const Precision *precision;
    double ridge, per_ridge;
    int iterations;
    double *centre, *lower, *upper;
    Point iterate, trial;      /* the trial point is where the last full Newton step led */
    double multipliers[PARTS]; /* the trial point's */
    /* The variables that the iterate leaves unclipped, and the factors of their equations. */
    int32_t *unclipped, *unclipped_rows, unclipped_starts[PARTS + 1];
    LowRank system;
    double *responses[PARTS], *moves; /* of those variables: to each multiplier, and in a step */
    Terms terms;
} Newton;

static inline double clip(const Newton *n, int32_t at, double value) {
    return min_real(max_real(value, n->lower[at]), n->upper[at]);
}

static inline double before_clipping(const Newton *n, int32_t at, double reduced) {
    return n->centre[at] + reduced * n->per_ridge;
}

static inline int32_t unclipped_count(const Newton *n) { return n->unclipped_starts[PARTS]; }

/* Lists the unclipped variables; for an estimate of the cost, the free ones too. */
RowList find_unclipped(Newton *n, const Active *active, bool with_free);
/* With their equations factored, moves the trial point to the minimum of the iterate's piece. */
bool take_newton_step(Newton *n, const Active *active);
