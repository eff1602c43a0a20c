/* Newton's equations on the band, under the constraints on the sums. */
#include "solver/newton.h"

static const double REFINED = 1e-3; /* of the ridge's terms: a residual that hardly matters */

/* Puts the aim on the bounds outside the band, and lists those moves as terms. */
static int32_t move_to_bounds(Solver *s) {
    Newton *n = &s->newton;
    int32_t count = 0;
    for (int32_t at = 0, k = 0; at < s->active.starts[PARTS]; at++) {
        if (k < n->band_starts[PARTS] && n->band[k] == at) {
            k++;
            continue;
        }
        const double bound = clip(n, at, unclipped(n, at, n->point_pull[at]));
        s->term_rows[count] = s->active.rows[at];
        s->coefficients[count] = n->aim[at] - bound;
        count += n->aim[at] != bound;
        n->aim[at] = bound;
    }
    return count;
}

/* The constraints are taken as the sum of all, and the sum of the second part. Two variables of one
 * row respond hugely to opposite shifts, and this keeps that out of the first response. */
static double band_sum(const Newton *n, int from_part, const double *values) {
    double sum = 0;
    for (int32_t k = n->band_starts[from_part]; k < n->band_starts[PARTS]; k++)
        sum += values[k];
    return sum;
}

static bool has_two_sums(const Newton *n) {
    return n->band_starts[1] > 0 && n->band_starts[1] < n->band_starts[2];
}

static void find_responses(Newton *n) {
    for (int part = 0; part < PARTS; part++) {
        const bool needed = part == 0 || has_two_sums(n);
        for (int32_t k = 0; k < n->band_starts[PARTS]; k++)
            n->responses[part][k] = needed && k >= n->band_starts[part];
        if (needed)
            system_solve(&n->system, n->responses[part]);
    }
}

/* Shifts the multipliers so that the band's moves keep each part's sum. A second pass takes up what
 * cancellation left of the first. */
static void keep_sums(Solver *s, double *moves, double shifts[PARTS]) {
    Newton *n = &s->newton;
    double effects[PARTS][PARTS], excess[PARTS] = {0};
    for (int part = 0; part < PARTS; part++) {
        for (int other = 0; other < PARTS; other++)
            effects[part][other] = band_sum(n, part, n->responses[other]);
        for (int32_t at = s->active.starts[part]; at < s->active.starts[PARTS]; at++)
            excess[part] += n->aim[at] - n->centre[at];
    }
    const double ratio = effects[1][0] / effects[0][0];
    for (int pass = 0; pass < 2; pass++) {
        const double over[] = {excess[0] + band_sum(n, 0, moves),
                               excess[1] + band_sum(n, 1, moves)};
        const double second =
            has_two_sums(n) ? (over[1] - ratio * over[0]) / (effects[1][1] - ratio * effects[0][1])
                            : 0;
        const double all = (over[0] - effects[0][1] * second) / effects[0][0];
        for (int32_t k = 0; k < n->band_starts[PARTS]; k++)
            moves[k] -= all * n->responses[0][k] + second * n->responses[1][k];
        shifts[0] += all, shifts[1] += all + second;
    }
}

/* How far the aim is from solving Newton's equations on the band. Gives the largest residual, and
 * the largest term that the ridge adds. */
static double find_residuals(const Newton *n, double *residuals, double *scale) {
    double largest = *scale = 0;
    for (int32_t k = 0; k < n->band_starts[PARTS]; k++) {
        const int32_t at = n->band[k];
        const double held =
            n->ridge * (clip(n, at, unclipped(n, at, n->point_pull[at])) - n->aim[at]);
        residuals[k] = n->aim_pull[at] - n->point_pull[at] + held;
        largest = max_real(largest, fabs(residuals[k]));
        *scale = max_real(*scale, fabs(held));
    }
    return largest;
}

/* Moves the band's aim to cancel the residuals in `sums`, and the effect of the listed terms. */
static bool correct_aim(Solver *s, RowList band, RowList terms) {
    Newton *n = &s->newton;
    double *moves = s->sums, shifts[PARTS] = {0};
    Product sums = {.columns = 1, .coefficients = s->coefficients, .out = moves};
    if (!multiply(s, float64_level(s), terms, band, &sums, REUSE_CACHED))
        return false;
    system_solve(&n->system, moves);
    keep_sums(s, moves, shifts);

    for (int32_t k = 0; k < band.count; k++, terms.count++) {
        const double before = n->aim[n->band[k]];
        n->aim[n->band[k]] += moves[k];
        s->term_rows[terms.count] = band.rows[k];
        s->coefficients[terms.count] = before - n->aim[n->band[k]];
    }
    for (int part = 0; part < PARTS; part++) {
        n->multipliers[part] += shifts[part];
        for (int32_t at = s->active.starts[part]; at < s->active.starts[part + 1]; at++)
            n->aim_pull[at] -= shifts[part];
    }
    sums.out = n->aim_pull;
    return multiply(s, float64_level(s), terms, (RowList){s->active.rows, s->active.starts[PARTS]},
                    &sums, REUSE_AND_KEEP);
}

/* Moves the aim to the minimum of the quadratic piece that the point is in. It is corrected from
 * the last aim, which differs in few variables outside the band, and refined while that helps. */
bool take_aim(Solver *s, RowList band) {
    Newton *n = &s->newton;
    RowList terms = {s->term_rows, move_to_bounds(s)};
    double scale, last = INFINITY;
    find_responses(n);
    find_residuals(n, s->sums, &scale);
    for (; correct_aim(s, band, terms); terms.count = 0) {
        const double residual = find_residuals(n, s->sums, &scale);
        if (!(residual > REFINED * scale && residual < last / 2))
            return isfinite(residual);
        last = residual;
    }
    return false;
}
