/* One problem, from its start to its certificate. */
#pragma once

#include "solver/budget.h"

/* `merged` is as in a Dual. */
void solve(Reader *kernel, const fsvm_problem *problem, bool merged, bool shrinks, Budget *budget,
           fsvm_certificate *record);
