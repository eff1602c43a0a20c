/* Products, each by the cheapest of its ways: through w or a series, from near terms, by halves, or
 * a tile at a time. */
#include "backend/cpu/folds.h"
#include "backend/cpu/linear.h"
#include "backend/cpu/near_terms.h"
#include "backend/cpu/operations.h"
#include "backend/cpu/precomputed.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/reductions.h"
#include "backend/cpu/repeats.h"
#include "backend/cpu/series.h"

/* A product of few rows may pack just those, anew each time, so they must be a small part of all.
 * Fewer rows than these are soon packed whole, and so are those that many class pairs will read. */
enum { FEWEST_EXCERPTS = 32, FEWEST_ROWS = 20000, MOST_GROUPS = 2 };
enum { RECOMPUTED_TERMS = 2048 }; /* that are packed at once, so that they take little memory */

/* Rows against themselves need about half of their values. The caller's own need not be quite
 * symmetric. */
static bool is_square(const Reader *reader, const Product *product) {
    const RowList terms = product->terms, rows = product->rows;
    return product->reuse == REUSE_NOTHING && !product->queries && product->columns == 1 &&
           product->summation != SUM_COMPENSATED && !reader->traits->precomputed &&
           rows.count == terms.count &&
           !memcmp(rows.rows, terms.rows, (size_t)rows.count * sizeof *rows.rows);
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
    const double cycles = product_cycles(traits, product->precision, terms.count, rows.count);
    const bool square = is_square(reader, product);
    const double by_tiles = square ? cycles / 2 : cycles;
    SeriesPlan *series = plan_series(reader, product, by_tiles);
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
