/* Element-wise functions that turn a tile of base quantities into kernel values. */
#include <math.h>

#include "simd/simd.h"
#include "simd/vector.h"

/* (2^f - 1) / f on [-1/2, 1/2], lowest power first. 2^f is then good to 1e-7, or to 1e-17. */
#if BITS == 32
static const real EXP2_SERIES[] = {0.693146978f, 0.24022242f, 0.0555073375f, 0.00967151585f,
                                   0.0013264736f};
#else
static const real EXP2_SERIES[] = {
    0.6931471805599453,     0.24022650695910097,   0.0555041086648216,    0.009618129107606888,
    0.0013333558146416936,  0.0001540353044173605, 1.525273382983612e-05, 1.321544258792169e-06,
    1.0178062445845774e-07, 7.072585949269223e-09, 4.4549605981865186e-10};
#endif

enum {
    EXP2_TERMS = sizeof EXP2_SERIES / sizeof(real),
    FRACTION_BITS = BY_PRECISION(23, 52),
    /* Powers stop here, so that no product with a coefficient is subnormal, and slow. */
    LOWEST_POWER = BY_PRECISION(-60, -960),
    CHAINS = 4, /* vectors in flight, to hide the latency of the series */
};
static const real ROUNDER = (real)(3ull << (FRACTION_BITS - 1)); /* adding it rounds to whole */
static const double LOG2_E = 1.4426950408889634;

/* Splits x * factor into n + f, with n whole: 2^f is 1 + f * series, and adding `exponent` to a
 * number's bits multiplies it by 2^n. */
typedef struct {
    vec f[CHAINS], series[CHAINS];
    words exponent[CHAINS];
} Powers;

INLINE void split_powers(const vec x[CHAINS], vec factor, Powers *powers) {
    UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
        vec rounded = fuse(x[c], factor, splat(ROUNDER));
        powers->f[c] = fuse(x[c], factor, ROUNDER - rounded);
        powers->exponent[c] = (words)rounded << (word)FRACTION_BITS;
        powers->series[c] = splat(EXP2_SERIES[EXP2_TERMS - 1]);
    }
    UNROLLED_FOR (int term = EXP2_TERMS - 2; term >= 0; term--)
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            powers->series[c] = fuse(powers->series[c], powers->f[c], splat(EXP2_SERIES[term]));
}

static void gaussian(double gamma, real *tile, int count) {
    const real factor = (real)fmin(2 * LOG2_E * gamma, REAL_MAX);
    const vec lowest = splat(factor > 0 ? (real)fmax(LOWEST_POWER / factor, -REAL_MAX) : -REAL_MAX);
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec x[CHAINS];
        Powers powers;
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            x[c] = larger(load(tile + at + c * LANES), lowest);
        split_powers(x, splat(factor), &powers);
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            words value = (words)fuse(powers.series[c], powers.f[c], splat(1)) + powers.exponent[c];
            if (BITS == 64 && factor > 0)
                value &= (words)(x[c] > lowest); /* what users see underflows to exactly 0 */
            store(tile + at + c * LANES, (vec)value);
        }
    }
}

/* tanh |z| = -m / (2 + m), with m = exp(-2|z|) - 1 formed without cancellation. */
static void sigmoid(real gamma, real coef0, real *tile, int count) {
    const words sign = (words)splat((real)-0.0);
    const vec saturated = splat(-20);
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec z[CHAINS], x[CHAINS];
        Powers powers;
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            z[c] = fuse(load(tile + at + c * LANES), splat(gamma), splat(coef0));
            x[c] = larger((vec)((words)z[c] | sign), saturated);
        }
        split_powers(x, splat((real)(2 * LOG2_E)), &powers);
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            vec whole = (vec)((words)splat(1) + powers.exponent[c]);
            vec m = fuse(powers.series[c] * powers.f[c], whole, whole - 1);
            store(tile + at + c * LANES, pick(sign, z[c], m / (m + 2)));
        }
    }
}

static void polynomial(real gamma, real coef0, int32_t degree, real *tile, int count) {
    for (int at = 0; at < count; at += CHAINS * LANES) {
        vec base[CHAINS], value[CHAINS];
        UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
            base[c] = fuse(load(tile + at + c * LANES), splat(gamma), splat(coef0));
            value[c] = degree & 1 ? base[c] : splat(1);
        }
        for (int32_t rest = degree >> 1; rest; rest >>= 1)
            UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
                base[c] *= base[c];
                value[c] = rest & 1 ? value[c] * base[c] : value[c];
            }
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            store(tile + at + c * LANES, value[c]);
    }
}

/* Works in whole chains, for which a tile always has room. */
static void transform(const fsvm_kernel *kernel, void *tile, int count) {
    switch (kernel->kind) {
    case FSVM_RBF:
        gaussian(kernel->gamma, tile, count);
        break;
    case FSVM_SIGMOID:
        sigmoid((real)kernel->gamma, (real)kernel->coef0, tile, count);
        break;
    case FSVM_POLYNOMIAL:
        polynomial((real)kernel->gamma, (real)kernel->coef0, kernel->degree, tile, count);
        break;
    case FSVM_LINEAR:
    case FSVM_PRECOMPUTED:
        break;
    }
}
