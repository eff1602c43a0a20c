/* Base quantities of dense rows: the micro-kernel of a matrix product. */
#pragma once

#include "backend/cpu/simd/terms.h"

/* Sums of few columns are soon done. A lower strip leaves registers free, so that one strip's
 * stores overlap the next one's products. */
enum { NARROW_STRIP_ROWS = 4 };
enum { PREFETCHED_AHEAD = 18 }; /* narrow rows that take about as long as a trip to memory */

/* A panel of few rows, such as one query, takes a fraction of the time and gets the same bits. */
INLINE bool is_one_vector(const Panel *panel) { return panel->wanted <= LANES; }

static void transpose_rows(const PackedRows *source, const int32_t *rows, int lanes, real *strips) {
    const int64_t width = source->width;
    const real *values = source->values;
    for (int lane = 0; lane < lanes; lane += LANES) {
        real *out = strips + lane / STRIP * STRIP * width + lane % STRIP;
        const void *row[LANES];
        for (int l = 0; l < LANES; l++)
            row[l] = values + rows[lane + l] * width;
        for (int64_t k = 0; width < LANES && k < width; k++)
            UNROLLED_FOR (int l = 0; l < LANES; l++)
                out[k * STRIP + l] = ((const real *)row[l])[k];
        for (int64_t k = 0; width >= LANES && k < width; k += LANES) {
            const int64_t first = min_int(k, width - LANES); /* the last square may overlap */
            vec square[LANES];
            load_columns(row, first, square);
            UNROLLED_FOR (int c = 0; c < LANES; c++)
                store(out + (first + c) * STRIP, square[c]);
        }
    }
}

static void pack_dense(Panel *panel) {
    const int lanes = is_one_vector(panel) ? LANES : panel->lanes;
    transpose_rows(panel->source, panel->rows, lanes, panel->values);
    for (int lane = 0; lane < lanes; lane++)
        ((real *)panel->offsets)[lane] = ((const real *)panel->source->offsets)[panel->rows[lane]];
}

/* A strip's sums stand row after row. If they resume, they go on from what `out` holds. */
INLINE void start_strip(bool resumes, const real *out, int64_t stride, int height, vec *sums) {
    UNROLLED_FOR (int r = 0; r < height; r++)
        UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
            sums[r * STRIP_VECTORS + v] = resumes ? load(out + r * stride + v * LANES) : splat(0);
}

INLINE const real *values_of(const PackedRows *source, int32_t row) {
    return (const real *)source->values + row * source->width;
}

INLINE void add_columns(const PackedRows *source, const int32_t *rows, const real *strip,
                        int64_t first, int64_t last, Term term, int height, int vectors,
                        vec *sums) {
    const real *row[STRIP_ROWS];
    UNROLLED_FOR (int r = 0; r < height; r++)
        row[r] = values_of(source, rows[r]);
    int64_t k = first;
    do {
        UNROLLED_FOR (int r = 0; r < height; r++)
            UNROLLED_FOR (int v = 0; v < vectors; v++) {
                vec x = splat(row[r][k]), z = load(strip + k * STRIP + v * LANES);
                sums[r * STRIP_VECTORS + v] = add_term(term, x, z, sums[r * STRIP_VECTORS + v]);
            }
    } while (++k < last);
}

/* out = start + the sum over columns `first` to `last`, where start is both offsets, or for a
 * later run of columns, out itself. */
INLINE void dense_strip(const PackedRows *source, const int32_t *rows, const real *strip,
                        int64_t first, int64_t last, bool resumes, Term term, int height,
                        int vectors, const real *lane_offsets, real *out, int64_t stride) {
    vec sums[STRIP_ROWS * STRIP_VECTORS];
    start_strip(resumes, out, stride, height, sums);
    add_columns(source, rows, strip, first, last, term, height, vectors, sums);
    UNROLLED_FOR (int r = 0; r < height; r++) {
        const real offset = ((const real *)source->offsets)[rows[r]];
        UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++) {
            real *at = out + r * stride + v * LANES;
            vec start = first ? load(at) : load(lane_offsets + v % vectors * LANES) + offset;
            store(at, start + total_of(term, sums[r * STRIP_VECTORS + v % vectors]));
        }
    }
}

INLINE void prefetch_run(const real *const row[STRIP_ROWS], int64_t first, int64_t last) {
    for (int64_t k = first; k < last; k += CACHE_LINE / sizeof(real))
        UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
            __builtin_prefetch(row[r] + k, 0, 2);
}

INLINE void prefetch_wide_rows(const PackedRows *source, const int32_t *rows, int64_t first) {
    const real *row[STRIP_ROWS];
    UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
        row[r] = values_of(source, rows[r]);
    prefetch_run(row, first, min_int(first + DENSE_RUN, source->width));
}

/* Support vectors lie scattered, and a narrow one takes less time to use than to fetch. So this
 * asks for the rows that will take the place of these a few strips later. */
INLINE void prefetch_narrow_rows(const PackedRows *source, const int32_t *rows, int height) {
    const int64_t last = source->width - 1;
    rows += PREFETCHED_AHEAD;
    UNROLLED_FOR (int r = 0; r < height; r++) {
        __builtin_prefetch(values_of(source, rows[r]) + last);
        __builtin_prefetch((const real *)source->offsets + rows[r]);
    }
    for (int64_t k = 0; k < last; k += CACHE_LINE / sizeof(real))
        UNROLLED_FOR (int r = 0; r < height; r++)
            __builtin_prefetch(values_of(source, rows[r]) + k);
}

INLINE void dense_run(const PackedRows *packed, const int32_t *rows, int count, const Panel *panel,
                      const real *strips, int64_t first, bool resumes, Term term, int height,
                      int vectors, real *tile) {
    const PackedRows source = *packed;
    const int64_t width = source.width, lanes = panel->lanes;
    const int64_t last = min_int(first + DENSE_RUN, width);
    for (int r = 0; r < count; r += height) {
        /* A run is too short for the processor to see a stream, so fetch the next one early. */
        if (width <= NARROW_COLUMNS)
            prefetch_narrow_rows(&source, rows + r, height);
        else if (r + STRIP_ROWS < count || width <= DENSE_RUN)
            prefetch_wide_rows(&source, rows + r + STRIP_ROWS, first);
        else
            prefetch_wide_rows(&source, rows, last);
        for (int64_t lane = 0; lane < lanes; lane += STRIP)
            dense_strip(&source, rows + r, strips + lane * width, first, last, resumes, term,
                        height, vectors, (const real *)panel->offsets + lane,
                        tile + r * lanes + lane, lanes);
    }
}

INLINE void dense_tile(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                       Term term, real *tile) {
    if (is_one_vector(panel)) {
        for (int64_t first = 0; first < source->width; first += DENSE_RUN)
            dense_run(source, rows, count, panel, panel->values, first, false, term, STRIP_ROWS, 1,
                      tile);
        return;
    }
    if (term == TERM_PRODUCT && source->width <= NARROW_COLUMNS) {
        dense_run(source, rows, count, panel, panel->values, 0, false, term, NARROW_STRIP_ROWS,
                  STRIP_VECTORS, tile);
        return;
    }
    dense_run(source, rows, count, panel, panel->values, 0, false, term, STRIP_ROWS, STRIP_VECTORS,
              tile);
    for (int64_t first = DENSE_RUN; first < source->width; first += DENSE_RUN)
        dense_run(source, rows, count, panel, panel->values, first, false, term, STRIP_ROWS,
                  STRIP_VECTORS, tile);
}

static void dense_products(const PackedRows *source, const int32_t *rows, int count,
                           const Panel *panel, void *tile) {
    if (panel->step->operation == FSVM_MINIMUM)
        dense_tile(source, rows, count, panel, TERM_MINIMUM, tile);
    else
        dense_tile(source, rows, count, panel, TERM_PRODUCT, tile);
}

static void dense_differences(const PackedRows *source, const int32_t *rows, int count,
                              const Panel *panel, void *tile) {
    if (panel->step->operation == FSVM_MANHATTAN)
        dense_tile(source, rows, count, panel, TERM_ABSOLUTE, tile);
    else if (panel->step->operation == FSVM_CHI_SQUARED)
        dense_tile(source, rows, count, panel, TERM_CHI_SQUARED, tile);
    else
        dense_tile(source, rows, count, panel, TERM_SQUARE, tile);
}
