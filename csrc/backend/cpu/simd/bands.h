/* The micro-kernels of a Cholesky factor, on bands of rows. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

#if BITS == 64
enum {
    LINE_VECTORS = BAND / LANES,
    /* The sums in registers, which are as many as a dense strip's. */
    PATCH_VECTORS = 3,
    PATCH_LINES = STRIP_ROWS * STRIP_VECTORS / PATCH_VECTORS,
    BAND_RUN = 64, /* lines of two bands that stay in the L1 cache */
};

INLINE void subtract_patch(real *out, const real *factors, const real *lines, int depth) {
    vec sum[PATCH_LINES][PATCH_VECTORS];
    UNROLLED_FOR (int c = 0; c < PATCH_LINES; c++)
        UNROLLED_FOR (int v = 0; v < PATCH_VECTORS; v++)
            sum[c][v] = splat(0);
    int k = 0;
    do {
        UNROLLED_FOR (int c = 0; c < PATCH_LINES; c++)
            UNROLLED_FOR (int v = 0; v < PATCH_VECTORS; v++)
                sum[c][v] = fuse(splat(factors[k * BAND + c]), load(lines + k * BAND + v * LANES),
                                 sum[c][v]);
    } while (++k < depth);
    UNROLLED_FOR (int c = 0; c < PATCH_LINES; c++)
        UNROLLED_FOR (int v = 0; v < PATCH_VECTORS; v++)
            store(out + c * BAND + v * LANES, load(out + c * BAND + v * LANES) - sum[c][v]);
}

static void subtract_products(Line *out, Line *factors, Line *lines, int32_t depth) {
    for (int32_t k = 0; k < depth; k += BAND_RUN)
        for (int lane = 0; lane < BAND; lane += PATCH_VECTORS * LANES)
            for (int c = 0; c < BAND; c += PATCH_LINES)
                subtract_patch(out[c] + lane, factors[k] + c, lines[k] + lane,
                               (int)min_int(BAND_RUN, depth - k));
}

static void subtract_lines(double *out, Line *lines, int32_t depth, const double *factors,
                           int stride, double scale) {
    vec sum[LINE_VECTORS];
    UNROLLED_FOR (int v = 0; v < LINE_VECTORS; v++)
        sum[v] = splat(0);
    for (int64_t k = 0; k < depth; k++)
        UNROLLED_FOR (int v = 0; v < LINE_VECTORS; v++)
            sum[v] = fuse(splat(factors[k * stride]), load(lines[k] + v * LANES), sum[v]);
    UNROLLED_FOR (int v = 0; v < LINE_VECTORS; v++)
        store(out + v * LANES, (load(out + v * LANES) - sum[v]) * scale);
}

static void subtract_dots(double *restrict out, Line *lines, int32_t depth, const double *line) {
    for (int32_t k = 0; k < depth; k += LANES) {
        vec sum[LANES];
        const void *sums[LANES];
        UNROLLED_FOR (int l = 0; l < LANES; l++) {
            sums[l] = &sum[l];
            sum[l] = load(lines[k + l]) * load(line);
            UNROLLED_FOR (int v = 1; v < LINE_VECTORS; v++)
                sum[l] = fuse(load(lines[k + l] + v * LANES), load(line + v * LANES), sum[l]);
        }
        vec square[LANES];
        load_columns(sums, 0, square);
        UNROLLED_FOR (int l = 1; l < LANES; l++)
            square[0] += square[l];
        store(out + k, load(out + k) - square[0]);
    }
}

static void subtract_multiples(Line *out, int32_t depth, const double *factors, int stride,
                               const double *restrict line) {
    for (int64_t k = 0; k < depth; k++) {
        const vec factor = splat(-factors[k * stride]);
        UNROLLED_FOR (int v = 0; v < LINE_VECTORS; v++)
            store(out[k] + v * LANES,
                  fuse(factor, load(line + v * LANES), load(out[k] + v * LANES)));
    }
}
#endif
