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

static double violation_goal(const Newton *n) {
    const double *biases = n->working.point.w + n->p->features->x.width;
    return n->goal.violation * (n->goal.of_margin ? n->p->bias * fabs(biases[1] - biases[0]) / 2 : 1);
}

/* The largest square of the gradient that meets the goal. */
static double enough_square(const Newton *n) {
    const Features *features = n->p->features;
    const double row = sqrt(features->squares / (double)features->x.height);
    return min_real(n->goal.gap * n->objective, pow(violation_goal(n) / OUTLYING_ROW / row, 2));
}

static bool meets_goal(const Newton *n, double square) {
    const Measures *measures = &n->working.measures;
    return square <= enough_square(n) && measures->gap <= n->goal.gap * n->objective / 2 &&
           !(measures->violation > violation_goal(n));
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

/* Gives what it gained, about; 0 if there is no way down. */
static double take_step(Newton *n) {
    Working *w = &n->working;
    const int64_t columns = columns_in(n->p);
    TRACE("%4ld n %7d J %6d h %.1e", n->limits->steps, w->count, w->unclipped_count, w->width);
    if (!system_solve(&n->system, (RowList){w->unclipped, w->unclipped_count}, w->ramp.slope,
                      n->gradient, enough_square(n) / 4, n->limits->deadline, n->direction) ||
        !working_aim(w, n->direction))
        return 0;
    const double slope = dot_product(n->gradient, n->direction, columns);
    const double length = slope < 0 && isfinite(w->typical_change) ? search_line(n, slope) : 0;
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

/* The fewer steps the last stage took, the more the ramp narrows. */
static double next_width(const Newton *n) {
    const double fall = n->stage_steps <= 1 ? tune("F1", FAST_FALL)
                        : n->stage_steps <= tune("FS", FEW_STEPS) ? tune("F2", USUAL_FALL)
                                                    : tune("F3", SLOW_FALL);
    const double width = n->working.width / fall;
    return width < n->p->loss.curvature / 2 ? 0 : width;
}

static Ending descend(Newton *n) {
    Working *w = &n->working;
    double square = find_gradient(n), least_square = INFINITY, least_gap = INFINITY;
    int idle_steps = 0, idle_stages = 0;
    while (!meets_goal(n, square)) {
        if (limit_reached(n->p, n->limits) || team_stopped(n->p->worker))
            return STOPPED;
        const double gain = square > 0 ? take_step(n) : 0;
        if (n->is_shrunk && n->slack < 0)
            return STRAYED;
        square = find_gradient(n);
        const bool is_idle = !(square < least_square / 2) && !(gain > IDLE_GAIN * n->objective);
        idle_steps = is_idle ? idle_steps + 1 : 0;
        least_square = min_real(least_square, square);
        const bool is_stuck = !gain || idle_steps >= MOST_IDLE_STEPS;
        const bool is_exact = !w->measures.switched && n->system.preconditioner != BY_DIAGONAL;
        const double far = min_real(gain, square / 2);
        if (meets_goal(n, square))
            break;
        const bool has_gap = w->measures.gap > n->goal.gap * n->objective / 2 ||
                             w->measures.violation > violation_goal(n);
        if (!w->width || !has_gap) {
            if (is_stuck)
                return STALLED;
        } else if (is_stuck || is_exact || far <= tune("SA", STAGE_ACCURACY) * w->measures.movement) {
            idle_stages = w->measures.gap < least_gap || w->width > n->working.measures.violation * 1e3 ? 0 : idle_stages + 1;
            least_gap = min_real(least_gap, w->measures.gap);
            if (is_stuck && ++idle_stages >= MOST_IDLE_STAGES)
                return STALLED;
            working_centre(w, next_width(n));
            working_move(w, 0);
            square = find_gradient(n), least_square = INFINITY, idle_steps = n->stage_steps = 0;
        }
    }
    return REACHED;
}

/* Looks at all variables afresh. */
static bool reopen(Newton *n, Proof *proof) {
    Working *w = &n->working;
    n->is_shrunk = false;
    const RowList all = working_open(w, 1);
    const bool going = prove(n->p, w->point, all, n->compensates, w->sum, w->shifted, proof);
    TRACE("proof primal %.12g gap %.1e proven %.1e\n", proof->primal, proof->gap/proof->primal, proof->proven_share);
    return going;
}

static double first_width(const Newton *n) {
    const LinearProblem *p = n->p;
    const Working *w = &n->working;
    double costs = 0, squares = 0;
    for (int32_t at = 0; at < w->count; at++)
        costs += w->costs[at], squares += w->costs[at] * pow(target_of(p, w->variables[at]), 2);
    const double row = p->features->squares / (double)p->features->x.height;
    const double stiff = costs / w->count * row / tune("ST", FIRST_STIFFNESS);
    if (p->loss.curvature)
        return stiff > p->loss.curvature ? stiff : 0;
    const double width = max_real(sqrt(squares / costs), stiff);
    return width > 0 ? width : 1;
}

static fsvm_status minimise(Newton *n, Proof *proof) {
    Working *w = &n->working;
    double width = NAN, least_share = INFINITY;
    int setbacks = 0;
    for (Ending ending = STRAYED; reopen(n, proof);) {
        const double share = proof->gap / fabs(proof->primal);
        const bool is_proven = proof->proven_share <= n->goal.tol;
        const fsvm_status limit = limit_reached(n->p, n->limits);
        if (ending != STRAYED)
            setbacks += !(share < least_share / 2), least_share = fmin(least_share, share);
        const bool seems_done = !(share > (ending == REACHED ? GOAL_LEEWAY : 1) * n->goal.gap);
        if (is_proven && (seems_done || limit || ending == STALLED || setbacks))
            return FSVM_CONVERGED;
        if (n->goal.tol && !n->compensates && (!(share > n->goal.tol) || ending == STALLED)) {
            n->compensates = true;
            ending = STRAYED;
            continue;
        }
        if (limit)
            return limit;
        if (setbacks >= MOST_SETBACKS || !w->count)
            return FSVM_PRECISION_LIMIT;
        working_centre(w, isnan(width) ? first_width(n) : width);
        if (!working_move(w, 0))
            break;
        if (!n->goal.tol && ending == REACHED && meets_goal(n, find_gradient(n)))
            return FSVM_CONVERGED;
        ending = descend(n);
        width = w->width;
        n->room *= ending == STRAYED ? tune("RG", ROOM_GROWTH_) : 1;
    }
    return FSVM_PRECISION_LIMIT;
}

static void lay_out(Newton *n, Arena *arena) {
    working_lay_out(&n->working, arena, n->p);
    system_lay_out(&n->system, arena, n->p);
    TAKE(n->gradient, columns_in(n->p)), TAKE(n->direction, columns_in(n->p));
}

fsvm_status newton_minimise(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                            Proof *proof) {
    Newton n = {p, goal, limits, .working.point = point, .room = tune("RO", FIRST_ROOM_)};
    Arena arena = {0};
    lay_out(&n, &arena);
    *proof = (Proof){0};
    void *memory = team_allocate(p->worker, 1, arena.used);
    if (!memory)
        return FSVM_PRECISION_LIMIT;
    lay_out(&n, &(Arena){.memory = memory});
    const fsvm_status status = minimise(&n, proof);
    system_free(&n.system);
    memory_free(memory);
    return status;
}
