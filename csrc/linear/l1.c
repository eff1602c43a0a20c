#include "linear/l1.h"

#include "linear/l1_model.h"
#include "linear/l1_proof.h"
#include "linear/l1_tuning.h"
#include "runtime/costs.h"
#include "runtime/ranking.h"

typedef struct {
    const LinearProblem *p;
    double *w;
    L1Audit audit;
    Hessian hessian;
    L1Model model;
    int32_t *variables, *inside; /* those with a cost; and of them, those inside the margin */
    double *changes;             /* of the residuals, along the direction */
    int32_t *columns, count;     /* the working set */
    uint64_t *keys;
    double *direction, total_cost;
    bool keeps_support; /* for the next step */
} L1;

/* ---- The direction ---- */

static RowList list_inside(L1 *l) {
    int32_t count = 0;
    for (int32_t at = 0; at < l->audit.variables.count; at++)
        l->inside[count] = l->variables[at], count += is_inside(&l->audit, at);
    return (RowList){l->inside, count};
}

static uint64_t key_for(const L1 *l, int32_t column) {
    return key_of((float)min_real(fabs(l->audit.sum[column]), FLT_MAX), column);
}

/* The weights that are not 0, and those of the rest whose sums are largest. */
static RowList choose_columns(L1 *l) {
    const int32_t columns = (int32_t)columns_in(l->p);
    const double *w = l->w, *sum = l->audit.sum;
    int64_t nonzeros = 0, violators = 0;
    for (int32_t column = 0; column < columns; column++) {
        nonzeros += w[column] != 0;
        violators += (w[column] == 0) & (fabs(sum[column]) > l->model.penalty);
    }
    const int64_t want = max_int(FEWEST_ENTERING, min_int(nonzeros, 2 * violators));
    Ranking ranking = {l->keys, .want = (int32_t)want};
    for (int32_t column = 0; column < columns; column++)
        offer(&ranking, key_for(l, column), !w[column]);
    keep_highest(&ranking);
    int32_t count = 0;
    for (int32_t column = 0; column < columns; column++)
        if (w[column] || (key_for(l, column) > ranking.floor && sum[column] && !l->keeps_support))
            l->columns[count++] = column;
    return (RowList){l->columns, l->count = count};
}

/* Copies of the columns serve until they have cost as much as the Gram matrix would. */
static bool wants_gram(const L1 *l, RowList inside) {
    const LinearProblem *p = l->p;
    const double columns = (double)columns_in(p), bytes = 2 * sizeof(double) * columns * columns;
    const double copy = pass_cycles(p->features, inside.count) *
                        (1 + USUAL_PRODUCTS * sqrt(l->count / columns) / 2);
    const double gram = column_gram_cycles(p, inside.count) +
                        GRAM_STEPS * USUAL_PRODUCTS * STREAMED_ENTRY_CYCLES * l->count * l->count +
                        GRAM_STEPS * columns * columns;
    return bytes <= max_real(p->spare_bytes, SMALL_GRAM_BYTES) &&
           gram <= max_real(l->model.cycles + GRAM_STEPS * copy, SMALL_FACTOR_CYCLES);
}

static void keep_changes(const void *context, PassBlock *block) {
    const L1 *l = context;
    for (int32_t k = 0; k < block->count; k++)
        l->changes[block->first + k] = sign_of(l->p, block->variables[k]) * block->products[k];
}

static bool find_direction(L1 *l) {
    const LinearProblem *p = l->p;
    const RowList inside = list_inside(l), columns = choose_columns(l);
    const bool by_gram = l->hessian.is_gram || wants_gram(l, inside);
    if (!(by_gram ? hessian_from_gram : hessian_from_columns)(&l->hessian, inside, columns))
        return false;
    Coordinate *coordinates = l->model.coordinates;
    for (int32_t at = 0; at < l->count; at++)
        coordinates[at] = (Coordinate){l->w[l->columns[at]], l->audit.sum[l->columns[at]], 0};
    const double cycles = 3 * pass_cycles(p->features, l->audit.variables.count);
    l->model.credit += cycles + FREE_FACTORS * SMALL_FACTOR_CYCLES, l->model.cycles += cycles;
    l->model.damping = max_real(l->model.damping / DAMPING_RISE, LEAST_DAMPING);
    if (!l1_model_solve(&l->model))
        return false;
    memset(l->direction, 0, (size_t)columns_in(p) * sizeof *l->direction);
    for (int32_t at = 0; at < l->count; at++)
        l->direction[l->columns[at]] = coordinates[at].step;
    return pass_run(p, &(Pass){l->audit.variables, l->direction, keep_changes, .context = l}, NULL);
}

/* ---- The line search ---- */

/* What the penalty and the losses' tangent promise to gain at this length. */
static double promise_at(const L1 *l, double length) {
    double gain = 0;
    for (int32_t at = 0; at < l->count; at++) {
        const Coordinate *own = &l->model.coordinates[at];
        const double step = length * own->step, sign = copysign(1, own->w + step);
        gain += (own->sum - sign * l->model.penalty) * step +
                l->model.penalty * (fabs(own->w) - sign * own->w);
    }
    return gain;
}

/* How far the losses then lie above that tangent. No large terms cancel in either. */
static double shortfall_at(const L1 *l, double length) {
    double sum = 0;
    for (int32_t at = 0; at < l->audit.variables.count; at++) {
        const double residual = l->audit.residuals[at], change = length * l->changes[at];
        const double outside = max_real(change - residual, 0);
        const double rise = max_real(min_real(residual, 0) - change, -max_real(residual, 0));
        sum +=
            cost_of(l->p, l->variables[at]) * (rise * rise + 2 * max_real(residual, 0) * outside);
    }
    return sum;
}

/* About the longest that Armijo's rule allows. Only a whole step leaves exact zeros, and a longer
 * one shows the next model more of the rows in its way. */
static double search_line(const L1 *l, double *gain) {
    double low = 0, high = 1, length = 1;
    *gain = 0;
    for (int tries = 0; tries < MOST_HALVINGS && high > LENGTH_BRACKET * low; tries++) {
        const double promise = promise_at(l, length), found = promise - shortfall_at(l, length);
        if (!(promise > 0) || team_stopped(l->p->worker))
            break;
        if (found >= ENOUGH_FALL * promise)
            low = length, *gain = found;
        else
            high = length;
        length = (low + high) / 2;
    }
    return low;
}

/* What a step can seem to gain by undoing the rounding of w. */
static double noise_of_gain(const L1 *l) {
    double sum = 0;
    for (int32_t at = 0; at < l->count; at++)
        sum += l->hessian.diagonal[at] * pow(IDLE_ROUNDINGS * UNIT * l->model.coordinates[at].w, 2);
    return sum;
}

/* ---- Stages ---- */

static double size_of_w(const L1 *l) {
    double size = 0;
    for (int64_t column = 0; column < columns_in(l->p); column++)
        size += fabs(l->w[column]);
    return size;
}

/* About the pull of noise on a typical column; or less, if the start is optimal for that. */
static double first_penalty(const L1 *l) {
    const LinearProblem *p = l->p;
    const double size = size_of_w(l);
    double logarithms = 0, count = 0;
    for (int64_t column = 0; column < columns_in(p); column++)
        if (l->audit.sum[column])
            logarithms += log(norm_of(p, column)), count++;
    const double cold = FIRST_PENALTY * l->total_cost / p->size * exp(logarithms / count);
    const double warm =
        size ? fabs(dot_product(l->w, l->audit.sum, columns_in(p))) / size : INFINITY;
    const double penalty = min_real(cold, warm / LEAST_FALL);
    return penalty > LEAST_FALL && isfinite(penalty) ? penalty : 1;
}

/* The less the penalty counts beside the losses, the less its fall will change. */
static void lower_penalty(L1 *l, double losses) {
    const double fall = losses / (l->model.penalty * size_of_w(l));
    l->keeps_support = l->model.penalty > 1 && fall < STIFF_SHARE;
    l->model.is_stiff |= l->keeps_support;
    l->model.penalty =
        max_real(l->model.penalty / min_real(max_real(fall, LEAST_FALL), MOST_FALL), 1);
}

static fsvm_status minimise(L1 *l, double tol, Limits *limits, Proof *proof) {
    const LinearProblem *p = l->p;
    const double goal = GOAL_SHARE * tol;
    double least_share = INFINITY, gain = INFINITY;
    if (size_of_w(l) && l1_prove(p, &l->audit, proof) && !(proof->primal <= l->total_cost))
        memset(l->w, 0, (size_t)columns_in(p) * sizeof *l->w); /* which is the better start */
    bool has_exact_zeros = !size_of_w(l);
    for (int idle = 0; l1_prove(p, &l->audit, proof); limits->steps++) {
        const fsvm_status limit = limit_reached(p, limits);
        const double losses = proof->primal - size_of_w(l);
        double share = proof->gap / proof->primal;
        if (proof->proven_share <= tol && (limit || (!(share > goal) && has_exact_zeros)))
            return FSVM_CONVERGED;
        if (limit)
            return limit;
        if (!l->model.penalty)
            l->model.penalty = first_penalty(l);
        l->model.is_stiff |= limits->steps >= MOST_EASY_STEPS;
        if (!find_direction(l))
            break;
        if (l->audit.compensated) {
            Proof corrected;
            L1Audit audit = l->audit;
            audit.changes = l->changes;
            if (!l1_prove(p, &audit, &corrected))
                break;
            if (corrected.proven_share < proof->proven_share)
                *proof = corrected;
            share = proof->proven_share;
        }
        const double least_gain = IDLE_SHARE * proof->primal + noise_of_gain(l);
        const bool is_idle = !(gain > least_gain) && !(share < least_share / 2);
        idle = is_idle && l->model.penalty == 1 ? idle + 1 : 0;
        least_share = min_real(share, least_share);
        if (idle >= MOST_IDLE || (proof->proven_share <= goal && has_exact_zeros))
            return proof->proven_share <= tol ? FSVM_CONVERGED : FSVM_PRECISION_LIMIT;
        l->audit.compensated |= idle || share <= goal;

        const double length = search_line(l, &gain);
        for (int32_t at = 0; length && at < l->count; at++)
            l->w[l->columns[at]] += length * l->model.coordinates[at].step;
        has_exact_zeros = length == 1, l->keeps_support = false;
        if (!(gain > least_gain) || !(promise_at(l, 1) > STAGE_GAIN * losses))
            lower_penalty(l, losses);
    }
    return FSVM_PRECISION_LIMIT;
}

static void lay_out(L1 *l, Arena *arena) {
    const int64_t size = l->p->size, columns = columns_in(l->p);
    hessian_lay_out(&l->hessian, arena);
    TAKE(l->variables, size), TAKE(l->inside, size);
    TAKE(l->audit.residuals, size), TAKE(l->changes, size);
    TAKE(l->audit.sum, columns), TAKE(l->direction, columns), TAKE(l->columns, columns);
    TAKE(l->keys, columns + 1), TAKE(l->model.coordinates, columns);
}

fsvm_status l1_minimise(const LinearProblem *p, double *w, double tol, Allowance *allowance,
                        Limits *limits, Proof *proof) {
    L1 l = {p, w, .audit.w = w, .hessian = {p, .claim = &(Claim){.allowance = allowance}},
            .model.deadline = limits->deadline};
    Arena arena = {0};
    lay_out(&l, &arena);
    *proof = (Proof){0};
    void *memory = team_allocate(p->worker, 1, arena.used);
    if (!memory)
        return FSVM_PRECISION_LIMIT;
    lay_out(&l, &(Arena){.memory = memory});
    int32_t count = 0;
    for (int32_t i = 0; i < p->size; i++)
        l.variables[count] = i, count += cost_of(p, i) > 0, l.total_cost += cost_of(p, i);
    l.audit.variables = (RowList){l.variables, count};
    l.model.hessian = &l.hessian;
    const fsvm_status status = minimise(&l, tol, limits, proof);
    hessian_free(&l.hessian), memory_free(memory);
    return status;
}
