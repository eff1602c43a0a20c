/* How many words lie within a mismatch step's reach of both of two substrings. */
#ifndef FSVM_MISMATCH_H
#define FSVM_MISMATCH_H

#include "fastsvm.h"

double shared_neighbours(const fsvm_step *step, const double *x, const double *z);

/* shared[d], for substrings within the alphabet that differ in d places, up to twice the reach. */
void tabulate_neighbours(const fsvm_step *step, double *shared);

#endif
