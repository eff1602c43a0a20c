#include "linear/row_gram.h"

#include "backend/cpu/simd/simd.h"
#include "linear/pass.h"

enum { NEW_ROWS = 8, OLD_ROWS = 8, SPARE_SLOTS = 64 }; /* the first two meet while in the cache */

typedef struct {
    const RowGram *gram;
    const fsvm_rows *x;
    int32_t first;
} Growth;

static void spread_row(const Growth *growth, int32_t row, const double *kept, double *out) {
    const int64_t first = row_start(growth->x, row), last = row_end(growth->x, row);
    for (int64_t e = first; e < last; e++) {
        const int64_t column = row_column(growth->x, first, e);
        out[column] = kept ? kept[column] * row_entry(growth->x, e) : 0;
    }
}

/* Leaves the scratch buffer zero. Sparse rows go one at a time, as each takes a full vector. */
static void add_new_rows(Worker *worker, void *context, int64_t piece) {
    const Growth *growth = context;
    const RowGram *gram = growth->gram;
    const int64_t width = growth->x->width, at_once = growth->x->starts ? 1 : NEW_ROWS;
    const int64_t first = growth->first + piece * at_once,
                  last = min_int(first + at_once, gram->count);
    const int64_t step = growth->x->starts ? last : OLD_ROWS;
    double *full = team_scratch(worker, SCRATCH_WEIGHTS, (size_t)(at_once * width) * sizeof *full);
    if (!full)
        return;
    for (int64_t slot = first; slot < last; slot++)
        spread_row(growth, gram->rows[slot], gram->kept, full + (slot - first) * width);
    for (int64_t old = 0; old < last && !team_stopped(worker); old += step)
        for (int64_t slot = max_int(first, old); slot < last; slot++)
            float64_routines(worker)->rows.dots(
                growth->x, (RowList){gram->rows + old, (int32_t)min_int(step, slot + 1 - old)},
                full + (slot - first) * width, gram->values + slot * (slot + 1) / 2 + old);
    for (int64_t slot = first; slot < last; slot++)
        spread_row(growth, gram->rows[slot], NULL, full + (slot - first) * width);
}

static void lay_out(RowGram *gram, Arena *arena, const LinearProblem *p) {
    TAKE(gram->slots, p->size), TAKE(gram->rows, gram->room);
    TAKE(gram->values, (int64_t)gram->room * (gram->room + 1) / 2);
}

static bool start_afresh(RowGram *gram, const LinearProblem *p, int32_t wanted) {
    memory_free(gram->memory);
    *gram = (RowGram){.room = (int32_t)min_int(wanted + wanted / 2 + SPARE_SLOTS, p->size),
                      .kept = gram->kept};
    Arena arena = {0};
    lay_out(gram, &arena, p);
    if (!(gram->memory = team_allocate(p->worker, 1, arena.used)))
        return false;
    lay_out(gram, &(Arena){.memory = gram->memory}, p);
    memset(gram->slots, -1, (size_t)p->size * sizeof *gram->slots);
    return true;
}

bool row_gram_update(RowGram *gram, const LinearProblem *p, RowList variables) {
    int32_t missing = 0;
    for (int32_t k = 0; gram->memory && k < variables.count; k++)
        missing += gram->slots[variables.rows[k]] < 0;
    if ((!gram->memory || gram->count + missing > gram->room) &&
        !start_afresh(gram, p, variables.count))
        return false;
    Growth growth = {gram, &p->features->x, gram->count};
    for (int32_t k = 0; k < variables.count; k++) {
        const int32_t i = variables.rows[k];
        if (gram->slots[i] < 0)
            gram->rows[gram->slots[i] = gram->count++] = row_of(p, i);
    }
    const int32_t added = gram->count - growth.first;
    return team_run(p->worker, divide_up(added, growth.x->starts ? 1 : NEW_ROWS),
                    pass_cycles(p->features, (double)added * gram->count / 2), add_new_rows,
                    &growth);
}
