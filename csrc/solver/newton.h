/* The semismooth Newton method for one proximal step (Li, Sun and Toh, 2018): take a full step,
 * and accept it or search the line to it. */
#pragma once

#include "solver/budget.h"
#include "solver/newton_step.h"

void newton_lay_out(Newton *n, Arena *arena, const Dual *dual);
/* Sets up the step from the current beta, in float64 at least. */
void newton_begin(Newton *n, const Active *active, const Precision *precision, double ridge);
/* Whether it converged, to the trial point. It gives up where rounding keeps it from converging,
 * where the rank is too high, and once the solve's count of cycles would pass `last_cycle`. */
bool newton_solve(Newton *n, const Active *active, const Budget *budget, double goal,
                  double last_cycle);
