/* The CPU back end: its precisions, its share of a Gram matrix, and its table. */
#include "backend/cpu/costs.h"
#include "backend/cpu/linear.h"
#include "backend/cpu/lookahead.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/reader.h"
#include "backend/skipping.h"

enum { CHUNK_ROWS = 4 * PANEL_LANES }; /* few enough that a chunk's packed rows stay in cache */

static const Precision PRECISIONS[] = {
    {&FLOAT32, &FLOAT32, FROM_PRODUCTS, false, DENSE_RUN, TILE_ROWS, INTEGER_COST, 1e-4,
     .rounds_rows = true},
    {&FLOAT32, &FLOAT32, FROM_PRODUCTS, false, DENSE_RUN, TILE_ROWS, 1, .reach = 1e-4},
    {&FLOAT64, &FLOAT64, FROM_PRODUCTS, false, DENSE_RUN, TILE_ROWS, FLOAT64_COST, .reach = 1e-12},
    {&FLOAT64, &FLOAT64, FROM_DIFFERENCES, false, DENSE_RUN, TILE_ROWS, FLOAT64_COST,
     .reach = 1e-12},
    {&FLOAT64, &FLOAT64, FROM_DIFFERENCES, true, DENSE_RUN, TILE_ROWS, FLOAT64_COST,
     .reach = 1e-12},
};

static bool supports(const fsvm_step *step) { return step->operation < FSVM_OPERATIONS; }

static bool open_gram(Worker *worker, fsvm_gram *gram, size_t cache_bytes) {
    const double cycles = gram->program.cycles;
    const bool worth_caching = cycles >= CYCLES_WORTH_CACHING;
    const bool caches_rows = worth_caching && !gram->traits.linear; /* which caches only blocks */
    gram->traits.costs = (CostModel){.computed_value = cycles,
                                     .value = caches_rows ? CACHED_CYCLES : cycles,
                                     .linear_row = w_row_cycles(&gram->program.steps->frame),
                                     .caches_rows = caches_rows,
                                     .set_multiple = PANEL_LANES,
                                     .chunk_rows = CHUNK_ROWS};
    CpuState *state = gram->state = team_allocate(worker, 1, sizeof *state);
    if (!state)
        return false;
    const double whole = pow(gram->traits.count, 2) * sizeof(float);
    *state = (CpuState){.only_for_stretches =
                            is_cached_for_stretches(gram) && whole <= (double)cache_bytes};
    if (cache_bytes && (worth_caching || state->only_for_stretches))
        state->cache = cache_create(worker, &gram->traits, cache_bytes, NULL);
    return !team_stopped(worker);
}

static void close_gram(fsvm_gram *gram) {
    CpuState *state = gram->state;
    for (int i = 0; i < MOST_PRECISIONS; i++)
        memory_free(state->operands[i][0]), memory_free(state->operands[i][1]);
    cache_destroy(state->cache);
    memory_free(state->points), memory_free(state);
}

static Cache *cache_of(const fsvm_gram *gram) { return ((CpuState *)gram->state)->cache; }

static size_t cached_bytes(const fsvm_gram *gram) {
    return cache_of(gram) ? cache_bytes(cache_of(gram)) : 0;
}

static bool give_back(void *gram) { return cache_of(gram) && cache_give_back(cache_of(gram)); }

static bool ready(Reader *reader, const Precision *precision) {
    return own_operand_for(reader, precision, true);
}

static Queries *prepare(Reader *reader, const Precision *precision, const fsvm_matrix *inputs,
                        RowList rows) {
    return (Queries *)operand_for_queries(reader->worker, &reader->gram->program, precision,
                                          (Rows){inputs, rows.rows, rows.count}, NULL);
}

static void release(Queries *queries) { memory_free(queries); }

static bool features(Reader *reader, fsvm_rows *rows) {
    *rows = linear_rows(reader);
    return !team_stopped(reader->worker);
}

static bool update_ahead(Reader *reader, const Update *update, Scan *scan) {
    if (update->terms.count && update->starts[PARTS] && !reader->skipped)
        cache_likely_rows(reader, update);
    return cpu_update(reader, update, scan);
}

const fsvm_backend CPU_BACKEND = {
    .supports = supports,
    .precisions = PRECISIONS,
    .precision_count = sizeof PRECISIONS / sizeof *PRECISIONS,
    .step_costs = &STEP_COSTS,
    .open = open_gram,
    .close = close_gram,
    .cached_bytes = cached_bytes,
    .give_back = give_back,
    .set_aside = cpu_set_aside,
    .ready = ready,
    .prepare = prepare,
    .release = release,
    .features = features,
    .multiply = cpu_multiply,
    .multiply_groups = cpu_multiply_groups,
    .multiply_near = cpu_multiply_near,
    .block = cpu_block,
    .update = update_ahead,
    .nearest = cpu_nearest,
    .load = cpu_load,
    .smo = cpu_smo,
    .apply = cpu_apply,
};
