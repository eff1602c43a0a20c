#include "backend/cpu/folds.h"

#include "backend/cpu/costs.h"
#include "backend/cpu/excerpts.h"
#include "backend/cpu/reductions.h"

enum { FEWEST_BLOCK_ROWS = 40, TALLEST_BLOCK_ROW = 4 }; /* the second in units of BLOCK_ROW */
enum { FOLDED_LANES = 48, MOST_SUMS_APART = 1 << 17 };  /* 1 MB */
enum { LONGEST_SPAN = 1 << 15 };                        /* whose mirrored sums take 3 MB */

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

/* The rows are cut into spans, and each span meets itself and then the later ones. Every sum gets
 * its terms in the same order for any length of those. */
typedef struct {
    Reader *reader;
    const Product *product;
    int32_t block_row, span;
    bool in_excerpts;
    double *coefficients; /* those of a block row, and after them those of a later span */
    double *mirrored;
} Halves;

static Product sums_from(const Product *product, int32_t first) {
    Product some = *product;
    some.out += first;
    some.carries = product->carries ? product->carries + first : NULL;
    return some;
}

static void add_block_row(const Halves *h, JobSides sides, int32_t first, int32_t later,
                          int32_t at) {
    const int32_t rows = h->block_row, lanes = sides.a.operand->panel_lanes;
    Product own = sums_from(h->product, first + at);
    own.coefficients += first + at;
    MirroredSums sums = {own, h->mirrored, rows, lanes};
    TileJob job = block_row_job(sides.a, at, rows, reduce_to_mirrored_sums, &sums);
    if (later > first) { /* as if that span came just after the diagonal block */
        job.b = sides.b, job.first_lane = rows;
        sums.product = sums_from(h->product, later - rows);
        sums.product.coefficients =
            memcpy(h->coefficients, own.coefficients, (size_t)rows * sizeof(double));
    }
    const int64_t panels = divide_up(job.first_lane + job.b.count, lanes) - rows / lanes;
    if (read_tiles(h->reader, job, REUSE_NOTHING) && panels > 0)
        fold_sums(h->reader->worker,
                  (Fold){&own, h->mirrored + rows / lanes * rows, panels, rows, rows});
}

static void add_spans(Halves *h, int32_t first, int32_t later) {
    Worker *worker = h->reader->worker;
    const RowList a = some_rows(h->product->terms, first, h->span);
    const RowList b = some_rows(h->product->terms, later, later > first ? h->span : 0);
    JobSides sides;
    if (!sides_open(h->reader, h->product->precision, h->in_excerpts, a, b, &sides))
        return;
    const int64_t lanes = b.count ? h->block_row + b.count : a.count;
    const int64_t mirrored = divide_up(lanes, sides.a.operand->panel_lanes) * h->block_row;
    h->mirrored = team_allocate(worker, mirrored + lanes, sizeof(double));
    if (h->mirrored) {
        h->coefficients = h->mirrored + mirrored;
        if (b.count)
            memcpy(h->coefficients + h->block_row, h->product->coefficients + later,
                   (size_t)b.count * sizeof(double));
        for (int32_t at = 0; at < a.count && !team_stopped(worker); at += h->block_row)
            add_block_row(h, sides, first, later, at);
    }
    memory_free(h->mirrored), memory_free(sides.memory);
}

bool multiply_by_halves(Reader *reader, const Product *product, int32_t limit) {
    const int32_t count = product->terms.count, rows = block_row_of(count);
    const int32_t most =
        limit && limit < count ? (int32_t)min_int(limit / 2, LONGEST_SPAN) : LONGEST_SPAN;
    Halves halves = {reader, product, rows, (int32_t)max_int(most / rows, 1) * rows,
                     .in_excerpts = limit};
    for (int64_t first = 0; first < count; first += halves.span)
        for (int64_t later = first; later < count && !team_stopped(reader->worker);
             later += halves.span)
            add_spans(&halves, (int32_t)first, (int32_t)later);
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

bool multiply_sides(Reader *reader, Side a, Side b, const Product *product) {
    const TileJob job = product_job(a, b, product);
    if (product->summation != SUM_COMPENSATED && tiles_lack_panels(reader->worker, &job))
        return multiply_apart(reader, a, b, product);
    return read_tiles(reader, job, product->reuse);
}

/* The terms are cut at whole tiles, where a sum's runs end in any case. */
bool multiply_in_excerpts(Reader *reader, const Product *product, int32_t limit) {
    const RowList terms = product->terms, rows = product->rows;
    const int64_t most_terms =
        round_up(max_int(max_int(limit / 2, limit - rows.count), 1), TILE_ROWS);
    const int64_t most_rows =
        round_up(max_int(limit - min_int(most_terms, terms.count), 1), PANEL_LANES);
    for (int64_t row = 0; row < rows.count; row += most_rows)
        for (int64_t term = 0; term < terms.count; term += most_terms) {
            Product some = sums_from(product, (int32_t)row);
            some.terms = some_rows(terms, term, most_terms),
            some.rows = some_rows(rows, row, most_rows);
            some.coefficients += term;
            JobSides sides;
            if (!sides_open(reader, product->precision, true, some.terms, some.rows, &sides))
                return false;
            const bool done = multiply_sides(reader, sides.a, sides.b, &some);
            memory_free(sides.memory);
            if (!done)
                return false;
        }
    return true;
}
