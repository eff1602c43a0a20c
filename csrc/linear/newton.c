#include "linear/newton.h"

#include "linear/system.h"
#include "linear/tuning.h"
#include "linear/working.h"

typedef struct {
    const LinearProblem *p;
    Goal goal;
    Limits *limits;
    Working working;
    System system;
    double *gradient, *direction;
    double objective; /* as last seen on all variables */
    double target_size, sample_share, width; /* the last is the ramp's, or NaN before the first */
    double room;      /* for shrinking */
    double slack;     /* how far residuals may yet move before those set aside need a look */
    bool is_shrunk, compensates;
    int stage_steps; /* since the centres last moved */
} Newton;

typedef enum { REACHED, STALLED, STRAYED, STOPPED } Ending;

static int64_t penalised_columns(const LinearProblem *p) {
    return p->has_free_bias ? p->features->x.width : columns_in(p);
}

/* Gives its square. */
static double find_gradient(Newton *n) {
    const LinearProblem *p = n->p;
    const Working *w = &n->working;
    const int64_t penalised = penalised_columns(p), columns = columns_in(p);
    for (int64_t column = 0; column < penalised; column++)
        n->gradient[column] = w->point.w[column] - w->sum[column];
    for (int64_t column = penalised; column < columns; column++)
        n->gradient[column] = p->bias * p->totals[column - penalised] - w->sum[column];
    if (!n->is_shrunk)
        n->objective = w->measures.loss + dot_product(w->point.w, w->point.w, penalised) / 2;
    return dot_product(n->gradient, n->gradient, columns);
}

/* A margin may be 0, but no goal is below what rounding the shares does to a residual. */
double goal_violation(const LinearProblem *p, Goal goal, const double *w) {
    if (!goal.of_margin)
        return goal.violation;
    const double *biases = w + p->features->x.width;
    const double square = p->features->squares / (double)p->features->x.height;
    return max_real(goal.violation * p->bias * fabs(biases[1] - biases[0]) / 2,
                    OUTLYING_ROW * UNIT * (fabs(p->totals[0]) + fabs(p->totals[1])) * square);
}

static double violation_goal(const Newton *n) {
    return goal_violation(n->p, n->goal, n->working.point.w);
}

/* The largest square of the gradient that meets the goal. */
static double enough_square(const Newton *n) {
    const Features *features = n->p->features;
    const double row = sqrt(features->squares / (double)features->x.height);
    return min_real(n->goal.gap * n->objective, pow(violation_goal(n) / OUTLYING_ROW / row, 2));
}

/* Whether the shares are still too far from their centres, beyond rounding. */
static bool has_gap(const Newton *n) {
    const Measures *measures = &n->working.measures;
    const bool is_small = measures->gap <= n->goal.tol * max_real(n->objective, 1) / 100;
    return measures->violation > (is_small ? RESOLVED_RESIDUAL : UNIT) * n->target_size &&
           (measures->gap > n->goal.gap * n->objective / 2 || measures->violation > violation_goal(n));
}

/* How far a share can safely move either way, on the slope of its ramp. */
static double room_of(const Loss *loss, double share) {
    const double inside = min_real(share - loss->lower, loss->upper - share);
    const double room = loss->epsilon ? min_real(inside, fabs(share)) : inside;
    return room > 8 * UNIT * fabs(share) ? room / 2 : 0;
}

/* The root of the slope along the direction, by Newton's method within a bracket. */
static double search_line(const Newton *n, double first_slope) {
    const double square = dot_product(n->direction, n->direction, penalised_columns(n->p));
    double low = 0, high = INFINITY, length = 1, losses[2];
    for (int tries = 0; tries < MOST_LINE_TRIES; tries++) {
        working_along(&n->working, length, losses);
        const double slope = first_slope + length * square + losses[0];
        if (fabs(slope) <= -LEVEL_SLOPE * first_slope)
            return length;
        *(slope < 0 ? &low : &high) = length;
        length -= slope / (square + losses[1]);
        if (!(length > low && length < high && length <= LONGEST_GROWTH * max_real(low, 1)))
            length = isinf(high)                   ? LONGEST_GROWTH * low
                     : low > high / LONGEST_GROWTH ? (low + high) / 2
                     : low                         ? sqrt(low * high)
                                                   : high / LONGEST_GROWTH;
    }
    return low;
}

static bool find_direction(Newton *n) {
    Working *w = &n->working;
    TRACE("%4ld n %7d J %6d h %.1e", n->limits->steps, w->count, w->unclipped_count, w->width);
    return system_solve(&n->system, (RowList){w->unclipped, w->unclipped_count}, w->ramp.slope,
                      n->gradient, enough_square(n) / 4, n->limits->deadline, n->direction) &&
        working_aim(w, n->direction);
}

/* Gives what it gained, about; 0 if there is no way down. */
static double follow_direction(Newton *n) {
    Working *w = &n->working;
    const int64_t columns = columns_in(n->p);
    const double slope = dot_product(n->gradient, n->direction, columns);
    double length = slope < 0 && isfinite(w->typical_change) ? search_line(n, slope) : 0;
    if (n->is_shrunk && n->p->has_free_bias) /* without the rest, the sums may be out of reach */
        length = fmin(length, fmax(1, 2 * n->slack / w->typical_change));
    n->limits->steps++, n->stage_steps++;
    if (!length)
        return 0;
    for (int64_t column = 0; column < columns; column++)
        w->point.w[column] += length * n->direction[column];
    if (!working_move(w, length))
        return 0;
    TRACE(" t %.2g gain %.1e move %.1e gap %.1e viol %.0e sw %g d %.1e obj %.8g g2 %.1e\n", length, -slope*length/2, w->measures.movement, w->measures.gap, w->measures.violation, w->measures.switched, w->typical_change, n->objective, find_gradient(n));
    n->slack -= length * w->typical_change;
    const double room = n->room * max_real(length, tune("ML", LEAST_SHRINKING_LENGTH));
    if ((!n->is_shrunk || n->slack > 0) && working_shrink(w, room)) {
        const double slack = tune("SL", SLACK_SHARE) * room * w->typical_change;
        n->slack = n->is_shrunk ? min_real(n->slack, slack) : slack;
        n->is_shrunk = true;
    }
    return -slope * max_real(length, 1) / 2;
}

/* The ramp narrows as far as keeps a fair share of its variables, and less after a stage of many
 * steps. It stays as it is while that closes the gap quickly, as a steeper one costs digits. */
static double next_width(const Newton *n, double last_violation) {
    const Working *w = &n->working;
    const double curvature = n->p->loss.curvature;
    if (w->measures.violation < QUICK_FALL * last_violation && !curvature)
        return w->width;
    double fall = n->stage_steps <= 1 ? tune("F1", FAST_FALL)
                  : n->stage_steps <= tune("FS", FEW_STEPS) ? tune("F2", USUAL_FALL)
                  : n->stage_steps <= tune("FM", MANY_STEPS) ? tune("F3", SLOW_FALL) : 1;
    while (fall > SLOW_FALL && working_retained(w, w->width / fall) < (fall > tune("F2", USUAL_FALL) ? tune("RH", 0.8) : tune("RL", 0.1)))
        fall /= 2;
    return w->width / fall < curvature / 2 ? 0 : w->width / fall;
}

/* A narrower ramp at first clips many variables that the next solution will not. Where few are to
 * spare, Newton's method would find them again one by one, so its first step is told to keep them. */
static bool begin_stage(Newton *n, double width) {
    Working *w = &n->working;
    const bool predicts = w->unclipped_count < tune("PC", SPARE_PER_COLUMN) * (double)columns_in(n->p) &&
                          working_retained(w, width) < tune("PR", 0.98);
    working_centre(w, width);
    n->stage_steps = 0;
    if (predicts && !(working_predict(w, n->gradient) && find_direction(n)))
        return false;
    if (!working_move(w, 0))
        return false;
    if (predicts)
        find_gradient(n), follow_direction(n);
    return true;
}

/* With totals the objective may be 0, and a step that only rounds the shares gains more. */
static double idle_gain(const Newton *n) {
    const double totals = fabs(n->p->totals[0]) + fabs(n->p->totals[1]);
    return IDLE_GAIN * (n->objective + IDLE_GAIN * n->working.width * totals);
}

static Ending descend(Newton *n) {
    Working *w = &n->working;
    double square = find_gradient(n), least_square = INFINITY, violation = 0;
    int idle_steps = 0, stuck_stages = 0;
    while (square > enough_square(n) || has_gap(n)) {
        if (limit_reached(n->p, n->limits) || team_stopped(n->p->worker))
            return STOPPED;
        const double gain = square > 0 && find_direction(n) ? follow_direction(n) : 0;
        if (n->is_shrunk && (n->slack < 0 || !w->count))
            return STRAYED;
        square = find_gradient(n);
        const bool is_idle = !(square < least_square / 2) && !(gain > idle_gain(n));
        idle_steps = is_idle && !(w->measures.switched && gain > UNIT * w->measures.movement) ? idle_steps + 1 : 0;
        least_square = min_real(least_square, square);
        const bool is_stuck = !gain || idle_steps >= MOST_IDLE_STEPS;
        const bool is_exact = !w->measures.switched && n->system.preconditioner != BY_DIAGONAL;
        const bool is_near = min_real(gain, square / 2) <= tune("SA", STAGE_ACCURACY) * w->measures.movement;
        stuck_stages += is_stuck && square > enough_square(n);
        if (stuck_stages >= MOST_STUCK_STAGES || (is_stuck && !has_gap(n) && square > enough_square(n)))
            return STALLED;
        if (has_gap(n) && (is_stuck || is_exact || is_near)) {
            const double width = next_width(n, violation);
            violation = w->measures.violation;
            if (!isfinite(1 / (width + n->p->loss.curvature)) || !begin_stage(n, width))
                return STALLED;
            square = find_gradient(n), least_square = INFINITY, idle_steps = 0;
        }
    }
    return REACHED;
}

/* Looks at all variables afresh. */
static bool reopen(Newton *n, Proof *proof) {
    Working *w = &n->working;
    n->is_shrunk = false;
    const RowList all = working_open(w, n->sample_share);
    const bool going = prove(n->p, w->point, all, n->compensates, w->sum, w->shifted, proof);
    TRACE("proof primal %.12g gap %.1e proven %.1e\n", proof->primal, proof->gap/proof->primal, proof->proven_share);
    return going;
}

/* Beside a column such as a time in nanoseconds, the last digits of the shares are far more than w.
 * So Newton's steps go on in further digits, which are only for the proof. It follows `reopen`. */
static void prove_with_more_digits(Newton *n, Proof *proof) {
    const LinearProblem *p = n->p;
    Working *w = &n->working;
    double *low = w->centres;
    const RowList all = {w->variables, w->count};
    w->unclipped_count = 0;
    for (int32_t at = 0; at < w->count; at++) {
        low[at] = 0, w->unclipped[w->unclipped_count] = w->variables[at];
        w->unclipped_count += room_of(&p->loss, w->point.shares[w->variables[at]]) > 0;
    }
    for (int step = 0; step < LONGER_STEPS && proof->proven_share > n->goal.tol; step++) {
        Proof longer;
        find_gradient(n);
        if (!system_solve(&n->system, (RowList){w->unclipped, w->unclipped_count}, w->ramp.slope,
                          n->gradient, 0, n->limits->deadline, n->direction) ||
            !working_aim(w, n->direction))
            return;
        for (int32_t at = 0; at < w->count; at++) {
            const double room = room_of(&p->loss, w->point.shares[w->variables[at]]);
            low[at] = fmin(fmax(low[at] - w->ramp.slope * w->changes[at], -room), room);
        }
        if (prove_longer(p, w->point, all, low, w->sum, &longer) && longer.proven_share < proof->proven_share)
            *proof = longer;
        TRACE("longer gap %.1e proven %.1e\n", longer.gap/longer.primal, longer.proven_share);
    }
}

static double first_width(const Newton *n) {
    const LinearProblem *p = n->p;
    const Working *w = &n->working;
    double costs = 0, squares = 0;
    for (int32_t at = 0; at < w->count; at++)
        costs += w->costs[at], squares += w->costs[at] * w->shifted[at] * w->shifted[at];
    /* Without targets, only the start shows the size of the residuals. */
    const double size = n->target_size ? n->target_size : sqrt(squares / costs);
    const double row = p->features->squares / (double)p->features->x.height;
    const double stiff = costs * n->sample_share / w->count * row / tune("ST", FIRST_STIFFNESS);
    if (p->loss.curvature)
        return stiff > p->loss.curvature ? stiff : 0;
    const double width = max_real(tune("W0", FIRST_WIDTH) * size, stiff);
    return width > 0 ? width : 1;
}

static void set_to_zero(Newton *n) {
    memset(n->working.point.w, 0, (size_t)columns_in(n->p) * sizeof(double));
    memset(n->working.point.shares, 0, (size_t)n->p->size * sizeof(double));
}

static bool is_worse_than_zero(const Newton *n, const Proof *proof) {
    const Working *w = &n->working;
    double objective = 0;
    for (int32_t at = 0; at < w->count; at++)
        objective += w->costs[at] * loss_at(&n->p->loss, target_of(n->p, w->variables[at]));
    return !n->p->totals[0] && !n->p->totals[1] && !(proof->primal <= 2 * objective);
}

/* Whether a variable that was set aside has passed a bend. The others' violations are known. */
static bool has_strayed(const Newton *n, const Proof *proof) {
    return proof->row_violation > 2 * n->working.measures.violation + LAST_DIGITS * n->target_size;
}

static fsvm_status minimise(Newton *n, Proof *proof) {
    Working *w = &n->working;
    double least_share = INFINITY;
    int setbacks = 0;
    bool going = reopen(n, proof), was_shrunk = false;
    if (going && is_worse_than_zero(n, proof))
        set_to_zero(n), going = reopen(n, proof);
    for (Ending ending = STRAYED; going; going = reopen(n, proof)) {
        const fsvm_status limit = limit_reached(n->p, n->limits);
        if (was_shrunk && ending == REACHED && has_strayed(n, proof))
            ending = STRAYED;
        if (was_shrunk && ending == STRAYED)
            n->room *= tune("RG", ROOM_GROWTH_);
        was_shrunk = false;
        const bool is_last = ending == STALLED || (ending == REACHED && setbacks);
        if (n->goal.tol && proof->proven_share > n->goal.tol && !n->compensates &&
            (is_last || !(proof->gap > n->goal.tol * proof->primal))) {
            n->compensates = true;
            continue;
        }
        if (n->goal.tol && proof->proven_share > n->goal.tol && is_last) {
            prove_with_more_digits(n, proof);
            if (proof->proven_share > n->goal.tol)
                reopen(n, &(Proof){0});
        }
        const double share = proof->gap / fabs(proof->primal);
        if (ending != STRAYED)
            setbacks += !(share < least_share / 2), least_share = fmin(least_share, share);
        const bool seems_done = !(share > (ending == REACHED ? GOAL_LEEWAY : 1) * n->goal.gap);
        if (proof->proven_share <= n->goal.tol && (seems_done || limit || is_last || setbacks))
            return FSVM_CONVERGED;
        if (!n->goal.tol && (ending == REACHED || ending == STALLED) &&
            proof->violation <= 2 * violation_goal(n))
            return ending == REACHED ? FSVM_CONVERGED : FSVM_PRECISION_LIMIT;
        if (limit)
            return limit;
        if (setbacks >= MOST_SETBACKS || !w->count)
            return FSVM_PRECISION_LIMIT;
        working_centre(w, isnan(n->width) ? first_width(n) : n->width);
        if (!working_move(w, 0))
            break;
        ending = descend(n);
        n->width = w->width;
        was_shrunk = n->is_shrunk;
        if (n->sample_share < 1 && ending != STRAYED)
            break;
    }
    return FSVM_PRECISION_LIMIT;
}

/* The solution for a sample, whose costs are raised to match, is nearer than Newton's first steps
 * would get, for less than one of them costs. It is worth no more accuracy than its noise. */
static void start_from_samples(Newton *n, Proof *proof) {
    const LinearProblem *all = n->p;
    const Goal goal = n->goal;
    const double columns = (double)columns_in(all);
    const double least = max_real(tune("SP", SAMPLE_ROWS_PER_COLUMN) * columns, SMALLEST_SAMPLE_ROWS);
    double share = 1;
    while (share * all->size / tune("SG", SAMPLE_FALL) >= least)
        share /= tune("SG", SAMPLE_FALL);
    for (; share < 1; share *= tune("SG", SAMPLE_FALL)) {
        LinearProblem sample = *all;
        sample.costs[0] /= share, sample.costs[1] /= share;
        n->p = n->working.p = n->system.p = &sample, n->sample_share = share;
        n->goal = (Goal){tune("SN", SAMPLE_NOISE) * columns / (share * all->size), INFINITY, false, 0};
        minimise(n, proof);
        n->width *= tune("SW", 1);
        system_forget(&n->system);
        if (tune("SZ", 1))
        memset(n->working.point.shares, 0, (size_t)all->size * sizeof(double));
    }
    n->p = n->working.p = n->system.p = all, n->sample_share = 1, n->goal = goal, n->room = FIRST_ROOM_;
}

static void lay_out(Newton *n, Arena *arena) {
    working_lay_out(&n->working, arena, n->p);
    system_lay_out(&n->system, arena, n->p);
    TAKE(n->gradient, columns_in(n->p)), TAKE(n->direction, columns_in(n->p));
}

fsvm_status newton_minimise(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                            Proof *proof) {
    Newton n = {p, goal, limits, .working.point = point, .target_size = target_size(p), .sample_share = 1, .width = NAN, .room = tune("RO", FIRST_ROOM_)};
    Arena arena = {0};
    lay_out(&n, &arena);
    *proof = (Proof){0};
    void *memory = team_allocate(p->worker, 1, arena.used);
    if (!memory)
        return FSVM_PRECISION_LIMIT;
    lay_out(&n, &(Arena){.memory = memory});
    if (!dot_product(point.w, point.w, columns_in(p)) && !p->totals[0] && !p->totals[1])
        start_from_samples(&n, proof);
    const fsvm_status status = minimise(&n, proof);
    system_free(&n.system);
    memory_free(memory);
    return status;
}
