/* Sums that keep what rounding takes from them, in `carries`: a certificate's, and a model's w. */
#if BITS == 64
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

/* The fused operation gives a product's error exactly, and Knuth's two-sum that of an addition. */
INLINE void add_product(double a, double b, double *restrict sum, double *restrict carry) {
    const double product = a * b, next = *sum + product, taken = next - *sum;
    *carry += ((*sum - (next - taken)) + (product - taken)) + __builtin_fma(a, b, -product);
    *sum = next;
}

static void add_multiple(double coefficient, const double *restrict values, const int32_t *places,
                         int64_t count, double *restrict sums, double *restrict carries) {
    for (int64_t at = 0; !places && at < count; at++)
        add_product(coefficient, values[at], sums + at, carries + at);
    for (int64_t at = 0; places && at < count; at++)
        add_product(coefficient, values[at], sums + places[at], carries + places[at]);
}

static void add_values(const double *restrict values, int64_t count, double *restrict sums,
                       double *restrict carries) {
    for (int64_t at = 0; at < count; at++) {
        const double next = sums[at] + values[at], taken = next - sums[at];
        carries[at] += (sums[at] - (next - taken)) + (values[at] - taken);
        sums[at] = next;
    }
}

/* Dense panels hold the lanes in strips, and only as many as are wanted. */
static void compensated_products(const PackedRows *source, const int32_t *rows, int count,
                                 const Panel *panel, void *tile) {
    const double *values = source->values, *lane_values = panel->values;
    const int64_t width = source->width;
    for (int r = 0; r < count; r++) {
        double sums[PANEL_LANES] = {0}, carries[PANEL_LANES] = {0};
        if (source->starts)
            for (int64_t e = source->starts[rows[r]]; e < source->starts[rows[r] + 1]; e++)
                add_multiple(values[e],
                             lane_values + panel->slots[source->columns[e]] * (int64_t)panel->lanes,
                             NULL, panel->wanted, sums, carries);
        else
            for (int lane = 0; lane < panel->wanted; lane += STRIP)
                for (int64_t k = 0; k < width; k++)
                    add_multiple(values[rows[r] * width + k],
                                 lane_values + lane * width + k * STRIP, NULL,
                                 min_int(STRIP, panel->wanted - lane), sums + lane, carries + lane);
        for (int lane = 0; lane < panel->lanes; lane++)
            ((double *)tile)[r * panel->lanes + lane] = sums[lane] + carries[lane];
    }
}
#endif
