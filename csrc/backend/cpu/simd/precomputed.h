/* Reading a matrix that the caller computed. Memory is fastest read as several long streams. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

enum { ROWS_AT_ONCE = 8 };

INLINE void inspect_square(const MirroredStrip *strip, int row, int column, vec found[3]) {
    const void *mirror[LANES];
    vec turned[LANES], asymmetry = {0}, negativity = {0}, total = {0};
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        mirror[l] = strip->mirror + (column + l) * strip->mirror_stride;
    load_columns(mirror, row, turned);
    const vec roots = load(strip->column_roots + column);
    UNROLLED_FOR (int r = 0; r < LANES; r++) {
        const vec values = load(strip->values + (row + r) * strip->stride + column);
        const vec apart = magnitude(values - turned[r]);
        const vec excess = magnitude(values) - roots * strip->row_roots[row + r];
        asymmetry = r ? larger(apart, asymmetry) : apart;
        negativity = r ? larger(excess, negativity) : excess;
        total = r ? total + apart : apart;
    }
    found[0] = larger(asymmetry, found[0]), found[1] = larger(negativity, found[1]);
    found[2] += total;
}

/* The mirror's rows are too many to be seen as streams, so the next strip is fetched meanwhile. */
static void inspect(const MirroredStrip *given, Inspection *out) {
    const MirroredStrip strip = *given;
    vec found[3] = {splat(out->asymmetry), splat(out->negativity), {0}};
    for (int first = 0; first < strip.columns; first += INSPECTED_ROWS) {
        UNROLLED_FOR (int k = 0; k < INSPECTED_ROWS; k++) {
            __builtin_prefetch(strip.values + (INSPECTED_ROWS + k) * strip.stride + first, 0, 2);
            __builtin_prefetch(
                strip.mirror + (first + k) * strip.mirror_stride + 2 * INSPECTED_ROWS - 1, 0, 2);
        }
        for (int column = first; column < first + INSPECTED_ROWS; column += LANES)
            UNROLLED_FOR (int row = 0; row < INSPECTED_ROWS; row += LANES)
                inspect_square(&strip, row, column, found);
    }
    *out = (Inspection){largest_lane(found[0]), largest_lane(found[1]),
                        out->total + sum_of_lanes(found[2])};
}

INLINE void add_at_places(const void *const *rows, const double *coefficients, int streams,
                          const int32_t *places, int lanes, double *sums) {
    vec factors[ROWS_AT_ONCE];
    const double *own[ROWS_AT_ONCE];
    UNROLLED_FOR (int r = 0; r < streams; r++)
        factors[r] = splat(coefficients[r]), own[r] = rows[r];
    for (int lane = 0; lane < lanes; lane += LANES) {
        vec sum = load(sums + lane);
        UNROLLED_FOR (int r = 0; r < streams; r++) {
            vec values = {0};
            UNROLLED_FOR (int l = 0; l < LANES; l++)
                values[l] = own[r][places[lane + l]];
            sum = fuse(values, factors[r], sum);
        }
        store(sums + lane, sum);
    }
}

static void accumulate_at_places(const void *const *rows, const double *coefficients, int count,
                                 const int32_t *places, int lanes, double *sums) {
    int r = 0;
    for (; r + ROWS_AT_ONCE <= count; r += ROWS_AT_ONCE)
        add_at_places(rows + r, coefficients + r, ROWS_AT_ONCE, places, lanes, sums);
    UNROLLED_FOR (int streams = ROWS_AT_ONCE / 2; streams; streams /= 2)
        if (r + streams <= count) {
            add_at_places(rows + r, coefficients + r, streams, places, lanes, sums);
            r += streams;
        }
}
