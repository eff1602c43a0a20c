/* The CUDA back end: its precisions, its share of a Gram matrix, and its table. The steps of SMO
 * are sequential, so they stay on the host, and the card works for other problems meanwhile. */
#include <limits.h>

#include "backend/cpu/linear.h"
#include "backend/cpu/operations.h"
#include "backend/cuda/costs.h"
#include "backend/cuda/near_terms.h"
#include "backend/cuda/operations.h"

enum {
    FIRST_TENSOR_ARCHITECTURE = 80, /* with bfloat16 */
    STAGE_COLUMNS = STAGE_PACKETS * PACKET_BYTES / sizeof(uint32_t),
    /* Each 8 columns take two instructions. One may truncate its 16 products; and, as some cards
     * take those in two halves, the sum so far and the result twice. One more covers the little by
     * which a pair's two sizes can add up to more than its entry's. */
    STAGE_TRUNCATIONS = STAGE_COLUMNS / 8 * 2 * (16 + 4 + 1),
    MOST_CHUNK_ROWS = 16384,              /* enough to fill a card with a few segments of terms */
    CHUNK_BYTES = 4 * MOST_REQUEST_BYTES, /* more than a chunk and its requests take */
    BATCH_VARIABLES = 32768, /* with more, a thread's problems fill it, and take much memory */
};

/* The longest run of terms is the host's, as it multiplies by a working set's block itself. */
static void list_precisions(Device *device) {
    const double cost = max_real(LEAST_FLOAT64_COST, device->card.float64_ratio / 2.0);
    const Precision precisions[PRECISIONS] = {
        {&BFLOAT16_PAIR, &FLOAT32, FROM_PRODUCTS, false, STAGE_COLUMNS, TILE_ROWS, TENSOR_COST,
         3e-4, .truncations = STAGE_TRUNCATIONS},
        {&FLOAT32, &FLOAT32, FROM_PRODUCTS, false, INT_MAX, TILE_ROWS, 1, .reach = 1e-4},
        {&FLOAT64, &FLOAT64, FROM_PRODUCTS, false, INT_MAX, TILE_ROWS, cost, .reach = 1e-12},
        {&FLOAT64, &FLOAT64, FROM_DIFFERENCES, false, INT_MAX, TILE_ROWS, cost, .reach = 1e-12},
        {&FLOAT64, &FLOAT64, FROM_DIFFERENCES, true, RUN_COLUMNS, TILE_ROWS, cost, .reach = 1e-12},
    };
    memcpy(device->precisions, precisions, sizeof precisions);
}
_Static_assert((int)TILE_TERMS <= (int)TILE_ROWS, "no run of terms is longer than is stated");

static bool supports(const fsvm_step *step) {
    return !reads_strings(step) && step->operation != FSVM_FUNCTION;
}

/* They compute only products of dense rows. */
static bool suits_tensor_cores(const fsvm_gram *gram) {
    int64_t widest = 0;
    for (const Step *step = gram->program.steps; step < gram->program.steps + gram->program.count;
         step++) {
        if (!reads_input(&step->given) || step->given.first >= 0)
            continue;
        if (!is_quadratic(&step->given) || step->frame.layout != LAYOUT_DENSE)
            return false;
        widest = max_int(widest, step->frame.width);
    }
    return widest >= FEWEST_TENSOR_COLUMNS &&
           device_of(gram)->card.facts.architecture >= FIRST_TENSOR_ARCHITECTURE;
}

static int32_t chunk_rows(const fsvm_gram *gram) {
    double entries = gram->traits.precomputed ? gram->rows.count : 1;
    for (int32_t i = 0; i < gram->program.count; i++)
        entries += gram->program.steps[i].frame.entries;
    const int32_t rows =
        (int32_t)min_real(MOST_REQUEST_BYTES / (entries * sizeof(double)), MOST_CHUNK_ROWS);
    return rows < TILE_LANES ? 1 + rows : rows / TILE_LANES * TILE_LANES;
}

static bool open_gram(Worker *worker, fsvm_gram *gram, size_t cache_bytes) {
    Device *device = device_of(gram);
    GramTraits *traits = &gram->traits;
    if (card_is_inherited(&device->card))
        return succeeded(worker, NO_CONTEXT);
    if (traits->errors.lowest->truncations && !suits_tensor_cores(gram))
        traits->errors.lowest++;
    const double cycles = gram->program.cycles;
    const bool worth_caching = cycles >= CYCLES_WORTH_CACHING && !traits->linear;
    const Frame *frame = &gram->program.steps->frame;
    traits->costs = (CostModel){.computed_value = cycles,
                                .value = worth_caching ? CACHED_CYCLES : cycles,
                                .product = TRIP_CYCLES,
                                .linear_row = CACHED_CYCLES * (1 + frame->entries),
                                .caches_rows = worth_caching,
                                .set_multiple = TILE_TERMS,
                                .chunk_rows = chunk_rows(gram),
                                .batch_variables = BATCH_VARIABLES};
    const bool keeps_w =
        traits->linear && (double)frame->width > MOST_ROWS_IN_W * (1 + frame->entries);
    if (keeps_w) { /* and each problem under way would need its own */
        traits->costs.linear_row = w_row_cycles(frame);
        traits->costs.product = traits->costs.batch_variables = 0;
    }
    CudaState *state = gram->state = team_allocate(worker, 1, sizeof *state);
    if (!state)
        return false;
    *state = (CudaState){.keeps_w_on_host = keeps_w};
    return !cache_bytes || !worth_caching ||
           pool_create_cache(worker, &device->pool, &state->cache, &gram->traits, cache_bytes);
}

static void close_gram(fsvm_gram *gram) {
    CudaState *state = gram->state;
    for (int i = 0; i < PRECISIONS; i++)
        rows_destroy(state->rows[i]);
    points_destroy(&device_of(gram)->pool, state->points);
    pool_destroy_cache(&device_of(gram)->pool, &state->cache);
    memory_free(state);
}

static size_t cached_bytes(const fsvm_gram *gram) {
    Cache *cache = state_of(gram)->cache.cache;
    return cache ? cache_bytes(cache) : 0;
}

static bool give_back(void *gram) {
    Cache *cache = state_of(gram)->cache.cache;
    return cache && cache_give_back(cache);
}

static bool ready(Reader *reader, const Precision *precision) {
    return own_rows(reader, precision) && tile_kernel(reader, precision);
}

static Queries *prepare(Reader *reader, const Precision *precision, const fsvm_matrix *inputs,
                        RowList rows) {
    return (Queries *)rows_create(reader, precision, (Rows){inputs, rows.rows, rows.count}, NULL);
}

static void release(Queries *queries) { rows_destroy((DeviceRows *)queries); }

static int64_t chunks_at_once(Reader *reader) {
    size_t free_bytes = 0, total;
    succeeded(reader->worker,
              CALL(&device_of(reader->gram)->card, get_memory, &free_bytes, &total));
    return max_int((int64_t)(free_bytes / CHUNK_BYTES), 1);
}

static bool features(Reader *reader, fsvm_rows *rows) {
    const DeviceRows *own = own_rows(reader, reader->traits->errors.float64);
    if (own)
        *rows = rows_of_operand(own->packed);
    return own;
}

static const fsvm_backend TABLE = {
    .supports = supports,
    .precision_count = PRECISIONS,
    .step_costs = &STEP_COSTS,
    .open = open_gram,
    .close = close_gram,
    .cached_bytes = cached_bytes,
    .give_back = give_back,
    .ready = ready,
    .prepare = prepare,
    .release = release,
    .features = features,
    .multiply = cuda_multiply,
    .block = cuda_block,
    .update = cuda_update,
    .nearest = cuda_nearest,
    .load = cuda_load,
    .smo = cpu_smo,
    .apply = cpu_apply,
    .chunks_at_once = chunks_at_once,
    .fetch = cuda_fetch,
    .forget = cuda_forget,
    .recompute = cpu_recompute,
};

fsvm_error fsvm_cuda_open(const fsvm_cuda_settings *settings, fsvm_backend **backend,
                          fsvm_card *card, char failure[FSVM_MESSAGE_BYTES]) {
    *backend = NULL, *failure = 0;
    Device *device = memory_allocate(1, sizeof *device);
    if (!device)
        return FSVM_NO_MEMORY;
    const fsvm_error error = card_open(&device->card, settings->ordinal);
    if (error) {
        memcpy(failure, device->card.failure, FSVM_MESSAGE_BYTES);
        memory_free(device);
        return error;
    }
    list_precisions(device);
    device->table = TABLE, device->table.precisions = device->precisions;
    pool_open(&device->pool, &device->card, settings->pools);
    device->modules = (Modules){&device->pool, .settings = *settings};
    *backend = &device->table, *card = device->card.facts;
    return FSVM_OK;
}

void fsvm_cuda_close(fsvm_backend *backend) {
    Device *device = (Device *)backend;
    if (!device || card_is_inherited(&device->card))
        return;
    modules_close(&device->modules);
    pool_close(&device->pool);
    card_close(&device->card);
    memory_free(device);
}

bool fsvm_cuda_is_inherited(const fsvm_backend *backend) {
    return card_is_inherited(&((const Device *)backend)->card);
}

void fsvm_cuda_failure(fsvm_backend *backend, char failure[FSVM_MESSAGE_BYTES]) {
    Card *card = &((Device *)backend)->card;
    if (card_is_inherited(card)) {
        strcpy(failure, "the card was opened by another process, before a fork");
        return;
    }
    lock_acquire(&card->lock);
    memcpy(failure, card->failure, FSVM_MESSAGE_BYTES);
    lock_release(&card->lock);
}
