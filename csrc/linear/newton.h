/* The linear engine's main method. It takes stages of Newton steps on the variables near a bend of
 * their loss, and proofs on all of them, until one meets the goal. */
#pragma once

#include "linear/goal.h"
#include "linear/proof.h"

/* Goes on from any w, and any shares within their bounds. */
fsvm_status newton_minimise(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                            Proof *proof);
