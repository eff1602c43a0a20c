#include "solver/continuation.h"

#include "solver/sampling.h"
#include "solver/start.h"

enum { FILLING_PARTS = 4 }; /* of a total, each with 14 more digits */

/* By a power of two, which can be undone exactly. */
static void scale_target(Dual *dual, double factor) {
    for (int32_t i = 0; i < dual->size; i++)
        dual->target[i] *= factor;
    dual->target_range *= factor;
}

/* Whether few variables have yet to leave a bound. The gap alone does not tell, as a regression's
 * residuals may all be small beside the range of its targets. */
static bool has_found_bounds(const Active *active, double first_goal) {
    const double *gradient = active_gradient(active);
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        const double multiplier = active_multiplier(active, part);
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            count += active->flags[at] == (gradient[at] > multiplier ? CAN_GROW : CAN_SHRINK);
    }
    return count <= VIOLATORS_PER_FREE * active->free_count + FEWEST_ENTERING ||
           !(active->gap > LEAST_STAGE_GAP * first_goal);
}

/* Loosely, from the current beta. False if the budget runs out. */
static bool solve_stage(Smo *smo, Active *active, Dual *dual, Budget *budget, bool shrinks) {
    const Strategy strategy = {first_precision(dual, COLD_NOISE), .shrinks = shrinks};
    double goal = STAGE_GAP_SHARE * dual->target_range;
    const int64_t steps = budget->steps; /* samples that do not pay would give them back */
    const bool samples = shrinks && !support_count(dual) && !dual->traits->costs.caches_rows;
    if (!samples ||
        !start_from_samples(smo, active, dual, budget, &strategy, first_share(dual), goal)) {
        budget->steps = steps;
        if (!start_from_samples(smo, active, dual, budget, &strategy, 1, goal))
            return false;
    }
    const double last_step = (double)steps + SAMPLE_STEPS_PER_VARIABLE * (double)dual->size;
    const double first_goal = goal;
    while ((double)budget->steps < last_step) {
        if (!(active->gap > goal)) {
            if (!has_found_bounds(active, first_goal))
                goal = active->gap / 2;
            else if (goal == first_goal || active_count(active) == dual->size)
                break;
            /* Shrinking has then gone by gaps that said little, so all rows are looked at again. */
            else if (!start_from_samples(smo, active, dual, budget, &strategy, 1, goal))
                return false;
            else if (active->gap < 2 * goal || has_found_bounds(active, first_goal))
                break;
        }
        if (out_of_steps(budget) || lacks_time(budget, 0) ||
            !smo_round(smo, active, dual, budget, &strategy, goal))
            return false;
    }
    return true;
}

double smaller_c_factor(const Dual *dual) {
    const double steps = mean_bound(dual) * probe_rows(dual).curvature / dual->target_range;
    const double factor = exp2(round(log2(steps / EASY_STEPS)));
    return factor >= STAGE_GROWTH && isfinite(factor * dual->target_range) ? factor : 1;
}

bool has_twins(const Dual *dual) {
    const int32_t half = dual->starts[1];
    bool mirrored = 2 * (int64_t)half == dual->size && dual->totals[0] == -dual->totals[1];
    for (int32_t i = 0, j = half; mirrored && i < half; i++, j++)
        mirrored = dual->rows[i] == dual->rows[j] && dual->upper[i] == -dual->lower[j] &&
                   dual->lower[i] == -dual->upper[j];
    return mirrored;
}

/* Gives twins more in common, up to the totals. Rows that have no coefficient come first, as the
 * sum would round one. So would a rest of the total, which is why that is found exactly. */
static void fill_twins(const Dual *dual, double *model) {
    Dual filled = *dual;
    filled.beta = model;
    const double sign = copysign(1, dual->totals[0]);
    double missing = sign * missing_from_total(&filled, 0);
    for (int pass = 0, parts = 0; pass < 2; pass++)
        for (int32_t i = 0, j = dual->starts[1]; j < dual->size && parts < FILLING_PARTS;
             i++, j++) {
            const double room =
                dual->upper[i] - dual->lower[i] - max_real(fabs(model[i]), fabs(model[j]));
            const double more = min_real(room, missing * (1 - SUM_ROUNDING));
            if (!(more > 0) || (pass == 0 && (model[i] || model[j])))
                continue;
            model[i] = max_real(min_real(model[i] + sign * more, dual->upper[i]), dual->lower[i]);
            model[j] = max_real(min_real(model[j] - sign * more, dual->upper[j]), dual->lower[j]);
            parts += more < room;
            missing = more < room ? sign * missing_from_total(&filled, 0) : missing - more;
        }
}

double *scaled_back(const Dual *dual, double factor, double *model) {
    const double *beta = dual->beta;
    if (!has_totals(dual)) {
        for (int32_t i = 0; i < dual->size; i++)
            model[i] = beta[i] / factor;
        return model;
    }
    if (!has_twins(dual))
        return NULL;
    for (int32_t i = 0, j = dual->starts[1]; j < dual->size; i++, j++) {
        const double both = (beta[i] + beta[j]) / factor;
        model[i] = both * dual->totals[0] > 0 ? both : 0;
        model[j] = both - model[i];
    }
    fill_twins(dual, model);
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
