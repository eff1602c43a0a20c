/* The vector types of one instruction set (ISA_*) and one precision (BITS), and the only
 * intrinsics in the core. The build forbids contraction, so only fuse() ever fuses. */
#pragma once

#include "runtime/base.h"

#if BITS == 32
typedef float real;
typedef uint32_t word;
#define BY_PRECISION(single, wide) single
#else
typedef double real;
typedef uint64_t word;
#define BY_PRECISION(single, wide) wide
#endif
#define REAL_MAX BY_PRECISION(FLT_MAX, DBL_MAX)
#define REAL_MIN BY_PRECISION(FLT_MIN, DBL_MIN)
#define REAL_EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)

/* A dense strip keeps STRIP_ROWS x STRIP_VECTORS sums in registers: 12 of 16, or 24 of 32. */
#if defined(ISA_avx512)
#include <immintrin.h>
enum { VECTOR_BYTES = 64, STRIP_VECTORS = 4 };
#define FUSE BY_PRECISION(_mm512_fmadd_ps, _mm512_fmadd_pd)
#define LARGER BY_PRECISION(_mm512_max_ps, _mm512_max_pd)
#define SMALLER BY_PRECISION(_mm512_min_ps, _mm512_min_pd)
#elif defined(ISA_avx2)
#include <immintrin.h>
enum { VECTOR_BYTES = 32, STRIP_VECTORS = 2 };
#define FUSE BY_PRECISION(_mm256_fmadd_ps, _mm256_fmadd_pd)
#define LARGER BY_PRECISION(_mm256_max_ps, _mm256_max_pd)
#define SMALLER BY_PRECISION(_mm256_min_ps, _mm256_min_pd)
#elif defined(ISA_neon)
#include <arm_neon.h>
enum { VECTOR_BYTES = 16, STRIP_VECTORS = 4 };
#define FUSE(a, b, c) BY_PRECISION(vfmaq_f32, vfmaq_f64)(c, a, b)
#define LARGER BY_PRECISION(vmaxnmq_f32, vmaxnmq_f64)
#define SMALLER BY_PRECISION(vminnmq_f32, vminnmq_f64)
#else
enum { VECTOR_BYTES = 16, STRIP_VECTORS = 2 };
#define FUSE(a, b, c) ((a) * (b) + (c))
#if defined(__SSE2__)
#include <emmintrin.h>
#define LARGER BY_PRECISION(_mm_max_ps, _mm_max_pd)
#define SMALLER BY_PRECISION(_mm_min_ps, _mm_min_pd)
#else
#define LARGER(a, b) pick((words)((a) > (b)), a, b)
#define SMALLER(a, b) pick((words)((a) < (b)), a, b)
#endif
#endif

enum {
    LANES = VECTOR_BYTES / sizeof(real),
    STRIP_ROWS = 6,
    STRIP = STRIP_VECTORS * LANES,
    /* Independent sums that hide the latency of a fused multiply-add, within one panel. */
    SPAN_VECTORS = LANES > 8 ? 4 : 8,
};

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word words __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));

#define INLINE static inline __attribute__((always_inline))

INLINE vec load(const real *from) { return *(const loose_vec *)from; }
INLINE void store(real *to, vec x) { *(loose_vec *)to = x; }
INLINE vec splat(real x) { return x - (vec){0}; }
INLINE vec pick(words mask, vec a, vec b) { return (vec)((mask & (words)a) | (~mask & (words)b)); }
INLINE vec fuse(vec a, vec b, vec c) { return FUSE(a, b, c); }
INLINE vec larger(vec a, vec b) { return LARGER(a, b); }   /* b where a is NaN */
INLINE vec smaller(vec a, vec b) { return SMALLER(a, b); } /* likewise */
INLINE vec where(words mask, vec x) { return (vec)(mask & (words)x); }
INLINE vec magnitude(vec x) { return where(~(words)splat((real)-0.0), x); }

INLINE words lane_numbers(void) {
    words numbers;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        numbers[l] = (word)l;
    return numbers;
}

/* A bit for each lane where a < b. */
INLINE uint64_t bits_below(vec a, vec b) {
#if defined(ISA_avx512)
    return BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, _CMP_LT_OQ);
#elif defined(ISA_avx2)
    return (uint64_t)BY_PRECISION(_mm256_movemask_ps, _mm256_movemask_pd)((vec)(a < b));
#else
    uint64_t bits = 0;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        bits |= (uint64_t)(a[l] < b[l]) << l;
    return bits;
#endif
}

/* x where a > b, and else 0. */
INLINE vec where_above(vec a, vec b, vec x) {
#if defined(ISA_avx512)
    return BY_PRECISION(_mm512_maskz_mov_ps, _mm512_maskz_mov_pd)(
        BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, _CMP_GT_OQ), x);
#else
    return where((words)(a > b), x);
#endif
}

#if defined(ISA_avx512)
/* The lanes of a and then b, at the places in the low bits of `places`. */
INLINE vec look_up(vec a, vec b, words places) {
    return BY_PRECISION(_mm512_permutex2var_ps, _mm512_permutex2var_pd)(a, (__m512i)places, b);
}
#endif

/* The lanes of a and b in turn: those of their first halves, or of their second. */
INLINE vec interleave(vec a, vec b, int half) {
#if defined(ISA_avx512)
    words index;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        index[l] = (word)(l % 2 * LANES + half * LANES / 2 + l / 2);
    return look_up(a, b, index);
#elif defined(ISA_avx2)
    const __m256 low = (__m256)BY_PRECISION(_mm256_unpacklo_ps, _mm256_unpacklo_pd)(a, b);
    const __m256 high = (__m256)BY_PRECISION(_mm256_unpackhi_ps, _mm256_unpackhi_pd)(a, b);
    return (vec)(half ? _mm256_permute2f128_ps(low, high, 0x31)
                      : _mm256_permute2f128_ps(low, high, 0x20));
#else
    vec mixed;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        mixed[l] = (l % 2 ? b : a)[half * LANES / 2 + l / 2];
    return mixed;
#endif
}

/* The square at `column` of LANES rows, transposed. */
INLINE void load_columns(const void *const *rows, int64_t column, vec square[LANES]) {
    UNROLLED_FOR (int r = 0; r < LANES; r++)
        square[r] = load((const real *)rows[r] + column);
    UNROLLED_FOR (int turn = 0; turn < __builtin_ctz(LANES); turn++) {
        vec next[LANES];
        UNROLLED_FOR (int r = 0; r < LANES; r++)
            next[r] = interleave(square[r / 2], square[r / 2 + LANES / 2], r % 2);
        UNROLLED_FOR (int r = 0; r < LANES; r++)
            square[r] = next[r];
    }
}

#if BITS == 32
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double))));

/* Each lane of x and z holds two 16-bit integers. Adds both of their products, modulo 2^32. */
INLINE words add_pair_products(words x, words z, words sum) {
#if defined(__AVX512VNNI__)
    return (words)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)x, (__m512i)z);
#elif defined(ISA_avx512)
    return sum + (words)_mm512_madd_epi16((__m512i)x, (__m512i)z);
#elif defined(ISA_avx2)
    return sum + (words)_mm256_madd_epi16((__m256i)x, (__m256i)z);
#elif defined(ISA_neon)
    const int16x8_t a = (int16x8_t)x, b = (int16x8_t)z;
    return sum +
           (words)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#elif defined(__SSE2__)
    return sum + (words)_mm_madd_epi16((__m128i)x, (__m128i)z);
#else
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        sum[l] += (word)((int16_t)x[l] * (int16_t)z[l]) +
                  (word)((int16_t)(x[l] >> 16) * (int16_t)(z[l] >> 16));
    return sum;
#endif
}

#if defined(__AVX512VNNI__)
/* Likewise of four bytes, which are unsigned in x and signed in z. */
INLINE words add_quad_products(words x, words z, words sum) {
    return (words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)z);
}
#endif

/* Widens LANES signed integers. */
INLINE words load_shorts(const int16_t *from) {
#if defined(ISA_avx512)
    return (words)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)from));
#elif defined(ISA_avx2)
    return (words)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)from));
#elif defined(ISA_neon)
    return (words)vmovl_s16(vld1_s16(from));
#else
    return (words){(word)from[0], (word)from[1], (word)from[2], (word)from[3]};
#endif
}

INLINE vec to_floats(words x) {
    typedef int32_t signed_words __attribute__((vector_size(VECTOR_BYTES)));
    return __builtin_convertvector((signed_words)x, vec);
}

/* The first or the second half of the lanes, as signed integers. */
INLINE doubles to_doubles(words x, int half) {
#if defined(ISA_avx512)
    return _mm512_cvtepi32_pd(half ? _mm512_extracti64x4_epi64((__m512i)x, 1)
                                   : _mm512_castsi512_si256((__m512i)x));
#elif defined(ISA_avx2)
    return _mm256_cvtepi32_pd(half ? _mm256_extracti128_si256((__m256i)x, 1)
                                   : _mm256_castsi256_si128((__m256i)x));
#else
    return (doubles){(int32_t)x[2 * half], (int32_t)x[2 * half + 1]};
#endif
}
#endif

#if BITS == 64
/* Widens LANES numbers. */
INLINE vec load_floats(const float *from) {
#if defined(ISA_avx512)
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(ISA_avx2)
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (vec){from[0], from[1]};
#endif
}
#endif

#if BITS == 64
/* As one lane of `fuse`. */
INLINE double fuse_one(double a, double b, double c) {
#if defined(ISA_avx512) || defined(ISA_avx2) || defined(ISA_neon)
    return __builtin_fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* The first `count` lanes, from 1 up. No memory past those is touched, and the others load as 0. */
INLINE vec load_first(const double *from, int count) {
#if defined(ISA_avx512)
    return _mm512_maskz_loadu_pd((__mmask8)((1 << count) - 1), from);
#elif defined(ISA_avx2)
    return _mm256_maskload_pd(from, (__m256i)(lane_numbers() < (word)count));
#else
    return count > 1 ? load(from) : (vec){*from};
#endif
}

INLINE void store_first(double *to, vec x, int count) {
#if defined(ISA_avx512)
    _mm512_mask_storeu_pd(to, (__mmask8)((1 << count) - 1), x);
#else
    for (int l = 0; l < LANES; l++)
        if (l < count)
            to[l] = x[l];
#endif
}
#endif

INLINE vec root(vec x) {
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        x[l] = BY_PRECISION(__builtin_sqrtf, __builtin_sqrt)(x[l]);
    return x;
}

INLINE double sum_of_lanes(vec x) {
    double sum = 0;
    UNROLLED_FOR (int l = 0; l < LANES; l++)
        sum += x[l];
    return sum;
}

INLINE real largest_lane(vec x) {
    real lanes[LANES];
    store(lanes, x);
    UNROLLED_FOR (int half = LANES / 2; half > 0; half /= 2)
        UNROLLED_FOR (int l = 0; l < half; l++)
            lanes[l] = lanes[l] > lanes[l + half] ? lanes[l] : lanes[l + half];
    return lanes[0];
}
