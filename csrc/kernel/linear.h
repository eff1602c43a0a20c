/* A linear kernel's product through w, which costs one pass over each side. */
#ifndef FSVM_LINEAR_H
#define FSVM_LINEAR_H

#include "kernel/reductions.h"

/* For one row of either side. */
double linear_row_cycles(const Program *program);

/* out[j] += b_j . (the sum over i of coefficients[i] * a_i). Both sides are in float64.
 * With any summation but SUM_PLAIN, that w is compensated, and its length is written. */
bool linear_multiply(Worker *worker, Side a, Side b, const Sums *sums, double *w_length);

#endif
