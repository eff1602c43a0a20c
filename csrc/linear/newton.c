#include "linear/newton.h"

#include "linear/stages.h"
#include "linear/tuning.h"

typedef struct {
    Stages stages;
    double sample_share; /* of the variables that take part */
    double width;        /* of the ramp, or NaN before the first stage */
    bool compensates;    /* in its proofs */
} Newton;

/* Looks at all variables afresh. */
static bool reopen(Newton *n, Proof *proof) {
    Working *w = &n->stages.working;
    const RowList all = working_open(w, n->sample_share);
    return prove(w->p, w->point, all, n->compensates, w->sum, w->shifted, proof);
}

/* ---- The proof ---- */

/* How far a share can safely move either way, on the slope of its ramp. */
static double room_of(const Working *w, int32_t at) {
    const Loss *loss = &w->p->loss;
    const double share = w->point.shares[w->variables[at]];
    const double inside = min_real(share - loss->lower, loss->upper - share);
    const double room = loss->epsilon ? min_real(inside, fabs(share)) : inside;
    return room > 8 * UNIT * fabs(share) ? room / 2 : 0;
}

/* Beside a column such as a time in nanoseconds, the last digits of the shares are far more than w.
 * So Newton's steps go on in further digits, which are only for the proof. It follows `reopen`, and
 * leaves the sum with those digits. */
static void prove_with_more_digits(Stages *s, Proof *proof) {
    Working *w = &s->working;
    double *low = w->centres;
    w->unclipped_count = 0;
    for (int32_t at = 0; at < w->count; at++) {
        low[at] = 0, w->unclipped[w->unclipped_count] = w->variables[at];
        w->unclipped_count += room_of(w, at) > 0;
    }
    for (int step = 0; step < LONGER_STEPS && proof->proven_share > s->goal.tol; step++) {
        Proof longer;
        stages_find_gradient(s);
        if (!stages_find_direction(s, 0))
            return;
        for (int32_t at = 0; at < w->count; at++)
            low[at] = fmin(fmax(low[at] - w->ramp.slope * w->changes[at], -room_of(w, at)),
                           room_of(w, at));
        if (prove_longer(s->p, w->point, (RowList){w->variables, w->count}, low, w->sum, &longer) &&
            longer.proven_share < proof->proven_share)
            *proof = longer;
    }
}

/* Where rounding may be all that stands in its way, the proof is made again with more care. */
static void improve_proof(Newton *n, bool is_last_resort, Proof *proof) {
    const double tol = n->stages.goal.tol;
    if (!tol || proof->proven_share <= tol)
        return;
    if (!n->compensates && (is_last_resort || !(proof->gap > tol * proof->primal)))
        n->compensates = true, reopen(n, proof);
    if (is_last_resort && proof->proven_share > tol) {
        prove_with_more_digits(&n->stages, proof);
        reopen(n, &(Proof){0});
    }
}

/* ---- The main loop ---- */

/* Wide enough to hold the residuals at w = 0, and for a row to have only so much say in its own. */
static double first_width(const Newton *n) {
    const LinearProblem *p = n->stages.p;
    const Working *w = &n->stages.working;
    double costs = 0, residuals = 0;
    for (int32_t at = 0; at < w->count; at++)
        costs += w->costs[at], residuals += w->costs[at] * fabs(w->shifted[at]);
    /* Without targets, only the start shows the size of the residuals. */
    const double size = n->stages.target_size ? n->stages.target_size : residuals / costs;
    const double cost = costs * n->sample_share / w->count;
    const double stiff = cost * mean_row_square(p->features) / FIRST_STIFFNESS;
    if (p->loss.curvature)
        return stiff > p->loss.curvature ? stiff : 0;
    const double width = max_real(size, stiff);
    return width > 0 ? width : 1;
}

/* A start may be in other units. With totals, 0 is no start at all. */
static bool open_start(Newton *n, Proof *proof) {
    const Working *w = &n->stages.working;
    const LinearProblem *p = w->p;
    if (!reopen(n, proof))
        return false;
    double at_zero = 0;
    for (int32_t at = 0; at < w->count; at++)
        at_zero += w->costs[at] * loss_at(&p->loss, target_of(p, w->variables[at]));
    if (size_of_totals(p) || proof->primal <= 2 * at_zero)
        return true;
    memset(w->point.w, 0, (size_t)columns_in(p) * sizeof(double));
    memset(w->point.shares, 0, (size_t)p->size * sizeof(double));
    return reopen(n, proof);
}

/* Whether a variable that was set aside has passed a bend. The others' violations are known. */
static bool has_strayed(const Stages *s, const Proof *proof) {
    return proof->row_violation > 2 * s->working.measures.violation + LAST_DIGITS * s->target_size;
}

static fsvm_status minimise(Newton *n, Proof *proof) {
    Stages *s = &n->stages;
    const Goal goal = s->goal;
    double least_share = INFINITY;
    int setbacks = 0; /* descents that ended, and did not halve the gap */
    Ending ending = STRAYED;
    for (bool going = open_start(n, proof); going; going = reopen(n, proof)) {
        if (s->is_shrunk && ending == REACHED && has_strayed(s, proof))
            ending = STRAYED;
        s->room *= s->is_shrunk && ending == STRAYED ? SHRINKING_ROOM_GROWTH : 1;
        const bool has_ended = ending == REACHED || ending == STALLED;
        improve_proof(n, ending == STALLED || (has_ended && setbacks), proof);

        const fsvm_status limit = limit_reached(s->p, s->limits);
        const double share = proof->gap / fabs(proof->primal);
        if (has_ended)
            setbacks += !(share < least_share / 2), least_share = fmin(least_share, share);
        const bool is_done = !(share > (has_ended ? GOAL_LEEWAY : 1) * goal.gap);
        if (proof->proven_share <= goal.tol && (is_done || limit || setbacks || ending == STALLED))
            return FSVM_CONVERGED;
        if (!goal.tol && has_ended &&
            proof->violation <= 2 * goal_violation(s->p, goal, s->working.point.w))
            return ending == REACHED ? FSVM_CONVERGED : FSVM_PRECISION_LIMIT;
        if (limit || setbacks >= MOST_SETBACKS || !s->working.count)
            return limit ? limit : FSVM_PRECISION_LIMIT;

        ending = stages_descend(s, isnan(n->width) ? first_width(n) : n->width);
        n->width = s->working.width;
        if (n->sample_share < 1 && ending != STRAYED)
            break;
    }
    return FSVM_PRECISION_LIMIT;
}

static void turn_to(Newton *n, const LinearProblem *p, double sample_share, Goal goal) {
    Stages *s = &n->stages;
    s->p = s->working.p = s->system.p = p, s->goal = goal, n->sample_share = sample_share;
    s->room = FIRST_SHRINKING_ROOM, s->patience = FIRST_FAR_STEPS, s->is_shrunk = false;
    s->resolution = UNIT * s->target_size;
    column_gram_forget(&s->system.columns);
}

/* The solution for a sample, whose costs are raised to match, is nearer than Newton's first steps
 * would get, for less than one of them costs. It is worth no more accuracy than its noise. */
static void start_from_samples(Newton *n, const LinearProblem *p, Proof *proof) {
    const double columns = (double)columns_in(p);
    const double fewest = max_real(SAMPLE_ROWS_PER_COLUMN * columns, FEWEST_SAMPLE_ROWS);
    double share = 1;
    while (share * p->size / SAMPLE_RATIO >= fewest)
        share /= SAMPLE_RATIO;
    for (; share < 1; share *= SAMPLE_RATIO) {
        LinearProblem sample = *p;
        sample.costs[0] /= share, sample.costs[1] /= share;
        turn_to(n, &sample, share, (Goal){columns / (share * p->size), INFINITY, false, 0});
        minimise(n, proof);
        memset(n->stages.working.point.shares, 0, (size_t)p->size * sizeof(double));
    }
}

static void lay_out(Stages *s, Arena *arena, const LinearProblem *p) {
    working_lay_out(&s->working, arena, p);
    system_lay_out(&s->system, arena, p);
    TAKE(s->gradient, columns_in(p)), TAKE(s->direction, columns_in(p));
}

fsvm_status newton_minimise(const LinearProblem *p, LinearPoint point, Goal goal, Limits *limits,
                            Proof *proof) {
    Newton n = {{.limits = limits, .working.point = point, .target_size = target_size(p)},
                .width = NAN};
    Arena arena = {0};
    lay_out(&n.stages, &arena, p);
    *proof = (Proof){0};
    void *memory = team_allocate(p->worker, 1, arena.used);
    if (!memory)
        return FSVM_PRECISION_LIMIT;
    lay_out(&n.stages, &(Arena){.memory = memory}, p);
    if (!dot_product(point.w, point.w, columns_in(p)) && !size_of_totals(p))
        start_from_samples(&n, p, proof);
    turn_to(&n, p, 1, goal);
    const fsvm_status status = minimise(&n, proof);
    system_free(&n.stages.system);
    memory_free(memory);
    return status;
}
