/* The linear engine's main method: proximal steps on the dual, each solved on w by a semismooth
 * Newton method. That is the augmented Lagrangian method of Li, Sun and Toh (2018). A squared loss
 * is smooth already, and needs the proximal term only to approach a large C by stages. */
#pragma once

#include "linear/proof.h"

/* It stops once all of the first three hold. */
typedef struct {
    double gap;       /* the duality gap, as a share of the primal objective */
    double violation; /* of the KKT conditions, for the w that the shares add up to; or infinite */
    bool of_margin;   /* that is a share of half the difference of two free biases */
    double tol;       /* a gap proven to be within this share counts as converged; 0 asks no proof */
} Goal;

/* The violation that it allows at this w. */
double goal_violation(const LinearProblem *p, Goal goal, const double *w);

/* Goes on from any w, and any shares within their bounds. */
fsvm_status newton_minimise(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                            Proof *proof);
