/* The band: the variables that are nearest to the margin, by a gradient that is yet to change.
 *
 * Shrinking keeps whatever lies within the gap, so a few bad violators keep every variable active.
 * A band has a given size. Whatever it wrongly leaves out, the next full gradient finds.
 *
 * Both functions take an active set that has just been listed, with its gradient. */
#pragma once

#include "solver/active.h"

/* Those whose reduced gradient exceeds `room`, and points to a bound that they are not on. */
int32_t count_violators(const Active *active, const double multipliers[PARTS], double room);
/* Keeps all violators and free variables, and about `size` others. */
void keep_band(Active *active, const double multipliers[PARTS], double size);
