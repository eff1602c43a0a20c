/* A model for a C that is beyond float64's reach.
 *
 * Where rounding swamps the gradient, a solve stops at a point that may be far from any good model.
 * The optimum at the largest C within reach is a good one. */
#pragma once

#include "solver/budget.h"

/* After `solve`, with its arguments. If that ended so, this solves at the smaller C too, and leaves
 * the answer whose primal objective is lower. Its certificate is for the true C. */
void retreat_if_beyond_reach(Reader *kernel, const fsvm_problem *problem, bool merged, bool shrinks,
                             Budget *budget, fsvm_certificate *record);
