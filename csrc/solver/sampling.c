#include "solver/sampling.h"

#include "solver/band.h"
#include "solver/chunking.h"
#include "solver/progress.h"

typedef struct {
    Smo *smo;
    Active *active;
    Dual *dual;
    Budget *budget;
    const Strategy *strategy;
    double tol;
    double share, old_share; /* of the variables: in this sample, and in the last or 0 */
    double band;             /* its size */
    double free, moved;      /* once it is solved; the second left their predicted values */
} Sample;

/* The share itself would give the whole problem in miniature, and totals leave no other choice. But
 * a larger target acts as a smaller C, which fits less of a sample's noise, and in fewer steps. */
static double target_scale(const Sample *s) {
    return has_totals(s->dual) ? s->share : sqrt(s->share);
}

/* Takes the active gradient from the full one, with the sample's target. */
static void read_gradient(const Sample *s) {
    Active *active = s->active;
    const double excess = 1 - target_scale(s);
    for (int32_t at = 0; at < active_count(active); at++) {
        const int32_t i = active->variables[at];
        active->gradient[at] = active->full->values[i] - excess * s->dual->target[i];
    }
}

/* Activates a share of the variables, with their gradient at the sample's beta. */
static bool screen_share(const Sample *s, double share) {
    if (!gradient_screen(s->active->full, s->strategy->precision, target_scale(s) * s->tol,
                         s->share, share))
        return false;
    activate(s->active, NULL, share);
    read_gradient(s);
    end_stage(s->budget, FSVM_UPDATE);
    return true;
}

static void begin_rounds(const Sample *s) {
    active_refresh(s->active);
    working_set_clear(&s->smo->set);
    end_stage(s->budget, FSVM_UPDATE);
}

/* Makes the predictions feasible, and adds them to the active gradient. */
static bool begin_sample(const Sample *s) {
    Active *active = s->active;
    Terms *terms = &active->full->terms;
    restore_sums_by(s->dual, active->variables, active->starts, s->share);
    if (s->share == 1)
        restore_sums(s->dual);
    list_terms(terms, s->dual, active->full->beta);
    read_gradient(s);
    Slack slack = {.allowed = step_slack(s->strategy, target_scale(s) * s->tol, terms->count)};
    if (!add_product(s->dual->kernel, s->strategy->precision, terms, active_rows(active),
                     REUSE_NOTHING, &slack, active->gradient))
        return false;
    begin_rounds(s);
    return true;
}

/* ---- A sample's solution ---- */

/* Whether the gap spans far fewer variables than the next sample's band will hold. */
static bool is_solved_enough(const Active *active) {
    const double *gradient = active_gradient(active);
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            count += (gradient[at] <= active->extremes[part].up) &
                     (gradient[at] >= active->extremes[part].low);
    return count <= UNDECIDED_PER_FREE * active->free_count + SPARE_VARIABLES;
}

static bool can_go_on(const Budget *budget) {
    return !out_of_steps(budget) && !lacks_time(budget, 0);
}

/* False if SMO crawls or the budget runs out. */
static bool solve_band(const Sample *s, double last_step) {
    Active *active = s->active;
    const double goal =
        max_real(target_scale(s) * s->tol, s->strategy->precision->reach * active->gap);
    while (active->gap > goal &&
           chunk_round(s->smo, active, s->dual, s->budget, s->strategy, goal) &&
           !is_solved_enough(active))
        if ((double)s->budget->steps > last_step || !can_go_on(s->budget))
            return false;
    return can_go_on(s->budget);
}

/* From the old variables, whose predicted values the full gradient still holds. */
static double count_moved(const Sample *s) {
    const double *predicted = s->active->full->beta;
    int32_t count = 0;
    for (int32_t i = 0; i < s->dual->size; i++)
        count += is_sampled(s->dual, i, s->old_share) & (s->dual->beta[i] != predicted[i]);
    return s->old_share ? count * s->share / s->old_share : s->active->free_count;
}

/* Free variables grow about as the root of the rows, and too many keep most rows active. With nu,
 * the parts' multipliers differ by the margin or the tube. If that is within the gap it may be 0,
 * where variables cancel each other and their gradients predict nothing. */
static bool sample_predicts(const Sample *s) {
    const Active *active = s->active;
    const double most_free = MOST_FREE_SHARE * s->dual->size * sqrt(s->share);
    return active->free_count <= most_free &&
           !(has_two_parts(s->dual) &&
             fabs(active_multiplier(active, 1) - active_multiplier(active, 0)) < active->gap);
}

/* A band that is too narrow gives a solution that is far off in places. Its predictions would make
 * the next one worse still, so the band widens until few violators are left outside it. */
static bool solve_sample(Sample *s) {
    Active *active = s->active;
    const double last_step =
        (double)s->budget->steps + SAMPLE_STEPS_PER_VARIABLE * s->share * s->dual->size;
    for (int turn = 0;; turn++) {
        if (!solve_band(s, last_step) || !sample_predicts(s))
            return false;
        const double multipliers[] = {active_multiplier(active, 0), active_multiplier(active, 1)};
        s->free = active->free_count;
        s->moved = turn ? s->moved : count_moved(s);
        if (!screen_share(s, s->share))
            return false;
        const double missed = count_violators(active, multipliers, active->gap);
        if (missed <= MISSED_PER_FREE * (s->free + SPARE_VARIABLES) || turn == MOST_WIDENINGS)
            return true;
        s->moved += min_real(missed, s->moved) / 2;
        keep_band(active, multipliers, ldexp(s->band + BAND_PER_VIOLATOR * missed, turn));
        begin_rounds(s);
    }
}

/* ---- The next sample ---- */

/* The multiplier at which the new variables' reduced gradients point to bounds that make up about
 * the total. A sample's own would be far off for a class of which it holds few rows. */
static double balancing_multiplier(const Active *active, int part, double old_share, double total) {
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
            if (is_sampled(dual, i, old_share)) {
                sum += dual->beta[i];
                continue;
            }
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

/* Puts each new variable on the bound that its reduced gradient points to. If far more than the
 * sample's own are then off 0, it says too little, so they start from 0 as violators. */
static void predict_bounds(const Sample *s, double share, double multipliers[PARTS]) {
    const Active *active = s->active;
    Dual *dual = s->dual;
    const double expected = (support_count(dual) - s->free) * (share / s->share - 1);
    int32_t bounded = 0;
    for (int part = 0; part < PARTS; part++) {
        multipliers[part] =
            balancing_multiplier(active, part, s->share, share * dual->totals[part]);
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            if (is_sampled(dual, i, s->share))
                continue;
            dual->beta[i] = bound_towards(dual, i, active->gradient[at] - multipliers[part]);
            bounded += dual->beta[i] != 0;
        }
    }
    for (int32_t i = 0; bounded > MOST_SURPRISE * expected && i < dual->size; i++)
        dual->beta[i] = is_sampled(dual, i, s->share) ? dual->beta[i] : 0;
}

/* Then products cost less than the other work of a sample or of a certificate. */
static bool has_little_support(const Dual *dual) { return support_count(dual) < LITTLE_SUPPORT; }

/* Small steps predict best. */
static bool grow_sample(Sample *s) {
    const double growth = has_little_support(s->dual) ? SAMPLE_GROWTH : 2;
    const double share = min_real(growth * s->share, 1);
    double multipliers[PARTS];
    if (!screen_share(s, share))
        return false;
    predict_bounds(s, share, multipliers);
    s->band = share / s->share * BAND_PER_MOVED * (s->moved + 2 * SPARE_VARIABLES);
    keep_band(s->active, multipliers, s->band);
    s->old_share = s->share, s->share = share;
    return true;
}

double start_from_samples(Smo *smo, Active *active, Dual *dual, Budget *budget,
                          const Strategy *strategy, double share, double tol) {
    Sample s = {smo, active, dual, budget, strategy, tol, .share = share};
    double plain_gap = 0;
    gradient_reset(active->full, NULL);
    activate(active, NULL, share);
    while ((can_go_on(budget) || s.share == 1) && begin_sample(&s)) {
        plain_gap = plain_gap ? plain_gap : max_real(active->gap / target_scale(&s), DBL_MIN);
        if (s.share == 1) {
            active->band = has_little_support(dual) ? 0 : s.band;
            return plain_gap;
        }
        if (!solve_sample(&s))
            break;
        show_sample(budget, dual, strategy->precision, s.share);
        if (!grow_sample(&s))
            break;
    }
    set_to_zero(dual);
    gradient_reset(active->full, NULL);
    activate(active, NULL, 0);
    budget->steps = 0;
    return 0;
}
