/* The iterations of a proximal step: take aim, accept it or search the line to it. */
#include <float.h>

#include "solver/newton.h"

static const double ACCEPTED = 0.1;    /* of the gap: how far a step may be from its optimum */
static const double NEAR = 0.1;        /* of that: a point this near its aim needs no line search */
static const double PINNED_LEEWAY = 5; /* times as far, once variables have been pinned */
static const double SNAP = 64 * DBL_EPSILON;  /* of the largest move: this near a bound is on it */
static const double SUM_ROUNDING = 1e-12;     /* more than that, and pinning has lost a sum */
static const double FLAT = 1e-3;              /* of the first slope, where a line search may end */
static const double CYCLES_PER_VARIABLE = 40; /* of an iteration's passes; measured */
enum { MOST_TRIALS = 60, MOST_STALLS = 12, MOST_ITERATIONS = 400 };

void newton_begin(Solver *s, double ridge) {
    Newton *n = &s->newton;
    const Active *active = &s->active;
    n->ridge = ridge;
    n->per_ridge = 1 / ridge;
    for (int part = 0; part < PARTS; part++) {
        n->multipliers[part] = active_multiplier(s, part);
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            const int32_t i = active->variables[at];
            n->lower[at] = s->lower[i];
            n->upper[at] = s->upper[i];
            n->point[at] = n->aim[at] = n->centre[at] = s->beta[i];
            n->point_pull[at] = n->aim_pull[at] = active->v[at] - n->multipliers[part];
        }
    }
}

/* A part with no variable in the band lends the nearest, or its multiplier would be undefined. */
RowList newton_band(Solver *s, bool with_free) {
    Newton *n = &s->newton;
    int32_t count = 0;
    for (int part = 0; part < PARTS; part++) {
        int32_t nearest = -1;
        double least = INFINITY;
        for (int32_t at = s->active.starts[part]; at < s->active.starts[part + 1]; at++) {
            const double value = unclipped(n, at, n->point_pull[at]);
            const double outside =
                n->lower[at] < n->upper[at] ? fabs(value - clip(n, at, value)) : INFINITY;
            n->band[count] = at;
            count += (outside == 0) | (with_free & (s->active.flags[at] == FREE));
            if (outside < least)
                least = outside, nearest = at;
        }
        if (count == n->band_starts[part] && nearest >= 0)
            n->band[count++] = nearest;
        n->band_starts[part + 1] = count;
    }
    for (int32_t k = 0; k < count; k++)
        s->sum_rows[k] = s->active.rows[n->band[k]];
    return (RowList){s->sum_rows, count};
}

static double leeway(const Solver *s, double goal) {
    return max_real(ACCEPTED * s->active.gap, goal / 2);
}

/* Whether the aim is feasible, near the step's optimum, and no worse than the centre as far
 * as the goal can tell. */
static bool aim_is_good(Solver *s, double goal, bool pinned) {
    Newton *n = &s->newton;
    double largest_move = 0, gain = 0;
    for (int32_t k = 0; k < n->band_starts[PARTS]; k++)
        largest_move = max_real(largest_move, fabs(n->aim[n->band[k]] - n->centre[n->band[k]]));
    for (int32_t k = 0; k < n->band_starts[PARTS]; k++) {
        const int32_t at = n->band[k];
        const double snap = SNAP * (largest_move + fabs(n->centre[at])), aim = n->aim[at];
        if (!(aim >= n->lower[at] - snap && aim <= n->upper[at] + snap))
            return false;
        n->aim[at] = aim - n->lower[at] <= snap   ? n->lower[at]
                     : n->upper[at] - aim <= snap ? n->upper[at]
                                                  : aim;
    }
    for (int part = 0; part < PARTS; part++) {
        Extremes extremes = NO_EXTREMES;
        double excess = 0, mass = 0;
        for (int32_t at = s->active.starts[part]; at < s->active.starts[part + 1]; at++) {
            const double move = n->aim[at] - n->centre[at];
            const double pull = n->aim_pull[at] - n->ridge * move;
            const int32_t i = s->active.variables[at];
            widen(&extremes, moves_within(n->aim[at], s->lower[i], s->upper[i]), pull, pull);
            gain += move * (s->active.v[at] - n->multipliers[part] + n->aim_pull[at]) +
                    fabs(move) * goal;
            excess += move, mass += fabs(n->aim[at]) + fabs(move);
        }
        if (fabs(excess) > SUM_ROUNDING * mass ||
            extremes.top - extremes.bottom > (pinned ? PINNED_LEEWAY : 1) * leeway(s, goal))
            return false;
    }
    return gain > 0;
}

static void accept_aim(Solver *s) {
    const Newton *n = &s->newton;
    Active *active = &s->active;
    for (int part = 0; part < PARTS; part++)
        for (int32_t at = active->starts[part]; at < active->starts[part + 1]; at++) {
            s->beta[active->variables[at]] = n->aim[at];
            active->v[at] = n->aim_pull[at] + n->multipliers[part];
            active->flags[at] = moves_of(s, active->variables[at]);
        }
}

/* The slope and curvature of the minimised function, at a share of the way to the aim. */
static double slope_at(const Solver *s, double share, double *curvature) {
    const Newton *n = &s->newton;
    double slope = 0;
    *curvature = 0;
    for (int32_t at = 0; at < s->active.starts[PARTS]; at++) {
        const double change = n->aim_pull[at] - n->point_pull[at], move = n->aim[at] - n->point[at];
        const double value = unclipped(n, at, n->point_pull[at] + share * change);
        const double beta = clip(n, at, value);
        slope += (beta - n->point[at] - share * move) * change;
        *curvature += ((beta == value) * change * n->per_ridge - move) * change;
    }
    return slope;
}

/* Finds the slope's root by Newton's method within a bracket. 0 if the aim is not downhill. */
static double search_line(const Solver *s) {
    double curvature, low = 0, high = INFINITY, share = 1;
    const double first = slope_at(s, 0, &curvature);
    for (int trial = 0; first < 0 && trial < MOST_TRIALS; trial++) {
        const double slope = slope_at(s, share, &curvature);
        if (fabs(slope) <= -FLAT * first)
            return share;
        *(slope < 0 ? &low : &high) = share;
        share -= slope / curvature;
        if (!(share > low && share < high && share <= 4 * max_real(low, 1)))
            share = isinf(high) ? 4 * low : (low + high) / 2;
    }
    return isinf(high) ? min_real(low, 1) : low;
}

/* Near the optimum, rounding hides which way is downhill, and leaves variables that belong on a
 * bound just outside it. Those are pinned there, and the point goes all the way. */
static void pin_strays(Newton *n) {
    for (int32_t k = 0; k < n->band_starts[PARTS]; k++) {
        const int32_t at = n->band[k];
        const double inside = clip(n, at, n->aim[at]);
        if (inside != n->aim[at])
            n->lower[at] = n->upper[at] = inside;
    }
}

static bool is_near_aim(const Solver *s, double goal) {
    const Newton *n = &s->newton;
    double distance = 0;
    for (int32_t at = 0; at < s->active.starts[PARTS]; at++)
        distance = max_real(distance, fabs(n->aim_pull[at] - n->point_pull[at]));
    return distance <= NEAR * leeway(s, goal);
}

double newton_iteration_cycles(const Solver *s, int32_t band) {
    const int32_t count = s->active.starts[PARTS];
    return CYCLES_PER_VARIABLE * count +
           product_cycles(s->reader.traits, s->reader.traits->errors.float64, band, count);
}

int newton_solve(Solver *s, double goal, double last_cycle, double deadline) {
    Newton *n = &s->newton;
    for (int iterations = 1, stalls = 0; stalls < MOST_STALLS && iterations < MOST_ITERATIONS;
         iterations++) {
        const RowList band = newton_band(s, false);
        const double spent = n->system.cycles;
        const bool factored = system_factor(&n->system, float64_level(s), band, n->ridge,
                                            last_cycle - s->reader.cycles);
        s->reader.cycles +=
            n->system.cycles - spent + CYCLES_PER_VARIABLE * s->active.starts[PARTS];
        if (!factored || !band.count || !take_aim(s, band))
            return 0;
        if (aim_is_good(s, goal, stalls > 0)) {
            accept_aim(s);
            return iterations;
        }
        double share = is_near_aim(s, goal) ? 0 : search_line(s);
        if (share == 0) {
            pin_strays(n);
            share = 1, stalls++;
        }
        for (int32_t at = 0; at < s->active.starts[PARTS]; at++) {
            n->point[at] += share * (n->aim[at] - n->point[at]);
            n->point_pull[at] += share * (n->aim_pull[at] - n->point_pull[at]);
        }
        if (isfinite(deadline) && clock_seconds() >= deadline)
            return 0;
    }
    s->direct.stalls++;
    return 0;
}
