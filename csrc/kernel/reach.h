/* How far apart two rows must be for a kernel that falls with a distance to be negligible. */
#pragma once

#include "kernel/program.h"

/* A bound on |k(x, z)| for any rows whose distance in this step is at least `distance`, which is -2
 * times the step's value. It is infinite where none is known. `work` has a place for each step. */
double bound_beyond(const Program *program, int32_t step, double distance, double *work);

/* A distance from which that bound is at most `value`, and not far above the least; or infinity. */
double reach_of(const Program *program, int32_t step, double value, double *work);
