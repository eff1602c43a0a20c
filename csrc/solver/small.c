#include "solver/small.h"

enum {
    STEPS_PER_VARIABLE = 50, /* after more, a direct step is likely to be faster */
    MOST_ROUNDS = 8,         /* of steps: a relative tol takes a few, as the margin settles */
};

const Precision *small_precision(const Reader *kernel) {
    const ErrorModel *model = &kernel->traits->errors;
    if (kernel->backend->recompute || kernel->traits->sampled_sizes)
        return NULL;
    return is_reduced(model->lowest) ? model->float64 : model->lowest;
}

static void multiply_block(Dual *dual, const Subproblem *all, double *products) {
    memset(products, 0, (size_t)round_up(dual->size, MOST_SMALL_VARIABLES) * sizeof *products);
    restore_sums(dual);
    dual->kernel->backend->apply(dual->kernel, all, dual->beta, products);
}

/* By the steps' own gradient, which settles a relative tol for far less than a certificate. */
static bool seems_solved(const Dual *dual, Stopping *stop, const double *gradient) {
    double multipliers[PARTS], gap = -INFINITY;
    for (int part = 0; part < PARTS; part++) {
        Extremes extremes = NO_EXTREMES;
        double free_sum = 0;
        int32_t free_count = 0;
        for (int32_t i = dual->starts[part]; i < dual->starts[part + 1]; i++) {
            const unsigned moves = moves_of(dual, i);
            widen(&extremes, moves, gradient[i], gradient[i]);
            free_sum += (moves == FREE) * gradient[i], free_count += moves == FREE;
        }
        multipliers[part] = multiplier_of(free_sum, free_count, extremes);
        gap = max_real(gap, extremes.up - extremes.low);
    }
    follow_margin(stop, multipliers, gap);
    return !(gap > stop->tol);
}

/* Also restarts the steps' gradient from the certificate's. */
static bool certify_block(Dual *dual, Stopping *stop, Certificate *certificate,
                          const Subproblem *all) {
    double products[MOST_SET_VARIABLES];
    multiply_block(dual, all, products);
    if (!certificate_from_products(certificate, all->precision, products))
        return false;
    follow_margin(stop, certificate->multipliers, certificate->gap);
    memcpy(all->gradient, certificate->gradient.values, (size_t)dual->size * sizeof(double));
    return certificate->gap_error <= NEGLIGIBLE_ERROR * stop->tol;
}

bool solve_small(Dual *dual, Stopping *stop, Certificate *certificate, Budget *budget) {
    Reader *kernel = dual->kernel;
    Shared *shared = &budget->shared;
    double gradient[MOST_BLOCK_VARIABLES];
    Subproblem all = {small_precision(kernel),
                      {dual->rows, dual->size},
                      gradient,
                      dual->beta,
                      dual->lower,
                      dual->upper,
                      shared->block,
                      shared->values};
    const bool is_small = shared->has_block || dual->size <= small_variables(dual->traits);
    if (!all.precision || !dual->size || !is_small || budget->started >= budget->deadline ||
        !(all.block || kernel->backend->load(kernel, &all)))
        return false;
    shared->block = shared->has_block ? all.block : NULL;
    end_stage(budget, FSVM_BLOCK);

    const int64_t last_step =
        min_int(budget->steps + STEPS_PER_VARIABLE * dual->size, budget->max_steps);
    memcpy(gradient, dual->target, (size_t)dual->size * sizeof *gradient);
    bool needs_steps = true, is_accurate = true;
    if (has_totals(dual) || support_count(dual)) {
        double products[MOST_SET_VARIABLES];
        multiply_block(dual, &all, products);
        for (int32_t i = 0; i < dual->size; i++)
            gradient[i] -= products[i];
        needs_steps = !seems_solved(dual, stop, gradient);
    }
    for (int round = 0; round < MOST_ROUNDS; round++) {
        for (; needs_steps; round += needs_steps) {
            budget->steps += take_steps(kernel, &all, dual->starts, GOAL_SHARE * stop->tol,
                                        last_step - budget->steps);
            needs_steps =
                margin_band(stop) && round + 1 < MOST_ROUNDS && !seems_solved(dual, stop, gradient);
        }
        end_stage(budget, FSVM_STEPS);
        is_accurate = certify_block(dual, stop, certificate, &all);
        end_stage(budget, FSVM_CERTIFY);
        needs_steps = certificate->gap + certificate->gap_error > stop->tol;
        if (!is_accurate || !needs_steps || budget->steps >= last_step)
            break;
    }
    if (!is_accurate)
        gradient_reset(&certificate->gradient, NULL), shared->block = NULL;
    return is_accurate;
}
