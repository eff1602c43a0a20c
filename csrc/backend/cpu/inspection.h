/* What the error model needs of a Gram matrix that the caller computed, from all of its values. */
#pragma once

#include "kernel/program.h"

/* Fails the call if the listed rows and columns are far from symmetric. Gives sizes with |K_ij| <=
 * sizes[i] * sizes[j], and whether a principal minor of order 1 or 2 shows K to be indefinite. */
bool inspect_precomputed(Worker *worker, Rows listed, double *sizes, double *asymmetry);
