/* A linear kernel's product through w, which costs one pass over each side. */
#ifndef FSVM_LINEAR_H
#define FSVM_LINEAR_H

#include "kernel/tiles.h"

/* For one row of either side. */
double linear_row_cycles(const Program *program);

/* out[j] += b_j . (the sum over i of coefficients[i] * a_i). Both sides are in float64. */
bool linear_multiply(Worker *worker, Side a, Side b, const double *coefficients, double *out);

#endif
