/* The main loop. A solve is a sequence of descents, each of SMO rounds or direct steps on the
 * active set, and each ended by a certificate. `next_action` decides what comes next. */
#include "solver/solve.h"

#include "solver/band.h"
#include "solver/chunking.h"
#include "solver/continuation.h"
#include "solver/direct.h"
#include "solver/progress.h"
#include "solver/sampling.h"
#include "solver/small.h"
#include "solver/start.h"

typedef enum {
    BEGIN_DESCENT,
    SMO_ROUND,
    DIRECT_STEP,
    SOLVE_LINEAR,
    START_AGAIN, /* from the solution at a smaller C */
    SWITCH_TO_DIRECT,
    END_DESCENT,
    COMPLETE_CERTIFICATE,
    FINISH,
} Action;

typedef enum { DESCENT_BEGAN, MOVED, STUCK, DIRECT_FAILED, CERTIFIED } Outcome;

typedef struct {
    Origin origin; /* these five are of the current descent */
    double start_gap, goal, lowest_gap;
    int64_t idle_rounds; /* since the gap was that low */
    int64_t patience;    /* the idle rounds after which a certificate checks on them */
    double first_gap;    /* of the solve */
    double plain_gap;    /* after samples, that of a start without them; else 0 */
    Lap lap;
    bool may_start_again; /* it began at 0, and the gap has stayed wide */
} Progress;

/* No other file sees this. Each phase gets the parts that it needs. */
typedef struct {
    const fsvm_problem *problem;
    Dual dual;
    Budget *budget;
    Stopping stop;
    Strategy strategy;
    Active active;
    Smo smo;
    Direct direct;
    Certificate certificate;
    Verdict verdict; /* on that certificate */
    Progress progress;
    double *fallback; /* the model at a smaller C, or NULL */
} Solver;

/* The gap of a solve that has yet to begin, in the units of its answer. */
static double gap_scale(const Solver *s) {
    const double band = margin_band(&s->stop), range = s->dual.target_range;
    return band > 0 ? band : range > 0 ? range : s->progress.first_gap;
}

/* A family proves only those of its members that seem solved. */
static bool ends_unproven(const Solver *s) {
    const fsvm_status status = s->verdict.status;
    return s->stop.defers_proof && status != FSVM_CONVERGED && status != FSVM_SIGN_PROVEN;
}

static Action next_action(Solver *s, Outcome outcome) {
    const Active *active = &s->active;
    const Progress *progress = &s->progress;
    switch (outcome) {
    case CERTIFIED: /* Only a full certificate has the last word. */
        s->verdict = judge(&s->stop, &s->certificate, &s->strategy, s->budget);
        if (!s->verdict.stops)
            return BEGIN_DESCENT;
        return s->certificate.is_partial || ends_unproven(s) ? COMPLETE_CERTIFICATE : FINISH;
    case STUCK:
        return END_DESCENT;
    case DIRECT_FAILED: /* If its earlier steps went far, the gradient may have drifted. */
        return active->gap < progress->start_gap / 2 ? END_DESCENT : SMO_ROUND;
    case MOVED:
        if (out_of_steps(s->budget) || s->budget->out_of_time)
            return END_DESCENT;
        if (engine_is_due(&s->direct, &s->dual))
            return SOLVE_LINEAR;
        if (!s->strategy.steps_directly &&
            direct_pays(&s->direct, active, s->budget, s->strategy.precision,
                        final_goal(&s->stop, &s->certificate), gap_scale(s)))
            return s->direct.low_rank          ? SOLVE_LINEAR
                   : progress->may_start_again ? START_AGAIN
                                               : SWITCH_TO_DIRECT;
        if (s->strategy.steps_directly && progress->may_start_again)
            return START_AGAIN;
        if (progress->idle_rounds == progress->patience)
            return END_DESCENT;
        break;
    case DESCENT_BEGAN:
        break;
    }
    /* A held-out row's sign gets one chance to end a descent early. */
    if (!(active->gap > progress->goal) ||
        (progress->origin != FROM_CERTIFICATE && sign_seems_proven(&s->stop, active)))
        return END_DESCENT;
    return s->strategy.steps_directly ? DIRECT_STEP : SMO_ROUND;
}

/* ---- The actions ---- */

/* Rounding moves the sums, so they are restored first. A relative tol may then turn out smaller
 * than the certificate's method was chosen for, and it is computed again. */
static void certify(Solver *s, Depth depth) {
    Request request = certificate_request(&s->stop, &s->active, s->strategy.precision, depth);
    do {
        restore_sums(&s->dual);
        if (!certificate_compute(&s->certificate, request))
            return;
        follow_margin(&s->stop, s->certificate.multipliers, s->certificate.gap);
        request.tol = s->stop.tol;
    } while (gradient_is_too_coarse(&s->certificate.gradient, request.tol));
    end_stage(s->budget, depth == ESTIMATE ? FSVM_UPDATE : FSVM_CERTIFY);
}

/* From now on, the solve finds its own certificates. */
static void stop_deferring(Solver *s) {
    if (s->stop.defers_proof)
        gradient_reset(&s->certificate.gradient, NULL);
    s->stop.defers_proof = false;
}

/* False if the family's plain sums are not accurate enough for this member. */
static bool certify_by_family(Solver *s) {
    Certificate *c = &s->certificate;
    const double *products = s->budget->shared.products;
    if (!products)
        return false;
    if (certificate_from_products(c, small_precision(s->dual.kernel), products)) {
        follow_margin(&s->stop, c->multipliers, c->gap);
        end_stage(s->budget, FSVM_CERTIFY);
        if (c->gap_error <= NEGLIGIBLE_ERROR * s->stop.tol)
            return true;
    }
    gradient_reset(&c->gradient, NULL);
    return false;
}

static void set_goal(Solver *s) {
    Progress *progress = &s->progress;
    const double goal =
        descent_goal(&s->stop, &s->active, &s->certificate, &s->strategy, progress->start_gap);
    const double loose = min_real(LOOSE_GOALS * goal, LOOSE_GAP_SHARE * progress->plain_gap);
    progress->goal =
        progress->origin == FROM_SAMPLES && s->active.band ? max_real(goal, loose) : goal;
}

/* After samples, the violators are few, however wide their gap. */
static void return_to_band(Solver *s) {
    const double *multipliers = s->certificate.multipliers;
    const double violators = count_violators(&s->active, multipliers, s->stop.tol);
    keep_band(&s->active, multipliers, s->active.band + BAND_PER_VIOLATOR * violators);
}

static Outcome begin_descent(Solver *s, Origin origin, double gap) {
    if (origin != FROM_SAMPLES) {
        activate(&s->active, &s->certificate.gradient, 1);
        if (s->progress.plain_gap && s->active.band && s->strategy.shrinks &&
            !s->strategy.steps_directly)
            return_to_band(s);
        active_refresh(&s->active);
        working_set_clear(&s->smo.set);
    }
    if (origin == FROM_ESTIMATE && !s->stop.defers_proof) /* no proof can build on it */
        gradient_reset(&s->certificate.gradient, NULL);
    direct_begin_descent(&s->direct, &s->active, s->strategy.steps_directly);
    s->progress.origin = origin;
    s->progress.start_gap = gap;
    s->progress.lowest_gap = s->active.gap;
    s->progress.idle_rounds = 0;
    set_goal(s);
    return DESCENT_BEGAN;
}

static Outcome moved(Solver *s) {
    Progress *progress = &s->progress;
    const double gap = s->active.gap;
    set_goal(s);
    s->budget->out_of_time = lacks_time(s->budget, 0);
    show_round(s->budget, &s->dual, s->strategy.precision, gap / s->stop.tol,
               progress->first_gap / s->stop.tol, progress->lap);
    progress->may_start_again &= gap > FAR_SHARE * s->dual.target_range;
    const bool is_lower = gap < (1 - LEAST_FALL) * progress->lowest_gap;
    progress->idle_rounds = is_lower ? 0 : progress->idle_rounds + 1;
    progress->lowest_gap = is_lower ? gap : progress->lowest_gap;
    return MOVED;
}

static Outcome take_direct_step(Solver *s) {
    const StepStatus status = direct_step(&s->direct, &s->active, &s->dual, s->budget,
                                          s->strategy.precision, s->progress.goal, gap_scale(s));
    end_stage(s->budget, FSVM_DIRECT);
    if (status == STEP_GAINED)
        return coefficients_are_huge(&s->stop) ? STUCK : moved(s);
    s->strategy.steps_directly = false;
    s->strategy.direct_stalls += status == STEP_STALLED;
    s->strategy.found_indefinite |= status == STEP_INDEFINITE;
    return DIRECT_FAILED;
}

/* Direct steps need a gradient without drift. After samples, their cost was found for the few
 * active variables only, so SMO goes on, and the costs are compared again on all of them. */
static Outcome switch_to_direct(Solver *s) {
    certify(s, UNTIL_REFUTED);
    s->strategy.steps_directly = s->progress.origin != FROM_SAMPLES;
    return CERTIFIED;
}

/* Pivoting mends what it leaves, unless too many variables are free for that. */
static Outcome solve_linear(Solver *s, const double multipliers[PARTS]) {
    const bool gained =
        direct_solve(&s->direct, &s->dual, s->problem, &s->stop, multipliers, s->budget);
    end_stage(s->budget, FSVM_DIRECT);
    s->budget->out_of_time = gained && lacks_time(s->budget, 0); /* or SMO still gets a round */
    s->strategy.precision = in_float64(&s->dual, s->strategy.precision);
    s->strategy.steps_directly = s->direct.pivoting.takes_all_free;
    s->progress.may_start_again &= !gained;
    s->progress.plain_gap = 0;
    if (gained)
        memory_free(s->fallback), s->fallback = NULL;
    certify(s, IN_FULL);
    return CERTIFIED;
}

/* A start from a smaller C is no model while its gap is wider than that at 0. */
static void fall_back_if_cut_short(Solver *s, double gap) {
    if (s->fallback && gap > s->dual.target_range &&
        (out_of_steps(s->budget) || s->budget->out_of_time))
        memcpy(s->dual.beta, s->fallback, (size_t)s->dual.size * sizeof *s->fallback);
}

static Outcome start_again(Solver *s) {
    const double factor = smaller_c_factor(&s->dual);
    s->progress.may_start_again = false;
    if (factor == 1)
        return switch_to_direct(s);
    s->strategy.steps_directly = s->direct.pivoting.takes_all_free = start_from_smaller_c(
        &s->smo, &s->active, &s->dual, s->budget, s->direct.shrinks, factor, &s->fallback);
    s->budget->out_of_time = lacks_time(s->budget, 0);
    fall_back_if_cut_short(s, INFINITY);
    if (s->fallback && coefficients_are_huge(&s->stop)) /* no step could shrink them accurately */
        memcpy(s->dual.beta, s->fallback, (size_t)s->dual.size * sizeof *s->fallback);
    s->strategy.precision = in_float64(&s->dual, s->strategy.precision);
    s->progress.plain_gap = 0;
    gradient_reset(&s->certificate.gradient, NULL); /* the stages have screened other targets */
    certify(s, IN_FULL);
    return CERTIFIED;
}

static Outcome end_descent(Solver *s) {
    fall_back_if_cut_short(s, s->active.gap);
    certify(s, UNTIL_REFUTED);
    s->progress.lap = AFTER_CERTIFICATE;
    if (s->progress.origin == FROM_CERTIFICATE)
        revise_strategy(&s->strategy, &s->certificate, &s->active, s->progress.start_gap);
    /* Rounding may have hidden what a few variables gained, so direct steps now take all. */
    s->direct.shrinks &= !s->strategy.setbacks;
    /* Steps that go in circles, as on an asymmetric matrix, must not get ever longer to do it. */
    if (s->progress.idle_rounds == s->progress.patience && !s->strategy.setbacks)
        s->progress.patience *= 2, s->strategy.slack_cuts++;
    return CERTIFIED;
}

static Outcome perform(Solver *s, Action action) {
    s->budget->shared.block = NULL;
    if (action != BEGIN_DESCENT && action != SMO_ROUND && action != END_DESCENT)
        stop_deferring(s);
    switch (action) {
    case BEGIN_DESCENT:
        return begin_descent(s, FROM_CERTIFICATE, s->certificate.gap);
    case SMO_ROUND:
        return chunk_round(&s->smo, &s->active, &s->dual, s->budget, &s->strategy, s->progress.goal)
                   ? moved(s)
                   : STUCK;
    case DIRECT_STEP:
        return take_direct_step(s);
    case SOLVE_LINEAR:
        return solve_linear(
            s, (double[]){active_multiplier(&s->active, 0), active_multiplier(&s->active, 1)});
    case SWITCH_TO_DIRECT:
        return switch_to_direct(s);
    case START_AGAIN:
        return start_again(s);
    case END_DESCENT:
        return end_descent(s);
    default: /* COMPLETE_CERTIFICATE */
        certify(s, IN_FULL);
        return CERTIFIED;
    }
}

static Outcome begin_solve(Solver *s, Start *start) {
    const double range = s->dual.target_range;
    s->strategy.precision = start->precision;
    s->progress.may_start_again = range > 0 && !support_count(&s->dual);
    direct_begin(&s->direct, &s->dual, &s->stop, s->budget);
    const bool is_linear = !s->direct.trial;
    if (start->first_share < 1 && !is_linear)
        s->progress.plain_gap = start_from_samples(&s->smo, &s->active, &s->dual, s->budget,
                                                   &s->strategy, start->first_share, s->stop.tol);
    if (s->progress.plain_gap)
        start->origin = FROM_SAMPLES, s->progress.lap = AFTER_SAMPLES;
    else if (is_linear)
        solve_linear(s, (double[PARTS]){0}), start->origin = FROM_CERTIFICATE;
    else if (certify_by_family(s) || solve_small(&s->dual, &s->stop, &s->certificate, s->budget))
        start->origin = FROM_CERTIFICATE;
    else
        certify(s, start->origin == FROM_ESTIMATE ? ESTIMATE : IN_FULL);
    if (start->origin == FROM_CERTIFICATE &&
        is_harmful_start(&s->dual, &s->certificate, s->stop.tol)) {
        set_to_zero(&s->dual);
        gradient_reset(&s->certificate.gradient, NULL);
        certify(s, IN_FULL);
    }

    /* Wrong predictions can make the samples' gap far wider than that at 0, which is the range. */
    const bool sampled = start->origin == FROM_SAMPLES;
    const double gap = sampled ? s->active.gap : s->certificate.gap;
    const double start_gap = sampled && range > 0 ? min_real(range, gap) : gap;
    s->strategy.best_gap = start_gap;
    s->strategy.best_objective = sampled ? -INFINITY : s->certificate.objective;
    s->progress.first_gap = max_real(start_gap, range);
    s->progress.patience = FIRST_PATIENCE + PATIENT_SWEEPS * (s->dual.size / s->smo.set.capacity);
    return start->origin == FROM_CERTIFICATE ? CERTIFIED
                                             : begin_descent(s, start->origin, start_gap);
}

/* ---- The solve ---- */

static void report(const Solver *s, const fsvm_problem *problem, fsvm_certificate *record) {
    write_solution(&s->certificate, problem);
    *record = answer_record(&s->stop, &s->certificate, problem);
    record->steps = s->budget->steps;
    record->kernel_evaluations = s->dual.kernel->evaluations;
    record->status = s->verdict.status;
    record->cause = s->verdict.cause;
}

static void lay_out(Solver *s, Arena *arena, Reader *kernel, const fsvm_problem *problem) {
    dual_lay_out(&s->dual, arena, kernel, problem);
    stopping_lay_out(&s->stop, arena, &s->dual, problem);
    gradient_lay_out(&s->certificate.gradient, arena, &s->dual);
    active_lay_out(&s->active, arena, &s->certificate.gradient);
    smo_lay_out(&s->smo, arena, &s->dual, s->budget->largest_set);
}

/* False if it started from samples, and ran out of steps before they gave a model. */
static bool attempt(Reader *kernel, const fsvm_problem *problem, bool merged, bool shrinks,
                    bool may_sample, Budget *budget, fsvm_certificate *record) {
    Solver s = {problem, .budget = budget, .strategy.shrinks = shrinks, .direct.shrinks = shrinks};
    Arena arena = {0};
    lay_out(&s, &arena, kernel, problem);
    arena = (Arena){.memory = team_scratch(kernel->worker, SCRATCH_SOLVE, arena.used)};
    if (!arena.memory)
        return true;
    lay_out(&s, &arena, kernel, problem);
    dual_read(&s.dual, problem);
    s.dual.merged = merged;
    stopping_begin(&s.stop);
    s.stop.defers_proof = budget->shared.defers_proof && !ends_at_touching(&s.stop);
    FullGradient *gradient = &s.certificate.gradient;
    Start start = budget->shared.products
                      ? resume(&s.dual, gradient)
                      : prepare_start(&s.dual, gradient, problem, &s.stop, may_sample);
    s.stop.defers_proof &= is_reduced(start.precision);

    Outcome outcome = begin_solve(&s, &start);
    for (Action next; !team_stopped(kernel->worker) && (next = next_action(&s, outcome)) != FINISH;)
        outcome = perform(&s, next);

    const double *b = s.certificate.multipliers, gap = s.certificate.gap;
    const bool lacks_margin = has_two_parts(&s.dual) && gap > fabs(b[1] - b[0]) / 2;
    const bool wasted = start.origin == FROM_SAMPLES && s.verdict.status == FSVM_MAX_ITER &&
                        (gap > s.progress.plain_gap || lacks_margin);
    if (!wasted && !team_stopped(kernel->worker))
        report(&s, problem, record);

    budget->shared.products = NULL, budget->shared.defers_proof = false; /* for any further solve */
    direct_free(&s.direct);
    memory_free(s.fallback);
    return !wasted;
}

/* Predicted bounds are no model until the steps have corrected them. If the limit on steps comes
 * first, that attempt is dropped, and the steps are spent again from 0. */
void solve(Reader *kernel, const fsvm_problem *problem, bool merged, bool shrinks, Budget *budget,
           fsvm_certificate *record) {
    if (!attempt(kernel, problem, merged, shrinks, shrinks, budget, record)) {
        budget->steps = 0;
        attempt(kernel, problem, merged, shrinks, false, budget, record);
    }
    show_end(budget);
}
