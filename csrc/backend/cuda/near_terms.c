#include "backend/cuda/near_terms.h"

#include "backend/cuda/costs.h"
#include "backend/cuda/operations.h"
#include "backend/skipping.h"

enum { PLACED_ROWS = 1 << 15 }; /* at once, so that their points take little of the host's memory */
enum { TERMS_PER_POLL = 4096 };

_Static_assert((int)BOX_AXES == (int)MOST_AXES, "a block can box every axis");

/* ---- Whether to skip ---- */

/* No space has more, so nothing need be made to know what it would cost. */
static int most_axes(const fsvm_gram *gram) {
    int64_t widest = 0;
    for (int32_t input = 0; input < gram->inputs; input++)
        widest = max_int(widest, gram->rows.inputs[input].width);
    return (int)min_int(widest, MOST_AXES);
}

static double computed_cycles(const Reader *reader, const Product *product) {
    return product->precision->cost * reader->traits->costs.computed_value;
}

/* Of all but the values. */
static double search_cycles(const Reader *reader, const Product *product, int32_t rows) {
    const double trial = TRIAL_CYCLES + TRIAL_AXIS_CYCLES * most_axes(reader->gram);
    return product->terms.count * (SORTED_ROW_CYCLES + LIMIT_CYCLES * product->columns +
                                   trial * (double)divide_up(rows, TILE_LANES));
}

double skipping_gain(const Reader *reader, const Product *product, int32_t rows) {
    if (!may_skip(product))
        return 0;
    const double terms = product->terms.count, computed = computed_cycles(reader, product);
    const double full =
        product->reuse ? value_cycles(reader->traits, product->precision) : computed;
    return rows * (full * terms - computed * (NEAR_SHARE * terms + TILE_TERMS / 2)) -
           search_cycles(reader, product, rows);
}

/* The tree and the points are made once, but whether they are there depends on other threads. So
 * each reader asks for them only when they would no more than double its own work. */
const Tree *tree_for_gain(Reader *reader, double gain, int32_t rows) {
    const Space space = {.axes = most_axes(reader->gram)};
    const double row_cycles =
        2 * placing_cycles(&space) + (TREE_AXIS_CYCLES + TRANSFER_CYCLES / 2) * space.axes;
    const bool pays = gain > SORTED_ROW_CYCLES * rows + TRIP_CYCLES &&
                      reader->cycles + gain > row_cycles * reader->traits->count;
    return pays ? gram_tree(reader->worker, reader->gram) : NULL;
}

/* ---- The points ---- */

static int quads_of(const Space *space) { return (int)divide_up(space->axes, QUAD_AXES); }

typedef struct {
    const Space *space;
    Rows rows;
    int64_t first;
    float *points;
} Placing;

static void place_row(Worker *worker, void *context, int64_t index) {
    const Placing *job = context;
    const int floats = QUAD_AXES * quads_of(job->space);
    float *point = memset(job->points + index * floats, 0, (size_t)floats * sizeof *point);
    space_place(worker, job->space, job->rows.inputs, job->rows.rows[job->first + index], point, 1);
}

/* NULL on failure. */
static Buffer *upload_points(Worker *worker, Pool *pool, const Space *space, Rows rows) {
    const size_t bytes = (size_t)quads_of(space) * QUAD_AXES * sizeof(float);
    Buffer *buffer = team_allocate(worker, 1, sizeof *buffer);
    if (!buffer)
        return NULL;
    *buffer = pool_allocate(worker, pool, ON_CARD, (size_t)rows.count * bytes);
    Placing job = {space, rows, 0, team_allocate(worker, min_int(PLACED_ROWS, rows.count), bytes)};
    for (; job.first < rows.count && !team_stopped(worker); job.first += PLACED_ROWS) {
        const int64_t count = min_int(PLACED_ROWS, rows.count - job.first);
        if (matrix_visit(worker, rows.inputs + space->input, count, place_row, &job))
            upload(worker, pool, buffer->address + (size_t)job.first * bytes, job.points,
                   (size_t)count * bytes);
    }
    memory_free(job.points);
    if (!team_stopped(worker))
        return buffer;
    points_destroy(pool, buffer);
    return NULL;
}

void points_destroy(Pool *pool, Buffer *points) {
    if (points)
        pool_return(pool, *points);
    memory_free(points);
}

/* As with the rows, the workers of one call take turns, and separate calls race. */
static const Buffer *own_points(Reader *reader, const Space *space) {
    _Atomic(Buffer *) *held = &state_of(reader->gram)->points;
    Pool *pool = &device_of(reader->gram)->pool;
    if (!*held && team_enter(reader->worker)) {
        Buffer *none = NULL,
               *made =
                   *held ? NULL : upload_points(reader->worker, pool, space, reader->gram->rows);
        if (made && !atomic_compare_exchange_strong(held, &none, made))
            points_destroy(pool, made);
        team_leave(reader->worker);
    }
    return *held;
}

/* ---- Products ---- */

/* A list in the tree's order, with room for some numbers for each of its rows. */
typedef struct {
    RowList list;
    int32_t *places; /* in the list that it came from */
    double *numbers; /* a column after another; the caller frees them, and the rest with them */
} Sorted;

static bool sort_list(Reader *reader, const Tree *tree, RowList list, int columns, Sorted *sorted) {
    const size_t bytes = (size_t)columns * sizeof(double) + 2 * sizeof(int32_t);
    sorted->numbers = team_allocate(reader->worker, list.count, bytes);
    if (!sorted->numbers)
        return false;
    int32_t *places = sorted->places = (int32_t *)(sorted->numbers + (int64_t)columns * list.count);
    int32_t *rows = places + list.count;
    sorted->list = (RowList){rows, list.count};
    if (!tree_sort(reader->worker, tree, list, places))
        return false;
    for (int32_t k = 0; k < list.count; k++)
        rows[k] = list.rows[places[k]];
    return true;
}

static void gather(const Sorted *sorted, int column, const double *from) {
    double *to = sorted->numbers + (int64_t)column * sorted->list.count;
    for (int32_t k = 0; k < sorted->list.count; k++)
        to[k] = from[sorted->places[k]];
}

static void scatter(const Sorted *sorted, int column, double *to) {
    const double *from = sorted->numbers + (int64_t)column * sorted->list.count;
    for (int32_t k = 0; k < sorted->list.count; k++)
        to[sorted->places[k]] = from[k];
}

/* Sorted terms that are near a block are in few segments, so few tiles are part full. */
bool multiply_sorted_lanes(Reader *reader, const Tree *tree, const Product *product,
                           DeviceSide lanes, Address sums) {
    const Space *space = &tree->space;
    const int32_t count = product->terms.count;
    const Buffer *points = own_points(reader, space);
    float *limits = points ? team_allocate(reader->worker, count, sizeof *limits) : NULL;
    Sorted terms = {0};
    if (limits && sort_list(reader, tree, product->terms, product->columns, &terms)) {
        for (int c = 0; c < product->columns && !team_stopped(reader->worker); c++)
            gather(&terms, c, product->coefficients + c * product->coefficient_stride);
        Product sorted = *product;
        sorted.terms = terms.list;
        sorted.coefficients = terms.numbers, sorted.coefficient_stride = count;
        for (int32_t k = 0; k < count && (k % TERMS_PER_POLL || !team_stopped(reader->worker)); k++)
            limits[k] = term_limit(space, &sorted, k);
        const Skips skips = {{points->address, quads_of(space), space->sums_squares,
                              .margin = edge_margin(1), .least_margin = edge_margin(0)},
                             limits};
        const int64_t before = reader->evaluations;
        multiply_on_card(reader, &sorted, lanes, (Groups){0}, &skips, sums);
        reader->cycles += TRIP_CYCLES + search_cycles(reader, product, lanes.count) +
                          computed_cycles(reader, product) * (double)(reader->evaluations - before);
        product->slack->used = max_real(product->slack->used, product->slack->allowed);
    }
    memory_free(terms.numbers), memory_free(limits);
    return !team_stopped(reader->worker);
}

bool sort_and_multiply(Reader *reader, const Tree *tree, const Product *product) {
    const int32_t count = product->rows.count;
    const int arrays = arrays_of(product);
    Sorted rows = {0};
    reader->cycles += SORTED_ROW_CYCLES * count;
    if (sort_list(reader, tree, product->rows, arrays, &rows)) {
        for (int array = 0; array < arrays && !team_stopped(reader->worker); array++)
            gather(&rows, array, array_of(product, array));
        Product sorted = *product;
        sorted.out = rows.numbers, sorted.out_stride = count;
        sorted.carries = product->carries ? rows.numbers + count : NULL;
        multiply_sorted_lanes(reader, tree, &sorted,
                              (DeviceSide){.list = rows.list.rows, .count = count}, 0);
        for (int array = 0; array < arrays && !team_stopped(reader->worker); array++)
            scatter(&rows, array, array_of(product, array));
    }
    memory_free(rows.numbers);
    return !team_stopped(reader->worker);
}
