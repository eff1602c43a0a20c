/* Blocks of kernel values, or of the distances that they imply. */
#include "backend/cpu/costs.h"
#include "backend/cpu/excerpts.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/precomputed.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/reductions.h"

enum { PIECE_ROWS = 10 * TILE_ROWS };   /* enough to pay for packing every panel again */
enum { MOST_GLANCED_ROWS = BLOCK_ROW }; /* so few are never mirrored */

/* A job whose first row and first lane stand at these places in the block. */
typedef struct {
    const Reader *reader;
    const Block *block;
    int32_t first_row, first_column;
} Placement;

static void *entry(const Block *block, int64_t row, int64_t column) {
    return (char *)block->out +
           (size_t)(row * block->stride + column) * block->precision->accumulation->bytes;
}

static void reduce_to_block(const Tile *tile, const void *context) {
    const Placement *at = context;
    void *out =
        entry(at->block, at->first_row + tile->first_row, at->first_column + tile->first_lane);
    tile->routines->copy(tile->rows, tile->row_count, tile->lane_count, out, at->block->stride);
}

/* New rows may overflow where the Gram matrix's own do not. */
static void reduce_to_finite_block(const Tile *tile, const void *context) {
    double zeros[TILE_ROWS] = {0}, sums[PANEL_LANES] = {0}, sum = 0;
    reduce_to_block(tile, context);
    tile->routines->accumulate(tile->rows, zeros, tile->row_count, tile->padded_lanes, sums);
    for (int lane = 0; lane < tile->lane_count; lane++)
        sum += sums[lane];
    if (isnan(sum))
        team_fail(((const Placement *)context)->reader->worker, FSVM_OVERFLOW);
}

static void reduce_to_mirrored_block(const Tile *tile, const void *context) {
    const Placement *at = context;
    reduce_to_block(tile, at);
    /* With a cache, tiles start at each group, and so can straddle the end of the square. */
    const int from = (int)max_int(BLOCK_ROW - tile->first_lane, 0);
    void *rows[PANEL_LANES];
    for (int lane = from; lane < tile->lane_count; lane++)
        rows[lane] = entry(at->block, at->first_column + tile->first_lane + lane, at->first_row);
    tile->routines->transpose(tile->rows, tile->row_count, from, tile->lane_count, rows,
                              tile->first_row);
}

static void reduce_to_distances(const Tile *tile, const void *context) {
    const Placement *at = context;
    const double *diagonal = at->reader->traits->diagonal;
    const int32_t *columns = at->block->columns.rows + tile->first_lane;
    double diagonals[PANEL_LANES] = {0}, found[PANEL_LANES];
    for (int lane = 0; lane < tile->lane_count; lane++)
        diagonals[lane] = diagonal[columns[lane]];
    for (int64_t r = 0, i = tile->first_row; r < tile->row_count; r++, i++) {
        tile->routines->to_distances(tile->rows[r], diagonal[at->block->rows.rows[i]], diagonals,
                                     tile->padded_lanes, found);
        memcpy(entry(at->block, i, tile->first_lane), found,
               (size_t)tile->lane_count * sizeof *found);
    }
}

typedef struct {
    const Reader *reader;
    const Block *block;
    Side side;
    _Atomic int64_t evaluations;
} Square;

static void fill_block_row(Worker *worker, void *context, int64_t index) {
    Square *square = context;
    Reader reader = *square->reader;
    reader.worker = worker, reader.evaluations = 0;
    const int32_t first = (int32_t)index * BLOCK_ROW;
    const Placement at = {&reader, square->block, first, first};
    TileJob job = block_row_job(square->side, first, BLOCK_ROW, reduce_to_mirrored_block, &at);
    job.any_order = true;
    read_tiles(&reader, job, square->block->reuse);
    square->evaluations += reader.evaluations;
}

static bool fill_by_halves(Reader *reader, Side side, const Block *block) {
    Square square = {reader, block, side, 0};
    const double cycles = reader->gram->program.cycles * block->precision->cost;
    const bool done = team_run(reader->worker, divide_up(side.count, BLOCK_ROW),
                               cycles * side.count * side.count / 2, fill_block_row, &square);
    reader->evaluations += square.evaluations;
    return done;
}

/* Whole rows, which no other thread's pages hold. */
static void fill_rows(Worker *worker, void *context, int64_t index) {
    const Square *job = context;
    const int32_t first = (int32_t)index * PIECE_ROWS;
    const Side all = job->side, some = {all.operand, all.rows + first,
                                        (int32_t)min_int(PIECE_ROWS, all.count - first)};
    tiles_run(worker, &(TileJob){some, all, .reduce = reduce_to_block,
                                 .context = &(Placement){NULL, job->block, first, 0}});
}

static void mirror_rows(Worker *worker, void *context, int64_t index) {
    (void)worker;
    const Block *block = ((const Square *)context)->block;
    const int64_t first = index * TILE_ROWS, last = min_int(first + TILE_ROWS, block->rows.count);
    double *out = block->out;
    for (int64_t column = 0; column < last; column++)
        for (int64_t row = max_int(first, column + 1); row < last; row++)
            out[row * block->stride + column] = out[column * block->stride + row];
}

static bool fill_symmetric(Reader *reader, Side side, const Block *block) {
    const double cycles = reader->gram->program.cycles, values = (double)side.count * side.count;
    Square job = {reader, block, side, 0};
    if (cycles >= LARGE_MIRROR_CYCLES)
        fill_by_halves(reader, side, block);
    else if (team_run(reader->worker, divide_up(side.count, PIECE_ROWS),
                      FLOAT64_COST * cycles * values, fill_rows, &job))
        reader->evaluations += (int64_t)values;
    if (!side.operand->symmetric)
        team_run(reader->worker, divide_up(side.count, TILE_ROWS), values, mirror_rows, &job);
    return !team_stopped(reader->worker);
}

/* A glance at a few values is no reason to pack all rows. */
static bool suits_excerpt(const Reader *reader, const Block *block) {
    const int64_t count = (int64_t)block->rows.count + block->columns.count;
    return count <= MOST_GLANCED_ROWS && block->form == BLOCK_VALUES &&
           block->reuse == REUSE_NOTHING && !block->row_queries && !block->column_queries &&
           excerpt_limit(reader, block->precision, count);
}

static bool fill_from_excerpt(Reader *reader, const Block *block) {
    JobSides sides;
    if (!sides_open(reader, block->precision, true, block->rows, block->columns, &sides))
        return false;
    const TileJob job = {sides.a, sides.b, .reduce = reduce_to_block,
                         .context = &(Placement){reader, block, 0, 0}};
    const bool done = read_tiles(reader, job, REUSE_NOTHING);
    memory_free(sides.memory);
    return done;
}

bool cpu_block(Reader *reader, const Block *block) {
    if (block_suits_streaming(reader, block))
        return fill_by_streaming(reader, block);
    if (suits_excerpt(reader, block))
        return fill_from_excerpt(reader, block);
    const Operand *own =
        own_operand_for(reader, block->precision, block->row_queries || block->column_queries);
    if (!own)
        return false;
    const Side a = side_of(own, block->row_queries, block->rows);
    const Side b = side_of(own, block->column_queries, block->columns);
    if (block->form == BLOCK_SYMMETRIC)
        return fill_symmetric(reader, a, block);
    const Reduction reduce = block->form == BLOCK_DISTANCES ? reduce_to_distances
                             : a.operand != b.operand       ? reduce_to_finite_block
                                                            : reduce_to_block;
    if (reduce == reduce_to_block && a.rows == b.rows && a.count == b.count &&
        reader->gram->program.cycles >= MIRROR_CYCLES)
        return fill_by_halves(reader, a, block);
    const Placement at = {reader, block, 0, 0};
    return read_tiles(reader, (TileJob){a, b, .reduce = reduce, .context = &at, .any_order = true},
                      block->reuse);
}
