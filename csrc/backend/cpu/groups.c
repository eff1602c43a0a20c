/* A product for each of many groups of terms. It reads the coefficients in the order of memory,
 * where a group at a time would take a few from each of their rows. */
#include "backend/cpu/operations.h"
#include "backend/cpu/simd/simd.h"

_Static_assert((int)SUM_GROUP <= (int)FEWEST_GROUPED_COLUMNS, "the columns must fill a pass");

static void add_columns(const Routines *routines, const Product *product, const void *const *values,
                        const int32_t *starts, int32_t groups) {
    const int64_t lanes = product->rows.count;
    if (lanes == 1 && product->terms.count) {
        routines->accumulate_lane(values[0], product->coefficients, product->coefficient_stride,
                                  starts, groups, product->out, product->out_stride);
        return;
    }
    for (int c = 0; c < SUM_GROUP; c++)
        memset(product->out + c * product->out_stride, 0,
               (size_t)(groups * lanes) * sizeof(double));
    for (int32_t group = 0; group < groups; group++)
        for (int64_t first = starts[group]; first < starts[group + 1]; first += TILE_ROWS)
            routines->accumulate_groups(
                values + first, product->coefficients + first, product->coefficient_stride,
                (int)min_int(TILE_ROWS, starts[group + 1] - first), (int)lanes,
                product->out + group * lanes, product->out_stride, 1);
}

bool cpu_multiply_groups(Reader *reader, const Product *product, const int32_t *starts,
                         int32_t groups) {
    const int64_t count = product->terms.count, lanes = product->rows.count;
    double *values = team_allocate(reader->worker, count * lanes + PANEL_LANES, sizeof *values);
    const void **rows =
        values ? memory_attach(values, team_allocate(reader->worker, count, sizeof *rows)) : NULL;
    const Block block = {
        product->precision,      product->terms, product->rows,  .column_queries = product->queries,
        .reuse = product->reuse, .out = values,  .stride = lanes};
    if (rows && cpu_block(reader, &block)) {
        memset(values + count * lanes, 0,
               PANEL_LANES * sizeof *values); /* a vector reads past a row */
        for (int64_t i = 0; i < count; i++)
            rows[i] = values + i * lanes;
        for (int c = 0; c < product->columns && !team_stopped(reader->worker); c += SUM_GROUP) {
            const int first =
                (int)min_int(c, product->columns - SUM_GROUP); /* the last may overlap */
            const Product some = columns_of(product, first, SUM_GROUP);
            add_columns(routines_for(reader->worker, product->precision), &some, rows, starts,
                        groups);
        }
    }
    memory_free(values);
    return !team_stopped(reader->worker);
}
