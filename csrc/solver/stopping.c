/* When to stop: the goal of a descent, the limits that the caller set, and those of float64. */
#include "solver/solver.h"

/* Steps aim at this share of tol, which usually leaves room for their drift. */
static const double AIM = 0.75;
/* Multiples of float64's noise: a margin or a w that has vanished, and a gap that rounding may
 * explain. */
static const double LOST_MARGIN = 100, LOST_W = 10, NEAR_NOISE = 1e4;
static const double SLACK =
    16; /* about how far a proven bound on rounding lies above the real one */
/* Once rounding is this share of the targets' range, larger variables only do harm. */
static const double RUINOUS_NOISE = 0.02;
/* The work that a solve gets when it only fits rounding, in cycles and in certificates. */
static const double GRACE_CYCLES = 1e9, GRACE_CERTIFICATES = 30;
enum {
    MOST_SETBACKS = 4, /* at the highest level, before float64 is declared not enough */
    MOST_STALLS = 2,   /* of direct steps near the noise, likewise */
};

bool out_of_steps(const Solver *s) {
    return s->settings->max_steps >= 0 && s->steps >= s->settings->max_steps;
}

/* Leaves time for the last certificate, at the pace so far. That is a pass in float32, then in
 * float64 half of the support vectors' square, and more of the other rows the wider the gap is. */
bool out_of_time(const Solver *s, const Course *course) {
    if (isinf(course->deadline))
        return false;
    if (s->reader.traits->linear) /* whose certificate costs no more than a round */
        return clock_seconds() >= course->deadline;
    const GramTraits *gram = s->reader.traits;
    double now = clock_seconds(), n = (double)min_int(variable_count(s), gram->count);
    double support = min_real(support_count(s), n); /* variables may share rows */
    double doubtful = (n - support) * min_real(1, s->active.gap / course->first_gap);
    double values =
        support * (n + s->reader.traits->errors.float64->cost * (support / 2 + doubtful));
    double done =
        max_real((double)s->reader.evaluations, s->reader.cycles / gram->costs.computed_value);
    double pace = (now - course->started) / max_real(done, support * n + 1);
    return now + pace * values >= course->deadline;
}

/* The gap that a certificate can vouch for, or failing that, the least that float64 resolves. */
static double attainable_gap(const Solver *s, double doubt) {
    return max_real(max_real(s->tol - doubt, doubt / 8), 2 * (doubt - 8 * s->tol));
}

/* That steers the steps. A linear kernel's certificate is far more exact than they can be. Where no
 * gap could be proven, they still go on as far as the real rounding is likely to let them. */
static double doubt_of(const Solver *s) {
    const double proven = s->audit.doubt,
                 likely = min_real(proven, max_real(s->tol, proven / SLACK));
    return max_real(likely, s->audit.usual_doubt);
}

double last_goal(const Solver *s) { return AIM * attainable_gap(s, doubt_of(s)); }

/* Direct steps can make the variables, and so the rounding, many times larger within a descent. */
static double noise_now(const Solver *s) {
    const ErrorModel *rounding = &s->reader.traits->errors;
    double mass = 0, size = 0;
    for (int32_t i = 0; i < variable_count(s); i++) {
        mass += fabs(s->beta[i]) * rounding->sizes[s->rows[i]];
        size = max_real(size, moves_of(s, i) == FREE ? rounding->sizes[s->rows[i]] : 0);
    }
    return product_noise(rounding, rounding->highest, mass) * size;
}

bool is_ruined(const Solver *s, const Course *course) {
    return course->range > 0 && noise_now(s) > max_real(RUINOUS_NOISE * course->range, s->tol);
}

static bool margin_is_lost(const Solver *s, const double multipliers[PARTS], double gap) {
    return (s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP) && has_two_parts(s) &&
           (multipliers[1] - multipliers[0]) / 2 + max_real(gap, 0) <=
               LOST_MARGIN * s->audit.noise + LEAST_MARGIN;
}

/* A caller's kernel values may have been rounded to float32. Where that explains a negative |w|^2,
 * the margin is mostly that rounding. Direct steps cannot help, and SMO may need billions of its
 * own. A problem with a C can still give a good model, so it goes on unless a rough one will do. */
static bool grinds_on_rounding(const Solver *s) {
    const Audit *audit = &s->audit;
    return ((s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP) ||
            (s->problem->rules.stop == FSVM_STOP_ESTIMATED_GAP)) &&
           !s->reader.traits->indefinite && shows_indefinite(audit) &&
           audit->square >= -audit->objective_noise * FLT_EPSILON / DBL_EPSILON &&
           s->reader.cycles > GRACE_CYCLES + GRACE_CERTIFICATES * certificate_cycles(s);
}

/* beta'K beta in a problem of two hulls, where no variable that is shrunk away adds to it. */
static double active_square(const Solver *s) {
    double square = 0;
    for (int32_t at = 0; at < s->active.starts[PARTS]; at++)
        square -= s->beta[s->active.variables[at]] * s->active.v[at];
    return square;
}

static bool hulls_touch(const Solver *s, double square) {
    return s->problem->rules.least_squared_distance > 0 && has_two_parts(s) &&
           square <= s->problem->rules.least_squared_distance;
}

/* Infinite where no gap is worth reaching. */
double goal_of(Solver *s, double start_gap) {
    if (s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP) {
        const double multipliers[] = {active_multiplier(s, 0), active_multiplier(s, 1)};
        s->tol = tol_at(s, multipliers, s->active.gap);
        if (s->active.gap < start_gap &&
            ((s->problem->rules.least_squared_distance > 0 && hulls_touch(s, active_square(s))) ||
             margin_is_lost(s, multipliers, s->active.gap)))
            return INFINITY;
    }
    const double reach = is_reduced(s->level) && !s->direct.on ? SINGLE_REACH : DOUBLE_REACH;
    const double doubt = s->direct.on ? max_real(doubt_of(s), noise_now(s)) : doubt_of(s);
    return max_real(AIM * attainable_gap(s, doubt), reach * start_gap);
}

bool finished(const Solver *s, const Course *course, fsvm_status *status) {
    const Audit *audit = &s->audit;
    const bool lost_margin = margin_is_lost(s, audit->multipliers, audit->gap);
    const bool lost_w = (s->problem->rules.stop == FSVM_STOP_RELATIVE_GAP) &&
                        !s->reader.traits->indefinite &&
                        fabs(audit->objective) <= LOST_W * audit->objective_noise;
    if (hulls_touch(s, 2 * (audit->objective_error - audit->objective)))
        *status = FSVM_HULLS_TOUCH;
    else if (audit->gap + audit->doubt <= s->tol && !lost_margin)
        *status = FSVM_CONVERGED;
    else if (probe_is_settled(s))
        *status = FSVM_SIGN_PROVEN;
    else if (out_of_steps(s))
        *status = FSVM_MAX_ITER;
    else if (course->out_of_time)
        *status = FSVM_MAX_TIME;
    else if (audit->gap <= attainable_gap(s, doubt_of(s)) || course->setbacks >= MOST_SETBACKS ||
             lost_margin || lost_w || grinds_on_rounding(s) ||
             (s->direct.on && is_ruined(s, course)) ||
             (s->direct.stalls >= MOST_STALLS && audit->gap <= NEAR_NOISE * doubt_of(s)))
        *status = FSVM_PRECISION_LIMIT;
    else
        return false;
    return true;
}
