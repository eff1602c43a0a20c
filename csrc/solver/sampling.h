/* A start for a large problem, from nested samples of its variables.
 *
 * From 0, the rounds spend most of their time updating every row's gradient while they find the
 * bounded variables. A sample with its target scaled down is the same problem in miniature, and its
 * solution predicts which variables of a larger sample are far from the margin. Those are put on
 * their bounds and left out of the active set. A certificate finds any wrong prediction. */
#pragma once

#include "solver/smo.h"

/* Goes from 0 to a start and its active set, by samples from this share of the variables up.
 * Returns about the gap of a start without them. It returns 0, and gives back beta and the steps,
 * if they do not pay or the budget does not allow for them. */
double start_from_samples(Smo *smo, Active *active, Dual *dual, Budget *budget,
                          const Strategy *strategy, double share, double tol);
