#include "solver/sampling.h"

enum { BIN_SHIFT = 20, BINS = 1 << (31 - BIN_SHIFT) };

/* Of the active variables, with the target scaled by `share`. */
static bool find_gradient(Active *active, Terms *terms, const Precision *precision, double share,
                          double tol) {
    const Dual *dual = active->dual;
    list_terms(terms, dual, NULL);
    for (int32_t at = 0; at < active_count(active); at++)
        active->gradient[at] = share * dual->target[active->variables[at]];
    return add_product(dual->kernel, precision, terms, active_rows(active), REUSE_NOTHING,
                       &(Slack){.allowed = STEP_SLACK * share * tol}, active->gradient);
}

/* The multiplier at which the reduced gradients point to bounds that add up to about the total. A
 * sample's own would be far off for a class of which it holds few rows. */
static double balancing_multiplier(const Active *active, int part, double total) {
    const Dual *dual = active->dual;
    Extremes range = NO_EXTREMES;
    for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
        widen(&range, FREE, active->gradient[at], active->gradient[at]);
    for (int turn = 0; turn < MULTIPLIER_PASSES; turn++) {
        const double width = range.up / MULTIPLIER_BINS - range.low / MULTIPLIER_BINS;
        if (!isnormal(width))
            break;
        /* Above every gradient, all are on their lower bounds. Each bin that the multiplier falls
         * below then adds its variables' ranges. The first and the last hold those outside. */
        double ranges[MULTIPLIER_BINS + 2] = {0}, sum = 0;
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            const double bin = 1 + (active->gradient[at] - range.low) / width;
            ranges[(int)min_real(max_real(bin, 0), MULTIPLIER_BINS + 1)] +=
                dual->upper[i] - dual->lower[i];
            sum += dual->lower[i];
        }
        int bin = MULTIPLIER_BINS;
        for (sum += ranges[bin + 1]; bin > 1 && (sum += ranges[bin]) <= total;)
            bin--;
        range = (Extremes){range.low + bin * width, range.low + (bin - 1) * width};
    }
    return range.up;
}

/* Ordered like the magnitude, with eight bins for each doubling. */
static int32_t bin_of(double value) {
    const float magnitude = (float)fabs(value);
    int32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return bits >> BIN_SHIFT;
}

/* Puts every variable on the bound that its reduced gradient points to, and keeps those nearest to
 * the margin active: about `each_side` of the ones at 0, and as many others. If the others are more
 * than `most_bounded`, the sample was wrong, so all of them stay active and start from 0. */
static void predict_bounds(Active *active, Dual *dual, double share, double each_side,
                           double most_bounded) {
    int32_t counts[2][BINS] = {0}, last_bins[2] = {0};
    double multipliers[PARTS];
    for (int part = 0; part < PARTS; part++) {
        multipliers[part] = balancing_multiplier(active, part, share * dual->totals[part]);
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            const double reduced = active->gradient[at] - multipliers[part];
            dual->beta[i] = bound_towards(dual, i, reduced);
            counts[dual->beta[i] != 0][bin_of(reduced)]++;
        }
    }
    const bool trusted = support_count(dual) <= most_bounded;
    for (int side = 0; side < 2; side++)
        for (int32_t kept = counts[side][0]; kept < each_side && last_bins[side] < BINS - 1;)
            kept += counts[side][++last_bins[side]];
    for (int32_t part = 0, at = 0, count = 0; part < PARTS; part++) {
        for (; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[count] = active->variables[at];
            const bool bounded = dual->beta[i] != 0;
            active->rows[count] = dual->rows[i];
            count += bin_of(active->gradient[at] - multipliers[part]) <= last_bins[bounded] ||
                     (!trusted && bounded);
            dual->beta[i] = trusted ? dual->beta[i] : 0;
        }
        active->starts[part + 1] = count;
    }
}

/* Whether the gap spans fewer variables than will stay active in the next sample. */
static bool is_solved_enough(const Active *active) {
    const double *gradient = active_gradient(active);
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            count += (gradient[at] <= active->extremes[part].up) &
                     (gradient[at] >= active->extremes[part].low);
    return count <= UNDECIDED_PER_FREE * active->free_count + SPARE_VARIABLES;
}

/* The rest of a solve takes longer than its samples, so they may use half of its time. */
static bool can_go_on(const Budget *budget) {
    return !out_of_steps(budget) && !lacks_time(budget, clock_of(budget) - budget->started);
}

/* False if SMO crawls or the budget runs out. */
static bool solve_sample(Smo *smo, Active *active, Dual *dual, Budget *budget,
                         const Strategy *strategy, double share, double tol) {
    const double last_step = (double)budget->steps + SAMPLE_STEPS_PER_VARIABLE * share * dual->size;
    const double goal = max_real(share * tol, strategy->precision->reach * active->gap);
    while (active->gap > goal && smo_round(smo, active, dual, budget, strategy, goal) &&
           !is_solved_enough(active))
        if ((double)budget->steps > last_step || !can_go_on(budget))
            return false;
    return can_go_on(budget);
}

/* Free variables grow about as the root of the rows, and too many keep most rows active. With nu,
 * the parts' multipliers differ by the margin or the tube. If that is within the gap it may be 0,
 * where variables cancel each other and their gradients predict nothing. */
static bool sample_predicts(const Active *active, double share) {
    const double most_free = MOST_ACTIVE_SHARE * active->dual->size * sqrt(share / SAMPLE_GROWTH) /
                             (2 * ACTIVE_PER_FREE);
    return active->free_count <= most_free &&
           !(has_two_parts(active->dual) &&
             fabs(active_multiplier(active, 1) - active_multiplier(active, 0)) < active->gap);
}

double start_from_samples(Smo *smo, Active *active, Dual *dual, Budget *budget,
                          const Strategy *strategy, double share, double tol) {
    double plain_gap = 0;
    for (activate(active, NULL, share); can_go_on(budget) || share == 1; share *= SAMPLE_GROWTH) {
        restore_sums_by(dual, active->variables, active->starts, share);
        if (share == 1)
            restore_sums(dual);
        if (!find_gradient(active, &smo->terms, strategy->precision, share, tol))
            break;
        active_refresh(active);
        working_set_clear(&smo->set, dual);
        end_stage(budget, FSVM_UPDATE);
        plain_gap = plain_gap ? plain_gap : max_real(active->gap / share, DBL_MIN);
        if (share == 1)
            return plain_gap;
        if (!solve_sample(smo, active, dual, budget, strategy, share, tol) ||
            !sample_predicts(active, share))
            break;

        const double next = SAMPLE_GROWTH * share, began = clock_of(budget);
        const double free = active->free_count, bounded = support_count(dual) - free;
        activate(active, NULL, next);
        if (!find_gradient(active, &smo->terms, strategy->precision, share, tol))
            break;
        /* If the rest of the solve will not fit, start from 0, whose certificate is cheap unless
         * there are totals. */
        const double rest = PASSES_AFTER_SAMPLES * (clock_of(budget) - began) / share;
        if (next == 1 && !has_totals(dual) && lacks_time(budget, rest))
            break;
        predict_bounds(active, dual, next,
                       ACTIVE_PER_FREE * SAMPLE_GROWTH * (free + SPARE_VARIABLES),
                       MOST_SURPRISE * SAMPLE_GROWTH * bounded);
    }
    set_to_zero(dual);
    activate(active, NULL, 0);
    budget->steps = 0;
    return 0;
}
