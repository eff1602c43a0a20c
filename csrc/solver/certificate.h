/* How near beta is to the optimum, by its full gradient. Only certificate.c writes it. Where that
 * gradient is an estimate, so is all of this, and the proven errors are 0. */
#pragma once

#include "solver/gradient.h"

typedef struct {
    FullGradient gradient;
    Extremes extremes[PARTS];
    double multipliers[PARTS];
    bool is_partial; /* it stopped once the gap was proven too large, and so may understate it */
    double gap, objective;
    double squared_w;                                  /* beta'K beta */
    double gap_error, objective_error, gradient_error; /* proven; the last of any support vector */
    double gap_noise, objective_noise;                 /* what rounding usually adds in the steps */
} Certificate;

bool certificate_compute(Certificate *certificate, Request request);
/* As `gradient_from_products`. */
bool certificate_from_products(Certificate *certificate, const Precision *precision,
                               const double *products);
/* What one would cost now, after steps in this precision. */
double certificate_cycles(const Dual *dual, const Precision *precision);
/* A caller's kernel can pass inspection and still give beta'K beta clearly below 0. */
bool shows_indefinite(const Certificate *certificate);
/* To the problem's alpha and gradient. */
void write_solution(const Certificate *certificate, const fsvm_problem *problem);
/* In place of the free variables' means, which suit only a beta near the optimum. */
void certificate_take_multipliers(Certificate *certificate, const double multipliers[PARTS]);
/* The caller's record of it, but for the counts and the status. */
fsvm_certificate certificate_record(const Certificate *certificate, fsvm_bias_rule bias,
                                    double tol);
