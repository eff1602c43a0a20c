/* Products, each by the cheapest of its ways: through w, by halves, or a tile at a time. */
#include "backend/cpu/costs.h"
#include "backend/cpu/linear.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/precomputed.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/reductions.h"
#include "backend/cpu/repeats.h"

/* A product of few rows may pack just those, anew each time, so they must be a small part of all.
 * Fewer rows than these are soon packed whole, and so are those that many class pairs will read. */
enum { FEWEST_EXCERPTS = 32, FEWEST_ROWS = 20000, MOST_GROUPS = 2 };
enum { RECOMPUTED_TERMS = 2048 }; /* that are packed at once, so that they take little memory */
enum { FEWEST_BLOCK_ROWS = 40, TALLEST_BLOCK_ROW = 4 }; /* the second in units of BLOCK_ROW */
enum { FOLDED_LANES = 48, MOST_SUMS_APART = 1 << 17 };  /* 1 MB */

/* Rows against themselves need about half of their values. The caller's own need not be quite
 * symmetric. */
static bool is_square(const Reader *reader, const Product *product) {
    const RowList terms = product->terms, rows = product->rows;
    return product->reuse == REUSE_NOTHING && !product->queries && product->columns == 1 &&
           product->summation != SUM_COMPENSATED && !reader->traits->precomputed &&
           rows.count == terms.count &&
           !memcmp(rows.rows, terms.rows, (size_t)rows.count * sizeof *rows.rows);
}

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

static bool multiply_by_halves(Reader *reader, Side side, const Product *product) {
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

/* Too few panels for the threads: each tile's sums are kept apart, so that tiles can run in any
 * order. They are then added as one thread would add them. */
static bool multiply_apart(Reader *reader, Side a, Side b, const Product *product) {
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

static bool multiply_sides(Reader *reader, Side a, Side b, bool square, const Product *product) {
    if (square)
        return multiply_by_halves(reader, a, product);
    const TileJob job = {a, b, .reduce = reduce_to_sums, .context = product};
    if (product->summation != SUM_COMPENSATED && tiles_lack_panels(reader->worker, &job))
        return multiply_apart(reader, a, b, product);
    return read_tiles(reader, job, product->reuse);
}

/* A certificate with few support vectors packs just those in float64, and gets the same values. */
static bool multiply_excerpt(Reader *reader, int32_t count, bool square, const Product *product) {
    const fsvm_gram *gram = reader->gram;
    const RowList terms = product->terms;
    int32_t *numbers = team_allocate(reader->worker, 2 * (int64_t)count, sizeof *numbers);
    if (!numbers)
        return false;
    int32_t *rows = numbers + count;
    for (int32_t i = 0; i < count; i++) {
        numbers[i] = i;
        rows[i] =
            gram->rows.rows[i < terms.count ? terms.rows[i] : product->rows.rows[i - terms.count]];
    }
    const Operand *excerpt =
        memory_attach(numbers, operand_create(reader->worker, &gram->program, product->precision,
                                              (Rows){gram->rows.inputs, rows, count}, NULL));
    const Side a = {excerpt, numbers, terms.count},
               b = {excerpt, numbers + a.count, count - a.count};
    const bool done = excerpt && multiply_sides(reader, a, b, square, product);
    memory_free(numbers);
    return done;
}

static bool multiply_distinct(Reader *reader, const Product *product) {
    const GramTraits *traits = reader->traits;
    const RowList terms = product->terms, rows = product->rows;
    reader->cycles += product_cycles(traits, product->precision, terms.count, rows.count);
    if (!terms.count || !rows.count)
        return !team_stopped(reader->worker);
    if (traits->linear && !product->queries)
        return multiply_through_w(reader, own_operand(reader, traits->errors.float64), product);
    if (product_suits_streaming(reader, product))
        return multiply_by_streaming(reader, product);
    const bool square = is_square(reader, product);
    const int64_t count = (int64_t)terms.count + (square ? 0 : rows.count);
    if (product->reuse == REUSE_NOTHING && !product->queries &&
        product->precision > traits->errors.lowest && traits->count >= FEWEST_ROWS &&
        traits->groups <= MOST_GROUPS && count * FEWEST_EXCERPTS <= traits->count)
        return multiply_excerpt(reader, (int32_t)count, square, product);
    const Operand *own = own_operand_for(reader, product->precision, product->queries);
    return own && multiply_sides(reader, side_of(own, NULL, terms),
                                 side_of(own, product->queries, rows), square, product);
}

bool cpu_multiply(Reader *reader, const Product *product) {
    return multiply_without_repeats(reader, product, multiply_distinct);
}

bool cpu_recompute(Reader *reader, const Product *product) {
    for (int32_t first = 0; first < product->terms.count; first += RECOMPUTED_TERMS) {
        Product some = *product;
        some.terms = some_rows(product->terms, first, RECOMPUTED_TERMS);
        some.coefficients += first;
        if (!multiply_excerpt(reader, some.terms.count + some.rows.count, false, &some))
            return false;
    }
    return true;
}
