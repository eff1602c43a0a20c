/* A solver's memory, and the change of variables on the way in and out. */
#include <string.h>

#include "solver/solver.h"

static void lay_out(Solver *s, Arena *arena) {
    const int64_t n = variable_count(s), q = s->set.capacity;
    TAKE(s->beta, n), TAKE(s->lower, n), TAKE(s->upper, n), TAKE(s->target, n), TAKE(s->entered, n);
    TAKE(s->active.variables, n), TAKE(s->active.rows, n);
    TAKE(s->active.v, n), TAKE(s->active.flags, n);
    TAKE(s->set.places, q + 1), TAKE(s->set.rows, q);
    TAKE(s->set.v, q), TAKE(s->set.beta, q), TAKE(s->set.lower, q), TAKE(s->set.upper, q);
    TAKE(s->set.keys, 4 * q);
    TAKE(s->audit.beta, n), TAKE(s->audit.v, n), TAKE(s->audit.error, n), TAKE(s->audit.exact, n);
    TAKE(s->audit.stale, n), TAKE(s->audit.support, n);
    TAKE(s->term_rows, n), TAKE(s->sum_rows, n), TAKE(s->sum_variables, n);
    TAKE(s->coefficients, 2 * n), TAKE(s->sums, 2 * n);
    TAKE(s->probe_values, (s->problem->rules.stop == FSVM_STOP_SIGN) ? n : 0);
    TAKE(s->support_rows, s->reader.traits->count);
}

static void lay_out_newton(Solver *s, Arena *arena) {
    const int64_t n = variable_count(s);
    Newton *newton = &s->newton;
    TAKE(newton->centre, n), TAKE(newton->lower, n), TAKE(newton->upper, n);
    TAKE(newton->point, n), TAKE(newton->point_pull, n);
    TAKE(newton->aim, n), TAKE(newton->aim_pull, n);
    TAKE(newton->band, n + 1), TAKE(newton->responses[0], n), TAKE(newton->responses[1], n);
}

static void *allocate(Solver *s, void (*lay_out_arrays)(Solver *, Arena *)) {
    Arena arena = {0};
    lay_out_arrays(s, &arena);
    arena = (Arena){.memory = team_allocate(s->reader.worker, 1, arena.used)};
    lay_out_arrays(s, &arena);
    return arena.memory;
}

bool solver_open_newton(Solver *s) {
    s->newton.system.reader = &s->reader;
    if (!s->newton.memory)
        s->newton.memory = allocate(s, lay_out_newton);
    return s->newton.memory;
}

bool solver_open(Solver *s) {
    const fsvm_problem *problem = s->problem;
    s->starts[1] = problem->split > 0 ? problem->split : problem->size;
    s->starts[2] = problem->size;
    s->rows = problem->rows;
    s->set.capacity = largest_working_set(problem->size);
    s->memory = allocate(s, lay_out);
    if (!s->memory)
        return false;

    for (int32_t i = 0; i < problem->size; i++) {
        bool positive = problem->y[i] > 0;
        s->beta[i] = positive ? problem->alpha[i] : -problem->alpha[i];
        s->lower[i] = positive ? 0 : -problem->upper[i];
        s->upper[i] = positive ? problem->upper[i] : 0;
        s->target[i] = positive ? -problem->p[i] : problem->p[i];
    }
    audit_from_zero(s);
    for (int32_t i = 0; (s->problem->rules.start == FSVM_START_GRADIENT) && i < problem->size;
         i++) {
        s->audit.beta[i] = s->beta[i];
        s->audit.v[i] = problem->gradient[i];
    }
    clip_to_bounds(s);
    return true;
}

void solver_close(Solver *s) {
    const fsvm_problem *problem = s->problem;
    for (int32_t i = 0; i < problem->size; i++)
        problem->alpha[i] = fabs(s->beta[i]);
    if (problem->gradient)
        memcpy(problem->gradient, s->audit.v, (size_t)problem->size * sizeof *s->audit.v);
    reader_close(&s->reader);
    system_free(&s->newton.system);
    memory_free(s->newton.memory);
    memory_free(s->memory);
}
