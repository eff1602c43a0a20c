/* A start for a large problem, from nested samples of its variables.
 *
 * From 0, the rounds spend most of their time updating every row's gradient while they find the
 * bounded variables. A sample with its target scaled down is the same problem in miniature, and its
 * solution predicts which of the next sample's new variables lie on which bound. Only a band about
 * the margin is then active.
 *
 * The old variables keep their values, and the predictions come from a screen with proven errors.
 * So each screen adds only what has changed, and all are part of the certificate's one pass. */
#pragma once

#include "solver/smo.h"

/* Goes from 0 to a start and its active set, by samples from this share of the variables up. With a
 * share of 1, it starts from any beta. Returns about the gap of a start without samples. It returns
 * 0, and gives back beta and the steps, if they do not pay or the budget does not allow for them.
 */
double start_from_samples(Smo *smo, Active *active, Dual *dual, Budget *budget,
                          const Strategy *strategy, double share, double tol);
