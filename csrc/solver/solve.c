/* The outer loop: rounds of select, shrink, solve and update, until a certificate ends them. */
#include "solver/solver.h"

/* Steps aim at this share of tol, which usually leaves room for their drift. */
static const double AIM = 0.75;
/* float32 takes the steps if one variable at its bound adds less noise than this to v. */
static const double SINGLE_NOISE = 0.02;
/* How far the gap can usefully fall between certificates, in float32 and in float64. */
static const double SINGLE_REACH = 1e-4, DOUBLE_REACH = 1e-12;
/* A descent that drifts by this share of the gap that it started from needed more precision. */
static const double DRIFT = 0.25;
static const double DOUBLE_COST = 2.5; /* of a kernel value, beside float32's */
enum {
    FIRST_PATIENCE = 256, /* rounds without a new lowest gap before a certificate checks on them */
    MOST_SETBACKS = 4,    /* at the highest level, before float64 is declared not enough */
};

typedef struct {
    double started, deadline;
    double share, share_done, first_gap;
    double best_gap, best_objective;
    int64_t patience;
    int setbacks;
    bool out_of_time;
} Course;

static Level first_level(const Solver *s) {
    const Rounding *rounding = &s->reader.gram->rounding;
    double bound = 0, scale = 0;
    for (int32_t i = 0; i < variable_count(s); i++) {
        bound = max_real(bound, s->upper[i] - s->lower[i]);
        scale = max_real(scale, fabs(s->target[i]));
    }
    double noise = rounding_noise(rounding, LEVEL_SINGLE, bound * rounding->largest_size);
    bool single = noise * rounding->largest_size <= SINGLE_NOISE * (scale > 0 ? scale : 1) &&
                  bound < SINGLE_RANGE && bound > 1 / SINGLE_RANGE;
    return rounding->lowest == LEVEL_SINGLE && !single ? LEVEL_DOUBLE : rounding->lowest;
}

static bool out_of_steps(const Solver *s) {
    return s->settings->max_steps >= 0 && s->steps >= s->settings->max_steps;
}

/* Leaves time for the last certificate, at the pace so far. That is a pass in float32, then in
 * float64 half of the support vectors' square, and more of the other rows the wider the gap is. */
static bool out_of_time(const Solver *s, const Course *course) {
    if (isinf(course->deadline))
        return false;
    double now = clock_seconds(), n = variable_count(s), support = 0;
    for (int32_t i = 0; i < variable_count(s); i++)
        support += s->beta[i] != 0;
    double doubtful = n * min_real(1, s->active.gap / course->first_gap);
    double values = support * (n + DOUBLE_COST * (support / 2 + doubtful));
    double pace =
        (now - course->started) / max_real((double)s->reader.evaluations, support * n + 1);
    return now + pace * values >= course->deadline;
}

/* The gap falls about geometrically, so progress is measured in its logarithm. */
static void show_progress(const Solver *s, Course *course, double gap) {
    double done = log(course->first_gap / gap) / log(course->first_gap / s->settings->tol);
    done = course->share * (gap > s->settings->tol ? done : 1);
    if (done > course->share_done) {
        team_advance(s->reader.worker, done - course->share_done);
        course->share_done = done;
    }
}

/* Runs rounds until the gap, as the steps see it, is down to `goal`, or they should stop. */
static void descend(Solver *s, Course *course, double goal) {
    double lowest = s->active.gap;
    for (int64_t idle = 0; s->active.gap > goal && !out_of_steps(s) && !course->out_of_time;) {
        select_working_set(s);
        if (s->settings->shrinking)
            shrink(s);
        if (!solve_working_set(s, goal) || !update_gradient(s))
            return;
        measure_gap(s);
        course->out_of_time = out_of_time(s, course);
        show_progress(s, course, max_real(s->active.gap, 2 * s->settings->tol));
        idle = s->active.gap < lowest ? 0 : idle + 1;
        lowest = min_real(lowest, s->active.gap);
        if (idle == course->patience) {
            course->patience *= 2;
            return;
        }
    }
}

/* The gap that a certificate can vouch for, or failing that, the least that float64 resolves. */
static double attainable_gap(const Solver *s) {
    return max_real(s->settings->tol - s->audit.doubt, s->audit.doubt / 8);
}

/* Judges a descent by its certificate, and raises the precision after a setback. Each descent
 * either gains on a bounded objective or is a setback, so every solve ends. */
static void review(Solver *s, Course *course, double start_gap) {
    const Audit *audit = &s->audit;
    bool drifted = audit->active_gap - s->active.gap > DRIFT * start_gap;
    bool gained = audit->objective > course->best_objective + audit->objective_noise;
    bool closer = audit->gap < 0.9 * course->best_gap;
    course->best_objective = max_real(course->best_objective, audit->objective);
    if (closer) {
        course->best_gap = audit->gap;
        course->setbacks = 0;
    }
    if (!drifted && (gained || closer))
        return;
    if (s->level < s->reader.gram->rounding.highest)
        s->level++;
    else
        course->setbacks++;
}

static bool finished(const Solver *s, const Course *course, fsvm_status *status) {
    if (s->audit.gap + s->audit.doubt <= s->settings->tol)
        *status = FSVM_CONVERGED;
    else if (out_of_steps(s))
        *status = FSVM_MAX_ITER;
    else if (course->out_of_time)
        *status = FSVM_MAX_TIME;
    else if (s->audit.gap <= attainable_gap(s) || course->setbacks >= MOST_SETBACKS)
        *status = FSVM_PRECISION_LIMIT;
    else
        return false;
    return true;
}

void solve(Solver *s, double deadline, double share, fsvm_certificate *certificate) {
    Course course = {.started = clock_seconds(),
                     .deadline = deadline,
                     .share = share,
                     .patience = FIRST_PATIENCE};
    s->level = first_level(s);
    if (!certify(s))
        return;
    course.first_gap = course.best_gap = s->audit.gap;
    course.best_objective = s->audit.objective;

    fsvm_status status;
    while (!finished(s, &course, &status)) {
        double start_gap = s->audit.gap;
        double reach = s->level == LEVEL_SINGLE ? SINGLE_REACH : DOUBLE_REACH;
        activate_all(s);
        descend(s, &course, max_real(AIM * attainable_gap(s), reach * start_gap));
        if (!certify(s))
            return;
        review(s, &course, start_gap);
    }
    show_progress(s, &course, 0);
    report(s, status, certificate);
}
