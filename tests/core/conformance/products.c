/* `multiply` and `recompute`. */
#include "conformance/trial.h"

typedef enum { OWN_ROWS, SQUARE, QUERIES, TALL } Shape;
enum { REUSES = REUSE_AND_KEEP + 1, SUMMATIONS = SUM_COMPENSATED + 1, RECOMPUTED_ROWS = 9 };
enum { TIGHTENED_ROWS = 60 };

/* Every other time, the second half cancels the first. What pads a stride stays NaN. */
double *draw_coefficients(Trial *trial, int columns, int32_t count, int64_t stride) {
    double *all = allocate((size_t)(columns * stride) * sizeof *all);
    const double scale = ldexp(1, draw(trial, 41) - 20);
    const int32_t half = draw(trial, 2) ? (count + 1) / 2 : count;
    for (double *column = all; column < all + columns * stride; column += stride)
        for (int32_t i = 0; i < count; i++)
            column[i] = i < half ? scale * draw_real(trial) : -column[i - half];
    return all;
}

/* Small beside a term, or their rounding would hide that of the sum. */
double *draw_starts(Trial *trial, const Product *product) {
    const int64_t count = product->columns * product->out_stride;
    const double term = product->terms.count ? product->coefficients[0] : 1;
    const double size = trial->errors->largest_size, scale = term * size * size / 256;
    double *starts = allocate((size_t)count * sizeof *starts);
    for (int64_t at = 0; at < count; at++)
        starts[at] = scale * draw_real(trial);
    return starts;
}

void *copy_of(const void *from, size_t bytes) { return memcpy(allocate(bytes), from, bytes); }

static void check_length(Trial *trial, const Product *product) {
    const RowList terms = product->terms;
    long double square = 0, weighted = 0;
    for (int32_t i = 0; i < terms.count; i++) {
        weighted += fabs(product->coefficients[i]) * trial->errors->sizes[terms.rows[i]];
        for (int32_t j = 0; j < terms.count; j++)
            square += truth_of(trial->example, terms.rows[i], terms.rows[j]) *
                      product->coefficients[i] * product->coefficients[j];
    }
    const long double length = *product->w_length;
    demand(trial, fabsl(length * length - square) <= 1e-12 * square + 1e-17 * weighted * weighted,
           "a product through w gives its length");
}

/* The prediction for a row must not depend on the rows beside it. */
static void check_alone(Trial *trial, Reader *reader, Product product, const double *before) {
    const int32_t last = product.rows.count - 1;
    const double together = product.out[last];
    double alone = before[last];
    product.rows = (RowList){product.rows.rows + last, 1};
    product.columns = 1, product.out = &alone;
    demand(trial, reader->backend->multiply(reader, &product) && alone == together,
           "a query's sum is the same alone");
}

static void check_counts(Trial *trial, Reader before, const Reader *after, const Product *product,
                         bool through_w) {
    const int64_t values = (int64_t)product->terms.count * product->rows.count;
    const int64_t evaluations = after->evaluations - before.evaluations;
    const double cycles = after->cycles - before.cycles;
    demand(trial, isfinite(cycles) && (values ? cycles > 0 : cycles >= 0), "a product has a cost");
    if (product->reuse == REUSE_NOTHING && !through_w)
        demand(trial, evaluations <= values * product->columns && evaluations >= (values > 0),
               "a product counts its values");
}

static void try_product(Trial *trial, Shape shape, Reuse reuse, Summation summation) {
    static const int COLUMNS[] = {1, 1, 2, 7};
    Reader *reader = &trial->readers[draw(trial, LENGTH(trial->readers))];
    const RowList terms = shape == TALL
                              ? draw_rows(trial, reader, LONGEST_LIST)
                              : draw_list(trial, reader, shape == SQUARE ? 200 : LONGEST_LIST);
    const RowList rows = shape == SQUARE ? terms
                         : shape == TALL
                             ? draw_rows(trial, reader, 20)
                             : draw_list(trial, reader, MOST_VALUES / (1 + terms.count));
    const int columns = summation == SUM_PLAIN ? COLUMNS[draw(trial, LENGTH(COLUMNS))] : 1;
    const bool through_w = reader->traits->linear && shape != QUERIES;
    const size_t row_bytes = (size_t)rows.count * sizeof(double);
    double w_length = 0;
    Product product = {trial->precision,
                       terms,
                       rows,
                       shape == QUERIES ? trial->queries : NULL,
                       reuse,
                       columns,
                       .coefficient_stride = terms.count + draw(trial, 3),
                       .out_stride = rows.count + draw(trial, 3),
                       .summation = summation,
                       .w_length = &w_length};
    product.coefficients =
        draw_coefficients(trial, columns, terms.count, product.coefficient_stride);
    if (summation != SUM_PLAIN)
        product.carries = memset(allocate(row_bytes), 0, row_bytes);
    const size_t bytes = (size_t)(columns * product.out_stride) * sizeof(double);
    double *before = draw_starts(trial, &product);
    product.out = copy_of(before, bytes);

    const Reader counts = *reader;
    demand(trial, reader->backend->multiply(reader, &product), "a product succeeds");
    check_counts(trial, counts, reader, &product, through_w);
    demand(trial, is_within_bound(trial, &product, before, through_w),
           "a product is within its bound");
    for (int64_t at = 0; at < columns * product.out_stride; at++)
        demand(trial, at % product.out_stride < rows.count || product.out[at] == before[at],
               "a product writes nothing between its columns");
    if (trial->audited && through_w && product.carries && rows.count)
        check_length(trial, &product);
    if (shape == QUERIES && rows.count && !product.carries)
        check_alone(trial, reader, product, before);
    record(trial, product.out, bytes), record(trial, &w_length, sizeof w_length);
    record(trial, product.carries, product.carries ? row_bytes : 0);

    free(before), free(product.out), free(product.carries), free((void *)product.coefficients);
    free((void *)terms.rows), free(shape == SQUARE ? NULL : (void *)rows.rows);
}

static void try_recomputing(Trial *trial) {
    Reader *reader = &trial->readers[SOLVE];
    const RowList terms = draw_rows(trial, reader, trial->example->count);
    const RowList rows = draw_rows(trial, reader, RECOMPUTED_ROWS);
    const double zeros[RECOMPUTED_ROWS] = {0};
    double out[RECOMPUTED_ROWS] = {0}, carries[RECOMPUTED_ROWS] = {0};
    const Product product = {trial->precision,
                             terms,
                             rows,
                             .columns = 1,
                             .coefficients = draw_coefficients(trial, 1, terms.count, terms.count),
                             .out = out,
                             .summation = SUM_COMPENSATED,
                             .carries = carries};
    demand(trial,
           reader->backend->recompute(reader, &product) &&
               is_within_bound(trial, &product, zeros, false),
           "the host's product is within its bound");
    free((void *)product.coefficients), free((void *)terms.rows), free((void *)rows.rows);
}

static void try_tightening(Trial *trial, int32_t count) {
    Reader *reader = &trial->readers[SOLVE];
    const RowList terms = draw_rows(trial, reader, count),
                  rows = draw_rows(trial, reader, TIGHTENED_ROWS);
    double out[TIGHTENED_ROWS] = {0}, errors[TIGHTENED_ROWS] = {0};
    const double *coefficients = draw_coefficients(trial, 1, terms.count, terms.count);
    const Product product = {
        trial->precision, terms, rows, .columns = 1, .coefficients = coefficients, .out = out};
    for (int32_t j = 0; j < rows.count; j++)
        for (int32_t i = 0; i < terms.count; i++)
            errors[j] += fabs(coefficients[i]) * value_bound(trial, terms.rows[i], rows.rows[j]);
    demand(trial,
           reader->backend->multiply(reader, &product) &&
               gram_tighten_errors(reader, &product, errors),
           "a bound can be tightened");
    for (int32_t j = 0; trial->audited && j < rows.count; j++) {
        long double sum = 0;
        for (int32_t i = 0; i < terms.count; i++)
            sum += coefficients[i] * truth_of(trial->example, terms.rows[i], rows.rows[j]);
        demand(trial, fabsl(out[j] - sum) <= errors[j], "a product is within its tightened bound");
    }
    record(trial, errors, sizeof errors);
    free((void *)coefficients), free((void *)terms.rows), free((void *)rows.rows);
}

void try_products(Trial *trial) {
    const int summations = is_reduced(trial->precision) ? 1 : SUMMATIONS;
    for (int shape = 0; shape < TALL; shape++)
        for (int reuse = 0; reuse < REUSES; reuse++)
            for (int summation = 0; summation < summations; summation++)
                try_product(trial, shape, reuse, summation);
    /* Many terms for few rows, which tempts a back end to share out the terms. */
    try_product(trial, TALL, REUSE_NOTHING, SUM_PLAIN);
    try_product(trial, TALL, REUSE_AND_KEEP, SUM_PLAIN);
    if (trial->readers->backend->recompute && !is_reduced(trial->precision))
        try_recomputing(trial);
    for (int32_t count = 1; trial->precision->rounds_rows && count < LONGEST_LIST; count *= 8)
        try_tightening(trial, count);
}
