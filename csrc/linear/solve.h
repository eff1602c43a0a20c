/* Solves one problem by whichever methods cost least. */
#pragma once

#include "linear/newton.h"

/* Coordinate descent comes first if it promises to cost less than Newton's method, which finishes
 * whatever it leaves. Both go on from any w, and any shares within their bounds. */
fsvm_status linear_solve(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                         Proof *proof);
