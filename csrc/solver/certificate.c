#include "solver/certificate.h"

#include "solver/audit.h"

static void find_gap(Certificate *c, const FullGradient *gradient, const Dual *dual) {
    double proven_gap = c->gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        const Extremes found = gradient_extremes(gradient, part, ESTIMATED, 0);
        const Extremes widest = gradient_extremes(gradient, part, ESTIMATED, 1);
        double free_sum = 0;
        int32_t free_count = 0;
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
            free_sum += moves_of(dual, i) == FREE ? gradient->values[i] : 0;
            free_count += moves_of(dual, i) == FREE;
        }
        c->extremes[part] = found;
        c->multipliers[part] = multiplier_of(free_sum, free_count, found);
        c->gap = max_real(c->gap, found.up - found.low);
        proven_gap = max_real(proven_gap, widest.up - widest.low);
    }
    c->gap_error = isfinite(c->gap) ? proven_gap - c->gap : 0;
    c->gap_noise = 2 * gradient_noise(dual);
    if ((c->is_partial = gradient->refuted_gap > 0))
        c->gap = max_real(c->gap, gradient->refuted_gap);
}

static void find_objective(Certificate *c, const FullGradient *gradient, const Dual *dual) {
    const double *beta = dual->beta, *target = dual->target;
    double norm = 0, linear_terms = 0;
    for (int32_t i = 0; i < dual->size; i++)
        if (beta[i] != 0) {
            c->objective += beta[i] * (target[i] + gradient->values[i]) / 2;
            c->squared_w += beta[i] * (target[i] - gradient->values[i]);
            c->objective_error += fabs(beta[i]) * gradient->errors[i];
            c->gradient_error = max_real(c->gradient_error, gradient->errors[i]);
            norm += fabs(beta[i]) * row_size(dual, i);
            linear_terms += fabs(beta[i] * target[i]);
        }
    c->gradient_error = max_real(c->gradient_error, gradient->slack); /* of the other rows too */
    const double noise = product_noise(dual->errors, gradient->method.precision, norm);
    c->objective_noise = min_real(noise * norm + DBL_EPSILON * linear_terms, c->objective_error);
}

static bool read_gradient(Certificate *c) {
    *c = (Certificate){.gradient = c->gradient};
    find_gap(c, &c->gradient, c->gradient.dual);
    find_objective(c, &c->gradient, c->gradient.dual);
    return true;
}

bool certificate_compute(Certificate *c, Request request) {
    return gradient_compute(&c->gradient, request) &&
           (request.depth == ESTIMATE || audit_gradient(&c->gradient)) && read_gradient(c);
}

bool certificate_from_products(Certificate *c, const Precision *precision, const double *products) {
    return gradient_from_products(&c->gradient, precision, products) && read_gradient(c);
}

/* A pass in the precision of the steps, then in float64 half of the support vectors' square. */
double certificate_cycles(const Dual *dual, const Precision *precision) {
    const double support = support_count(dual);
    return product_cycles(dual->traits, precision, support, dual->size) +
           product_cycles(dual->traits, dual->errors->float64, support, support / 2);
}

bool shows_indefinite(const Certificate *c) {
    const double left_out = c->gradient.exact_took_shortcuts ? c->objective_error : 0;
    return c->squared_w + left_out <
           -(INDEFINITE_SHARE * fabs(c->objective) + INDEFINITE_NOISES * c->objective_noise);
}

/* Primal less dual objective, as a sum of terms that are each at least 0: a variable's reduced
 * gradient, times its distance from the bound that this points to. */
static double duality_gap(const FullGradient *gradient, const Dual *dual,
                          const double multipliers[PARTS]) {
    double gap = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++)
            if (is_evaluated(gradient, i)) {
                const double reduced = gradient->values[i] - multipliers[part];
                gap += reduced * (bound_towards(dual, i, reduced) - dual->beta[i]);
            }
    return gap;
}

void write_solution(const Certificate *c, const fsvm_problem *problem) {
    for (int32_t i = 0; i < problem->size; i++)
        problem->alpha[i] = fabs(c->gradient.dual->beta[i]);
    for (int32_t i = 0; problem->gradient && i < problem->size; i++)
        problem->gradient[i] = c->gradient.values[i];
}

void certificate_take_multipliers(Certificate *c, const double multipliers[PARTS]) {
    memcpy(c->multipliers, multipliers, sizeof c->multipliers);
}

fsvm_certificate certificate_record(const Certificate *c, fsvm_bias_rule bias, double tol) {
    const Dual *dual = c->gradient.dual;
    fsvm_certificate record = {
        .kkt_gap = isfinite(c->gap) ? c->gap : 0, /* no pair can move at all */
        .proven_gap = isfinite(c->gap) ? c->gap + c->gap_error : 0,
        .gradient_error = c->gradient_error,
        .dual_objective = c->objective,
    };
    if (c->gradient.request.depth == ESTIMATE)
        record.proven_gap = NAN;
    const double above = c->extremes[0].up + c->gap_error + FSVM_PREDICTION_ROUNDING * tol;
    for (int part = 0; part < PARTS; part++) {
        const double mean = c->multipliers[has_two_parts(dual) ? part : 0];
        record.multipliers[part] = bias == FSVM_BIAS_UPPER ? max_real(mean, above) : mean;
        record.max_up[part] = c->extremes[part].up;
        record.min_low[part] = c->extremes[part].low;
    }
    const bool indefinite = dual->traits->indefinite || shows_indefinite(c);
    record.duality_gap = indefinite ? NAN : duality_gap(&c->gradient, dual, record.multipliers);
    return record;
}
