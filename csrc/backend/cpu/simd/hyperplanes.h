/* Rows against hyperplanes whose weights stand column by column. Each sum takes one step for each
 * entry, in the row's order, so it has the same bits in every routine and beside any rows. */
#if BITS == 64
#include "backend/cpu/simd/rows.h"

enum {
    TALL_STRIP_ROWS = 8,  /* with one vector a row, so many hide the latency of a step */
    FETCHED_BYTES = 2048, /* ahead of the next strip */
    LISTED_LINES = 32,    /* at once: few enough streams to prefetch */
};

/* The v-th of some vectors of a line. The last has only `rest` weights, and no more are read. */
INLINE vec line_vector(const double *line, int v, int vectors, int rest) {
    return v + 1 < vectors ? load(line + v * LANES) : load_first(line + v * LANES, rest);
}

INLINE void add_strip(const RowBlock *block, int32_t first, int rows, int64_t plane, int vectors) {
    const int rest = (int)min_int(LANES, block->count - plane - (vectors - 1) * LANES);
    const double *x = block->x + first * block->row_stride, *line = block->lines + plane;
    double *sums = block->sums + first * block->stride + plane;
    vec sum[TALL_STRIP_ROWS][STRIP_VECTORS], w[STRIP_VECTORS];
    UNROLLED_FOR (int r = 0; r < rows; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[r][v] = block->continues ? load(sums + r * block->stride + v * LANES) : splat(0);
    /* Short rows are read across, which the processor's prefetcher does not follow. */
    const int64_t step = block->row_stride == block->columns ? rows * (int64_t)sizeof *x : 0;
    uintptr_t ahead = (uintptr_t)x + (uintptr_t)(step * block->columns + FETCHED_BYTES);
    for (int32_t c = 0; c < block->columns; c++, x += block->column_stride, line += block->count) {
        __builtin_prefetch((const void *)(ahead += (uintptr_t)step));
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            w[v] = line_vector(line, v, vectors, rest);
        UNROLLED_FOR (int r = 0; r < rows; r++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[r][v] = fuse(splat(x[r * block->row_stride]), w[v], sum[r][v]);
    }
    UNROLLED_FOR (int r = 0; r < rows; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            store(sums + r * block->stride + v * LANES, sum[r][v]);
}

INLINE void add_strips(const RowBlock *block, int64_t plane, int vectors) {
    const int rows = vectors == 1 ? TALL_STRIP_ROWS : STRIP_ROWS;
    int32_t first = 0;
    for (; first + rows <= block->rows; first += rows)
        add_strip(block, first, rows, plane, vectors);
    for (; first < block->rows; first++)
        add_strip(block, first, 1, plane, vectors);
}

static void add_block(RowBlock block) {
    for (int64_t plane = 0; plane < block.count; plane += STRIP)
        UNROLLED_FOR (int vectors = 1; vectors <= STRIP_VECTORS; vectors++)
            if (vectors == min_int(STRIP_VECTORS, divide_up(block.count - plane, LANES)))
                add_strips(&block, plane, vectors);
}

INLINE void square_strip(const RowBlock *block, int32_t first, int rows, double *squares) {
    const double *x = block->x + first * block->row_stride;
    double sum[TALL_STRIP_ROWS];
    UNROLLED_FOR (int r = 0; r < rows; r++)
        sum[r] = block->continues ? squares[first + r] : 0;
    for (int32_t c = 0; c < block->columns; c++, x += block->column_stride)
        UNROLLED_FOR (int r = 0; r < rows; r++)
            sum[r] = fuse_one(x[r * block->row_stride], x[r * block->row_stride], sum[r]);
    UNROLLED_FOR (int r = 0; r < rows; r++)
        squares[first + r] = sum[r];
}

static void add_block_squares(RowBlock block, double *squares) {
    int32_t first = 0;
    for (; first + TALL_STRIP_ROWS <= block.rows; first += TALL_STRIP_ROWS)
        square_strip(&block, first, TALL_STRIP_ROWS, squares);
    for (; first < block.rows; first++)
        square_strip(&block, first, 1, squares);
}

INLINE void stage_of(Types types, const fsvm_rows *x, RowSpan runs, int32_t length,
                     const double *origin, bool by_columns, double *restrict out) {
    if (runs.step == length && !origin)
        length *= (int32_t)runs.count, runs.count = 1;
    for (int64_t run = 0, e = runs.first; run < runs.count; run++, e += runs.step, out += length)
        if (origin && !by_columns) {
            for (int32_t at = 0; at < length; at++)
                out[at] = entry_at(types, x, e + at) - origin[at];
        } else {
            const double shift = origin ? origin[run] : 0;
            for (int32_t at = 0; at < length; at++)
                out[at] = entry_at(types, x, e + at) - shift;
        }
}

static void stage_block(const fsvm_rows *x, RowSpan runs, int32_t length, const double *origin,
                        bool by_columns, double *out) {
    FOR_TYPES(x, stage_of, runs, length, origin, by_columns, out);
}

static bool finish_values(const double *sums, int64_t stride, const double *intercepts,
                          int32_t rows, int64_t count, double *values, int64_t value_stride) {
    vec zeros = splat(0); /* unless a value is not finite */
    for (int32_t r = 0; r < rows; r++, sums += stride, values += value_stride)
        for (int64_t plane = 0; plane < count; plane += LANES) {
            const int some = (int)min_int(LANES, count - plane);
            const vec value = load_first(sums + plane, some) + load_first(intercepts + plane, some);
            zeros = (vec)((words)zeros | (words)(value - value));
            store_first(values + plane, value, some);
        }
    return sum_of_lanes(zeros) == 0;
}

/* Full lines, and the entries that they are multiplied by. */
typedef struct {
    const double *lines[LISTED_LINES];
    double entries[LISTED_LINES];
} Listed;

INLINE void add_listed_span(const Listed *listed, int length, int64_t count, int64_t plane,
                            int vectors, double *sums) {
    const int rest = (int)min_int(LANES, count - plane - (vectors - 1) * LANES);
    vec sum[STRIP_VECTORS];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        sum[v] = load(sums + plane + v * LANES);
    for (int i = 0; i < length; i++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[v] = fuse(splat(listed->entries[i]),
                          line_vector(listed->lines[i] + plane, v, vectors, rest), sum[v]);
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(sums + plane + v * LANES, sum[v]);
}

INLINE void add_listed(const Listed *listed, int length, int64_t count, double *sums) {
    for (int64_t plane = 0; plane < count; plane += STRIP)
        UNROLLED_FOR (int vectors = 1; vectors <= STRIP_VECTORS; vectors++)
            if (vectors == min_int(STRIP_VECTORS, divide_up(count - plane, LANES)))
                add_listed_span(listed, length, count, plane, vectors, sums);
}

/* The number of a column's line, where all are full. */
INLINE int64_t full_line_of(const fsvm_weights *w, int64_t column) {
    const int64_t page = column >> w->shift;
    return w->directory ? column + (w->directory[page] - page) * ((int64_t)1 << w->shift) : column;
}

/* The number of a column's line, or -1 if it has none. */
INLINE int64_t line_of(const fsvm_weights *w, int64_t column) {
    const int64_t bucket = column >> w->shift;
    if (bucket >= w->buckets)
        return -1;
    int64_t line = w->directory[bucket], lines = w->directory[bucket + 1] - line;
    if (!w->shift || !lines)
        return lines ? line : -1;
    for (; lines > 1; lines -= lines / 2)
        line += w->columns[line + lines / 2] <= column ? lines / 2 : 0;
    return w->columns[line] == column ? line : -1;
}

INLINE void add_entries_of(Types types, const fsvm_rows *x, const fsvm_hyperplanes *model,
                           RowSpan span, double *sums, double *square) {
    const fsvm_weights *w = &model->weights;
    Listed listed;
    int length = 0;
    for (int64_t i = 0, e = span.first; i < span.count; i++, e += span.step) {
        const double entry = entry_at(types, x, e) - (model->origin ? model->origin[i] : 0);
        if (square)
            *square = fuse_one(entry, entry, *square);
        const int64_t column = x->starts ? column_at(types, x, e) : i;
        int64_t first = w->starts ? 0 : full_line_of(w, column) * w->count;
        if (w->starts) {
            if (!isfinite(entry)) /* it may meet no weight */
                sums[0] = NAN;
            const int64_t line = entry ? line_of(w, column) : -1;
            if (line < 0)
                continue;
            const int64_t last = w->starts[line + 1];
            if (last - (first = w->starts[line]) < w->count) {
                if (length)
                    add_listed(&listed, length, w->count, sums), length = 0;
                for (int64_t at = first; at < last; at++)
                    sums[w->planes[at]] = fuse_one(entry, w->values[at], sums[w->planes[at]]);
                continue;
            }
        }
        __builtin_prefetch(w->values + first);
        listed.lines[length] = w->values + first, listed.entries[length++] = entry;
        if (length == LISTED_LINES)
            add_listed(&listed, length, w->count, sums), length = 0;
    }
    add_listed(&listed, length, w->count, sums);
}

static void add_row_entries(const fsvm_rows *x, const fsvm_hyperplanes *model, RowSpan span,
                            double *sums, double *square) {
    FOR_TYPES(x, add_entries_of, model, span, sums, square);
}

typedef struct {
    double dot, square;
} RowSums;

INLINE RowSums plus_entry(Types types, const fsvm_rows *x, const fsvm_weights *w, int64_t at,
                          RowSums sums) {
    const double entry = entry_at(types, x, at);
    return (RowSums){fuse_one(entry, w->values[full_line_of(w, column_at(types, x, at))], sums.dot),
                     fuse_one(entry, entry, sums.square)};
}

/* Two rows at a time, as each step waits for the one before. */
INLINE void sparse_dots_of(Types types, const fsvm_rows *x, const fsvm_weights *w, int64_t first,
                           int32_t rows, double *out, double *squares) {
    for (int32_t r = 0; r < rows; r += 2) {
        const int64_t middle = row_start(x, first + r + 1);
        const int64_t last = r + 1 < rows ? row_start(x, first + r + 2) : middle;
        int64_t a = row_start(x, first + r), b = middle;
        RowSums one = {0}, other = {0};
        for (int64_t both = min_int(middle - a, last - b); both; both--, a++, b++)
            one = plus_entry(types, x, w, a, one), other = plus_entry(types, x, w, b, other);
        for (; a < middle; a++)
            one = plus_entry(types, x, w, a, one);
        for (; b < last; b++)
            other = plus_entry(types, x, w, b, other);
        for (int32_t at = r; at < min_int(r + 2, rows); at++, one = other) {
            out[at] = one.dot;
            if (squares)
                squares[at] = one.square;
        }
    }
}

static void sparse_dots(const fsvm_rows *x, const fsvm_weights *w, int64_t first, int32_t rows,
                        double *out, double *squares) {
    const fsvm_weights plain = {.values = w->values};
    if (w->directory)
        FOR_TYPES(x, sparse_dots_of, w, first, rows, out, squares);
    else if (squares)
        FOR_TYPES(x, sparse_dots_of, &plain, first, rows, out, squares);
    else
        FOR_TYPES(x, sparse_dots_of, &plain, first, rows, out, NULL);
}
#endif
