/* A working set's block, and its steps. */
#include "backend/cpu/costs.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/repeats.h"
#include "backend/cpu/simd/simd.h"

/* Blocks do not fill the cache at first. They do once computing them has cost this share of K. */
static const double BLOCKS_SHARE = 0.25;
enum { STRIDE_PADDING = 16 }; /* keeps the rows of a block from sharing cache sets */

static const Routines *routines_of(const Reader *reader, const Subproblem *set) {
    const NumberType *type = set->precision->accumulation;
    return simd_routines(team_isa(reader->worker), type, type);
}

static char *row_of(const Subproblem *set, int64_t row) {
    const SetBlock *block = set->block;
    return (char *)block->values +
           (size_t)(row * block->stride) * set->precision->accumulation->bytes;
}

/* From the block of the distinct rows. A row's place is never after it, so it works backwards. */
static void spread_block(const Routines *routines, const Repeats *repeats, const Subproblem *set) {
    const int32_t count = set->rows.count, lanes = (int32_t)round_up(count, routines->strip);
    double spread[MOST_SET_VARIABLES];
    memset(repeats->places + count, 0, (size_t)(lanes - count) * sizeof(int32_t));
    for (int32_t k = count - 1; k >= 0; k--) {
        routines->gather(row_of(set, repeats->places[k]), repeats->places, lanes, spread);
        memcpy(row_of(set, k), spread, (size_t)count * routines->real_size);
    }
}

/* A few repeats of cheap rows are computed again, on every thread, sooner than spread on one. */
static RowList rows_to_compute(const Reader *reader, Repeats *repeats, const Subproblem *set) {
    if (!reader->may_repeat_rows)
        return set->rows;
    const RowList distinct = list_distinct(repeats, set->rows, repeats->rows);
    const double share = (double)distinct.count / set->rows.count;
    const double saved = value_cycles(reader->traits, set->precision) * (1 - share * share) / 2;
    return reader->traits->costs.caches_rows || saved > KNOWN_CYCLES ? distinct : set->rows;
}

bool cpu_load(Reader *reader, Subproblem *set) {
    const int64_t count = set->rows.count, padded = round_up(count, PANEL_LANES);
    const int64_t stride = padded + STRIDE_PADDING;
    const size_t size = set->precision->accumulation->bytes,
                 work = 4 * (size_t)stride * sizeof(double);
    char *memory = team_scratch(reader->worker, SCRATCH_BLOCK,
                                CACHE_LINE + work + (size_t)(count * stride) * size);
    if (!memory)
        return false;
    SetBlock *block = set->block = memory;
    *block = (SetBlock){stride, memory + CACHE_LINE + work, memory + CACHE_LINE};
    for (int64_t k = 0; k < count; k++)
        memset(row_of(set, k) + (size_t)count * size, 0, (size_t)(padded - count) * size);
    for (int64_t k = 0; set->values && k < count; k++)
        memcpy(row_of(set, k), set->values + k * count, (size_t)count * size);
    if (set->values)
        return true;

    Repeats *repeats = repeats_of(reader);
    if (!repeats)
        return false;
    const RowList rows = rows_to_compute(reader, repeats, set);
    const double n = (double)min_int(reader->variables.count, reader->traits->count);
    const double spent = (double)repeats->block_evaluations + rows.count * (rows.count / 2.0);
    const Reuse reuse = spent > BLOCKS_SHARE * n * n ? REUSE_AND_KEEP : REUSE_CACHED;
    const int64_t before = reader->evaluations;
    reader->cycles += value_cycles(reader->traits, set->precision) * (double)count * (double)count;
    if (!reader->backend->block(reader, &(Block){set->precision, rows, rows, .reuse = reuse,
                                                 .out = block->values, .stride = stride}))
        return false;
    repeats->block_evaluations += reader->evaluations - before;
    if (rows.count < count)
        spread_block(routines_of(reader, set), repeats, set);
    return true;
}

int64_t cpu_smo(Reader *reader, const Subproblem *set, const SmoRun *run) {
    const int64_t steps = routines_of(reader, set)->smo(set, run);
    const double cost = is_reduced(set->precision) ? 1 : FLOAT64_COST;
    reader->cycles += (double)steps * (STEP_CYCLES + cost * STEP_VARIABLE_CYCLES * set->rows.count);
    return steps;
}

typedef struct {
    const Routines *routines;
    const Subproblem *set;
    const double *direction;
    double *out;
    int32_t lanes; /* in one piece of work */
} Applying;

static void apply_to_lanes(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Applying *job = context;
    const int32_t count = job->set->rows.count, lane = (int32_t)index * job->lanes;
    const int lanes = (int)round_up(min_int(job->lanes, count - lane), PANEL_LANES);
    for (int32_t first = 0; first < count; first += TILE_ROWS) {
        const int some = (int)min_int(TILE_ROWS, count - first);
        const void *rows[TILE_ROWS];
        for (int r = 0; r < some; r++)
            rows[r] = row_of(job->set, first + r) + (size_t)lane * job->routines->real_size;
        job->routines->accumulate(rows, job->direction + first, some, lanes, job->out + lane);
    }
}

void cpu_apply(Reader *reader, const Subproblem *set, const double *direction, double *out) {
    const int32_t count = set->rows.count;
    const int64_t each = divide_up(count, 1 + team_spare_threads(reader->worker));
    const int32_t lanes = (int32_t)round_up(max_int(each, 1), PANEL_LANES);
    team_run(reader->worker, divide_up(count, lanes), KNOWN_CYCLES * count * count / 2,
             apply_to_lanes, &(Applying){routines_of(reader, set), set, direction, out, lanes});
}
