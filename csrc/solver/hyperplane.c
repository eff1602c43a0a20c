#include "solver/hyperplane.h"

#include "linear/solve.h"

static const double ANY_GAP = 1e100; /* of duality, as only the KKT conditions count here */

RowList rows_once(const Dual *dual) {
    const int32_t half = dual->size / 2;
    const bool repeats = dual->size == 2 * half &&
                         !memcmp(dual->rows, dual->rows + half, (size_t)half * sizeof *dual->rows);
    return (RowList){dual->rows, repeats ? half : dual->size};
}

double hyperplane_cycles(const Dual *dual, double width, double entries) {
    const Features features = {{.width = (int64_t)width}, .mean_entries = entries};
    const LinearProblem problem = {.features = &features};
    return newton_cycles(&problem, dual->size, USUAL_STIFFNESS);
}

/* It takes about as many epochs as there are rows like any one, or fewer if their bounds are soon
 * met. */
bool suits_descent(const Dual *dual, const Features *features) {
    const double square = mean_row_square(features);
    const double stiffness =
        has_totals(dual) ? HUGE_VAL : 2 * mean_bound(dual) * square / dual->target_range;
    return stiffness <= MOST_ALIKE ||
           probe_rows(dual).coherence * rows_once(dual).count <= MOST_ALIKE;
}

/* A regression's two variables for each row differ only by the width of the tube, but for the
 * rounding of their targets. As one variable they take half of the work. Gives epsilon, or -1. */
static double tube_of(const Dual *dual) {
    const int32_t half = rows_once(dual).count;
    if (half == dual->size || has_two_parts(dual))
        return -1;
    const double *target = dual->target, epsilon = target[half] / 2 - target[0] / 2;
    for (int32_t i = 0, j = half; i < half; i++, j++)
        if (dual->lower[i] || dual->upper[j] || dual->upper[i] != -dual->lower[j] ||
            fabs(target[j] - target[i] - 2 * epsilon) > SUM_ROUNDING * dual->target_range)
            return -1;
    return epsilon;
}

typedef struct {
    LinearProblem problem;
    LinearPoint point;
    double *targets, *sum;
    int32_t *variables;
} Linear;

static bool is_paired(const Linear *l, const Dual *dual) { return l->problem.size < dual->size; }

static void lay_out(Linear *l, Arena *arena, const Dual *dual) {
    const LinearProblem *p = &l->problem;
    TAKE(l->point.w, columns_in(p)), TAKE(l->sum, columns_in(p)), TAKE(l->point.shares, p->size);
    TAKE(l->variables, p->size), TAKE(l->targets, is_paired(l, dual) ? p->size : 0);
}

static LinearProblem state_problem(const Dual *dual, const fsvm_problem *problem,
                                   Embedding embedding, double epsilon) {
    const Features *features = embedding.features;
    const int32_t size = epsilon < 0 ? dual->size : dual->size / 2;
    const double bytes =
        (double)size * features->mean_entries * (double)usual_entry_bytes(&features->x);
    /* A free bias is damped as if it were a weight, so its column outweighs both other terms. */
    const double square = mean_row_square(features) + dual->target_range / mean_bound(dual);
    return (LinearProblem){dual->kernel->worker,
                           features,
                           size,
                           (int32_t)min_int(dual->starts[1], size),
                           embedding.rows,
                           problem->y,
                           problem->p,
                           problem->upper,
                           .target_sign = -1,
                           .costs = {1, 1},
                           .loss = loss_of(epsilon >= 0, false, max_real(epsilon, 0)),
                           .bias = BIAS_PER_ROW * sqrt(square),
                           .has_free_bias = true,
                           .totals = {dual->totals[0], dual->totals[1]},
                           .spare_bytes = bytes};
}

static void read_beta(Linear *l, const Dual *dual) {
    LinearProblem *p = &l->problem;
    const bool paired = is_paired(l, dual);
    for (int32_t i = 0, j = p->size; i < p->size; i++, j++) {
        const double alpha = paired ? dual->beta[i] + dual->beta[j] : fabs(dual->beta[i]);
        l->point.shares[i] = p->weights[i] > 0 ? min_real(alpha / p->weights[i], 1) : 0;
        l->variables[i] = i;
        if (paired)
            l->targets[i] = -dual->target[i] / 2 - dual->target[j] / 2;
    }
    p->targets = paired ? l->targets : p->targets;
    memset(l->point.w, 0, (size_t)columns_in(p) * sizeof *l->point.w);
}

static void write_beta(const Linear *l, Dual *dual) {
    const LinearProblem *p = &l->problem;
    for (int32_t i = 0, j = p->size; i < p->size; i++, j++) {
        const double beta = p->y[i] * p->weights[i] * l->point.shares[i];
        dual->beta[i] = is_paired(l, dual) ? max_real(beta, 0) : beta;
        if (is_paired(l, dual))
            dual->beta[j] = min_real(beta, 0);
    }
}

/* Gives the dual objective, and leaves in `sum` the w that the shares add up to. */
static double dual_objective(Linear *l) {
    Proof proof = {0};
    prove(&l->problem, l->point, (RowList){l->variables, l->problem.size}, false, l->sum, NULL,
          &proof);
    return proof.primal - proof.gap;
}

/* Of the gradient: the range of the targets, or without any, the margin's width or the bias. */
static double scale_of(const Linear *l, const Dual *dual) {
    const double *biases = l->point.w + l->problem.features->x.width;
    const double spread = fabs(biases[0] - (has_two_parts(dual) ? biases[1] : 0));
    return dual->target_range > 0 ? dual->target_range : l->problem.bias * spread;
}

/* How far a typical row's value from `sum` can be from that of w, once the totals are restored. */
static double disagreement(const Linear *l, const Dual *dual) {
    const LinearProblem *p = &l->problem;
    const int64_t width = p->features->x.width;
    const double row = sqrt(mean_row_square(p->features));
    double square = 0, missing = 0;
    for (int64_t column = 0; column < width; column++)
        square += pow(l->point.w[column] - l->sum[column], 2);
    for (int64_t column = width; column < columns_in(p); column++)
        missing += fabs(dual->totals[column - width] - l->sum[column] / p->bias);
    return row * (sqrt(square) + row * missing);
}

/* Midway, the shares add up to another w than the engine's own, and so are no model. After a limit
 * they get a few more steps, towards a loose goal. False if that is not enough. */
static bool settle(Linear *l, const Dual *dual, Goal goal, double before) {
    Limits limits = {0, SETTLING_STEPS, INFINITY, 0};
    goal.violation = SETTLED_SHARE * (goal.of_margin ? 2 : scale_of(l, dual));
    const fsvm_status status = linear_solve(&l->problem, l->point, goal, &limits, &(Proof){0});
    return dual_objective(l) > before &&
           (status == FSVM_CONVERGED || disagreement(l, dual) < FAR_SHARE * scale_of(l, dual));
}

bool solve_hyperplane(Dual *dual, const fsvm_problem *problem, Embedding embedding,
                      const Stopping *stop, const double multipliers[PARTS], Budget *budget) {
    Linear l = {.problem = state_problem(dual, problem, embedding, tube_of(dual))};
    const LinearProblem *p = &l.problem;
    Arena arena = {0};
    lay_out(&l, &arena, dual);
    if (!isnormal(p->bias) ||
        !(arena = (Arena){.memory = team_allocate(p->worker, 1, arena.used)}).memory)
        return false;
    lay_out(&l, &arena, dual);
    read_beta(&l, dual);
    const bool is_cold = !support_count(dual);
    const double before = !is_cold ? dual_objective(&l) : has_totals(dual) ? -HUGE_VAL : 0;
    for (int64_t column = 0, width = p->features->x.width; !is_cold && column < columns_in(p);
         column++)
        l.point.w[column] = column < width ? l.sum[column] : multipliers[column - width] / p->bias;

    const Goal goal = {ANY_GAP, VIOLATION_SHARE * stop->asked_tol, follows_margin(stop), 0};
    Limits limits = {budget->steps, min_int(budget->max_steps, budget->steps + MOST_LINEAR_STEPS),
                     budget->deadline, 0};
    const fsvm_status status = linear_solve(p, l.point, goal, &limits, &(Proof){0});
    const bool gained = status == FSVM_CONVERGED         ? true
                        : status == FSVM_PRECISION_LIMIT ? dual_objective(&l) > before
                                                         : settle(&l, dual, goal, before);
    /* Steps that gave nothing are left for SMO. */
    budget->steps = gained ? min_int(limits.steps, limits.max_steps) : budget->steps;
    if (gained && !team_stopped(p->worker))
        write_beta(&l, dual);
    memory_free(arena.memory);
    return gained;
}
