/* Proximal steps with a falling ridge, for a kernel matrix of low rank.
 *
 * There, few variables stay free and thousands must find their bounds. Newton's method moves them
 * all at once, at a cost that is linear in their number. */
#pragma once

#include "solver/newton.h"

typedef struct {
    double ridge; /* of the next step, or 0 at the start of a descent */
    Newton newton;
    void *memory; /* Newton's, taken when it is first needed */
} Proximal;

double first_ridge(const Active *active);
/* Whether the rank is so low that all the steps take no more cycles than these. `distance` runs
 * from 0 at the end of a solve to 1 at its start. */
bool proximal_is_affordable(Proximal *p, const Active *active, const Precision *precision,
                            double distance, double cycles);
/* Changes beta only if Newton's method converges within so many cycles. */
bool proximal_step(Proximal *p, Active *active, Dual *dual, const Budget *budget,
                   const Precision *precision, double goal, double most_cycles);
void proximal_free(Proximal *p);
