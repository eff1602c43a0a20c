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

/* Also restarts the steps' gradient from the certificate's. */
static bool certify_block(Dual *dual, Stopping *stop, Certificate *certificate,
                          const Subproblem *all) {
    double products[MOST_SET_VARIABLES];
    for (int i = 0; i < MOST_SMALL_VARIABLES; i++)
        products[i] = 0;

    restore_sums(dual);
    dual->kernel->backend->apply(dual->kernel, all, dual->beta, products);
    if (!certificate_from_products(certificate, all->precision, products))
        return false;
    follow_margin(stop, certificate->multipliers, certificate->gap);
    memcpy(all->gradient, certificate->gradient.values, (size_t)dual->size * sizeof(double));
    return certificate->gap_error <= NEGLIGIBLE_ERROR * stop->tol;
}

bool solve_small(Dual *dual, Stopping *stop, Certificate *certificate, Budget *budget) {
    Reader *kernel = dual->kernel;
    double gradient[MOST_SMALL_VARIABLES];
    Subproblem all = {small_precision(kernel),
                      {dual->rows, dual->size},
                      gradient,
                      dual->beta,
                      dual->lower,
                      dual->upper,
                      .values = budget->block};
    if (!all.precision || !dual->size || dual->size > small_variables(dual->traits) ||
        lacks_time(budget, 0) || !kernel->backend->load(kernel, &all))
        return false;
    end_stage(budget, FSVM_BLOCK);

    const int64_t last_step =
        min_int(budget->steps + STEPS_PER_VARIABLE * dual->size, budget->max_steps);
    memcpy(gradient, dual->target, (size_t)dual->size * sizeof *gradient);
    bool needs_steps = !has_totals(dual) && !support_count(dual), is_accurate = true;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (needs_steps)
            budget->steps += take_steps(kernel, &all, dual->starts, GOAL_SHARE * stop->tol,
                                        last_step - budget->steps);
        end_stage(budget, FSVM_STEPS);
        is_accurate = certify_block(dual, stop, certificate, &all);
        end_stage(budget, FSVM_CERTIFY);
        needs_steps = certificate->gap + certificate->gap_error > stop->tol;
        if (!is_accurate || !needs_steps || budget->steps >= last_step)
            break;
    }
    if (!is_accurate)
        gradient_reset(&certificate->gradient, NULL);
    return is_accurate;
}
