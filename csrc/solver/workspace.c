/* A solver's memory, and the change of variables on the way in and out. */

#include "solver/solver.h"

/* Hands out consecutive arrays. With no memory yet, it only counts. */
typedef struct {
    char *memory;
    int64_t used;
} Arena;

static void *take(Arena *arena, int64_t count, size_t size) {
    void *array = arena->memory ? arena->memory + arena->used : NULL;
    arena->used += round_up(count * (int64_t)size, CACHE_LINE);
    return array;
}
#define TAKE(array, count) (array = take(arena, count, sizeof *array))

static void lay_out(Solver *s, Arena *arena) {
    const int64_t n = variable_count(s), q = s->set.capacity;
    TAKE(s->beta, n), TAKE(s->lower, n), TAKE(s->upper, n), TAKE(s->target, n), TAKE(s->entered, n);
    TAKE(s->active.variables, n), TAKE(s->active.rows, n);
    TAKE(s->active.v, n), TAKE(s->active.flags, n);
    TAKE(s->set.places, q + 1), TAKE(s->set.rows, q), TAKE(s->set.gram_rows, q);
    TAKE(s->set.v, q), TAKE(s->set.beta, q), TAKE(s->set.lower, q), TAKE(s->set.upper, q);
    TAKE(s->set.keys, 4 * q);
    TAKE(s->audit.beta, n), TAKE(s->audit.v, n), TAKE(s->audit.error, n), TAKE(s->audit.exact, n);
    TAKE(s->term_rows, n), TAKE(s->sum_rows, n), TAKE(s->sum_variables, n);
    TAKE(s->coefficients, 2 * n), TAKE(s->sums, 2 * n);
}

bool solver_open(Solver *s, const fsvm_problem *problem) {
    s->starts[1] = problem->split > 0 ? problem->split : problem->size;
    s->starts[2] = problem->size;
    s->rows = problem->rows;
    s->set.capacity = largest_working_set(problem->size);
    Arena arena = {0};
    lay_out(s, &arena);
    s->memory = team_allocate(s->reader.worker, arena.used, 1);
    if (!s->memory)
        return false;
    lay_out(s, &(Arena){.memory = s->memory});

    for (int32_t i = 0; i < problem->size; i++) {
        bool positive = problem->y[i] > 0;
        s->beta[i] = positive ? problem->alpha[i] : -problem->alpha[i];
        s->lower[i] = positive ? 0 : -problem->upper[i];
        s->upper[i] = positive ? problem->upper[i] : 0;
        s->target[i] = positive ? -problem->p[i] : problem->p[i];
        /* At beta = 0 the gradient is known, which gives the first certificate a place to start. */
        s->audit.beta[i] = s->audit.error[i] = 0;
        s->audit.v[i] = s->target[i];
        s->audit.exact[i] = false;
    }
    return true;
}

void solver_close(Solver *s, const fsvm_problem *problem) {
    for (int32_t i = 0; i < problem->size; i++)
        problem->alpha[i] = fabs(s->beta[i]);
    memory_free(s->memory);
}
