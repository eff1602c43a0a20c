/* A program's value in plain C, in the type `Real` that the including file defines. */
#pragma once

#include <tgmath.h>

#include "kernel/operations.h"

static Real column_sum(int operation, const double *x, const double *z, int width) {
    Real sum = 0;
    for (int k = 0; k < width; k++) {
        if (!x[k] && !z[k])
            continue;
        const Real own = x[k], d = own - z[k];
        sum += operation == FSVM_PRODUCT     ? own * z[k]
               : operation == FSVM_MINIMUM   ? fmin(x[k], z[k])
               : operation == FSVM_DISTANCE  ? -d * d / 2
               : operation == FSVM_MANHATTAN ? -fabs(d) / 2
               : d                           ? -d * d / (own + z[k]) / 2
                                             : 0;
    }
    return sum;
}

static Real formula(const fsvm_step *steps, int at, const double *x, const double *z, int width) {
    const fsvm_step *step = &steps[at];
    if (reads_input(step))
        return column_sum(step->operation, x, z, width);
    const Real u = formula(steps, step->first, x, z, width), a = step->a, b = step->b;
    const Real v = step->second < 0 ? 0 : formula(steps, step->second, x, z, width);
    const Real xx = uses_diagonal(step) ? formula(steps, step->first, x, x, width) : 0;
    const Real zz = uses_diagonal(step) ? formula(steps, step->first, z, z, width) : 0;
    const Real r = sqrt(fabs(2 * a * u));
    switch (step->operation) {
    case FSVM_RBF:
        return exp(2 * a * u);
    case FSVM_MATERN:
        return exp(-r) * (1 + r + (step->degree == 2) * r * r / 3);
    case FSVM_POLYNOMIAL:
        return pow(a * u + b, (Real)step->degree);
    case FSVM_TANH:
        return tanh(a * u + b);
    case FSVM_EXP:
        return exp(u);
    case FSVM_SUM:
        return a * u + b * v;
    case FSVM_TIMES:
        return u * v;
    default:
        return xx * zz == 0 ? 0
                            : u / (step->operation == FSVM_NORMALIZE ? sqrt(xx * zz) : xx + zz - u);
    }
}
