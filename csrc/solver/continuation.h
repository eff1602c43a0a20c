/* A start for direct steps, from the solution at a smaller C.
 *
 * A direct step moves few variables from one bound to the other, and SMO does that quickly only
 * where C is small. But which variables lie on a bound changes little with C. A larger target has
 * the effect of a smaller C, and leaves the constraints as they are. */
#pragma once

#include "solver/smo.h"

/* By which C is too large for SMO; or 1. */
double smaller_c_factor(const Dual *dual);
/* Whether the two parts mirror each other, as in nu regression. */
bool has_twins(const Dual *dual);
/* Writes beta, which is for a target that is `factor` times too large, as a model of the true one.
 * That may be beta itself. NULL if the sums forbid it. */
double *scaled_back(const Dual *dual, double factor, double *model);

/* Follows C upwards from that much less for as long as SMO is quick, and leaves the solution as
 * beta. That is a start, but no model, as its values are too large by the last factor. `*model`
 * gets the model at that C, for the caller to free, or stays NULL. False if the budget runs out:
 * beta is then the model, or else as it was. The active set is of no use after it. */
bool start_from_smaller_c(Smo *smo, Active *active, Dual *dual, Budget *budget, bool shrinks,
                          double factor, double **model);
