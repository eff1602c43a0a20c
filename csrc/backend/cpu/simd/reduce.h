/* Reading rows of kernel values, whether they were just computed or come from the cache. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

INLINE void accumulate_span(const void *const *rows, const real *coefficients, int count, int lane,
                            int vectors, double *out) {
    vec sum[SPAN_VECTORS];
    real sums[SPAN_VECTORS * LANES];
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        sum[v] = splat(0);
    for (int r = 0; r < count; r++)
        UNROLLED_FOR (int v = 0; v < vectors; v++)
            sum[v] = fuse(load((const real *)rows[r] + lane + v * LANES), splat(coefficients[r]),
                          sum[v]);
    UNROLLED_FOR (int v = 0; v < vectors; v++)
        store(sums + v * LANES, sum[v]);
    for (int l = 0; l < vectors * LANES; l++)
        out[lane + l] += sums[l];
}

static void accumulate(const void *const *rows, const double *coefficients, int count, int lanes,
                       double *out) {
    real rounded[TILE_ROWS];
    for (int r = 0; r < count; r++)
        rounded[r] = (real)coefficients[r];
    int lane = 0;
    for (; lane + SPAN_VECTORS * LANES <= lanes; lane += SPAN_VECTORS * LANES)
        accumulate_span(rows, rounded, count, lane, SPAN_VECTORS, out);
    for (; lane < lanes; lane += STRIP)
        accumulate_span(rows, rounded, count, lane, STRIP_VECTORS, out);
}

static void add_row(const void *row, int lanes, double *restrict out) {
    for (int lane = 0; lane < lanes; lane++)
        out[lane] += ((const real *)row)[lane];
}

/* Each load serves several sums, which get the bits that they would get alone. */
INLINE void accumulate_strips(const void *const *rows, const double *coefficients,
                              int64_t coefficient_stride, int count, int lanes, double *out,
                              int64_t out_stride) {
    real rounded[TILE_ROWS][SUM_GROUP], sums[STRIP];
    for (int r = 0; r < count; r++)
        UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
            rounded[r][c] = (real)coefficients[c * coefficient_stride + r];
    for (int lane = 0; lane < lanes; lane += STRIP) {
        vec sum[SUM_GROUP][STRIP_VECTORS] = {0};
        for (int r = 0; r < count; r++)
            UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
                UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                    sum[c][v] = fuse(load((const real *)rows[r] + lane + v * LANES),
                                     splat(rounded[r][c]), sum[c][v]);
        UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++) {
            UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                store(sums + v * LANES, sum[c][v]);
            for (int l = 0; l < STRIP; l++)
                out[c * out_stride + lane + l] += sums[l];
        }
    }
}

/* A vector of lanes at a time, for the few that fill no strip. */
INLINE void accumulate_rest(const void *const *rows, const double *coefficients,
                            int64_t coefficient_stride, int count, int first_lane, int last_lane,
                            double *out, int64_t out_stride) {
    for (int lane = first_lane; lane < last_lane; lane += LANES) {
        vec sum[SUM_GROUP] = {0};
        for (int r = 0; r < count; r++)
            UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
                sum[c] = fuse(load((const real *)rows[r] + lane),
                              splat((real)coefficients[c * coefficient_stride + r]), sum[c]);
        UNROLLED_FOR (int l = 0; l < LANES; l++)
            if (lane + l < last_lane)
                UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
                    out[c * out_stride + lane + l] += sum[c][l];
    }
}

static void accumulate_groups(const void *const *rows, const double *coefficients,
                              int64_t coefficient_stride, int count, int lanes, double *out,
                              int64_t out_stride, int groups) {
    const int whole = lanes / STRIP * STRIP;
    for (; groups--;
         coefficients += SUM_GROUP * coefficient_stride, out += SUM_GROUP * out_stride) {
        /* Each set is too short for the processor to see a stream, and the next tile continues it.
         */
        UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
            __builtin_prefetch(coefficients + c * coefficient_stride + count + 8, 0, 2);
        if (whole)
            accumulate_strips(rows, coefficients, coefficient_stride, count, whole, out,
                              out_stride);
        accumulate_rest(rows, coefficients, coefficient_stride, count, whole, lanes, out,
                        out_stride);
    }
}

#if BITS == 64
static void accumulate_lane(const double *values, const double *coefficients,
                            int64_t coefficient_stride, const int32_t *starts, int32_t runs,
                            double *out, int64_t out_stride) {
    for (int32_t run = 0; run < runs; run++) {
        double total[SUM_GROUP] = {0};
        for (int64_t at = starts[run]; at < starts[run + 1];) {
            vec sum[SUM_GROUP] = {0};
            for (const int64_t last = min_int(at + TILE_ROWS, starts[run + 1]); at < last; at++)
                UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
                    sum[c] = fuse(splat(values[at]),
                                  splat(coefficients[c * coefficient_stride + at]), sum[c]);
            UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
                total[c] += sum[c][0];
        }
        UNROLLED_FOR (int c = 0; c < SUM_GROUP; c++)
            out[c * out_stride + run] = total[c];
    }
}
#endif

static uint64_t at_least(const void *row, double shift, int lanes, const void *limits) {
    uint64_t below = 0;
    for (int first = 0; first < lanes; first += STRIP)
        UNROLLED_FOR (int at = first, v = 0; v < STRIP_VECTORS; v++, at += LANES)
            below |= bits_below(load((const real *)row + at) + (real)shift,
                                load((const real *)limits + at))
                     << at;
    return ~below;
}

static void to_distances(const void *row, double own, const void *diagonals, int lanes, void *out) {
    for (int at = 0; at < lanes; at += LANES) {
        const vec sum = load((const real *)diagonals + at) + (real)own;
        const vec square = sum - 2 * load((const real *)row + at);
        const words apart = (words)(square > (real)FSVM_DISTANCE_ROUNDING * magnitude(sum));
        store((real *)out + at, root(where(apart, square)));
    }
}

static void gather(const void *row, const int32_t *places, int lanes, void *out) {
    for (int lane = 0; lane < lanes; lane += LANES)
        UNROLLED_FOR (int l = 0; l < LANES; l++)
            ((real *)out)[lane + l] = ((const real *)row)[places[lane + l]];
}

static void copy(const void *const *rows, int count, int lanes, void *out, int64_t stride) {
    for (int r = 0; r < count; r++) {
        const real *from = rows[r];
        real *to = (real *)out + r * stride;
        if (lanes == PANEL_LANES)
            UNROLLED_FOR (int lane = 0; lane < PANEL_LANES; lane += LANES)
                store(to + lane, load(from + lane));
        else
            memcpy(to, from, (size_t)lanes * sizeof *to);
    }
}

static void transpose(const void *const *rows, int count, int first_lane, int last_lane,
                      void *const *out, int64_t skip) {
    for (int lane = first_lane; lane < last_lane; lane += LANES) {
        const int lanes = last_lane - lane < LANES ? last_lane - lane : LANES;
        int r = 0;
        for (; r + LANES <= count; r += LANES) {
            vec square[LANES];
            load_columns(rows + r, lane, square);
            UNROLLED_FOR (int l = 0; l < LANES; l++)
                if (l < lanes)
                    store((real *)out[lane + l] + skip + r, square[l]);
        }
        for (; r < count; r++)
            for (int l = lane; l < lane + lanes; l++)
                ((real *)out[l])[skip + r] = ((const real *)rows[r])[l];
    }
}

static void project(const void *const *rows, const double *coefficients, int count, int lanes,
                    double *out) {
    real rounded[PANEL_LANES];
    for (int lane = 0; lane < lanes; lane++)
        rounded[lane] = (real)coefficients[lane];
    for (int r = 0; r < count; r++) {
        vec sum[STRIP_VECTORS] = {0};
        for (int lane = 0; lane < lanes; lane += STRIP)
            UNROLLED_FOR (int v = 0; v < STRIP_VECTORS; v++)
                sum[v] = fuse(load((const real *)rows[r] + lane + v * LANES),
                              load(rounded + lane + v * LANES), sum[v]);
        UNROLLED_FOR (int v = 1; v < STRIP_VECTORS; v++)
            sum[0] += sum[v];
        out[r] = sum_of_lanes(sum[0]);
    }
}
