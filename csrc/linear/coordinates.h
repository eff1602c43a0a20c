/* Coordinate descent on the dual (Hsieh and others, 2008), which is the fastest method where rows
 * are nearly independent, as in text. It is a first phase, and gives up when its rate is poor. */
#pragma once

#include "linear/newton.h"

/* Of the variables that have one, which it counts. */
double mean_cost(const LinearProblem *p, double *variables);

/* Of an epoch, which is as many visits as there are variables. */
double epoch_cycles(const LinearProblem *p);

/* Goes on from any w, and any shares within their bounds. True if it meets the goal, with a proof.
 * Otherwise it leaves a point for a rival method, which would take so many cycles. */
bool coordinates_descend(const LinearProblem *p, LinearPoint point, Goal goal, double rival_cycles,
                         Limits *limits, Proof *proof);
