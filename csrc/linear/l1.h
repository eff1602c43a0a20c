/* The L1 penalty with the squared hinge, by proximal Newton steps (Lee, Sun and Saunders, 2014).
 * Each minimises the penalty plus a quadratic model of the losses, on a working set of columns. A
 * large C is approached by stages, in which the penalty counts for more. */
#pragma once

#include "linear/proof.h"
#include "runtime/allowance.h"

/* Goes on from any w. A gap proven to be within `tol` of the objective counts as converged. Its
 * matrices come out of the allowance. */
fsvm_status l1_minimise(const LinearProblem *p, double *w, double tol, Allowance *allowance,
                        Limits *limits, Proof *proof);
