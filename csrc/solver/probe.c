/* Proves on which side of the boundary the optimum puts one further row, before it is reached.
 *
 * Pinning that row's decision value to 0 adds a free variable to the dual, so a step in it bounds
 * the primal objective on that whole hyperplane from below. If the current w and b are better than
 * that, then by convexity every optimum lies on their side (Lee, Keerthi, Ong and DeCoste, 2004).
 */
#include "solver/solver.h"

/* The step must gain this many duality gaps: for a proof, and to be worth a certificate. */
static const double PROOF = 1.01, PROMISE = 1.2;

bool probe_open(Solver *s) {
    if (!(s->problem->rules.stop == FSVM_STOP_SIGN))
        return true;
    const RowList probe = {&s->problem->rules.held_out_row, 1}, all = {s->rows, variable_count(s)};
    const ErrorModel *rounding = &s->reader.traits->errors;
    double mass = 0;
    for (int32_t i = 0; i < all.count; i++)
        mass += (s->upper[i] - s->lower[i]) * rounding->sizes[s->rows[i]];
    const Precision *level =
        cheapest_precision(rounding, s->reader.traits->errors.float64, mass, NOISE_SHARE * s->tol);
    return s->reader.backend->block(
        &s->reader, &(Block){level, probe, all, .reuse = REUSE_CACHED, .out = s->probe_values});
}

double probe_sum(const Solver *s) {
    double sum = 0;
    for (int32_t i = 0; (s->problem->rules.stop == FSVM_STOP_SIGN) && i < variable_count(s); i++)
        sum += s->beta[i] * s->probe_values[i];
    return sum;
}

typedef struct {
    double sum, multiplier;
    double gap, gain;
} Balance;

/* Adds variable i's share of the duality gap, and tries it as the step's partner. */
static void weigh(const Solver *s, int32_t i, double v, double error, Balance *balance) {
    const double *diagonal = s->reader.traits->diagonal, pull = v - balance->multiplier;
    const double up = s->upper[i] - s->beta[i], down = s->lower[i] - s->beta[i];
    balance->gap += max_real((pull + error) * up, (pull - error) * down);
    const double own = diagonal[s->problem->rules.held_out_row] + diagonal[s->rows[i]];
    const double curvature = max_real(own - 2 * s->probe_values[i], 0) + 1e-12 * own + DBL_MIN;
    const double slope = v + balance->sum, step = max_real(min_real(slope / curvature, up), down);
    const double gain = step * (slope - step * curvature / 2) - 2 * fabs(step) * error;
    balance->gain = max_real(gain, balance->gain);
}

bool probe_seems_settled(const Solver *s) {
    if (!(s->problem->rules.stop == FSVM_STOP_SIGN))
        return false;
    Balance balance = {probe_sum(s), active_multiplier(s, 0), 0, 0};
    for (int32_t at = 0; at < s->active.starts[PARTS]; at++)
        weigh(s, s->active.variables[at], s->active.v[at], 0, &balance);
    return balance.gain > PROMISE * balance.gap;
}

/* A variable that is not exact is at 0, and proven to add nothing to the gap. */
bool probe_is_settled(const Solver *s) {
    if (!(s->problem->rules.stop == FSVM_STOP_SIGN) || s->reader.traits->indefinite)
        return false;
    Balance balance = {probe_sum(s), s->audit.multipliers[0], 0, 0};
    for (int32_t i = 0; i < variable_count(s); i++)
        if (s->audit.exact[i])
            weigh(s, i, s->audit.v[i], s->audit.error[i], &balance);
    return balance.gain > PROOF * balance.gap;
}
