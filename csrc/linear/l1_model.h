/* A proximal Newton step d, which minimises penalty * |w + d|_1 - sum.d + d'H d / 2.
 *
 * Coordinate descent finds which weights are not 0, and their signs, and conjugate gradients on
 * those speed it up. Where a Cholesky factor of
 * their Hessian is affordable, an active-set method then finishes exactly. */
#pragma once

#include "algebra/cholesky.h"
#include "linear/l1_hessian.h"

/* A column of the working set. */
typedef struct {
    double w, sum;
    double step; /* out; exactly -w for a weight that becomes 0 */
} Coordinate;

typedef struct {
    const Hessian *hessian;
    Coordinate *coordinates; /* one for each of its lines */
    double penalty;
    double damping;  /* the share by which H's diagonal is raised; it grows if H is not definite */
    bool is_stiff;   /* an inexact step would do harm, so a factor is worth any cost */
    double deadline; /* by the team's clock */
    double credit;   /* cycles of inexact work, which a factor may match; it is kept up to date */
    double cycles;   /* spent so far */
} L1Model;

/* False once the call has stopped. */
bool l1_model_solve(L1Model *model);
