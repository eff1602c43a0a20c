/* Solves one problem by whichever methods cost least. */
#pragma once

#include "linear/newton.h"

/* An estimate for so many variables, where `stiffness` is a typical row's square times its cost. */
double newton_cycles(const LinearProblem *p, double variables, double stiffness);

/* Coordinate descent comes first if it promises to cost less than Newton's method, which finishes
 * whatever it leaves. Both go on from any w, and any shares within their bounds. */
fsvm_status linear_solve(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                         Proof *proof);
