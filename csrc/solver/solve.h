/* One problem, from its start to its certificate. */
#pragma once

#include "solver/budget.h"

void solve(Reader *kernel, const fsvm_problem *problem, bool shrinks, Budget *budget,
           fsvm_certificate *record);
