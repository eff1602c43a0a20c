/* The semismooth Newton method for one proximal step (Li, Sun and Toh, 2018): take a full step,
 * and accept it or search the line to it. */
#pragma once

#include "solver/budget.h"
#include "solver/newton_step.h"

typedef enum {
    NEWTON_CONVERGED, /* to the trial point */
    NEWTON_GAVE_UP,   /* for the cost, the time or an indefinite kernel */
    NEWTON_STALLED,   /* rounding kept it from converging */
} NewtonStatus;

void newton_lay_out(Newton *n, Arena *arena, const Dual *dual);
/* Sets up the step from the current beta, in float64 at least. */
void newton_begin(Newton *n, const Active *active, const Precision *precision, double ridge);
/* Gives up once the solve's count of cycles would pass `last_cycle`. */
NewtonStatus newton_solve(Newton *n, const Active *active, const Budget *budget, double goal,
                          double last_cycle);
