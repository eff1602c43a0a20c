/* `block` and `nearest`. */
#include "conformance/trial.h"

static const double LEAST_SHARE = 1e-3; /* of a useful bound, that the worst error reaches */

static size_t bytes_of(const Block *block, int64_t entries) {
    return (size_t)entries * block->precision->accumulation->bytes;
}

static double entry_of(const Block *block, int64_t i, int64_t j) {
    const int64_t at = i * block->stride + j;
    return bytes_of(block, 1) == sizeof(float) ? ((float *)block->out)[at]
                                               : ((double *)block->out)[at];
}

/* The caller frees `out`, which starts as NaN. */
static void compute(Trial *trial, Reader *reader, Block *block) {
    const size_t bytes = bytes_of(block, block->rows.count * block->stride);
    const double cycles = reader->cycles;
    block->out = allocate(bytes);
    demand(trial, reader->backend->block(reader, block), "a block succeeds");
    demand(trial, reader->cycles == cycles, "a block leaves its cost to the caller");
    record(trial, block->out, bytes);
}

/* The Gram matrix's first rows are one of each source. */
void try_all_values(Trial *trial) {
    const Example *example = trial->example;
    const RowList all = {trial->readers[SOLVE].variables.rows, SOURCES};
    Block block = {trial->precision, all, all, .stride = SOURCES};
    compute(trial, &trial->readers[MODEL], &block);
    double worst = 0;
    for (int32_t i = 0; i < SOURCES; i++)
        for (int32_t j = 0; j < SOURCES; j++) {
            const double value = entry_of(&block, i, j);
            trial->values[source_of(example, i)][source_of(example, j)] = value;
            if (!trial->audited)
                continue;
            const double error = fabs((double)(value - truth_of(example, i, j)));
            const double bound = value_bound(trial, i, j);
            demand(trial, error <= bound, "a value is within its bound");
            worst = max_real(error / bound, worst);
        }
    if (trial->audited && example->easy && is_reduced(trial->precision))
        demand(trial, worst > LEAST_SHARE, "a reduced precision's bound is of use");
    free(block.out);
}

static bool is_distance_of(const Trial *trial, int32_t i, int32_t j, double distance) {
    const Example *example = trial->example;
    const long double own = truth_of(example, i, i) + truth_of(example, j, j);
    const long double square = fmaxl(own - 2 * truth_of(example, i, j), 0);
    const double bound = 2 * value_bound(trial, i, j) +
                         2 * fsvm_gram_diagonal_error(trial->readers->gram) +
                         2 * FSVM_DISTANCE_ROUNDING * (double)(fabsl(own) + square);
    return distance >= 0 && fabsl((long double)distance * distance - square) <= bound;
}

static void check_entry(Trial *trial, const Block *block, int32_t i, int32_t j) {
    const int32_t row = own_row(trial, block->row_queries, block->rows.rows[i]);
    const int32_t column = own_row(trial, block->column_queries, block->columns.rows[j]);
    const double found = entry_of(block, i, j);
    if (block->form == BLOCK_DISTANCES) {
        demand(trial, is_distance_of(trial, row, column, found), "a distance is within its bound");
        return;
    }
    double bound = value_bound(trial, row, column);
    if (block->form == BLOCK_SYMMETRIC) {
        demand(trial, found == entry_of(block, j, i), "a symmetric block is so to the bit");
        bound += trial->example->asymmetry;
    }
    demand(trial, fabsl(found - truth_of(trial->example, row, column)) <= bound,
           "a value is within its bound");
}

static void try_block(Trial *trial, Block block, bool square) {
    Reader *reader = &trial->readers[draw(trial, LENGTH(trial->readers))];
    block.precision = trial->precision, block.reuse = draw(trial, REUSE_AND_KEEP + 1);
    block.rows = draw_list(trial, reader, square ? 200 : LONGEST_LIST);
    block.columns =
        square ? block.rows : draw_list(trial, reader, MOST_VALUES / (1 + block.rows.count));
    block.stride = block.columns.count + draw(trial, 3);
    compute(trial, reader, &block);
    for (int32_t i = 0; trial->audited && i < block.rows.count; i++)
        for (int32_t j = 0; j < block.stride; j++)
            if (j < block.columns.count)
                check_entry(trial, &block, i, j);
            else
                demand(trial, isnan(entry_of(&block, i, j)), "a block writes nothing between rows");
    free(block.out), free((void *)block.rows.rows);
    free(square ? NULL : (void *)block.columns.rows);
}

void try_blocks(Trial *trial) {
    try_block(trial, (Block){0}, false);
    try_block(trial, (Block){0}, true);
    try_block(trial, (Block){.column_queries = trial->queries}, false);
    if (!trial->readers->traits->precomputed)
        try_block(trial, (Block){.row_queries = trial->queries}, false);
    if (is_reduced(trial->precision))
        return;
    try_block(trial, (Block){.form = BLOCK_SYMMETRIC}, true);
    try_block(trial, (Block){.form = BLOCK_DISTANCES}, false);
}

/* Whether row i may come before row j for a query, which is the same as the row `query`. */
static bool may_precede(const Trial *trial, int32_t query, int32_t i, int32_t j) {
    const Example *example = trial->example;
    if (source_of(example, i) == source_of(example, j))
        return i < j;
    const double *diagonal = trial->readers->traits->diagonal;
    const double size = trial->errors->largest_size;
    const long double lead = truth_of(example, i, query) - truth_of(example, j, query) -
                             ((long double)diagonal[i] - diagonal[j]) / 2;
    const double shifts = diagonal[i] || diagonal[j] ? roundings(8) * size * size : 0;
    return lead >= -value_bound(trial, i, query) - value_bound(trial, j, query) - shifts;
}

static void check_neighbours(Trial *trial, int32_t query, const int32_t *rows, const double *values,
                             int32_t wanted) {
    int32_t later = 0;
    for (int32_t k = 0; k < wanted; k++) {
        demand(trial, !k || may_precede(trial, query, rows[k - 1], rows[k]),
               "neighbours are in order");
        demand(trial,
               fabsl(values[k] - truth_of(trial->example, rows[k], query)) <=
                   value_bound(trial, rows[k], query),
               "a neighbour's value is within its bound");
    }
    for (int32_t row = 0; row < trial->example->count; row++) {
        bool listed = false;
        for (int32_t k = 0; k < wanted; k++)
            listed |= rows[k] == row;
        later += !listed && may_precede(trial, query, rows[wanted - 1], row);
    }
    demand(trial, later == trial->example->count - wanted, "no other row is nearer");
}

/* The back end chooses the precision. It must be as good as the highest. */
void try_nearest(Trial *trial) {
    const Example *example = trial->example;
    Reader *reader = &trial->readers[MODEL];
    fsvm_matrix queries = example->copy;
    queries.height = min_int(SOURCES, 1 + MOST_VALUES / example->count);
    const int32_t counts[] = {1, 5, SOURCES}, wanted = counts[draw(trial, LENGTH(counts))];
    const size_t entries = (size_t)(queries.height * wanted);
    const fsvm_neighbours out = {wanted, reader->traits->diagonal,
                                 allocate(entries * sizeof(int32_t)),
                                 allocate(entries * sizeof(double))};
    demand(trial, reader->backend->nearest(reader, &queries, &out), "a search succeeds");
    for (int32_t row = 0; trial->audited && !trial->broken && row < SOURCES; row++) {
        const int64_t at = source_of(example, row) * wanted;
        if (source_of(example, row) < queries.height)
            check_neighbours(trial, row, out.rows + at, out.values + at, wanted);
    }
    record(trial, out.rows, entries * sizeof(int32_t));
    record(trial, out.values, entries * sizeof(double));
    free(out.rows), free(out.values);
}
