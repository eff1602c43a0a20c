/* Each row's value with itself, in float64, from the caller's own values. */
#pragma once

#include "kernel/program.h"

/* Returns [step][row], for the caller to free, or NULL once the call has failed, as it does if a
 * value overflows. The last step's are the kernel's. The program needs no survey. */
double *diagonals_find(Worker *worker, const Program *program, Rows rows);
