/* Sums that keep what rounding takes from them, in `carries`: a certificate's, and a model's w. */
#if BITS == 64
#include "simd/simd.h"
#include "simd/vector.h"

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
#endif
