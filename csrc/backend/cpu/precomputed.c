/* A problem's rows stand class by class, so their places in a row of the matrix are scattered, and
 * pass over it once for each class. Sorted, they read several rows at once as streams, which is
 * three times as fast. */
#include "backend/cpu/precomputed.h"

#include "backend/cpu/simd/simd.h"
#include "backend/gram.h"

enum { LANES_PER_BUCKET = 2 };             /* the order within one does not matter to the caches */
enum { SHORTEST_PIECE = 2 * PANEL_LANES }; /* of a product's lanes; fewer would be no stream */
enum { BAND_ROWS = 4, PIECE_BANDS = 8 };   /* of a block */

/* A list's entries in about the order of memory, and their places in the matrix. Both are padded
 * to a panel with the last. `lanes` holds the memory. */
typedef struct {
    int32_t *lanes, *places;
} Sorted;

/* A counting sort by the leading bits, of a list that is not empty. */
static Sorted sort_by_place(Reader *reader, RowList list) {
    const Rows matrix = reader->gram->rows;
    int shift = 0;
    while (matrix.inputs->width >> shift > list.count / LANES_PER_BUCKET)
        shift++;
    const int64_t buckets = (matrix.inputs->width >> shift) + 1;
    const int64_t padded = round_up(list.count, PANEL_LANES);
    int32_t *lanes = team_allocate(reader->worker, 2 * padded + buckets + 1, sizeof *lanes);
    if (!lanes)
        return (Sorted){0};
    int32_t *places = lanes + padded, *starts = places + padded;
    memset(starts, 0, (size_t)(buckets + 1) * sizeof *starts);
    for (int32_t lane = 0; lane < list.count; lane++)
        starts[1 + ((int64_t)matrix.rows[list.rows[lane]] >> shift)]++;
    for (int64_t bucket = 0; bucket < buckets; bucket++)
        starts[bucket + 1] += starts[bucket];
    for (int32_t lane = 0; lane < list.count; lane++) {
        const int32_t place = matrix.rows[list.rows[lane]], at = starts[(int64_t)place >> shift]++;
        lanes[at] = lane, places[at] = place;
    }
    for (int64_t at = list.count; at < padded; at++)
        lanes[at] = lanes[at - 1], places[at] = places[at - 1];
    return (Sorted){lanes, places};
}

static const double *row_at(Rows matrix, int32_t place) {
    return matrix.inputs->values + place * matrix.inputs->width;
}

/* ---- Products ---- */

typedef struct {
    const Product *product;
    Rows matrix;
    Sorted sorted;
    int64_t piece_lanes;
} Streaming;

bool product_suits_streaming(const Reader *reader, const Product *product) {
    return reader->traits->precomputed && !product->queries && product->columns == 1 &&
           product->precision->distances == FROM_PRODUCTS && product->summation != SUM_COMPENSATED;
}

static void stream_piece(Worker *worker, void *context, int64_t index) {
    const Streaming *job = context;
    const Product *product = job->product;
    const Routines *routines = float64_routines(worker);
    const int64_t start = index * job->piece_lanes;
    const int32_t *lanes = job->sorted.lanes + start;
    const int count = (int)min_int(job->piece_lanes, product->rows.count - start);
    const bool carries = product->summation != SUM_PLAIN;
    double out[STRETCH_LANES], carried[STRETCH_LANES], sums[STRETCH_LANES];
    for (int k = 0; k < count; k++)
        out[k] = product->out[lanes[k]], carried[k] = carries ? product->carries[lanes[k]] : 0;
    for (int32_t first = 0; first < product->terms.count && !team_stopped(worker);
         first += TILE_ROWS) {
        const RowList terms = some_rows(product->terms, first, TILE_ROWS);
        const void *rows[TILE_ROWS];
        for (int32_t r = 0; r < terms.count; r++)
            rows[r] = row_at(job->matrix, job->matrix.rows[terms.rows[r]]);
        memset(sums, 0, (size_t)round_up(count, PANEL_LANES) * sizeof *sums);
        routines->accumulate_at_places(rows, product->coefficients + first, terms.count,
                                       job->sorted.places + start, count, sums);
        if (carries)
            routines->add_values(sums, count, out, carried);
        for (int k = 0; !carries && k < count; k++)
            out[k] += sums[k];
    }
    for (int k = 0; k < count; k++) {
        product->out[lanes[k]] = out[k];
        if (carries)
            product->carries[lanes[k]] = carried[k];
    }
}

bool multiply_by_streaming(Reader *reader, const Product *product) {
    const int64_t count = product->rows.count, values = count * product->terms.count;
    const int64_t pieces =
        max_int(divide_up(count, STRETCH_LANES),
                min_int(1 + 2 * team_spare_threads(reader->worker), count / SHORTEST_PIECE));
    Streaming job = {product, reader->gram->rows, sort_by_place(reader, product->rows),
                     round_up(divide_up(count, pieces), PANEL_LANES)};
    reader->evaluations += values;
    const bool done = team_run(reader->worker, divide_up(count, job.piece_lanes),
                               value_cycles(reader->traits, product->precision) * (double)values,
                               stream_piece, &job);
    memory_free(job.sorted.lanes);
    return done;
}

/* ---- Blocks ---- */

typedef struct {
    const Block *block;
    Rows matrix;
    Sorted sorted;
} Triangle;

bool block_suits_streaming(const Reader *reader, const Block *block) {
    return reader->traits->precomputed && block->form == BLOCK_VALUES && !block->column_queries &&
           block->precision->distances == FROM_PRODUCTS && block->rows.count &&
           block->rows.rows == block->columns.rows && block->rows.count == block->columns.count;
}

static void fill_bands(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Triangle *job = context;
    const int32_t *lanes = job->sorted.lanes, *places = job->sorted.places;
    const int64_t count = job->block->rows.count, stride = job->block->stride;
    const int64_t start = index * PIECE_BANDS * BAND_ROWS;
    double *out = job->block->out;
    for (int64_t first = start; first < min_int(start + PIECE_BANDS * BAND_ROWS, count);
         first += BAND_ROWS) {
        const double *rows[BAND_ROWS], *next[BAND_ROWS];
        int64_t own[BAND_ROWS];
        for (int r = 0; r < BAND_ROWS; r++) {
            rows[r] = row_at(job->matrix, places[first + r]), own[r] = lanes[first + r];
            next[r] = row_at(job->matrix, places[min_int(first + BAND_ROWS + r, count - 1)]);
        }
        for (int64_t k = first; k < count; k++) {
            const int64_t lane = lanes[k], place = places[k];
            for (int r = 0; r < BAND_ROWS; r++) {
                __builtin_prefetch(next[r] + place, 0, 2);
                out[own[r] * stride + lane] = out[lane * stride + own[r]] = rows[r][place];
            }
        }
    }
}

bool fill_by_streaming(Reader *reader, const Block *block) {
    const int64_t count = block->rows.count, values = count * (count + 1) / 2;
    Triangle job = {block, reader->gram->rows, sort_by_place(reader, block->rows)};
    reader->evaluations += values;
    const bool done =
        team_run(reader->worker, divide_up(count, PIECE_BANDS * BAND_ROWS),
                 value_cycles(reader->traits, block->precision) * (double)values, fill_bands, &job);
    memory_free(job.sorted.lanes);
    return done;
}
