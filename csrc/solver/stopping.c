#include "solver/stopping.h"

/* ---- The rule ---- */

void stopping_lay_out(Stopping *stop, Arena *arena, const Dual *dual, const fsvm_problem *problem) {
    const fsvm_rules *rules = &problem->rules;
    *stop = (Stopping){dual, (fsvm_stop_rule)rules->stop,
                       .least_squared_distance = rules->least_squared_distance};
    stop->tol = stop->asked_tol = problem->tol;
    stop->held_out = (HeldOut){dual, rules->held_out_row, NULL};
    TAKE(stop->held_out.values, stop->rule == FSVM_STOP_SIGN ? problem->size : 0);
}

void stopping_begin(Stopping *stop) {
    if (stop->rule == FSVM_STOP_SIGN)
        held_out_read(&stop->held_out, stop->tol);
}

bool accepts_estimates(const Stopping *stop) { return stop->rule == FSVM_STOP_ESTIMATED_GAP; }
bool ends_at_sign(const Stopping *stop) { return stop->rule == FSVM_STOP_SIGN; }
bool ends_at_touching(const Stopping *stop) { return stop->least_squared_distance > 0; }
static bool is_relative(const Stopping *stop) { return stop->rule == FSVM_STOP_RELATIVE_GAP; }

bool follows_margin(const Stopping *stop) { return is_relative(stop) && has_two_parts(stop->dual); }

/* A sign can be proven at any gap, and a relative tol needs the true margin unless samples have
 * found it, so neither of those rules lets a proof stop early. */
Request certificate_request(const Stopping *stop, const Active *active, const Precision *precision,
                            Depth wanted) {
    Request request = {wanted, precision, stop->tol, is_relative(stop), .gap = active->gap};
    for (int part = 0; part < PARTS; part++)
        request.multipliers[part] = active_multiplier(active, part);
    /* Under a loose tol, their errors would make a healthy margin look like 0. */
    request.caution = follows_margin(stop) ? ZERO_MARGIN_ERRORS * stop->asked_tol : 0;
    if ((accepts_estimates(stop) || stop->defers_proof) && is_reduced(precision))
        request.depth = ESTIMATE;
    else if (wanted == UNTIL_REFUTED &&
             ((is_relative(stop) && !active->band) || stop->rule == FSVM_STOP_SIGN))
        request.depth = IN_FULL;
    return request;
}

static double margin_of(const double multipliers[PARTS]) {
    return (multipliers[1] - multipliers[0]) / 2;
}

/* While the margin is smaller than the gap, it is not yet known, and the gap stands in for it. */
void follow_margin(Stopping *stop, const double multipliers[PARTS], double gap) {
    const double least = max_real(gap / max_real(2, 2 * stop->asked_tol), LEAST_MARGIN);
    if (follows_margin(stop))
        stop->tol = stop->asked_tol * max_real(margin_of(multipliers), least);
}

double margin_band(const Stopping *stop) {
    return follows_margin(stop) ? 2 * stop->tol / stop->asked_tol : 0;
}

static bool margin_is_zero(const Stopping *stop, const double multipliers[PARTS], double gap,
                           double gradient_error) {
    const double zero = ZERO_MARGIN_ERRORS * gradient_error + LEAST_MARGIN;
    return follows_margin(stop) && margin_of(multipliers) + max_real(gap, 0) <= zero;
}

static bool hulls_touch(const Stopping *stop, double squared_distance) {
    return ends_at_touching(stop) && has_two_parts(stop->dual) &&
           squared_distance <= stop->least_squared_distance;
}

bool sign_seems_proven(const Stopping *stop, const Active *active) {
    return stop->rule == FSVM_STOP_SIGN && held_out_seems_proven(&stop->held_out, active);
}

fsvm_certificate answer_record(const Stopping *stop, const Certificate *certificate,
                               const fsvm_problem *problem) {
    fsvm_certificate record =
        certificate_record(certificate, (fsvm_bias_rule)problem->rules.bias, stop->tol);
    const double bias = certificate->multipliers[0];
    record.held_out_value =
        stop->rule == FSVM_STOP_SIGN ? held_out_value(&stop->held_out, bias) : bias;
    return record;
}

/* ---- The goal of a descent ---- */

/* The gap to reach: tol less the error, or if that is too small, the least that rounding allows. */
static double attainable_gap(double tol, double error) {
    return max_real(max_real(tol - error, error / RESOLUTION), 2 * (error - RESOLUTION * tol));
}

/* The error that steers the steps. A linear kernel's certificate is far more exact than they can
 * be. Where no gap could be proven, they still go as far as the real rounding likely lets them. */
static double likely_error(const Stopping *stop, const Certificate *c) {
    const double likely = max_real(stop->tol, c->gap_error / BOUND_PESSIMISM);
    return max_real(min_real(c->gap_error, likely), c->gap_noise);
}

double final_goal(const Stopping *stop, const Certificate *last) {
    return GOAL_SHARE * attainable_gap(stop->tol, likely_error(stop, last));
}

/* beta'K beta in a problem of two hulls, where no variable that is shrunk away adds to it. */
static double active_squared_w(const Active *active) {
    const double *gradient = active_gradient(active);
    double square = 0;
    for (int32_t at = 0; at < active_count(active); at++)
        square -= active->dual->beta[active->variables[at]] * gradient[at];
    return square;
}

double descent_goal(Stopping *stop, const Active *active, const Certificate *last,
                    const Strategy *strategy, double start_gap) {
    if (is_relative(stop)) {
        const double multipliers[] = {active_multiplier(active, 0), active_multiplier(active, 1)};
        follow_margin(stop, multipliers, active->gap);
        if (active->gap < start_gap &&
            ((ends_at_touching(stop) && hulls_touch(stop, active_squared_w(active))) ||
             margin_is_zero(stop, multipliers, active->gap, last->gradient_error)))
            return INFINITY;
    }
    if (!strategy->steps_directly)
        return max_real(final_goal(stop, last), strategy->precision->reach * start_gap);
    const double error = max_real(likely_error(stop, last), gradient_noise(stop->dual));
    return max_real(GOAL_SHARE * attainable_gap(stop->tol, error),
                    stop->dual->errors->float64->reach * start_gap);
}

/* ---- The end of a solve ---- */

bool coefficients_are_huge(const Stopping *stop) {
    const double range = stop->dual->target_range;
    return range > 0 && gradient_noise(stop->dual) > max_real(HARMFUL_NOISE * range, stop->tol);
}

/* A caller's kernel values may have been rounded to float32. Where they prove indefinite, and that
 * explains all of |w|^2, the margin is mostly that rounding. Direct steps cannot help, and SMO may
 * need billions. A problem with a C can still give a good model, so it goes on unless an estimate
 * will do. */
static bool only_fits_rounding(const Stopping *stop, const Certificate *c,
                               const Strategy *strategy) {
    return (is_relative(stop) || accepts_estimates(stop)) && !stop->dual->traits->indefinite &&
           (shows_indefinite(c) || (is_relative(stop) && strategy->found_indefinite)) &&
           fabs(c->squared_w) <= c->objective_noise * FLT_EPSILON / DBL_EPSILON &&
           stop->dual->kernel->cycles >
               GRACE_CYCLES +
                   GRACE_CERTIFICATES * certificate_cycles(stop->dual, strategy->precision);
}

static fsvm_cause precision_limit(const Stopping *stop, const Certificate *c,
                                  const Strategy *strategy) {
    const double error = likely_error(stop, c);
    if (margin_is_zero(stop, c->multipliers, c->gap, c->gradient_error))
        return FSVM_ZERO_MARGIN;
    if (is_relative(stop) && !stop->dual->traits->indefinite &&
        fabs(c->objective) <= ZERO_W_NOISES * c->objective_noise)
        return FSVM_ZERO_W;
    if (c->gap <= attainable_gap(stop->tol, error))
        return FSVM_GAP_AT_ROUNDING;
    if (strategy->setbacks >= MOST_SETBACKS)
        return FSVM_NO_PROGRESS;
    if (only_fits_rounding(stop, c, strategy))
        return FSVM_ROUNDED_KERNEL;
    if (strategy->steps_directly && coefficients_are_huge(stop))
        return FSVM_HUGE_COEFFICIENTS;
    if (strategy->direct_stalls >= MOST_DIRECT_STALLS && c->gap <= STALL_ERRORS * error)
        return FSVM_DIRECT_STALLED;
    return FSVM_NO_CAUSE;
}

static Verdict stop_with(fsvm_status status) { return (Verdict){true, status, FSVM_NO_CAUSE}; }

Verdict judge(const Stopping *stop, const Certificate *c, const Strategy *strategy,
              const Budget *budget) {
    if (hulls_touch(stop, 2 * (c->objective_error - c->objective)))
        return stop_with(FSVM_HULLS_TOUCH);
    if (c->gap + c->gap_error <= stop->tol &&
        !margin_is_zero(stop, c->multipliers, c->gap, c->gradient_error))
        return stop_with(FSVM_CONVERGED);
    if (stop->rule == FSVM_STOP_SIGN && held_out_is_proven(&stop->held_out, c))
        return stop_with(FSVM_SIGN_PROVEN);
    if (out_of_steps(budget))
        return stop_with(FSVM_MAX_ITER);
    if (budget->out_of_time)
        return stop_with(FSVM_MAX_TIME);
    const fsvm_cause cause = precision_limit(stop, c, strategy);
    return (Verdict){cause != FSVM_NO_CAUSE, FSVM_PRECISION_LIMIT, cause};
}
