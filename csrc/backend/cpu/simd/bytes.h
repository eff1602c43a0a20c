/* Products of rows of bytes, four to each lane: see backend/cpu/bytes.h. */
#include "backend/cpu/simd/integers.h"

enum { LONGEST_BYTE_RUN = 96 }; /* of quads, so that a panel's share stays in the L1 cache */

static void pack_bytes(Panel *panel) {
    pack_integers(panel);
    real *strips = panel->values; /* the type that they were stored as */
    for (int64_t at = 0, end = panel->source->width * STRIP; at < end; at += LANES)
        store(strips + at, (vec)((words)load(strips + at) ^ 0x80808080));
}

/* Goes on from the sums in `out`. */
INLINE void byte_strip(const Pair *const row[STRIP_ROWS], const words *strip, int64_t first,
                       int64_t last, int vectors, words out[STRIP_ROWS][STRIP_VECTORS]) {
    words sum[STRIP_ROWS][STRIP_VECTORS];
    UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[r][v] = out[r][v];
    int64_t k = first;
    do {
        UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
            UNROLLED_FOR (int v = 0; v < vectors; v++)
                sum[r][v] = add_quad_products(row[r][k] + (words){0}, strip[k * STRIP_VECTORS + v],
                                              sum[r][v]);
    } while (++k < last);
    UNROLLED_FOR (int r = 0; r < STRIP_ROWS; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            out[r][v] = sum[r][v];
}

static void byte_products(const PackedRows *source, const int32_t *rows, int count,
                          const Panel *panel, void *tile) {
    _Static_assert((int)STRIP == (int)PANEL_LANES, "a panel is one strip");
    const int64_t width = source->width, run = divide_up(width, divide_up(width, LONGEST_BYTE_RUN));
    const int lanes = panel->lanes;
    const int vectors = panel->wanted <= STRIP / 2 ? STRIP_VECTORS / 2 : STRIP_VECTORS;
    words sums[TILE_ROWS][STRIP_VECTORS], lane_terms[STRIP_VECTORS] = {0};
    for (int lane = 0; lane < lanes; lane++)
        lane_terms[lane / LANES][lane % LANES] = source->own_terms[panel->rows[lane]].as_lane;
    const Pair *row[TILE_ROWS];
    for (int r = 0; r < round_up(count, STRIP_ROWS); r++) {
        const int64_t index = rows[r < count ? r : 0];
        row[r] = (const Pair *)source->values + index * width;
        UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
            sums[r][v] = v < vectors ? lane_terms[v] + source->own_terms[index].as_row : (words){0};
    }
    for (int64_t first = 0; first < width; first += run) {
        const int64_t last = min_int(first + run, width);
        for (int r = 0; r < count; r += STRIP_ROWS) {
            if (r + STRIP_ROWS < count)
                prefetch_run((const real *const *)row + r + STRIP_ROWS, first, last);
            else
                prefetch_run((const real *const *)row, last, min_int(last + run, width));
            if (vectors < STRIP_VECTORS)
                byte_strip(row + r, panel->values, first, last, STRIP_VECTORS / 2, sums + r);
            else
                byte_strip(row + r, panel->values, first, last, STRIP_VECTORS, sums + r);
        }
    }
    if (panel->in_float64) {
        SCALE_SUMS(double, doubles, to_doubles(sums[r][v / 2], n % 2))
    } else {
        SCALE_SUMS(float, loose_vec, to_floats(sums[r][v]))
    }
}
