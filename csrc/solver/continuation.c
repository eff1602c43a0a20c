#include "solver/continuation.h"

#include "solver/sampling.h"
#include "solver/start.h"

enum { PROBED_ROWS = 16 };

/* The mean squared distance of some rows in feature space, which is a step's usual curvature. */
static double usual_curvature(const Dual *dual) {
    int32_t rows[PROBED_ROWS];
    double values[PROBED_ROWS][PROBED_ROWS], sum = 0;
    for (int64_t k = 0; k < PROBED_ROWS; k++)
        rows[k] = dual->rows[(uint32_t)(k + 1) * SCRAMBLE % (uint32_t)dual->size];
    const RowList list = {rows, PROBED_ROWS};
    const Block block = {dual->errors->float64, list, list, .out = values, .stride = PROBED_ROWS};
    if (!dual->kernel->backend->block(dual->kernel, &block))
        return 0;
    for (int i = 0; i < PROBED_ROWS; i++)
        for (int j = 0; j < PROBED_ROWS; j++)
            sum += values[i][i] + values[j][j] - 2 * values[i][j];
    return sum / (PROBED_ROWS * PROBED_ROWS);
}

/* By a power of two, which can be undone exactly. */
static void scale_target(Dual *dual, double factor) {
    for (int32_t i = 0; i < dual->size; i++)
        dual->target[i] *= factor;
    dual->target_range *= factor;
}

/* Loosely, from the current beta. False if the budget runs out. */
static bool solve_stage(Smo *smo, Active *active, Dual *dual, Budget *budget, bool shrinks) {
    const Strategy strategy = {first_precision(dual, COLD_NOISE), .shrinks = shrinks};
    const double goal = STAGE_GAP_SHARE * dual->target_range;
    const int64_t steps = budget->steps; /* samples that do not pay would give them back */
    const bool samples = shrinks && !support_count(dual) && !dual->traits->costs.caches_rows;
    if (!samples ||
        !start_from_samples(smo, active, dual, budget, &strategy, first_share(dual), goal)) {
        budget->steps = steps;
        if (!start_from_samples(smo, active, dual, budget, &strategy, 1, goal))
            return false;
    }
    const double last_step = (double)steps + SAMPLE_STEPS_PER_VARIABLE * (double)dual->size;
    while (active->gap > goal && (double)budget->steps < last_step)
        if (out_of_steps(budget) || lacks_time(budget, 0) ||
            !smo_round(smo, active, dual, budget, &strategy, goal))
            return false;
    return true;
}

double smaller_c_factor(const Dual *dual) {
    double bounds = 0;
    for (int32_t i = 0; i < dual->size; i++)
        bounds += dual->upper[i] - dual->lower[i];
    const double steps = bounds / dual->size * usual_curvature(dual) / dual->target_range;
    const double factor = exp2(round(log2(steps / EASY_STEPS)));
    return factor >= STAGE_GROWTH && isfinite(factor * dual->target_range) ? factor : 1;
}

/* Whether the two parts mirror each other, as in nu regression. */
static bool has_twins(const Dual *dual) {
    const int32_t half = dual->starts[1];
    bool mirrored = 2 * (int64_t)half == dual->size && dual->totals[0] == -dual->totals[1];
    for (int32_t i = 0, j = half; mirrored && i < half; i++, j++)
        mirrored = dual->rows[i] == dual->rows[j] && dual->upper[i] == -dual->lower[j] &&
                   dual->lower[i] == -dual->upper[j];
    return mirrored;
}

/* The solution for a target that is `factor` times too large, as a model of the true one. Twins
 * keep the sums by what they have in common, which cancels. NULL if other sums forbid it. */
static double *scaled_back(const Dual *dual, double factor, double *model) {
    const double *beta = dual->beta;
    if (!has_totals(dual)) {
        for (int32_t i = 0; i < dual->size; i++)
            model[i] = beta[i] / factor;
        return model;
    }
    if (!has_twins(dual))
        return NULL;
    for (int32_t i = 0, j = dual->starts[1]; j < dual->size; i++, j++) {
        const double common = (beta[i] - beta[j]) / 2, each = (beta[i] + beta[j]) / 2 / factor;
        model[i] = each + common;
        model[j] = each - common;
    }
    return model;
}

bool start_from_smaller_c(Smo *smo, Active *active, Dual *dual, Budget *budget, bool shrinks,
                          double factor, double **model) {
    const size_t bytes = (size_t)dual->size * sizeof *dual->beta;
    double *kept = team_allocate(dual->kernel->worker, 1, bytes);
    if (!kept)
        return false;
    memcpy(kept, dual->beta, bytes);
    set_to_zero(dual);
    bool solved = true;
    for (double steps_each = 0; solved && factor > 1 && steps_each < QUICK_STEPS;
         factor /= STAGE_GROWTH) {
        const int64_t steps = budget->steps;
        scale_target(dual, factor);
        solved = solve_stage(smo, active, dual, budget, shrinks);
        scale_target(dual, 1 / factor);
        if (solved)
            *model = scaled_back(dual, factor, kept);
        steps_each = (double)(budget->steps - steps) / support_count(dual);
    }
    if (!solved)
        memcpy(dual->beta, kept, bytes);
    if (!*model)
        memory_free(kept);
    return solved;
}
