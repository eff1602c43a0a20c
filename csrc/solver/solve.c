/* The outer loop: rounds of SMO or direct steps, until a certificate ends them. */
#include "solver/solver.h"

/* float32 takes the steps if one variable at its bound adds less noise than this to v. From a
 * neighbouring problem's solution, few variables move that far. */
static const double SINGLE_NOISE = 0.02, WARM_NOISE = 0.6;
/* A descent that drifts by this share of the gap that it started from needed more precision. */
static const double DRIFT = 0.25;
static const double CLOSER = 0.9; /* of a gap */
enum {
    FEW_VARIABLES = 16,   /* take float64 at no cost, so that a textbook's 0.25 is not 0.24999999 */
    FIRST_PATIENCE = 256, /* rounds without a new lowest gap before a certificate checks on them */
    PATIENT_SWEEPS = 4,   /* and more, that give each variable so many turns in a working set */
};

static const Precision *first_level(const Solver *s) {
    const ErrorModel *rounding = &s->reader.traits->errors;
    double bound = 0, scale = 0;
    for (int32_t i = 0; i < variable_count(s); i++) {
        bound = max_real(bound, s->upper[i] - s->lower[i]);
        scale = max_real(scale, fabs(s->target[i]));
    }
    double noise = product_noise(rounding, s->reader.traits->errors.precisions,
                                 bound * rounding->largest_size);
    bool single =
        noise * rounding->largest_size <=
            ((s->problem->rules.start == FSVM_START_GRADIENT) ? WARM_NOISE : SINGLE_NOISE) *
                (scale > 0 ? scale : 1) &&
        bound < FLOAT32.range && bound > 1 / FLOAT32.range && variable_count(s) > FEW_VARIABLES;
    return rounding->lowest == s->reader.traits->errors.precisions && !single
               ? s->reader.traits->errors.float64
               : rounding->lowest;
}

/* The gap falls about geometrically, so progress is measured in its logarithm. */
static void show_progress(const Solver *s, Course *course, double gap) {
    double done = log(course->first_gap / gap) / log(course->first_gap / s->tol);
    done = course->share * (gap > s->tol ? done : 1);
    if (done > course->share_done) {
        team_advance(s->reader.worker, done - course->share_done);
        course->share_done = done;
    }
}

bool smo_round(Solver *s, double goal) {
    select_working_set(s);
    if (s->shrinks)
        shrink(s, 0);
    end_stage(s, FSVM_SELECT);
    if (!solve_working_set(s, goal) || !update_gradient(s))
        return false;
    end_stage(s, FSVM_UPDATE);
    return true;
}

/* Runs rounds until the gap, as the steps see it, is down to their goal, or they should stop. True
 * if that is to change to direct steps. A probe gets one chance to end them early. */
static bool descend(Solver *s, Course *course, bool trusts_probe) {
    const double start_gap = s->audit.gap;
    double lowest = s->active.gap, goal = goal_of(s, start_gap);
    s->direct.ridge = 0;
    for (int64_t idle = 0; s->active.gap > goal && !(trusts_probe && probe_seems_settled(s));) {
        if (s->direct.on && !direct_round(s, goal, course->deadline)) {
            s->direct.on = false;
            if (s->active.gap < start_gap / 2) /* and so has drifted, perhaps */
                return false;
        }
        if (s->direct.on ? is_ruined(s, course) : !smo_round(s, goal))
            return false;
        goal = goal_of(s, start_gap);
        course->out_of_time = out_of_time(s, course);
        show_progress(s, course, max_real(s->active.gap, 2 * s->tol));
        if (out_of_steps(s) || course->out_of_time)
            return false;
        if (!s->direct.on && direct_pays(s, last_goal(s), course->first_gap))
            return true;
        idle = s->active.gap < lowest ? 0 : idle + 1;
        lowest = min_real(lowest, s->active.gap);
        if (idle == course->patience) {
            course->patience *= 2;
            return false;
        }
    }
    return false;
}

/* Judges a descent by its certificate, and after a setback raises the precision, or stops shrinking
 * if that was to blame. Each descent either gains on a bounded objective or is a setback, so every
 * solve ends. */
static void review(Solver *s, Course *course, double start_gap) {
    const Audit *audit = &s->audit;
    bool drifted = audit->active_gap - s->active.gap > DRIFT * start_gap;
    bool gained = audit->objective > course->best_objective + audit->objective_noise;
    bool closer = audit->gap < CLOSER * course->best_gap;
    course->best_objective = max_real(course->best_objective, audit->objective);
    if (closer) {
        course->best_gap = audit->gap;
        course->setbacks = s->direct.stalls = 0;
    }
    if (!drifted && (gained || closer))
        return;
    if (s->shrinks && !drifted && audit->active_gap < CLOSER * audit->gap)
        s->shrinks = false;
    else if (s->level < s->reader.traits->errors.highest)
        s->level++;
    else
        course->setbacks++;
}

static double target_range(const Solver *s) {
    Extremes extremes = NO_EXTREMES;
    for (int32_t i = 0; i < variable_count(s); i++)
        widen(&extremes, FREE, s->target[i], s->target[i]);
    return extremes.top - extremes.bottom;
}

/* What the first descent starts from. Only a certified start may already be the answer. */
typedef enum { CERTIFIED, ESTIMATED, GUESSED } Start;

static Start find_start(Solver *s, double range) {
    const bool cold = !(s->problem->rules.start == FSVM_START_GRADIENT) && !support_count(s);
    if (cold && guess_start(s)) {
        s->audit.gap = range > 0 ? min_real(range, s->active.gap) : s->active.gap;
        return GUESSED;
    }
    const bool moves = cold && (s->problem->totals[0] || s->problem->totals[1]);
    if (moves || ((s->problem->rules.start == FSVM_START_GRADIENT) &&
                  !(s->problem->rules.stop == FSVM_STOP_ESTIMATED_GAP))) {
        estimate(s);
        return ESTIMATED;
    }
    if (certify(s, true) && drop_harmful_start(s))
        certify(s, true);
    return CERTIFIED;
}

/* Only a full certificate has the last word. */
static bool is_over(Solver *s, const Course *course, fsvm_status *status) {
    if (s->audit.is_partial && finished(s, course, status) && !certify(s, true))
        return true;
    return !s->audit.is_partial && finished(s, course, status);
}

void solve(Solver *s, double deadline, double share, fsvm_certificate *certificate) {
    Course course = {.started = clock_seconds(),
                     .deadline = deadline,
                     .share = share,
                     .range = target_range(s),
                     .patience =
                         FIRST_PATIENCE + PATIENT_SWEEPS * (variable_count(s) / s->set.capacity)};
    end_stage(s, FSVM_SELECT);
    s->tol = s->problem->tol;
    s->level = first_level(s);
    s->shrinks = s->settings->shrinking;
    probe_open(s);
    Start start = find_start(s, course.range);
    if (team_stopped(s->reader.worker))
        return;
    end_stage(s, start == CERTIFIED ? FSVM_CERTIFY : FSVM_UPDATE);
    course.best_gap = s->audit.gap;
    s->direct.looked_gap = start == GUESSED ? s->active.gap : s->audit.gap;
    course.first_gap = max_real(s->audit.gap, course.range);
    course.best_objective = start == GUESSED ? -INFINITY : s->audit.objective;

    fsvm_status status;
    for (; start != CERTIFIED || !is_over(s, &course, &status); start = CERTIFIED) {
        const double start_gap = s->audit.gap;
        if (start != GUESSED)
            activate_all(s);
        if (start == ESTIMATED)
            audit_from_zero(s);
        const bool turns_direct = descend(s, &course, start != CERTIFIED);
        s->direct.on |= turns_direct && start != GUESSED; /* or its price was the band's alone */
        if (!certify(s, (s->problem->rules.stop == FSVM_STOP_SIGN)))
            return;
        end_stage(s, FSVM_CERTIFY);
        if (turns_direct && start == GUESSED)
            s->direct.looked_gap = s->audit.gap;
        if (!turns_direct && start == CERTIFIED)
            review(s, &course, start_gap);
    }
    if (team_stopped(s->reader.worker))
        return;
    show_progress(s, &course, 0);
    report(s, status, certificate);
}
