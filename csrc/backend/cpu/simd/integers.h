/* Products of rows of 16-bit integers. In a dense row, a pair of neighbouring columns takes the
 * place of one float32, so this is compiled only with those, and fills tiles of either width.
 * Sparse rows are so small that whole products fit 16 bits. */
#pragma once

#include "backend/cpu/simd/dense.h"
#include "kernel/integers.h"

enum { RUN_PAIRS = INTEGER_RUN / 2 };

typedef uint32_t Pair __attribute__((may_alias));

typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int16_t signed_shorts __attribute__((vector_size(VECTOR_BYTES)));
enum { SHORT_VECTORS = PANEL_LANES * sizeof(int16_t) / VECTOR_BYTES };

/* Every column gets a full panel's lanes. Of tiny rows, one number holds a lane of the first half
 * plus 256 times one of the second, and so do the sums of its multiples. */
static void spread_small_rows(const Panel *panel) {
    const PackedRows source = *panel->source;
    const int stride = source.tiny ? PANEL_LANES / 2 : PANEL_LANES;
    uint16_t *values = memset(panel->values, 0, (size_t)(source.width * stride) * sizeof *values);
    for (int lane = 0; lane < panel->wanted; lane++) {
        const int64_t *start = &source.starts[panel->rows[lane]];
        const int shift = lane < stride ? 0 : 8;
        uint16_t *out = values + (lane & (stride - 1));
        for (int64_t e = start[0], last = start[1]; e < last; e++)
            out[source.columns[e] * stride] +=
                (uint16_t)(((const Pair *)source.values)[e] << shift);
    }
}

static void pack_integers(Panel *panel) {
    const PackedRows *source = panel->source;
    if (source->starts)
        spread_small_rows(panel);
    else
        transpose_rows(source, panel->rows, panel->lanes, panel->values);
    for (int lane = 0; lane < panel->lanes; lane++)
        if (panel->in_float64) {
            ((double *)panel->offsets)[lane] = ((const double *)source->offsets)[panel->rows[lane]];
            ((double *)panel->scales)[lane] = ((const double *)source->scales)[panel->rows[lane]];
        } else {
            ((float *)panel->offsets)[lane] = ((const float *)source->offsets)[panel->rows[lane]];
            ((float *)panel->scales)[lane] = ((const float *)source->scales)[panel->rows[lane]];
        }
}

/* Adds one run's sums to `out`, which the first run sets. */
INLINE void add_run(words sums, bool is_first, bool in_float64, void *out, int64_t at) {
    if (!in_float64) {
        const vec run = to_floats(sums);
        store((float *)out + at, is_first ? run : run + load((float *)out + at));
        return;
    }
    UNROLLED_FOR (int half = 0; half < 2; half++) {
        doubles *to = (doubles *)((double *)out + at) + half;
        *to = is_first ? to_doubles(sums, half) : to_doubles(sums, half) + *to;
    }
}

INLINE void integer_strip(const Pair *const row[STRIP_ROWS], const Pair *strip, int64_t first,
                          int64_t last, int vectors, int filled, bool in_float64, void *out,
                          int64_t at, int64_t stride) {
    words sum[STRIP_ROWS][STRIP_VECTORS];
    UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[r][v] = (words){0};
    int64_t k = first;
    do {
        UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
            UNROLLED_FOR (int v = 0; v < vectors; v++) {
                const words z = (words)load((const real *)strip + k * STRIP + v * LANES);
                sum[r][v] = add_pair_products(row[r][k] + (words){0}, z, sum[r][v]);
            }
    } while (++k < last);
    UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
        UNROLLED_FOR (int v = 0; v < filled; v++)
            add_run(v < vectors ? sum[r][v] : (words){0}, !first, in_float64, out,
                    at + r * stride + v * LANES);
}

/* A float64 panel may end with half of a strip, and another may want only half of its last. */
INLINE void integer_sums(const PackedRows *source, const int32_t *rows, int count,
                         const Panel *panel, bool in_float64, void *tile) {
    const int64_t width = source->width, lanes = panel->lanes;
    const Pair *row[TILE_ROWS];
    for (int r = 0; r < round_up(count, STRIP_ROWS); r++)
        row[r] = (const Pair *)source->values + rows[r < count ? r : 0] * width;
    for (int64_t first = 0; first < width; first += RUN_PAIRS) {
        const int64_t last = min_int(first + RUN_PAIRS, width);
        for (int r = 0; r < count; r += STRIP_ROWS) {
            if (r + STRIP_ROWS < count)
                prefetch_run((const real *const *)row + r + STRIP_ROWS, first, last);
            else
                prefetch_run((const real *const *)row, last, min_int(last + RUN_PAIRS, width));
            for (int64_t lane = 0; lane < lanes; lane += STRIP) {
                const Pair *strip = (const Pair *)panel->values + lane * width;
                if (in_float64 && lane + STRIP > lanes)
                    integer_strip(row + r, strip, first, last, STRIP_VECTORS / 2, STRIP_VECTORS / 2,
                                  true, tile, r * lanes + lane, lanes);
                else if (!in_float64 && lane + STRIP / 2 >= panel->wanted)
                    integer_strip(row + r, strip, first, last, STRIP_VECTORS / 2, STRIP_VECTORS,
                                  false, tile, r * lanes + lane, lanes);
                else
                    integer_strip(row + r, strip, first, last, STRIP_VECTORS, STRIP_VECTORS,
                                  in_float64, tile, r * lanes + lane, lanes);
            }
        }
    }
}

INLINE void small_sums(const PackedRows *source, const int32_t *rows, int count, const Panel *panel,
                       bool tiny, shorts *out) {
    const int vectors = tiny ? SHORT_VECTORS / 2 : SHORT_VECTORS;
    const int64_t *starts = source->starts;
    const int32_t *columns = source->columns;
    const Pair *values = source->values;
    const shorts *lanes = panel->values;
    for (int r = 0; r < count; r++, out += SHORT_VECTORS) {
        shorts sum[SHORT_VECTORS] = {0};
        for (int64_t e = starts[rows[r]], last = starts[rows[r] + 1]; e < last; e++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[v] +=
                    (shorts)(values[e] + (words){0}) * lanes[(int64_t)columns[e] * vectors + v];
        UNROLLED_FOR (int v = 0; v < vectors; v++) {
            out[v] = tiny ? (shorts)((signed_shorts)(sum[v] << 8) >> 8) : sum[v];
            if (tiny)
                out[vectors + v] = (shorts)((signed_shorts)(sum[v] + 128) >> 8);
        }
    }
}

/* From sums of integers to base quantities, in an order that keeps k(x, z) and k(z, x) the same. */
#define SCALE_SUMS(Type, Vector, sums)                                                             \
    for (int r = 0; r < count; r++) {                                                              \
        const Type scale = ((const Type *)source->scales)[rows[r]];                                \
        const Type offset = ((const Type *)source->offsets)[rows[r]];                              \
        Vector *out = (Vector *)((Type *)tile + r * lanes);                                        \
        for (int first = 0; first < lanes / (int)(VECTOR_BYTES / sizeof(Type));                    \
             first += STRIP_VECTORS)                                                               \
            UNROLLED_FOR (int v = first, n = 0; n < STRIP_VECTORS; n++, v++)                       \
                out[v] = (sums) * (scale * ((const Vector *)panel->scales)[v]) +                   \
                         (offset + ((const Vector *)panel->offsets)[v]);                           \
    }

static void small_products(const PackedRows *source, const int32_t *rows, int count,
                           const Panel *panel, void *tile) {
    const int lanes = panel->lanes;
    _Alignas(VECTOR_BYTES) int16_t sums[TILE_ROWS + 1][PANEL_LANES];
    if (source->tiny)
        small_sums(source, rows, count, panel, true, (shorts *)sums);
    else
        small_sums(source, rows, count, panel, false, (shorts *)sums);
    if (panel->in_float64) {
        SCALE_SUMS(double, doubles, to_doubles(load_shorts(sums[r] + v * LANES / 2), 0))
    } else {
        SCALE_SUMS(float, loose_vec, to_floats(load_shorts(sums[r] + v * LANES)))
    }
}

static void integer_products(const PackedRows *source, const int32_t *rows, int count,
                             const Panel *panel, void *tile) {
    const int lanes = panel->lanes;
    if (source->starts) {
        small_products(source, rows, count, panel, tile);
    } else if (panel->in_float64) {
        integer_sums(source, rows, count, panel, true, tile);
        SCALE_SUMS(double, doubles, out[v])
    } else {
        integer_sums(source, rows, count, panel, false, tile);
        SCALE_SUMS(float, loose_vec, out[v])
    }
}
