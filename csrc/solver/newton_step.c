#include "solver/newton_step.h"

/* A part with no unclipped variable lends the nearest, or its multiplier would be undefined. */
RowList find_unclipped(Newton *n, const Active *active, bool with_free) {
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        int32_t nearest = -1;
        double least = INFINITY;
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const double value = before_clipping(n, at, n->iterate.reduced[at]);
            const double outside =
                n->lower[at] < n->upper[at] ? fabs(value - clip(n, at, value)) : INFINITY;
            n->unclipped[count] = at;
            count += (outside == 0) | (with_free & (active->flags[at] == FREE));
            if (outside < least)
                least = outside, nearest = at;
        }
        if (count == n->unclipped_starts[part] && nearest >= 0)
            n->unclipped[count++] = nearest;
        n->unclipped_starts[part + 1] = count;
    }
    for (int32_t k = 0; k < count; k++)
        n->unclipped_rows[k] = active->rows[n->unclipped[k]];
    return (RowList){n->unclipped_rows, count};
}

static double clipped_iterate(const Newton *n, int32_t at) {
    return clip(n, at, before_clipping(n, at, n->iterate.reduced[at]));
}

/* Puts the trial point's clipped variables on their bounds, and lists those moves as terms. */
static void move_to_bounds(Newton *n, const Active *active, Terms *terms) {
    for (int32_t at = 0, k = 0; at < active_count(active); at++) {
        if (k < unclipped_count(n) && n->unclipped[k] == at) {
            k++;
            continue;
        }
        const double bound = clipped_iterate(n, at);
        add_term(terms, active->rows[at], n->trial.beta[at] - bound);
        n->trial.beta[at] = bound;
    }
}

/* The constraints are on the sum of all, and on that of the second part. One for each part would be
 * ill-conditioned where two variables share a row. */
static double sum_from(const Newton *n, int part, const double *values) {
    double sum = 0;
    for (int32_t k = n->unclipped_starts[part]; k < unclipped_count(n); k++)
        sum += values[k];
    return sum;
}

static bool has_two_sums(const Newton *n) {
    return n->unclipped_starts[1] > 0 && n->unclipped_starts[1] < unclipped_count(n);
}

static void find_responses(Newton *n) {
    for (int part = 0; part < PARTS; part++) {
        const bool needed = part == 0 || has_two_sums(n);
        for (int32_t k = 0; k < unclipped_count(n); k++)
            n->responses[part][k] = needed && k >= n->unclipped_starts[part];
        if (needed)
            low_rank_solve(&n->system, n->responses[part]);
    }
}

/* Shifts the multipliers so that the moves keep each part's sum. A second pass takes up what
 * cancellation left of the first. */
static void keep_sums(const Newton *n, const Active *active, double *moves, double shifts[PARTS]) {
    double effects[PARTS][PARTS], excess[PARTS] = {0};
    for (int part = 0; part < PARTS; part++) {
        for (int other = 0; other < PARTS; other++)
            effects[part][other] = sum_from(n, part, n->responses[other]);
        for (int32_t at = active->starts[part]; at < active_count(active); at++)
            excess[part] += n->trial.beta[at] - n->centre[at];
    }
    const double ratio = effects[1][0] / effects[0][0];
    for (int pass = 0; pass < 2; pass++) {
        const double over[] = {excess[0] + sum_from(n, 0, moves),
                               excess[1] + sum_from(n, 1, moves)};
        const double second =
            has_two_sums(n) ? (over[1] - ratio * over[0]) / (effects[1][1] - ratio * effects[0][1])
                            : 0;
        const double all = (over[0] - effects[0][1] * second) / effects[0][0];
        for (int32_t k = 0; k < unclipped_count(n); k++)
            moves[k] -= all * n->responses[0][k] + second * n->responses[1][k];
        shifts[0] += all, shifts[1] += all + second;
    }
}

/* How far the trial point is from solving the equations. Gives the largest residual, and the
 * largest term that the ridge adds. */
static double find_residuals(const Newton *n, double *residuals, double *scale) {
    double largest = *scale = 0;
    for (int32_t k = 0; k < unclipped_count(n); k++) {
        const int32_t at = n->unclipped[k];
        const double of_ridge = n->ridge * (clipped_iterate(n, at) - n->trial.beta[at]);
        residuals[k] = n->trial.reduced[at] - n->iterate.reduced[at] + of_ridge;
        largest = max_real(largest, fabs(residuals[k]));
        *scale = max_real(*scale, fabs(of_ridge));
    }
    return largest;
}

/* Moves the unclipped variables to cancel the residuals, which come in as `moves`, and the effect
 * of the terms. Then brings the trial point's reduced gradient up to date. */
static bool correct_trial(Newton *n, const Active *active, Terms *terms, double *moves) {
    const RowList unclipped = {n->unclipped_rows, unclipped_count(n)};
    double shifts[PARTS] = {0};
    if (!add_product(n->system.reader, n->precision, terms, unclipped, REUSE_CACHED, moves))
        return false;
    low_rank_solve(&n->system, moves);
    keep_sums(n, active, moves, shifts);

    for (int32_t k = 0; k < unclipped.count; k++, terms->count++) {
        double *beta = &n->trial.beta[n->unclipped[k]], before = *beta;
        *beta += moves[k];
        terms->rows[terms->count] = unclipped.rows[k];
        terms->coefficients[terms->count] = before - *beta;
    }
    for (int part = 0; part < PARTS; part++) {
        n->multipliers[part] += shifts[part];
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++)
            n->trial.reduced[at] -= shifts[part];
    }
    return add_product(n->system.reader, n->precision, terms, active_rows(active), REUSE_AND_KEEP,
                       n->trial.reduced);
}

/* The new trial point is found from the last, which differs in few clipped variables. Iterative
 * refinement then goes on while it halves the residual. */
bool take_newton_step(Newton *n, const Active *active) {
    double scale, last = INFINITY;
    n->terms.count = 0;
    move_to_bounds(n, active, &n->terms);
    find_responses(n);
    find_residuals(n, n->moves, &scale);
    for (; correct_trial(n, active, &n->terms, n->moves); n->terms.count = 0) {
        const double residual = find_residuals(n, n->moves, &scale);
        if (!(residual > NEGLIGIBLE_RESIDUAL * scale && residual < last / 2))
            return isfinite(residual);
        last = residual;
    }
    return false;
}
