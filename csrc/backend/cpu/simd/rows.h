/* The caller's rows, in place, against full vectors of float64. */
#pragma once

#if BITS == 64
#include "backend/cpu/simd/compensated.h"

enum {
    COMBINED_AT_ONCE = 16, /* rows summed before they meet w, and few enough streams to prefetch */
    ROWS_AHEAD = 4,        /* whose start is fetched early, as a list may skip rows */
};

/* One routine is compiled for each of these. */
typedef struct {
    bool is_float32, wide_columns;
} Types;

#define FOR_TYPES(x, routine, ...)                                                                 \
    ((x)->is_float32     ? (x)->wide_columns ? routine((Types){true, true}, x, __VA_ARGS__)        \
                                             : routine((Types){true, false}, x, __VA_ARGS__)       \
     : (x)->wide_columns ? routine((Types){false, true}, x, __VA_ARGS__)                           \
                         : routine((Types){false, false}, x, __VA_ARGS__))

INLINE double entry_at(Types types, const fsvm_rows *x, int64_t at) {
    return types.is_float32 ? ((const float *)x->values)[at] : ((const double *)x->values)[at];
}

INLINE int64_t column_at(Types types, const fsvm_rows *x, int64_t at) {
    return types.wide_columns ? ((const int64_t *)x->columns)[at]
                              : ((const int32_t *)x->columns)[at];
}

INLINE vec entries_at(Types types, const fsvm_rows *x, int64_t at) {
    return types.is_float32 ? load_floats((const float *)x->values + at)
                            : load((const double *)x->values + at);
}

INLINE void fetch_row(Types types, const fsvm_rows *x, int32_t row) {
    const int64_t first = row_start(x, row), size = types.is_float32 ? 4 : 8;
    const int64_t bytes = min_int((row_end(x, row) - first) * size, 8 * CACHE_LINE);
    for (int64_t at = 0; at < bytes; at += CACHE_LINE) {
        __builtin_prefetch((const char *)x->values + first * size + at);
        if (x->starts)
            __builtin_prefetch((const char *)x->columns + (first << (2 + types.wide_columns)) + at);
    }
}

/* The last vector of a dense row overlaps the one before. These are its lanes that do not. */
INLINE words last_lanes(int64_t width) {
    return (words)(lane_numbers() >= (word)(LANES - width % LANES));
}

INLINE void dense_dots(Types types, const fsvm_rows *x, RowList rows, const double *w,
                       double *out) {
    const int64_t width = x->width;
    const vec last = where(last_lanes(width), load(w + width - LANES));
    for (int32_t first = 0; first < rows.count; first += LANES) {
        vec sum[LANES], square[LANES];
        const void *sums[LANES];
        int64_t at[LANES];
        UNROLLED_FOR (int r = 0; r < LANES; r++) {
            at[r] = dense_start(x, rows.rows[min_int(first + r, rows.count - 1)]);
            sum[r] = entries_at(types, x, at[r] + width - LANES) * last, sums[r] = &sum[r];
            if (first + LANES + r < rows.count)
                fetch_row(types, x, rows.rows[first + LANES + r]);
        }
        for (int64_t column = 0; column + LANES <= width; column += LANES)
            UNROLLED_FOR (int r = 0; r < LANES; r++)
                sum[r] = fuse(entries_at(types, x, at[r] + column), load(w + column), sum[r]);
        load_columns(sums, 0, square);
        UNROLLED_FOR (int l = 1; l < LANES; l++)
            square[0] += square[l];
        for (int r = 0; r < min_int(LANES, rows.count - first); r++)
            out[first + r] = square[0][r];
    }
}

INLINE void dots_of(Types types, const fsvm_rows *x, RowList rows, const double *w, double *out) {
    if (!x->starts && x->width >= LANES) {
        dense_dots(types, x, rows, w, out);
        return;
    }
    for (int32_t r = 0; r < rows.count; r++) {
        const int64_t first = row_start(x, rows.rows[r]), last = row_end(x, rows.rows[r]);
        double sum[4] = {0};
        int64_t e = first;
        if (x->starts && r + ROWS_AHEAD < rows.count)
            fetch_row(types, x, rows.rows[r + ROWS_AHEAD]);
        while (x->starts && e + 4 <= last)
            UNROLLED_FOR (int k = 0; k < 4; k++, e++)
                sum[k] += entry_at(types, x, e) * w[column_at(types, x, e)];
        for (; e < last; e++)
            sum[0] += entry_at(types, x, e) * w[x->starts ? column_at(types, x, e) : e - first];
        out[r] = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
}

INLINE void add_span(Types types, const fsvm_rows *x, const int64_t *starts, int32_t count,
                     const double *coefficients, bool squares, int64_t column, int vectors,
                     words kept, double *w) {
    vec sum[SPAN_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        sum[v] = splat(0);
    for (int32_t r = 0; r < count; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++) {
            const vec some = entries_at(types, x, starts[r] + column + v * LANES);
            sum[v] = fuse(squares ? some * some : some, splat(coefficients[r]), sum[v]);
        }
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(w + column + v * LANES, load(w + column + v * LANES) + where(kept, sum[v]));
}

INLINE void add_dense(Types types, const fsvm_rows *x, RowList all, const double *coefficients,
                      bool squares, double *w) {
    const int64_t width = x->width;
    const words every = ~(words){0};
    for (int32_t first = 0; first < all.count; first += COMBINED_AT_ONCE) {
        const RowList rows = some_rows(all, first, COMBINED_AT_ONCE);
        const double *some = coefficients + first;
        int64_t column = 0, starts[COMBINED_AT_ONCE];
        for (int32_t r = 0; r < rows.count; r++)
            starts[r] = dense_start(x, rows.rows[r]);
        for (int32_t r = rows.count; r < min_int(2 * rows.count, all.count - first); r++)
            fetch_row(types, x, rows.rows[r]);
        for (; column + SPAN_VECTORS * LANES <= width; column += SPAN_VECTORS * LANES)
            add_span(types, x, starts, rows.count, some, squares, column, SPAN_VECTORS, every, w);
        for (; column + LANES <= width; column += LANES)
            add_span(types, x, starts, rows.count, some, squares, column, 1, every, w);
        if (column < width)
            add_span(types, x, starts, rows.count, some, squares, width - LANES, 1,
                     last_lanes(width), w);
    }
}

INLINE void add_rows_of(Types types, const fsvm_rows *x, RowList rows, const double *coefficients,
                        bool squares, double *restrict w) {
    if (!x->starts && x->width >= LANES) {
        add_dense(types, x, rows, coefficients, squares, w);
        return;
    }
    for (int32_t r = 0; r < rows.count; r++) {
        const int64_t first = row_start(x, rows.rows[r]), last = row_end(x, rows.rows[r]);
        const double coefficient = coefficients[r];
        if (x->starts && r + ROWS_AHEAD < rows.count)
            fetch_row(types, x, rows.rows[r + ROWS_AHEAD]);
        for (int64_t e = first; e < last; e++) {
            const double value = entry_at(types, x, e);
            w[x->starts ? column_at(types, x, e) : e - first] +=
                coefficient * (squares ? value * value : value);
        }
    }
}

static void row_dots(const fsvm_rows *x, RowList rows, const double *w, double *out) {
    FOR_TYPES(x, dots_of, rows, w, out);
}

static void add_rows(const fsvm_rows *x, RowList rows, const double *coefficients, double *w) {
    FOR_TYPES(x, add_rows_of, rows, coefficients, false, w);
}

static void add_squares(const fsvm_rows *x, RowList rows, const double *coefficients, double *w) {
    FOR_TYPES(x, add_rows_of, rows, coefficients, true, w);
}

static void compensated_dots(const fsvm_rows *x, RowList rows, const double *w, double *out,
                             double *carries) {
    for (int32_t r = 0; r < rows.count; r++) {
        const int64_t first = row_start(x, rows.rows[r]), last = row_end(x, rows.rows[r]);
        out[r] = carries[r] = 0;
        for (int64_t e = first; e < last; e++)
            add_product(row_entry(x, e), w[row_column(x, first, e)], out + r, carries + r);
    }
}

static void compensated_add_rows(const fsvm_rows *x, RowList rows, const double *coefficients,
                                 double *w, double *carries) {
    for (int32_t r = 0; r < rows.count; r++) {
        const int64_t first = row_start(x, rows.rows[r]), last = row_end(x, rows.rows[r]);
        for (int64_t e = first; e < last; e++) {
            const int64_t column = row_column(x, first, e);
            add_product(coefficients[r], row_entry(x, e), w + column, carries + column);
        }
    }
}

INLINE void to_bands_of(Types types, const fsvm_rows *x, RowList rows, Line *lines,
                        int64_t stride) {
    for (int32_t r = 0; r < rows.count; r++) {
        const int64_t first = row_start(x, rows.rows[r]), last = row_end(x, rows.rows[r]);
        int64_t e = first;
        if (r + ROWS_AHEAD < rows.count)
            fetch_row(types, x, rows.rows[r + ROWS_AHEAD]);
        for (; !x->starts && e + LANES <= last; e += LANES)
            store(&lines[(e - first) / BAND * stride + r][(e - first) % BAND],
                  entries_at(types, x, e));
        for (; e < last; e++) {
            const int64_t column = x->starts ? column_at(types, x, e) : e - first;
            lines[column / BAND * stride + r][column % BAND] = entry_at(types, x, e);
        }
    }
}

static void rows_to_bands(const fsvm_rows *x, RowList rows, Line *lines, int64_t stride) {
    FOR_TYPES(x, to_bands_of, rows, lines, stride);
}

static void scale_lines(Line *out, Line *lines, int32_t count, const double *factors) {
    for (int32_t k = 0; k < count; k++)
        UNROLLED_FOR (int at = 0; at < BAND; at += LANES)
            store(out[k] + at, load(lines[k] + at) * splat(factors[k]));
}
#endif
