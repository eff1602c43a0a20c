/* Proves on which side of the boundary the optimum puts a held-out row, before it is reached.
 *
 * Fixing that row's decision value at 0 adds a free variable to the dual, so a step in it bounds
 * the primal objective on that whole hyperplane from below. If the current w and b are better than
 * that, then by convexity every optimum lies on their side (Lee, Keerthi, Ong and DeCoste, 2004).
 */
#pragma once

#include "solver/active.h"
#include "solver/certificate.h"

typedef struct {
    const Dual *dual;
    int32_t row;
    double *values; /* of the kernel, with each variable's row */
} HeldOut;

void held_out_read(HeldOut *held_out, double tol);
double held_out_value(const HeldOut *held_out, double multiplier);
/* By the steps' gradient, and by a certificate's. */
bool held_out_seems_proven(const HeldOut *held_out, const Active *active);
bool held_out_is_proven(const HeldOut *held_out, const Certificate *certificate);
