/* The exponential of a few vectors at once. */
#pragma once

#include "backend/cpu/simd/vector.h"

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

/* Splits x * factor into n / steps + f, with n whole and in the low bits of `counts`. 2^f is
 * 1 + f * series. */
typedef struct {
    vec f[CHAINS], series[CHAINS];
    words counts[CHAINS];
} Powers;

INLINE void split_powers(const vec x[CHAINS], vec factor, int steps, const real *series, int terms,
                         Powers *powers) {
    const real rounder = ROUNDER / (real)steps;
    UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
        vec rounded = fuse(x[c], factor, splat(rounder));
        powers->f[c] = fuse(x[c], factor, rounder - rounded);
        powers->counts[c] = (words)rounded;
        powers->series[c] = splat(series[terms - 1]);
    }
    UNROLLED_FOR (int term = terms - 2; term >= 0; term--)
        UNROLLED_FOR (int c = 0; c < CHAINS; c++)
            powers->series[c] = fuse(powers->series[c], powers->f[c], splat(series[term]));
}

/* Adding this to a number's bits multiplies it by 2^n. */
INLINE words exponent_of(words counts) { return counts << (word)FRACTION_BITS; }

#if defined(ISA_avx512)
/* One instruction reads a table of two vectors. With 2^(j / ROOTS) from there, f is so small that a
 * short series will do. The table, the series and the last step each add under one rounding. */
enum { ROOTS = 2 * LANES, BELOW_ROOTS = FRACTION_BITS - BY_PRECISION(5, 4) };
#if BITS == 32
static const real SHORT_SERIES[] = {0.6931573f, 0.24022827f};
static const real ROOTS_OF_TWO[ROOTS] = {
    1.0f,       1.0218972f, 1.0442737f, 1.0671405f, 1.0905077f, 1.1143868f, 1.1387886f, 1.1637249f,
    1.1892071f, 1.2152474f, 1.2418578f, 1.269051f,  1.2968396f, 1.3252367f, 1.3542556f, 1.38391f,
    1.4142135f, 1.4451808f, 1.4768262f, 1.5091645f, 1.5422108f, 1.5759809f, 1.6104903f, 1.6457555f,
    1.6817929f, 1.7186193f, 1.7562522f, 1.7947091f, 1.8340081f, 1.8741677f, 1.9152066f, 1.9571441f};
#else
static const real SHORT_SERIES[] = {0.6931471805599468,   0.24022650695910086,
                                    0.05550410865209357,  0.009618129106525682,
                                    0.001333381881538924, 0.0001540375624545771};
static const real ROOTS_OF_TWO[ROOTS] = {1.0,
                                         1.0442737824274138,
                                         1.0905077326652577,
                                         1.1387886347566916,
                                         1.189207115002721,
                                         1.241857812073484,
                                         1.2968395546510096,
                                         1.3542555469368927,
                                         1.4142135623730951,
                                         1.4768261459394993,
                                         1.5422108254079407,
                                         1.6104903319492543,
                                         1.681792830507429,
                                         1.7562521603732995,
                                         1.8340080864093424,
                                         1.9152065613971474};
#endif

/* A count moves to the exponent with j still below it, so that is taken from the table first. */
INLINE vec roots_less_places(int half) {
    const words places = lane_numbers() + (word)(half * LANES);
    return (vec)((words)load(ROOTS_OF_TWO + half * LANES) - (places << (word)BELOW_ROOTS));
}

INLINE void powers_of_two(const vec x[CHAINS], vec factor, vec out[CHAINS]) {
    Powers powers;
    split_powers(x, factor, ROOTS, SHORT_SERIES, sizeof SHORT_SERIES / sizeof(real), &powers);
    UNROLLED_FOR (int c = 0; c < CHAINS; c++) {
        const vec entry = look_up(roots_less_places(0), roots_less_places(1), powers.counts[c]);
        const vec whole = (vec)((words)entry + (powers.counts[c] << (word)BELOW_ROOTS));
        out[c] = fuse(powers.series[c] * powers.f[c], whole, whole);
    }
}
#else
INLINE void powers_of_two(const vec x[CHAINS], vec factor, vec out[CHAINS]) {
    Powers powers;
    split_powers(x, factor, 1, EXP2_SERIES, EXP2_TERMS, &powers);
    UNROLLED_FOR (int c = 0; c < CHAINS; c++)
        out[c] = (vec)((words)fuse(powers.series[c], powers.f[c], splat(1)) +
                       exponent_of(powers.counts[c]));
}
#endif

/* exp(rate * x) for x up to about 0. */
typedef struct {
    vec factor, lowest;
    bool vanishes; /* what users see underflows to exactly 0 */
} ExpRate;

INLINE ExpRate exp_rate(double rate) {
    const real factor = (real)min_real(LOG2_E * rate, REAL_MAX);
    const real lowest = factor > 0 ? (real)max_real(LOWEST_POWER / factor, -REAL_MAX) : -REAL_MAX;
    return (ExpRate){splat(factor), splat(lowest), BITS == 64 && factor > 0};
}

INLINE void exp_chains(const ExpRate *rate, vec x[CHAINS]) {
    vec values[CHAINS];
    UNROLLED_FOR (int c = 0; c < CHAINS; c++)
        x[c] = rate->vanishes ? x[c] : larger(x[c], rate->lowest);
    powers_of_two(x, rate->factor, values);
    UNROLLED_FOR (int c = 0; c < CHAINS; c++)
        x[c] = rate->vanishes ? where_above(x[c], rate->lowest, values[c]) : values[c];
}
