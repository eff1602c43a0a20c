/* `load`, `smo` and `apply`. */
#include "conformance/trial.h"

enum { LARGEST_SET = 200, MANY_STEPS = 300 };

/* Each variable's range is [0, 1] or [-1, 0]. */
typedef struct {
    double gradient[LARGEST_SET], beta[LARGEST_SET], lower[LARGEST_SET], upper[LARGEST_SET];
} Variables;

static double gap_of(const Variables *v, const SmoRun *run) {
    double top = -INFINITY, bottom = INFINITY;
    for (int i = run->first; i < run->last; i++) {
        top = v->beta[i] < v->upper[i] ? fmax(top, v->gradient[i]) : top;
        bottom = v->beta[i] > v->lower[i] ? fmin(bottom, v->gradient[i]) : bottom;
    }
    return top - bottom;
}

/* A step moves two variables by 1 at most, and rounds numbers of up to a few times `scale`. */
static void check_gradient(Trial *trial, RowList set, const Variables *old, const Variables *new,
                           int64_t steps, double scale) {
    const double rounding = 16 * (double)(1 + steps) * trial->precision->accumulation->unit * scale;
    long double gain = 0;
    for (int32_t i = 0; i < set.count; i++) {
        long double gradient = old->gradient[i];
        double bound = rounding;
        for (int32_t j = 0; j < set.count; j++) {
            const double move = new->beta[j] - old->beta[j];
            if (!move)
                continue;
            gradient -= move * truth_of(trial->example, set.rows[j], set.rows[i]);
            bound += fabs(move) *
                     (value_bound(trial, set.rows[j], set.rows[i]) + trial->example->asymmetry);
        }
        demand(trial, fabsl(new->gradient[i] - gradient) <= bound, "steps update the gradient");
        gain += (new->beta[i] - old->beta[i]) * (old->gradient[i] + new->gradient[i]) / 2;
    }
    demand(trial, !steps || gain > 0, "steps raise the objective");
}

static void try_steps(Trial *trial, Reader *reader, const Subproblem *set, Variables *v, SmoRun run,
                      double scale) {
    const Variables old = *v;
    const double gap = gap_of(v, &run), cycles = reader->cycles;
    const int64_t steps = reader->backend->smo(reader, set, &run);
    demand(trial, steps <= run.most_steps && (steps > 0) == (gap > run.goal),
           "steps start above the goal, and keep to their limit");
    demand(trial, steps == run.most_steps || gap_of(v, &run) <= 1.001 * run.goal,
           "steps go on to the goal");
    demand(trial, !steps || reader->cycles > cycles, "steps have a cost");
    double sum = 0;
    for (int32_t i = 0; i < set->rows.count; i++) {
        const bool may_move = i >= run.first && i < run.last;
        demand(trial,
               may_move ? v->beta[i] >= v->lower[i] && v->beta[i] <= v->upper[i]
                        : v->beta[i] == old.beta[i],
               "steps keep to their variables and bounds");
        sum += v->beta[i] - old.beta[i];
    }
    demand(trial, fabs(sum) <= 1e-13 * (double)steps, "steps keep the sum");
    if (trial->audited)
        check_gradient(trial, set->rows, &old, v, steps, scale);
    record(trial, v, sizeof *v);
}

static void try_direction(Trial *trial, Reader *reader, const Subproblem *set) {
    const double zeros[LARGEST_SET] = {0};
    double direction[LARGEST_SET], out[MOST_SET_VARIABLES] = {0};
    for (int32_t i = 0; i < set->rows.count; i++)
        direction[i] = draw_real(trial);
    /* Two calls add up to twice the direction. */
    reader->backend->apply(reader, set, direction, out);
    reader->backend->apply(reader, set, direction, out);
    for (int32_t i = 0; i < set->rows.count; i++)
        direction[i] *= 2;
    const Product product = {set->precision, set->rows,  set->rows,
                             .columns = 1,   .out = out, .coefficients = direction};
    demand(trial, is_within_bound(trial, &product, zeros, false),
           "a direction's product is within its bound");
    record(trial, out, (size_t)set->rows.count * sizeof *out);
}

static void try_subproblem(Trial *trial, Reader *reader) {
    RowList rows = {0};
    while (rows.count < 2)
        free((void *)rows.rows), rows = draw_list(trial, reader, LARGEST_SET);
    const double scale = trial->errors->largest_size * trial->errors->largest_size;
    Variables v = {0};
    for (int32_t i = 0; i < rows.count; i++) {
        v.lower[i] = -draw(trial, 2), v.upper[i] = v.lower[i] + 1;
        v.beta[i] = fmax(v.lower[i], fmin(draw_real(trial), v.upper[i]));
        v.gradient[i] = scale * draw_real(trial);
    }
    Subproblem set = {trial->precision, rows, v.gradient, v.beta, v.lower, v.upper, .block = NULL};
    const double cycles = reader->cycles;
    demand(trial, reader->backend->load(reader, &set), "a set is loaded");
    demand(trial, reader->cycles > cycles, "loading has a cost");
    const int third = rows.count / 3;
    const SmoRun runs[] = {{0, rows.count, 4 * scale, MANY_STEPS},
                           {0, rows.count, scale / 8, 1},
                           {0, third, scale / 8, MANY_STEPS},
                           {third, rows.count, scale / 64, MANY_STEPS}};
    for (int k = 0; k < LENGTH(runs) && !trial->broken; k++)
        try_steps(trial, reader, &set, &v, runs[k], scale);
    if (!trial->broken)
        try_direction(trial, reader, &set);
    free((void *)rows.rows);
}

void try_subproblems(Trial *trial) {
    try_subproblem(trial, &trial->readers[SOLVE]);
    try_subproblem(trial, &trial->readers[REGRESSION]);
}
