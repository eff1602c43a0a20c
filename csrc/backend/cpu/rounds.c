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

static int64_t stride_of(const Subproblem *set) {
    return round_up(set->rows.count, PANEL_LANES) + STRIDE_PADDING;
}

static size_t bytes_before_values(const Subproblem *set) {
    return CACHE_LINE + 4 * (size_t)stride_of(set) * sizeof(double);
}

size_t set_block_bytes(const Subproblem *set) {
    return bytes_before_values(set) +
           (size_t)(set->rows.count * stride_of(set)) * set->precision->accumulation->bytes;
}

static bool compute_block(Reader *reader, const Subproblem *set, FillBlock fill) {
    Repeats *repeats = repeats_of(reader);
    if (!repeats)
        return false;
    const int32_t count = set->rows.count;
    const RowList rows = rows_to_compute(reader, repeats, set);
    const double n = (double)min_int(reader->variables.count, reader->traits->count);
    const double spent = (double)repeats->block_evaluations + rows.count * (rows.count / 2.0);
    const Reuse reuse = spent > BLOCKS_SHARE * n * n ? REUSE_AND_KEEP : REUSE_CACHED;
    const int64_t before = reader->evaluations;
    reader->cycles += value_cycles(reader->traits, set->precision) * (double)count * (double)count;
    if (!fill(reader, &(Block){set->precision, rows, rows, .reuse = reuse, .out = row_of(set, 0),
                               .stride = stride_of(set)}))
        return false;
    repeats->block_evaluations += reader->evaluations - before;
    if (rows.count < count)
        spread_block(routines_of(reader, set), repeats, set);
    return true;
}

bool load_into(Reader *reader, Subproblem *set, char *memory, FillBlock fill) {
    const size_t count = (size_t)set->rows.count, size = set->precision->accumulation->bytes;
    const size_t padding = (size_t)round_up(set->rows.count, PANEL_LANES) - count;
    SetBlock *block = set->block = memory;
    *block = (SetBlock){stride_of(set), memory + bytes_before_values(set), memory + CACHE_LINE};
    if (!set->values && !compute_block(reader, set, fill))
        return false;
    for (int32_t k = 0; set->values && k < set->rows.count; k++)
        memcpy(row_of(set, k), set->values + (size_t)k * count, count * size);
    for (int32_t k = 0; padding && k < set->rows.count; k++)
        memset(row_of(set, k) + count * size, 0, padding * size);
    return true;
}

bool cpu_load(Reader *reader, Subproblem *set) {
    char *memory = team_scratch(reader->worker, SCRATCH_BLOCK, set_block_bytes(set));
    return memory && load_into(reader, set, memory, reader->backend->block);
}

int64_t cpu_smo(Reader *reader, const Subproblem *set, const SmoRun *run) {
    const int64_t steps = routines_of(reader, set)->smo(set, run);
    const double cost = is_reduced(set->precision) ? 1 : FLOAT64_COST;
    reader->cycles += (double)steps * (STEP_CYCLES + cost * STEP_VARIABLE_CYCLES * set->rows.count);
    return steps;
}

/* Most of a set's variables never move, and their rows may not even be in a cache. */
typedef struct {
    const Routines *routines;
    const Subproblem *set;
    double *out;
    int32_t lanes; /* in one piece of work */
    int32_t count; /* of the direction's entries that are not 0, which follow */
    int32_t places[MOST_SET_VARIABLES];
    double moves[MOST_SET_VARIABLES];
} Applying;

static void apply_to_lanes(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Applying *job = context;
    const int32_t lane = (int32_t)index * job->lanes;
    const int lanes = (int)round_up(min_int(job->lanes, job->set->rows.count - lane), PANEL_LANES);
    for (int32_t first = 0; first < job->count; first += TILE_ROWS) {
        const int some = (int)min_int(TILE_ROWS, job->count - first);
        const void *rows[TILE_ROWS];
        for (int r = 0; r < some; r++)
            rows[r] =
                row_of(job->set, job->places[first + r]) + (size_t)lane * job->routines->real_size;
        job->routines->accumulate(rows, job->moves + first, some, lanes, job->out + lane);
    }
}

void cpu_apply(Reader *reader, const Subproblem *set, const double *direction, double *out) {
    const int32_t size = set->rows.count;
    const int64_t each = divide_up(size, 1 + team_spare_threads(reader->worker));
    Applying job; /* whose arrays would take long to clear */
    job.routines = routines_of(reader, set), job.set = set, job.out = out, job.count = 0;
    job.lanes = (int32_t)round_up(max_int(each, 1), PANEL_LANES);
    for (int32_t k = 0; k < size; k++) {
        job.places[job.count] = k, job.moves[job.count] = direction[k];
        job.count += direction[k] != 0;
    }
    team_run(reader->worker, divide_up(size, job.lanes), KNOWN_CYCLES * size * job.count / 2,
             apply_to_lanes, &job);
}
