#include "solver/audit.h"

/* Adds evenly spaced variables of one quality. Each certificate starts at another. */
static int32_t add_sample(const FullGradient *g, Quality quality, int32_t *variables) {
    int32_t eligible = 0, count = 0;
    for (int32_t i = 0; i < g->dual->size; i++)
        eligible += g->qualities[i] == quality;
    const int64_t spacing = max_int(divide_up(eligible, AUDITED_VARIABLES), 1);
    int64_t until_next = (uint32_t)g->terms.count * SCRAMBLE % spacing;
    for (int32_t i = 0; i < g->dual->size; i++)
        if (g->qualities[i] == quality && until_next-- == 0) {
            variables[count++] = i;
            until_next = spacing - 1;
        }
    return count;
}

bool audit_gradient(const FullGradient *g) {
    const Dual *dual = g->dual;
    Reader *kernel = dual->kernel;
    if (!kernel->backend->recompute || !g->terms.count)
        return true;
    int32_t variables[2 * AUDITED_VARIABLES], rows[2 * AUDITED_VARIABLES];
    int32_t count = add_sample(g, EXACT, variables);
    count += add_sample(g, SCREENED, variables + count);
    for (int32_t k = 0; k < count; k++)
        rows[k] = dual->rows[variables[k]];

    double sums[2 * AUDITED_VARIABLES] = {0}, carries[2 * AUDITED_VARIABLES] = {0};
    /* The proof's own formula, as another may overflow where it does not. */
    const Product product = {dual->traits->precomputed ? dual->errors->differences
                                                       : g->method.precision,
                             {g->terms.rows, g->terms.count},
                             {rows, count},
                             .columns = 1,
                             .coefficients = g->terms.coefficients,
                             .out = sums,
                             .summation = SUM_COMPENSATED,
                             .carries = carries};
    if (!kernel->backend->recompute(kernel, &product))
        return false;
    const ValueError own =
        product_error(dual->errors, product.precision, SUM_COMPENSATED, g->norms);
    for (int32_t k = 0; k < count; k++) {
        const int32_t i = variables[k];
        const double sum = sums[k] + carries[k];
        const double error = g->errors[i] + own.relative * row_size(dual, i) + own.absolute +
                             roundings(2) * (fabs(dual->target[i]) + fabs(sum));
        if (fabs(dual->target[i] + sum - g->values[i]) > AUDIT_ERRORS * error)
            team_fail(kernel->worker, FSVM_DEVICE_FAULT);
    }
    return !team_stopped(kernel->worker);
}
