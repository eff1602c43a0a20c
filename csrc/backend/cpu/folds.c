#include "backend/cpu/folds.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/reductions.h"

enum { FEWEST_BLOCK_ROWS = 40, TALLEST_BLOCK_ROW = 4 }; /* the second in units of BLOCK_ROW */
enum { FOLDED_LANES = 48, MOST_SUMS_APART = 1 << 17 };  /* 1 MB */

/* Sums that were found apart, and are added to a product's in their order. */
typedef struct {
    const Product *product;
    const double *sums;
    int64_t count, stride;
    int32_t lanes;
} Fold;

static void fold_piece(Worker *worker, void *context, int64_t index) {
    const Fold *fold = context;
    const Product *product = fold->product;
    const int64_t across = divide_up(fold->lanes, FOLDED_LANES), column = index / across;
    const int64_t first = index % across * FOLDED_LANES;
    const int64_t lanes = min_int(FOLDED_LANES, fold->lanes - first);
    double *out = product->out + column * product->out_stride + first;
    for (int64_t k = 0; k < fold->count; k++) {
        const double *sums = fold->sums + (column * fold->count + k) * fold->stride + first;
        if (product->summation == SUM_PLAIN)
            for (int64_t lane = 0; lane < lanes; lane++)
                out[lane] += sums[lane];
        else
            float64_routines(worker)->add_values(sums, lanes, out, product->carries + first);
    }
}

static bool fold_sums(Worker *worker, Fold fold) {
    const int columns = fold.product->columns;
    return team_run(worker, columns * divide_up(fold.lanes, FOLDED_LANES),
                    FOLDED_SUM_CYCLES * columns * fold.lanes * (double)fold.count, fold_piece,
                    &fold);
}

/* Taller block rows pack the panels less often, but waste more of their diagonal blocks. */
static int32_t block_row_of(int32_t count) {
    return BLOCK_ROW *
           (int32_t)min_int(1 + count / (FEWEST_BLOCK_ROWS * BLOCK_ROW), TALLEST_BLOCK_ROW);
}

bool multiply_by_halves(Reader *reader, Side side, const Product *product) {
    const int lanes = side.operand->panel_lanes;
    const int32_t rows = block_row_of(side.count);
    double *mirrored = team_allocate(reader->worker, divide_up(side.count, lanes),
                                     (size_t)rows * sizeof *mirrored);
    for (int32_t first = 0; mirrored && first < side.count; first += rows) {
        MirroredSums sums = {*product, mirrored, rows, lanes};
        sums.product.out += first, sums.product.coefficients += first;
        sums.product.carries = product->carries ? product->carries + first : NULL;
        if (!read_tiles(reader, block_row_job(side, first, rows, reduce_to_mirrored_sums, &sums),
                        REUSE_NOTHING))
            break;
        const int64_t panels = divide_up(side.count - first, lanes) - rows / lanes;
        if (panels > 0)
            fold_sums(reader->worker,
                      (Fold){&sums.product, mirrored + rows / lanes * rows, panels, rows, rows});
    }
    memory_free(mirrored);
    return !team_stopped(reader->worker);
}

typedef struct {
    const Product *product;
    double *sums;
    int64_t tiles;
} TileSums;

static void reduce_to_tile_sums(const Tile *tile, const void *context) {
    const TileSums *apart = context;
    Product own = *apart->product;
    own.summation = SUM_PLAIN;
    own.out = apart->sums + tile->first_row / TILE_ROWS * (int64_t)own.rows.count;
    own.out_stride = apart->tiles * own.rows.count;
    for (int c = 0; c < own.columns; c++)
        memset(own.out + c * own.out_stride + tile->first_lane, 0,
               (size_t)tile->lane_count * sizeof *own.out);
    reduce_to_sums(tile, &own);
}

bool multiply_apart(Reader *reader, Side a, Side b, const Product *product) {
    const int64_t tile_sums = (int64_t)b.count * product->columns;
    const int64_t most =
        min_int(divide_up(a.count, TILE_ROWS), divide_up(MOST_SUMS_APART, tile_sums));
    double *sums = team_allocate(reader->worker, most * tile_sums, sizeof *sums);
    for (int64_t first = 0; sums && first < a.count; first += most * TILE_ROWS) {
        const Side some = {a.operand, a.rows + first,
                           (int32_t)min_int(most * TILE_ROWS, a.count - first)};
        Product part = *product;
        part.coefficients += first, part.rows.count = b.count;
        const TileSums apart = {&part, sums, divide_up(some.count, TILE_ROWS)};
        const TileJob job = {some, b, .reduce = reduce_to_tile_sums, .context = &apart,
                             .any_order = true};
        if (!read_tiles(reader, job, product->reuse) ||
            !fold_sums(reader->worker, (Fold){product, sums, apart.tiles, b.count, b.count}))
            break;
    }
    memory_free(sums);
    return !team_stopped(reader->worker);
}
