/* Products. Each block sums a segment of the terms, and a second kernel adds up the segments in
 * their order, so no bit depends on how a product is sliced. */
#include "backend/cpu/linear.h"
#include "backend/cpu/repeats.h"
#include "backend/cuda/costs.h"
#include "backend/cuda/near_terms.h"
#include "backend/cuda/operations.h"

enum { MOST_COLUMNS = 128 }; /* of a request; they cost far more than computing the values again */

_Static_assert((int)SUM_PLAIN == PLAINLY && (int)SUM_TILED == BY_TILES &&
                   (int)SUM_COMPENSATED == BY_TERMS,
               "the card's names for the summations");

/* The sums of some lanes, for one request. */
typedef struct {
    const Product *product;
    Address on_card; /* of all of the sums, or 0 where they are the product's `out` */
    Function add_segments;
    int32_t first, count;
    const double *result;
} Sums;

/* The last stage of a request. Returns room for the partial sums. */
static Address add_sum_task(Request *request, Sums *sums, int segments, bool opens) {
    const Product *product = sums->product;
    const size_t row_bytes = (size_t)sums->count * sizeof(double);
    const size_t bytes = (size_t)arrays_of(product) * row_bytes;
    SumTask task = {request_work(request, (size_t)segments * bytes),
                    .count = product->columns * sums->count, .segments = segments,
                    .has_carries = product->carries != NULL};
    if (sums->on_card) {
        task.out = sums->on_card + (size_t)sums->first * sizeof(double);
        task.start = opens ? 0 : task.out;
    } else {
        char *start = request_input(request, bytes, &task.start);
        for (int array = 0; start && array < arrays_of(product); array++)
            memcpy(start + (size_t)array * row_bytes, array_of(product, array) + sums->first,
                   row_bytes);
        task.out = request_output(request, bytes, (const void **)&sums->result);
    }
    request_task(request, THIRD_STAGE, sums->add_segments, &task, sizeof task,
                 divide_up(task.count, BLOCK_THREADS));
    return task.partials;
}

static void collect_sums(const Sums *sums) {
    for (int64_t array = 0; !sums->on_card && array < arrays_of(sums->product); array++)
        memcpy(array_of(sums->product, (int)array) + sums->first,
               sums->result + array * sums->count, (size_t)sums->count * sizeof(double));
}

/* ---- By tiles ---- */

typedef struct {
    Slices slices;
    Sums sums;
} ByTiles;

static void build_tiles(Request *request, void *context) {
    ByTiles *job = context;
    const Product *product = job->sums.product;
    const int64_t first = job->slices.first_term, count = job->slices.term_count;
    TileTask task = {.columns = product->columns, .summation = (int)product->summation};
    double *coefficients = request_input(
        request, (size_t)(product->columns * count) * sizeof(double), &task.coefficients);
    for (int c = 0; coefficients && c < product->columns; c++)
        memcpy(coefficients + c * count,
               product->coefficients + c * product->coefficient_stride + first,
               (size_t)count * sizeof(double));
    job->sums.first = job->slices.first_lane, job->sums.count = job->slices.lane_count;
    task.partials = add_sum_task(request, &job->sums, (int)divide_up(count, SEGMENT_TERMS), !first);
    slice_add_task(request, &job->slices, task);
}

static void collect_tiles(void *context, bool done) {
    ByTiles *job = context;
    slice_collect(&job->slices, done);
    if (done)
        collect_sums(&job->sums);
}

static void multiply_by_tiles(Reader *reader, Sums sums, DeviceSide lanes, Groups groups,
                              const Skips *skips) {
    const Product *product = sums.product;
    const RowList terms = product->terms;
    const DeviceSide own = {own_rows(reader, product->precision), terms.rows, 0, terms.count};
    ByTiles job = {{.terms = own,
                    .lanes = lanes,
                    .reuse = product->reuse,
                    .term_bytes = (double)product->columns * sizeof(double),
                    .groups = groups,
                    .skips = skips},
                   sums};
    const double value_bytes = (double)(arrays_of(product) * (int)sizeof(double)) /
                               (double)min_int(terms.count, SEGMENT_TERMS);
    if (own.rows && slices_open(&job.slices, reader, product->precision, MOST_TERMS, value_bytes))
        slices_run(&job.slices, (Errand){build_tiles, collect_tiles, .context = &job});
}

/* ---- Through w. The host finds it, as the card could not sum sparse terms in a fixed order. ----
 */

typedef struct {
    Sums sums;
    DeviceSide lanes;
    Function dot_rows;
    const double *w;
    int width;
} ThroughW;

static void build_dots(Request *request, void *context) {
    ThroughW *job = context;
    const DotTask task = {side_for_task(request, &job->lanes, job->sums.first, job->sums.count),
                          job->width,
                          request_copy(request, job->w, (size_t)job->width * sizeof(double)),
                          add_sum_task(request, &job->sums, 1, true)};
    request_task(request, SECOND_STAGE, job->dot_rows, &task, sizeof task,
                 divide_up(job->sums.count, BLOCK_WARPS));
}

static void collect_dots(void *context, bool done) {
    if (done)
        collect_sums(&((const ThroughW *)context)->sums);
}

static void multiply_by_dots(Reader *reader, Sums sums, DeviceSide lanes) {
    const Product *product = sums.product;
    const fsvm_rows x = rows_of_operand(lanes.rows->packed);
    Function dot_rows = modules_pass(reader->worker, &device_of(reader->gram)->modules, DOT_ROWS);
    double *w = dot_rows ? w_find(reader, &x, product) : NULL;
    if (!w)
        return;
    Product plain = *product; /* only w is compensated */
    plain.carries = NULL, sums.product = &plain;
    ThroughW job = {sums, lanes, dot_rows, w, (int)x.width};
    for (; job.sums.first < lanes.count; job.sums.first += job.sums.count) {
        job.sums.count =
            (int32_t)min_int(MOST_REQUEST_BYTES / sizeof(double), lanes.count - job.sums.first);
        const bool is_small =
            (job.width + 3 * (size_t)job.sums.count) * sizeof(double) <= SMALL_BYTES &&
            reader->traits->costs.linear_row * job.sums.count <= SMALL_CYCLES;
        request_run(reader->worker, lanes.rows->pool,
                    (Errand){build_dots, collect_dots, &job, is_small});
    }
    w_clear(w, &x, product->terms);
}

/* ---- Either way ---- */

bool multiply_on_card(Reader *reader, const Product *product, DeviceSide lanes, Groups groups,
                      const Skips *skips, Address on_card) {
    Worker *worker = reader->worker;
    const bool through_w = reader->traits->linear && !product->queries;
    const Precision *precision = through_w ? reader->traits->errors.float64 : product->precision;
    if (!skips)
        reader->cycles +=
            product_cycles(reader->traits, precision, product->terms.count, lanes.count);
    reader->cycles += on_card ? 0 : 2 * TRANSFER_CYCLES * lanes.count;
    Function add_segments = modules_pass(worker, &device_of(reader->gram)->modules, ADD_SEGMENTS);
    if (!add_segments || !(lanes.rows = rows_of(reader, precision, product->queries)))
        return false;
    const int most = through_w ? 1 : MOST_COLUMNS;
    for (int c = 0; c < product->columns && !team_stopped(worker); c += most) {
        const Product some = columns_of(product, c, most);
        const Sums sums = {&some, on_card, .add_segments = add_segments};
        if (through_w)
            multiply_by_dots(reader, sums, lanes);
        else
            multiply_by_tiles(reader, sums, lanes, groups, skips);
    }
    return !team_stopped(worker);
}

static bool multiply_distinct(Reader *reader, const Product *product) {
    const RowList rows = product->rows;
    if (!product->terms.count || !rows.count)
        return !team_stopped(reader->worker);
    if (state_of(reader->gram)->keeps_w_on_host && !product->queries) {
        const Precision *float64 = reader->traits->errors.float64;
        const DeviceRows *own = own_rows(reader, float64);
        reader->cycles += product_cycles(reader->traits, float64, product->terms.count, rows.count);
        return own && multiply_through_w(reader, rows_of_operand(own->packed), product);
    }
    const Tree *tree =
        tree_for_gain(reader, skipping_gain(reader, product, rows.count), rows.count);
    if (tree)
        return sort_and_multiply(reader, tree, product);
    return multiply_on_card(
        reader, product, (DeviceSide){.list = rows.rows, .count = rows.count},
        product->queries ? (Groups){0} : groups_of(reader->gram, rows, product->reuse), NULL, 0);
}

bool cuda_multiply(Reader *reader, const Product *product) {
    return multiply_without_repeats(reader, product, multiply_distinct);
}
