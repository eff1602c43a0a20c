#include "solver/start.h"

#include "solver/family.h"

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

static double given_target(const fsvm_problem *problem, int32_t i) {
    return problem->y[i] > 0 ? -problem->p[i] : problem->p[i];
}

/* Whether few support vectors reach their bounds at the largest multiple. */
static bool is_mostly_free(const fsvm_problem *problem, double most) {
    int32_t support = 0, bounded = 0;
    for (int32_t i = 0; i < problem->size; i++) {
        support += problem->alpha[i] > 0;
        bounded += problem->alpha[i] * most > (1 - BOUND_ROUNDING) * problem->upper[i];
    }
    return bounded < FEW_BOUNDED * support;
}

/* The one that meets the totals. Without those, the one with the best objective within the bounds,
 * but no less than 1 if they allow it. */
static double best_multiple(const fsvm_problem *problem) {
    double gain = 0, square = 0, most = DBL_MAX, sums[PARTS] = {0};
    for (int32_t i = 0; i < problem->size; i++) {
        const double alpha = problem->alpha[i], beta = problem->y[i] > 0 ? alpha : -alpha;
        gain += beta * given_target(problem, i);
        square += beta * (given_target(problem, i) - problem->gradient[i]);
        most = alpha * most > problem->upper[i] ? problem->upper[i] / alpha : most;
        sums[problem->split && i >= problem->split] += beta;
    }
    const double totals = fabs(problem->totals[0]) + fabs(problem->totals[1]);
    const double best = totals ? totals / (fabs(sums[0]) + fabs(sums[1])) : gain / square;
    if (totals)
        return isfinite(best) ? best : 0;
    return min_real(best > 1 && square > 0 && !is_mostly_free(problem, most) ? best : 1, most);
}

fsvm_problem with_plain_start(const fsvm_problem *problem, const fsvm_problem *last) {
    fsvm_problem plain = *problem;
    if (problem->rules.start == FSVM_START_PREVIOUS) {
        const bool follows = last && last->gradient && problem->gradient &&
                             have_same_rows(problem, last) &&
                             !memcmp(problem->y, last->y, (size_t)last->size);
        plain.rules.start = follows ? FSVM_START_MULTIPLE : FSVM_START_ALPHA;
        for (int32_t i = 0; follows && i < problem->size; i++) {
            plain.alpha[i] = last->alpha[i];
            plain.gradient[i] =
                given_target(problem, i) - (given_target(last, i) - last->gradient[i]);
        }
    }
    if (plain.rules.start != FSVM_START_MULTIPLE)
        return plain;
    const double factor = best_multiple(&plain);
    for (int32_t i = 0; i < plain.size; i++) {
        const double target = given_target(problem, i);
        plain.alpha[i] *= factor,
            plain.gradient[i] = target - factor * (target - plain.gradient[i]);
    }
    /* A relative tol may be far below the gradient's errors. */
    plain.rules.start =
        problem->rules.stop == FSVM_STOP_RELATIVE_GAP ? FSVM_START_ALPHA : FSVM_START_GRADIENT;
    return plain;
}

Start resume(const Dual *dual, FullGradient *gradient) {
    gradient_reset(gradient, NULL);
    return (Start){first_precision(dual, FAMILY_NOISE), 1, FROM_CERTIFICATE};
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
    const double warm_noise = stop->defers_proof ? FAMILY_NOISE : WARM_NOISE;
    const Precision *precision = first_precision(dual, has_gradient ? warm_noise : COLD_NOISE);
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
