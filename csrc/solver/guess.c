/* A start for a large problem, from samples of its variables.
 *
 * From 0, the rounds spend most of their time carrying the gradient of every row while they find
 * the bounded variables. A sample with its target scaled down is the same problem in miniature, and
 * its solution tells which variables of a larger sample are far from the margin. Those stay on
 * their bounds, and only the band between is active. The certificate finds any wrong guess. */
#include <string.h>

#include "solver/solver.h"

/* Chosen on real data sets, over which a factor of 1.5 in any of these hardly changes the time. */
static const double GROWTH = 4, SMALLEST_SAMPLE = 1500;
/* In free variables, plus SLACK: each side of a band, and what a solved sample's gap may span. */
static const double BAND = 2, UNDECIDED = 2, SLACK = 50;
static const double WIDEST_BAND = 0.75; /* of the variables */
static const double SURPRISE = 2;       /* times the bounded variables that a sample foretells */
enum { STEPS_PER_VARIABLE = 20, BISECTIONS = 20, BIN_SHIFT = 20, BINS = 1 << (31 - BIN_SHIFT) };

/* Of the active variables, with the target scaled by `share`. */
static bool find_gradient(Solver *s, double share) {
    Active *active = &s->active;
    const int32_t count = active->starts[PARTS];
    for (int32_t at = 0; at < count; at++)
        active->v[at] = share * s->target[active->variables[at]];
    const bool found = multiply(
        s, s->level, list_terms(s, NULL).rows, (RowList){active->rows, count},
        &(Product){.columns = 1, .coefficients = s->coefficients, .out = active->v}, REUSE_NOTHING);
    end_stage(s, FSVM_UPDATE);
    return found;
}

static double bound_towards(const Solver *s, int32_t i, double pull) {
    return (pull > 0 ? s->upper : s->lower)[i];
}

/* The multiplier whose pulls take the variables to bounds that add up to about the total. A
 * sample's own would be far off for a class of which it holds few rows. */
static double balancing_multiplier(const Solver *s, int part, double total) {
    const Active *active = &s->active;
    Extremes range = NO_EXTREMES;
    for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
        widen(&range, FREE, active->v[at], active->v[at]);
    for (int turn = 0; turn < BISECTIONS; turn++) {
        const double middle = range.top / 2 + range.bottom / 2;
        double sum = 0;
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            sum += bound_towards(s, active->variables[at], active->v[at] - middle);
        *(sum > total ? &range.bottom : &range.top) = middle;
    }
    return range.top;
}

/* Ordered like the magnitude, with eight bins for each doubling. */
static int32_t bin_of(double pull) {
    const float magnitude = (float)fabs(pull);
    int32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return bits >> BIN_SHIFT;
}

/* Puts every variable on the bound that it is pulled to, and keeps those nearest to the margin:
 * about `width` of the ones at 0, and as many others. If too many others belie the sample, all of
 * them are kept, and start from 0. */
static void keep_band(Solver *s, double share, double width, double most_bounded) {
    Active *active = &s->active;
    int32_t counts[2][BINS] = {0}, last[2] = {0}, count = 0;
    for (int part = 0; part < PARTS; part++) {
        const double multiplier = balancing_multiplier(s, part, share * s->problem->totals[part]);
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            s->beta[i] = bound_towards(s, i, active->v[at] -= multiplier);
            counts[s->beta[i] != 0][bin_of(active->v[at])]++;
        }
    }
    const bool trusted = support_count(s) <= most_bounded;
    for (int side = 0; side < 2; side++)
        for (int32_t kept = counts[side][0]; kept < width && last[side] < BINS - 1;)
            kept += counts[side][++last[side]];
    for (int32_t part = 0, at = 0; part < PARTS; part++) {
        for (; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[count] = active->variables[at];
            active->rows[count] = s->rows[i];
            count +=
                bin_of(active->v[at]) <= last[s->beta[i] != 0] || (!trusted && s->beta[i] != 0);
            s->beta[i] = trusted ? s->beta[i] : 0;
        }
        active->starts[part + 1] = count;
    }
}

static int32_t undecided_count(const Active *active) {
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            count += (active->v[at] <= active->extremes[part].top) &
                     (active->v[at] >= active->extremes[part].bottom);
    return count;
}

/* With nu, the parts' multipliers differ by the margin or the tube. If that is within the gap, it
 * may be 0, where variables cancel each other and their pulls tell nothing. */
static bool margin_is_unknown(const Solver *s) {
    return has_two_parts(s) &&
           fabs(active_multiplier(s, 1) - active_multiplier(s, 0)) < s->active.gap;
}

/* Until the gap spans fewer variables than the next band will. False if SMO crawls, or if the last
 * band would save too little: free variables grow about as the root of the rows. */
static bool solve_sample(Solver *s, double share) {
    const double last_step = (double)s->steps + STEPS_PER_VARIABLE * share * variable_count(s);
    const double most_free = WIDEST_BAND * variable_count(s) * sqrt(share / GROWTH) / (2 * BAND);
    const double goal = max_real(share * s->tol, SINGLE_REACH * s->active.gap);
    while (s->active.gap > goal && smo_round(s, goal) &&
           undecided_count(&s->active) > UNDECIDED * s->active.free_count + SLACK)
        if ((double)s->steps > last_step)
            return false;
    return s->active.free_count <= most_free && !margin_is_unknown(s);
}

/* Kish's effective size, as a sample may miss the few rows that have most of the weight. */
static double effective_count(const Solver *s) {
    double sum = 0, squares = 0;
    for (int32_t i = 0; i < variable_count(s); i++) {
        sum += s->upper[i] - s->lower[i];
        squares += (s->upper[i] - s->lower[i]) * (s->upper[i] - s->lower[i]);
    }
    return squares > 0 ? sum * sum / squares : 0;
}

static bool is_worth_guessing(const Solver *s) {
    const fsvm_settings *settings = s->settings;
    /* A guess that is cut short is no model, and cached rows are computed whole anyway. */
    return settings->shrinking && settings->max_steps < 0 && isinf(settings->latest_stop) &&
           is_reduced(s->level) && !s->reader.traits->costs.caches_rows &&
           !s->problem->rules.least_squared_distance;
}

bool guess_start(Solver *s) {
    const double count = is_worth_guessing(s) ? effective_count(s) : 0;
    double share = 1;
    while (share * count >= GROWTH * SMALLEST_SAMPLE)
        share /= GROWTH;
    if (share == 1)
        return false;
    activate_sample(s, share);
    for (;; share *= GROWTH) {
        mend_active_sums(s, share);
        if (share >= 1)
            mend_sums(s);
        if (!find_gradient(s, share))
            break;
        begin_rounds(s);
        if (share >= 1)
            return true;
        if (!solve_sample(s, share))
            break;
        const double width = BAND * GROWTH * (s->active.free_count + SLACK);
        const double most_bounded = SURPRISE * GROWTH * (support_count(s) - s->active.free_count);
        activate_sample(s, GROWTH * share);
        if (!find_gradient(s, share))
            break;
        keep_band(s, GROWTH * share, width, most_bounded);
    }
    memset(s->beta, 0, (size_t)variable_count(s) * sizeof *s->beta);
    return false;
}
