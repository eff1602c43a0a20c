#include "solver/held_out.h"

void held_out_read(HeldOut *held_out, double tol) {
    const Dual *dual = held_out->dual;
    const ErrorModel *model = dual->errors;
    double most_norm = 0;
    for (int32_t i = 0; i < dual->size; i++)
        most_norm += (dual->upper[i] - dual->lower[i]) * row_size(dual, i);
    const Precision *precision =
        cheapest_precision(model, model->float64, most_norm, NEGLIGIBLE_NOISE * tol);
    const RowList row = {&held_out->row, 1}, all = {dual->rows, dual->size};
    const Block block = {precision, row, all, .reuse = REUSE_CACHED, .out = held_out->values};
    dual->kernel->backend->block(dual->kernel, &block);
}

double held_out_value(const HeldOut *held_out, double multiplier) {
    double sum = 0;
    for (int32_t i = 0; i < held_out->dual->size; i++)
        sum += held_out->dual->beta[i] * held_out->values[i];
    return sum + multiplier;
}

typedef struct {
    double multiplier, unbiased_value; /* the decision value is their sum */
    double duality_gap, gain;          /* the most that a step in the new variable gains */
} Proof;

/* Adds variable i's share of the duality gap, and tries it as the step's partner. */
static void add_variable(Proof *proof, const HeldOut *held_out, int32_t i, double gradient,
                         double error) {
    const Dual *dual = held_out->dual;
    const double *diagonal = dual->traits->diagonal, reduced = gradient - proof->multiplier;
    const double up = dual->upper[i] - dual->beta[i], down = dual->lower[i] - dual->beta[i];
    proof->duality_gap += max_real((reduced + error) * up, (reduced - error) * down);
    const double own = diagonal[held_out->row] + diagonal[dual->rows[i]];
    const double curvature =
        max_real(own - 2 * held_out->values[i], 0) + CURVATURE_ROUNDING * own + DBL_MIN;
    const double slope = gradient + proof->unbiased_value;
    const double step = max_real(min_real(slope / curvature, up), down);
    const double gain = step * (slope - step * curvature / 2) - 2 * fabs(step) * error;
    proof->gain = max_real(gain, proof->gain);
}

bool held_out_seems_proven(const HeldOut *held_out, const Active *active) {
    const double *gradient = active_gradient(active);
    Proof proof = {active_multiplier(active, 0), held_out_value(held_out, 0), 0, 0};
    for (int32_t at = 0; at < active_count(active); at++)
        add_variable(&proof, held_out, active->variables[at], gradient[at], 0);
    return proof.gain > PROMISING_GAIN * proof.duality_gap;
}

bool held_out_is_proven(const HeldOut *held_out, const Certificate *certificate) {
    const FullGradient *gradient = &certificate->gradient;
    Proof proof = {certificate->multipliers[0], held_out_value(held_out, 0), 0, 0};
    for (int32_t i = 0; i < held_out->dual->size; i++)
        if (is_evaluated(gradient, i))
            add_variable(&proof, held_out, i, gradient->values[i], gradient->errors[i]);
    return !held_out->dual->traits->indefinite && proof.gain > PROVING_GAIN * proof.duality_gap;
}
