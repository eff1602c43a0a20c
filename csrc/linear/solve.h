/* Solves one problem by whichever methods cost least. */
#pragma once

#include "linear/newton.h"

/* Goes on from any w, and any shares within their bounds. */
fsvm_status linear_solve(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                         Proof *proof);
