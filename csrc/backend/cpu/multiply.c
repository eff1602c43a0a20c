/* Products, each by the cheapest of its ways: through w or a series, from near terms, by halves, or
 * a tile at a time. */
#include "backend/cpu/excerpts.h"
#include "backend/cpu/folds.h"
#include "backend/cpu/linear.h"
#include "backend/cpu/near_terms.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/precomputed.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/repeats.h"
#include "backend/cpu/series.h"

enum { RECOMPUTED_ROWS = 2048 }; /* that are packed at once, so that they take little memory */

/* Rows against themselves need about half of their values. The caller's own need not be quite
 * symmetric. */
static bool is_square(const Reader *reader, const Product *product) {
    const RowList terms = product->terms, rows = product->rows;
    return product->reuse == REUSE_NOTHING && !product->queries && product->columns == 1 &&
           product->summation != SUM_COMPENSATED && !reader->traits->precomputed &&
           rows.count == terms.count &&
           !memcmp(rows.rows, terms.rows, (size_t)rows.count * sizeof *rows.rows);
}

static bool multiply_distinct(Reader *reader, const Product *product) {
    const GramTraits *traits = reader->traits;
    const RowList terms = product->terms, rows = product->rows;
    const double cycles =
        min_real(product_cycles(traits, product->precision, terms.count, rows.count),
                 stretches_cycles(reader, product));
    const bool square = is_square(reader, product);
    const double by_tiles = square ? cycles / 2 : cycles;
    /* Beside rounds that skip most terms, even planning a series would be dear. */
    const bool skips = product->reuse == REUSE_AND_KEEP && reader->skipped;
    SeriesPlan *series = skips ? NULL : plan_series(reader, product, by_tiles);
    Skipping plan;
    if (skipping_plan(reader, product, near_terms_costs(reader, product),
                      series ? series->cycles : by_tiles, &plan)) {
        memory_free(series);
        const bool done = multiply_near_terms(reader, product, &plan);
        memory_free(plan.memory);
        return done;
    }
    if (series)
        return multiply_by_series(reader, series, product, multiply_distinct);
    reader->cycles += cycles;
    if (!terms.count || !rows.count)
        return !team_stopped(reader->worker);
    if (traits->linear && !product->queries)
        return multiply_through_w(reader, linear_rows(reader), product);
    if (product_suits_streaming(reader, product))
        return multiply_by_streaming(reader, product);
    const int64_t count = (int64_t)terms.count + (square ? 0 : rows.count);
    const bool may_excerpt = product->reuse == REUSE_NOTHING && !product->queries;
    const int32_t limit = may_excerpt ? excerpt_limit(reader, product->precision, count) : 0;
    if (square)
        return multiply_by_halves(reader, product, limit);
    if (limit)
        return multiply_in_excerpts(reader, product, limit);
    const Operand *own = own_operand_for(reader, product->precision, product->queries);
    return own && multiply_sides(reader, side_of(own, NULL, terms),
                                 side_of(own, product->queries, rows), product);
}

bool cpu_multiply(Reader *reader, const Product *product) {
    return multiply_without_repeats(reader, product, multiply_distinct);
}

bool cpu_recompute(Reader *reader, const Product *product) {
    return multiply_in_excerpts(reader, product, RECOMPUTED_ROWS);
}
