/* The gradient of a solve's active variables, which stays on the card from round to round.
 *
 * The scan deals each part's variables out to buckets in turn, and finds each bucket's worst
 * violator on either side. There are more buckets than a working set takes, so few of the
 * worst hide each other, and the very worst never does. Only those, and the set's own gradient,
 * come down. */
#include "backend/cpu/operations.h"
#include "backend/cpu/repeats.h"
#include "backend/cuda/costs.h"
#include "backend/cuda/held.h"
#include "backend/cuda/near_terms.h"
#include "backend/cuda/operations.h"

/* Times the root of the variables: twice the largest working set of so many. */
enum { BUCKETS_PER_ROOT = 16, MOST_BUCKETS = 2048 };
enum { SMALL_SCAN = 1 << 18 }; /* variables */

_Static_assert(CAN_GROW == 1 && CAN_SHRINK == 2, "as scan_gradient reads them");

static const size_t SIZES[HELD_ARRAYS] = {sizeof(double), 1, sizeof(double), sizeof(int32_t),
                                          sizeof(int32_t)};

static int32_t bucket_count(const Reader *reader) {
    const int64_t wanted = BUCKETS_PER_ROOT * (int64_t)sqrt(reader->variables.count);
    return (int32_t)min_int(round_up(1 + wanted, BLOCK_THREADS), MOST_BUCKETS);
}

/* Its address is 0 on failure. */
static Address array_on_card(Reader *reader, Held *held, int array) {
    Buffer *buffer = &held->buffers[array];
    if (!buffer->address && !team_stopped(reader->worker))
        *buffer = pool_allocate(reader->worker, &device_of(reader->gram)->pool, ON_CARD,
                                (size_t)reader->variables.count * SIZES[array]);
    return buffer->address;
}

bool cuda_fetch(Reader *reader, double *gradient) {
    const Held *held = reader->held;
    reader->needs_fetch = false;
    reader->cycles += TRIP_CYCLES + TRANSFER_CYCLES * held->count;
    return download(reader->worker, &device_of(reader->gram)->pool, gradient,
                    held->buffers[GRADIENT].address, (size_t)held->count * sizeof *gradient);
}

static void send_array(Reader *reader, Held *held, int array, const void *from, int32_t count) {
    reader->cycles += TRIP_CYCLES + TRANSFER_CYCLES * held->count;
    upload(reader->worker, &device_of(reader->gram)->pool, array_on_card(reader, held, array), from,
           (size_t)count * SIZES[array]);
}

/* Where variables share a row, its change is computed once. */
static RowList distinct_rows(const Reader *reader, const Repeats *repeats, const Update *update) {
    const RowList rows = {update->rows, update->starts[PARTS]};
    return reader->may_repeat_rows ? list_distinct(repeats, rows, repeats->rows) : rows;
}

static bool send_variables(Reader *reader, Held *held, const Update *update) {
    const int32_t count = held->count = update->starts[PARTS];
    const Repeats *repeats = repeats_of(reader);
    if (!repeats || !array_on_card(reader, held, CHANGES))
        return false;
    const RowList rows = distinct_rows(reader, repeats, update);
    held->distinct_rows = rows.count, held->tree = NULL, held->forgone = 0;
    held->groups = groups_of(reader->gram, rows, REUSE_AND_KEEP);
    send_array(reader, held, GRADIENT, update->gradient, count);
    send_array(reader, held, MOVES, update->moves, count);
    send_array(reader, held, ROWS, rows.rows, rows.count);
    if (reader->may_repeat_rows)
        send_array(reader, held, CHANGE_PLACES, repeats->places, count);
    return held->is_current = !team_stopped(reader->worker);
}

/* The variables stay where they are, and each finds its row's change in the tree's order. */
static void sort_rows(Reader *reader, Held *held, const Update *update) {
    const Repeats *repeats = repeats_of(reader);
    const RowList rows = distinct_rows(reader, repeats, update);
    int32_t *list = team_allocate(reader->worker, held->count, 2 * sizeof *list);
    if (list && tree_sort(reader->worker, held->tree, rows, list)) {
        int32_t *moved_to = list + held->count;
        for (int32_t k = 0; k < rows.count; k++)
            moved_to[list[k]] = k, list[k] = rows.rows[list[k]];
        send_array(reader, held, ROWS, list, rows.count);
        for (int32_t at = 0; at < held->count; at++)
            list[at] = moved_to[reader->may_repeat_rows ? repeats->places[at] : at];
        send_array(reader, held, CHANGE_PLACES, list, held->count);
        reader->cycles += SORTED_ROW_CYCLES * rows.count;
    }
    memory_free(list);
}

/* How long the variables will last is not known, so their rows are sorted once the rounds have
 * forgone as much as that costs. */
static bool find_changes(Reader *reader, Held *held, const Update *update) {
    const Product product = {update->precision,
                             update->terms,
                             .reuse = REUSE_AND_KEEP,
                             .columns = 1,
                             .coefficients = update->coefficients,
                             .out = update->gradient,
                             .slack = &(Slack){.allowed = update->slack}};
    const DeviceSide lanes = {.on_card = held->buffers[ROWS].address, .count = held->distinct_rows};
    const double gain = skipping_gain(reader, &product, lanes.count);
    if (gain > 0 && !held->tree &&
        (held->tree = tree_for_gain(reader, held->forgone += gain, lanes.count)))
        sort_rows(reader, held, update);
    const Address changes = held->buffers[CHANGES].address;
    return gain > 0 && held->tree
               ? multiply_sorted_lanes(reader, held->tree, &product, lanes, changes)
               : multiply_on_card(reader, &product, lanes, held->groups, NULL, changes);
}

typedef struct {
    Reader *reader;
    const Update *update;
    Scan *scan;
    Function exchange_set, scan_gradient;
    const double *set_gradient;
    const Bucket *buckets[PARTS];
} ScanJob;

static int32_t buckets_of_part(const ScanJob *job, int part) {
    const int32_t *starts = job->update->starts;
    return (int32_t)min_int(bucket_count(job->reader), starts[part + 1] - starts[part]);
}

static void build_scan(Request *request, void *context) {
    ScanJob *job = context;
    const Update *update = job->update;
    const Held *held = job->reader->held;
    const Buffer *buffers = held->buffers;
    const bool has_places = job->reader->may_repeat_rows || held->tree;
    const HeldVariables variables = {buffers[GRADIENT].address, buffers[MOVES].address,
                                     buffers[CHANGES].address,
                                     has_places ? buffers[CHANGE_PLACES].address : 0};
    const size_t count = (size_t)update->set.count;
    SetTask set = {variables, request_copy(request, update->set.rows, count * sizeof(int32_t)),
                   .gradient = request_output(request, count * sizeof(double),
                                              (const void **)&job->set_gradient),
                   .count = update->set.count};
    uint8_t *moves = request_input(request, count, &set.moves);
    for (size_t k = 0; moves && k < count; k++)
        moves[k] = update->moves[update->set.rows[k]];
    request_task(request, FIRST_STAGE, job->exchange_set, &set, sizeof set,
                 divide_up(set.count, BLOCK_THREADS));
    for (int part = 0; part < PARTS; part++) {
        const int32_t buckets = buckets_of_part(job, part);
        if (!buckets)
            continue;
        const ScanTask task = {variables,
                               update->starts[part],
                               update->starts[part + 1],
                               update->last[part].up,
                               update->last[part].low,
                               request_output(request, (size_t)buckets * sizeof(Bucket),
                                              (const void **)&job->buckets[part]),
                               buckets};
        request_task(request, SECOND_STAGE, job->scan_gradient, &task, sizeof task,
                     divide_up(buckets, BLOCK_BUCKETS));
    }
}

/* The host will use these numbers as indices, so it does not take the card's word for them. */
static bool is_in_bucket(const ScanJob *job, int part, int32_t bucket, int32_t place) {
    const int32_t *starts = job->update->starts;
    return place >= starts[part] && place < starts[part + 1] &&
           (place - starts[part]) % buckets_of_part(job, part) == bucket;
}

static void read_buckets(const ScanJob *job, int part, int32_t *places) {
    const int32_t buckets = buckets_of_part(job, part), *starts = job->update->starts;
    const int64_t most = divide_up(starts[part + 1] - starts[part], max_int(buckets, 1));
    PartScan found = {.places = {places, 0}};
    Extremes extremes = NO_EXTREMES;
    for (int32_t k = 0; k < buckets; k++) {
        const Bucket bucket = job->buckets[part][k];
        if ((bucket.grower != -1 && !is_in_bucket(job, part, k, bucket.grower)) ||
            (bucket.shrinker != -1 && !is_in_bucket(job, part, k, bucket.shrinker)) ||
            (uint32_t)bucket.free_count > most || (uint32_t)bucket.violating > most) {
            team_fail(job->reader->worker, FSVM_DEVICE_FAULT);
            break;
        }
        if (bucket.grower >= 0)
            job->update->gradient[places[found.places.count++] = bucket.grower] = bucket.up;
        if (bucket.shrinker >= 0 && bucket.shrinker != bucket.grower)
            job->update->gradient[places[found.places.count++] = bucket.shrinker] = bucket.low;
        widen(&extremes, FREE, bucket.up, bucket.low);
        found.free_sum += bucket.free_sum, found.free_count += bucket.free_count;
        found.violating += bucket.violating;
    }
    job->scan->extremes[part] = extremes;
    job->scan->parts[part] = found;
}

static void collect_scan(void *context, bool done) {
    const ScanJob *job = context;
    for (int32_t k = 0; done && k < job->update->set.count; k++)
        job->update->gradient[job->update->set.rows[k]] = job->set_gradient[k];
    for (int part = 0; done && part < PARTS; part++)
        read_buckets(job, part, job->update->listed + job->update->starts[part]);
}

/* With few variables, the whole gradient is no more than a scan would bring down. */
bool cuda_update(Reader *reader, const Update *update, Scan *scan) {
    Worker *worker = reader->worker;
    const int32_t buckets = bucket_count(reader);
    if (reader->held && !update->resumes)
        ((Held *)reader->held)->is_current = reader->needs_fetch = false;
    if (!update->terms.count || update->starts[PARTS] <= 2 * buckets ||
        state_of(reader->gram)->keeps_w_on_host)
        return cpu_update(reader, update, scan);

    Modules *modules = &device_of(reader->gram)->modules;
    ScanJob job = {reader, update, scan, modules_pass(worker, modules, EXCHANGE_SET),
                   .scan_gradient = modules_pass(worker, modules, SCAN_GRADIENT)};
    Held *held = held_by(reader);
    if (team_stopped(worker) || !(held->is_current || send_variables(reader, held, update)))
        return false;
    reader->cycles += TRIP_CYCLES + TRANSFER_CYCLES * (sizeof(Bucket) / sizeof(double)) * buckets;
    return reader->needs_fetch =
               find_changes(reader, held, update) &&
               request_run(worker, modules->pool,
                           (Errand){build_scan, collect_scan, &job, held->count <= SMALL_SCAN});
}
