#include "solver/retreat.h"

#include "solver/continuation.h"
#include "solver/solve.h"
#include "solver/stopping.h"

typedef struct {
    Dual dual;
    Stopping stop;
    Certificate certificate;
    double *p, *alpha; /* of the smaller problem */
} Retreat;

static void lay_out(Retreat *r, Arena *arena, Reader *kernel, const fsvm_problem *problem) {
    dual_lay_out(&r->dual, arena, kernel, problem);
    stopping_lay_out(&r->stop, arena, &r->dual, problem);
    gradient_lay_out(&r->certificate.gradient, arena, &r->dual);
    TAKE(r->p, problem->size), TAKE(r->alpha, problem->size);
}

/* The power of two by which the noise, with every variable on its bound, is harmful; or 1. */
static double excess_of_c(const Dual *dual) {
    double norm = 0;
    for (int32_t i = 0; i < dual->size; i++)
        norm += (dual->upper[i] - dual->lower[i]) * row_size(dual, i);
    const double noise =
        product_noise(dual->errors, dual->errors->highest, norm) * dual->errors->largest_size;
    const double factor = exp2(ceil(log2(noise / (HARMFUL_NOISE * dual->target_range))));
    const bool scales = !has_totals(dual) || has_twins(dual);
    return scales && factor > 1 && isfinite(factor * dual->target_range) ? factor : 1;
}

/* Twins make up their totals on rows without a coefficient, so enough of those must be left. The
 * support is about twice the share of the first part's bounds that its total fills. */
static double share_of_totals(const Dual *dual) {
    double bounds = 0;
    for (int32_t i = 0; i < dual->starts[1]; i++)
        bounds += dual->upper[i] - dual->lower[i];
    const double filled = fabs(dual->totals[0]) / bounds;
    return filled > 0 ? min_real(TWINS_SUPPORT_SHARE * (1 - filled) / (2 * filled), 1) : 1;
}

/* A larger target has the effect of a smaller C. */
static fsvm_problem smaller_problem(const Retreat *r, const fsvm_problem *problem, double factor) {
    fsvm_problem smaller = *problem;
    for (int32_t i = 0; i < problem->size; i++)
        r->p[i] = factor * problem->p[i], r->alpha[i] = 0;
    for (int part = 0; part < PARTS; part++)
        smaller.totals[part] *= share_of_totals(&r->dual);
    smaller.p = r->p, smaller.alpha = r->alpha, smaller.gradient = NULL;
    smaller.tol *= factor;
    smaller.rules = (fsvm_rules){0};
    return smaller;
}

/* It keeps its own multipliers, as variables that were on their bounds are now free. */
static bool certify_scaled_back(Retreat *r, const fsvm_certificate *smaller, double factor) {
    Dual *dual = &r->dual;
    for (int32_t i = 0; i < dual->size; i++)
        dual->beta[i] = dual->upper[i] > 0 ? r->alpha[i] : -r->alpha[i];
    scaled_back(dual, factor, dual->beta);
    restore_sums(dual);
    stopping_begin(&r->stop);
    gradient_reset(&r->certificate.gradient, NULL);
    if (!certificate_compute(&r->certificate,
                             (Request){IN_FULL, dual->errors->float64, .tol = r->stop.tol}))
        return false;
    const double *b = smaller->multipliers;
    certificate_take_multipliers(&r->certificate, (double[]){b[0] / factor, b[1] / factor});
    return true;
}

static double primal_of(const fsvm_certificate *record) {
    return record->dual_objective + record->duality_gap;
}

/* The record's predictions round otherwise than its certificate did, so each row's loss may be
 * higher by their `noise`. */
static void keep_better(const Retreat *r, const fsvm_problem *problem, fsvm_certificate *record,
                        double noise) {
    double hidden_loss = 0;
    for (int32_t i = 0; i < problem->size; i++)
        hidden_loss += noise * problem->upper[i];
    fsvm_certificate own = answer_record(&r->stop, &r->certificate, problem);
    const bool converged = own.proven_gap <= r->stop.tol;
    if (!converged && primal_of(record) + hidden_loss < primal_of(&own))
        return;
    write_solution(&r->certificate, problem);
    own.status = converged ? FSVM_CONVERGED : record->status;
    own.cause = converged ? FSVM_NO_CAUSE : record->cause;
    *record = own;
}

/* A linear kernel's caller can do better, through w. */
void retreat_if_beyond_reach(Reader *kernel, const fsvm_problem *problem, bool merged, bool shrinks,
                             Budget *budget, fsvm_certificate *record) {
    if (team_stopped(kernel->worker) || record->status != FSVM_PRECISION_LIMIT ||
        kernel->traits->linear)
        return;
    Retreat r = {0};
    Arena arena = {0};
    lay_out(&r, &arena, kernel, problem);
    arena = (Arena){.memory = team_allocate(kernel->worker, 1, arena.used)};
    if (!arena.memory)
        return;
    lay_out(&r, &arena, kernel, problem);
    dual_read(&r.dual, problem);
    r.dual.merged = merged;
    const double factor = excess_of_c(&r.dual), noise = gradient_noise(&r.dual);
    if (factor > 1 && record->kkt_gap + 2 * noise >= HARMFUL_NOISE * r.dual.target_range) {
        const fsvm_problem smaller = smaller_problem(&r, problem, factor);
        fsvm_certificate found = {0};
        solve(kernel, &smaller, merged, shrinks, budget, &found);
        if (found.status == FSVM_MAX_ITER || found.status == FSVM_MAX_TIME)
            record->status = found.status, record->cause = FSVM_NO_CAUSE;
        if (!team_stopped(kernel->worker) && certify_scaled_back(&r, &found, factor))
            keep_better(&r, problem, record, noise);
        record->steps = budget->steps, record->kernel_evaluations = kernel->evaluations;
    }
    memory_free(arena.memory);
}
