/* Rows against one full vector w: the two halves of a linear kernel's product. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

enum { COMBINED_ROWS = 16 }; /* summed before they meet w, and few enough streams to prefetch */

INLINE void combine_span(const real *const *row, const double *coefficients, int count,
                         int64_t column, int vectors, real *w) {
    vec sum[SPAN_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        sum[v] = splat(0);
    for (int r = 0; r < count; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[v] = fuse(load(row[r] + column + v * LANES), splat((real)coefficients[r]), sum[v]);
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(w + column + v * LANES, load(w + column + v * LANES) + sum[v]);
}

static void dense_combine(const PackedRows *source, const int32_t *rows, int count,
                          const double *coefficients, void *w) {
    const int64_t width = source->width;
    for (int first = 0; first < count; first += COMBINED_ROWS, coefficients += COMBINED_ROWS) {
        const int some = (int)min_int(COMBINED_ROWS, count - first);
        const real *row[COMBINED_ROWS];
        for (int r = 0; r < some; r++)
            row[r] = (const real *)source->values + rows[first + r] * width;
        int64_t column = 0;
        for (; column + SPAN_VECTORS * LANES <= width; column += SPAN_VECTORS * LANES)
            combine_span(row, coefficients, some, column, SPAN_VECTORS, w);
        for (; column + LANES <= width; column += LANES)
            combine_span(row, coefficients, some, column, 1, w);
        for (; column < width; column++) {
            real sum = 0;
            for (int r = 0; r < some; r++)
                sum += row[r][column] * (real)coefficients[r];
            ((real *)w)[column] += sum;
        }
    }
}

static void dense_dot(const PackedRows *source, const int32_t *rows, int count, const void *weights,
                      double *out) {
    const int64_t width = source->width;
    const real *w = weights;
    for (int r = 0; r < count; r++) {
        const real *row = (const real *)source->values + rows[r] * width;
        vec sum[4] = {0};
        real tail = 0;
        int64_t column = 0;
        while (column + 4 * LANES <= width)
            UNROLLED_FOR (int v = 0; v < 4; v++, column += LANES)
                sum[v] = fuse(load(row + column), load(w + column), sum[v]);
        for (; column + LANES <= width; column += LANES)
            sum[0] = fuse(load(row + column), load(w + column), sum[0]);
        for (; column < width; column++)
            tail += row[column] * w[column];
        out[r] += sum_of_lanes((sum[0] + sum[1]) + (sum[2] + sum[3])) + tail;
    }
}

static void sparse_combine(const PackedRows *source, const int32_t *rows, int count,
                           const double *coefficients, void *w) {
    const real *values = source->values;
    for (int r = 0; r < count; r++)
        for (int64_t e = source->starts[rows[r]]; e < source->starts[rows[r] + 1]; e++)
            ((real *)w)[source->columns[e]] += values[e] * (real)coefficients[r];
}

static void sparse_dot(const PackedRows *source, const int32_t *rows, int count, const void *w,
                       double *out) {
    const real *values = source->values;
    for (int r = 0; r < count; r++) {
        real sum = 0;
        for (int64_t e = source->starts[rows[r]]; e < source->starts[rows[r] + 1]; e++)
            sum += values[e] * ((const real *)w)[source->columns[e]];
        out[r] += sum;
    }
}
