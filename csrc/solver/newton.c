#include "solver/newton.h"

void newton_lay_out(Newton *n, Arena *arena, const Dual *dual) {
    const int64_t size = dual->size;
    n->system.reader = dual->kernel;
    TAKE(n->centre, size), TAKE(n->lower, size), TAKE(n->upper, size);
    TAKE(n->iterate.beta, size), TAKE(n->iterate.reduced, size);
    TAKE(n->trial.beta, size), TAKE(n->trial.reduced, size);
    TAKE(n->unclipped, size + 1), TAKE(n->unclipped_rows, size);
    TAKE(n->responses[0], size), TAKE(n->responses[1], size), TAKE(n->moves, size);
    TAKE(n->terms.rows, size), TAKE(n->terms.coefficients, size);
}

void newton_begin(Newton *n, const Active *active, const Precision *precision, double ridge) {
    const Dual *dual = active->dual;
    const double *gradient = active_gradient(active);
    n->precision = in_float64(dual, precision);
    n->ridge = ridge;
    n->per_ridge = 1 / ridge;
    for (int part = 0; part < PARTS; part++) {
        const double multiplier = n->multipliers[part] = active_multiplier(active, part);
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            n->lower[at] = dual->lower[i];
            n->upper[at] = dual->upper[i];
            n->iterate.beta[at] = n->trial.beta[at] = n->centre[at] = dual->beta[i];
            n->iterate.reduced[at] = n->trial.reduced[at] = gradient[at] - multiplier;
        }
    }
}

/* Puts the trial values that are within rounding of a bound on it. False if one is outside. */
static bool snap_to_bounds(Newton *n) {
    double *beta = n->trial.beta, largest_move = 0;
    for (int32_t k = 0; k < unclipped_count(n); k++) {
        const int32_t at = n->unclipped[k];
        largest_move = max_real(largest_move, fabs(beta[at] - n->centre[at]));
    }
    for (int32_t k = 0; k < unclipped_count(n); k++) {
        const int32_t at = n->unclipped[k];
        const double snap = SNAP_SHARE * (largest_move + fabs(n->centre[at]));
        if (!(beta[at] >= n->lower[at] - snap && beta[at] <= n->upper[at] + snap))
            return false;
        beta[at] = beta[at] - n->lower[at] <= snap   ? n->lower[at]
                   : n->upper[at] - beta[at] <= snap ? n->upper[at]
                                                     : beta[at];
    }
    return true;
}

/* Whether the trial point keeps the sums, has the subproblem's gap within `tolerance`, and is no
 * worse than the centre as far as the goal can tell. */
static bool is_acceptable(const Newton *n, const Active *active, double goal, double tolerance) {
    double gain = 0;
    for (int part = 0; part < PARTS; part++) {
        Extremes extremes = NO_EXTREMES;
        double excess = 0, norm = 0;
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const double beta = n->trial.beta[at], move = beta - n->centre[at];
            const double slope = n->trial.reduced[at] - n->ridge * move;
            widen(&extremes, moves_from(active->dual, active->variables[at], beta), slope, slope);
            gain += move * (active->gradient[at] - n->multipliers[part] + n->trial.reduced[at]) +
                    fabs(move) * goal;
            excess += move, norm += fabs(beta) + fabs(move);
        }
        if (fabs(excess) > NEWTON_SUM_ROUNDING * norm || extremes.up - extremes.low > tolerance)
            return false;
    }
    return gain > 0;
}

/* The slope and curvature of the minimised function, at a share of the way to the trial point. */
static double slope_at(const Newton *n, int32_t count, double share, double *curvature) {
    double slope = 0;
    *curvature = 0;
    for (int32_t at = 0; at < count; at++) {
        const double change = n->trial.reduced[at] - n->iterate.reduced[at];
        const double move = n->trial.beta[at] - n->iterate.beta[at];
        const double value = before_clipping(n, at, n->iterate.reduced[at] + share * change);
        const double beta = clip(n, at, value);
        slope += (beta - n->iterate.beta[at] - share * move) * change;
        *curvature += ((beta == value) * change * n->per_ridge - move) * change;
    }
    return slope;
}

/* Finds the slope's root by Newton's method within a bracket. 0 if the step is not downhill. */
static double search_line(const Newton *n, int32_t count) {
    double curvature, low = 0, high = INFINITY, share = 1;
    const double first = slope_at(n, count, 0, &curvature);
    for (int tries = 0; first < 0 && tries < MOST_LINE_TRIES; tries++) {
        const double slope = slope_at(n, count, share, &curvature);
        if (fabs(slope) <= -FLAT_SLOPE * first)
            return share;
        *(slope < 0 ? &low : &high) = share;
        share -= slope / curvature;
        if (!(share > low && share < high && share <= LINE_GROWTH * max_real(low, 1)))
            share = isinf(high) ? LINE_GROWTH * low : (low + high) / 2;
    }
    return isinf(high) ? min_real(low, 1) : low;
}

static double step_length(const Newton *n, int32_t count) {
    double length = 0;
    for (int32_t at = 0; at < count; at++)
        length = max_real(length, fabs(n->trial.reduced[at] - n->iterate.reduced[at]));
    return length;
}

/* Near the optimum, rounding hides which way is downhill, and leaves variables that belong on a
 * bound just outside it. Those are fixed there. */
static void fix_infeasible(Newton *n) {
    for (int32_t k = 0; k < unclipped_count(n); k++) {
        const int32_t at = n->unclipped[k];
        const double inside = clip(n, at, n->trial.beta[at]);
        if (inside != n->trial.beta[at])
            n->lower[at] = n->upper[at] = inside;
    }
}

bool newton_solve(Newton *n, const Active *active, const Budget *budget, double goal,
                  double last_cycle) {
    Reader *kernel = active->dual->kernel;
    const int32_t count = active_count(active);
    const double tolerance = max_real(PROXIMAL_GAP_SHARE * active->gap, goal / 2);
    int fixings = 0, at_full_rank = 0;
    if (!isnormal(n->ridge))
        return false;
    for (n->iterations = 1; fixings < MOST_FIXINGS && n->iterations < MOST_ITERATIONS;
         n->iterations++) {
        const RowList rows = find_unclipped(n, active, false);
        const double spent = n->system.cycles;
        const bool factored =
            low_rank_find(&n->system, n->precision, rows, n->ridge, last_cycle - kernel->cycles) &&
            low_rank_factor(&n->system);
        kernel->cycles += n->system.cycles - spent + ACTIVE_VARIABLE_CYCLES * count;
        /* With no more rows than features, Woodbury's identity can lose every digit. */
        at_full_rank += rows.count <= n->system.rank;
        if (!factored || at_full_rank > MOST_AT_FULL_RANK || !rows.count ||
            !take_newton_step(n, active))
            return false;
        if (snap_to_bounds(n) &&
            is_acceptable(n, active, goal, (fixings ? FIXED_TOLERANCE : 1) * tolerance))
            return true;

        double share = step_length(n, count) <= SHORT_STEP * tolerance ? 0 : search_line(n, count);
        if (share == 0) {
            fix_infeasible(n);
            share = 1, fixings++;
        }
        for (int32_t at = 0; at < count; at++) {
            n->iterate.beta[at] += share * (n->trial.beta[at] - n->iterate.beta[at]);
            n->iterate.reduced[at] += share * (n->trial.reduced[at] - n->iterate.reduced[at]);
        }
        if (lacks_time(budget, 0))
            return false;
    }
    return false;
}
