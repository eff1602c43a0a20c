#include "solver/start.h"

static double squared_bounds(const Dual *dual) {
    double squares = 0;
    for (int32_t i = 0; i < dual->size; i++)
        squares += (dual->upper[i] - dual->lower[i]) * (dual->upper[i] - dual->lower[i]);
    return squares;
}

/* Unlike float32's, the rounding of rows to integers soon costs further certificates. So it is
 * judged by its noise from all variables at their bounds, which adds up as their root. */
static bool rounds_too_much(const Dual *dual, const Precision *precision, double scale) {
    if (!precision->rounds_rows)
        return false;
    const ErrorModel *model = dual->errors;
    const double norm = sqrt(squared_bounds(dual)) * model->largest_size;
    const double noise =
        product_noise(model, precision, norm) - product_noise(model, precision + 1, norm);
    return noise * model->largest_size > COLD_NOISE * scale;
}

const Precision *first_precision(const Dual *dual, double most_noise) {
    const ErrorModel *model = dual->errors;
    double bound = 0, scale = 0;
    for (int32_t i = 0; i < dual->size; i++) {
        bound = max_real(bound, dual->upper[i] - dual->lower[i]);
        scale = max_real(scale, fabs(dual->target[i]));
    }
    scale = scale > 0 ? scale : 1;
    const Precision *precision = model->lowest;
    precision += rounds_too_much(dual, precision, scale);
    for (; is_reduced(precision); precision++) {
        const double noise = product_noise(model, precision, bound * model->largest_size);
        const double range = precision->accumulation->range;
        if (noise * model->largest_size <= most_noise * scale && bound < range &&
            bound > 1 / range && dual->size > FEW_VARIABLES)
            break;
    }
    return precision;
}

/* By Kish's effective size, as a sample may miss the few rows that have most of the weight. */
double first_share(const Dual *dual) {
    const double squares = squared_bounds(dual);
    double sum = 0, share = 1;
    for (int32_t i = 0; i < dual->size; i++)
        sum += dual->upper[i] - dual->lower[i];
    while (squares > 0 && share * (sum * sum / squares) >= SAMPLE_GROWTH * SMALLEST_SAMPLE)
        share /= SAMPLE_GROWTH;
    return share;
}

Start prepare_start(Dual *dual, FullGradient *gradient, const fsvm_problem *problem,
                    const Stopping *stop, bool may_sample) {
    const bool has_gradient = problem->rules.start == FSVM_START_GRADIENT;
    gradient_reset(gradient, has_gradient ? problem->gradient : NULL);
    for (int32_t i = 0; i < dual->size; i++) {
        const double bound = dual->lower[i] + dual->upper[i];
        if (fabs(dual->beta[i]) >= (1 - BOUND_ROUNDING) * fabs(bound))
            dual->beta[i] = bound;
    }
    const Precision *precision = first_precision(dual, has_gradient ? WARM_NOISE : COLD_NOISE);
    const bool cold = !has_gradient && !support_count(dual);
    /* Samples save nothing where rows are cached, as those are computed whole. */
    const bool tries_samples = cold && may_sample && is_reduced(precision) &&
                               !dual->traits->costs.caches_rows && !ends_at_touching(stop);
    /* A certificate would be wasted on a start that was just made up to reach the totals, or that
     * is another problem's solution. */
    const bool estimates = cold ? has_totals(dual) : has_gradient && !accepts_estimates(stop);
    return (Start){precision, tries_samples ? first_share(dual) : 1,
                   estimates ? FROM_ESTIMATE : FROM_CERTIFICATE};
}

bool is_harmful_start(const Dual *dual, const Certificate *c, double tol) {
    return !has_totals(dual) && c->objective < 0 &&
           max_real(c->gap_error, c->gap_noise) > tol / RESOLUTION;
}
