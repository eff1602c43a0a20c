/* Products of dense rows of 16-bit integers. A pair of neighbouring columns takes the place of one
 * float32, so this is compiled only with those, and fills tiles of either width. */
#include "backend/cpu/simd/dense.h"
#include "kernel/integers.h"

enum { RUN_PAIRS = INTEGER_RUN / 2 };

typedef uint32_t Pair __attribute__((may_alias));
typedef int32_t signed_words __attribute__((vector_size(VECTOR_BYTES)));

static void pack_integers(Panel *panel) {
    const PackedRows *source = panel->source;
    transpose_rows(panel, panel->lanes);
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
        const vec run = __builtin_convertvector((signed_words)sums, vec);
        store((float *)out + at, is_first ? run : run + load((float *)out + at));
        return;
    }
    UNROLLED_FOR (int half = 0; half < 2; half++) {
        doubles *to = (doubles *)((double *)out + at) + half;
        *to = is_first ? to_doubles(sums, half) : to_doubles(sums, half) + *to;
    }
}

INLINE void integer_strip(const Pair *const row[STRIP_ROWS], const Pair *strip, int64_t first,
                          int64_t last, int vectors, bool in_float64, void *out, int64_t at,
                          int64_t stride) {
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
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            add_run(sum[r][v], !first, in_float64, out, at + r * stride + v * LANES);
}

/* A float64 panel may end with half of a strip. */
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
                    integer_strip(row + r, strip, first, last, STRIP_VECTORS / 2, true, tile,
                                  r * lanes + lane, lanes);
                else
                    integer_strip(row + r, strip, first, last, STRIP_VECTORS, in_float64, tile,
                                  r * lanes + lane, lanes);
            }
        }
    }
}

/* The order of the operations keeps k(x, z) and k(z, x) the same. */
#define SCALE_SUMS(type)                                                                           \
    for (int r = 0; r < count; r++) {                                                              \
        const type scale = ((const type *)source->scales)[rows[r]];                                \
        const type offset = ((const type *)source->offsets)[rows[r]];                              \
        type *restrict out = (type *)tile + r * lanes;                                             \
        for (int first = 0; first < lanes; first += LANES)                                         \
            for (int lane = first; lane < first + LANES; lane++)                                   \
                out[lane] = out[lane] * (scale * ((const type *)panel->scales)[lane]) +            \
                            (offset + ((const type *)panel->offsets)[lane]);                       \
    }

static void integer_products(const PackedRows *source, const int32_t *rows, int count,
                             const Panel *panel, void *tile) {
    const int lanes = panel->lanes;
    if (panel->in_float64) {
        integer_sums(source, rows, count, panel, true, tile);
        SCALE_SUMS(double)
    } else {
        integer_sums(source, rows, count, panel, false, tile);
        SCALE_SUMS(float)
    }
}
