/* The standard headers and small helpers that every layer uses. */
#pragma once

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "runtime/system.h"

/* MinGW's are calls into its library, which no loop could be vectorised around. */
#ifdef __MINGW32__
#undef isfinite
#undef isinf
#undef isnan
#define isfinite __builtin_isfinite
#define isinf __builtin_isinf
#define isnan __builtin_isnan
#endif

enum { CACHE_LINE = 64 };

#define UNROLLED_FOR(...) _Pragma("GCC unroll 16") for (__VA_ARGS__)

typedef struct {
    const int32_t *rows;
    int32_t count;
} RowList;

static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_int(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

/* The list's rows from `first` on, up to `most` of them. */
static inline RowList some_rows(RowList list, int64_t first, int64_t most) {
    return (RowList){list.rows + first, (int32_t)min_int(most, list.count - first)};
}

/* One instruction each, where fmin and fmax are library calls. */
static inline double min_real(double a, double b) { return a < b ? a : b; }
static inline double max_real(double a, double b) { return a > b ? a : b; }

/* Mixes one more word into a hash. */
static inline uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash ^ word ^ word >> 32) * 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */
    return hash ^ hash >> 29;
}
