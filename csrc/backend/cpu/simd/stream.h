/* Rows that come from main memory, which is fastest read as a few long streams. */
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/simd/vector.h"

enum { STREAMS = 8, GATHERED_AT_ONCE = 4 };
_Static_assert(TILE_ROWS % STREAMS == 0, "streams must fill a tile");

/* Adds some rows to the sums, and asks for the same part of the next ones. */
INLINE void add_streams(const real *const *rows, const real *const *next,
                        const double *coefficients, int streams, int lanes, real *sums) {
    vec factors[STREAMS];
    UNROLLED_FOR (int r = 0; r < streams; r++)
        factors[r] = splat((real)coefficients[r]);
    for (int first = 0; first < lanes; first += CACHE_LINE / sizeof(real)) {
        UNROLLED_FOR (int r = 0; r < streams; r++)
            __builtin_prefetch(next[r] + first, 0, 2);
        UNROLLED_FOR (int at = first; at < first + (int)(CACHE_LINE / sizeof(real)); at += LANES) {
            vec sum = load(sums + at);
            UNROLLED_FOR (int r = 0; r < streams; r++)
                sum = fuse(load(rows[r] + at), factors[r], sum);
            store(sums + at, sum);
        }
    }
}

static void accumulate_stretch(const void *const *rows, const double *coefficients, int count,
                               int64_t skip, int lanes, double *out) {
    real sums[STRETCH_LANES];
    for (int first = 0; first < count; first += TILE_ROWS) {
        const int last = (int)min_int(first + TILE_ROWS, count);
        memset(sums, 0, (size_t)lanes * sizeof *sums);
        for (int r = first; r < last; r += r + STREAMS <= last ? STREAMS : 1) {
            const real *some[2 * STREAMS];
            for (int k = 0; k < 2 * STREAMS; k++)
                some[k] = (const real *)rows[min_int(r + k, count - 1)] + skip;
            if (r + STREAMS <= last)
                add_streams(some, some + STREAMS, coefficients + r, STREAMS, lanes, sums);
            else
                add_streams(some, some + 1, coefficients + r, 1, lanes, sums);
        }
        for (int lane = 0; lane < lanes; lane++)
            out[lane] += sums[lane];
    }
}

typedef real Gathered __attribute__((vector_size(GATHERED_AT_ONCE * sizeof(real))));

static void gather_rows(const void *const *rows, int count, const int32_t *places, int lanes,
                        void *out, int64_t stride) {
    for (int r = 0; r < count;) {
        const real *from[STREAMS];
        real *to[STREAMS];
        int streams = 0;
        for (; r < count && streams < STREAMS; streams += rows[r++] != NULL)
            from[streams] = rows[r], to[streams] = (real *)out + r * stride;
        for (int k = streams; streams && k < STREAMS; k++)
            from[k] = from[0], to[k] = to[0];
        for (int lane = 0; streams && lane < lanes; lane += GATHERED_AT_ONCE) {
            int64_t at[GATHERED_AT_ONCE];
            UNROLLED_FOR (int l = 0; l < GATHERED_AT_ONCE; l++)
                at[l] = places[lane + l];
            UNROLLED_FOR (int k = 0; k < STREAMS; k++) {
                Gathered some;
                UNROLLED_FOR (int l = 0; l < GATHERED_AT_ONCE; l++)
                    some[l] = from[k][at[l]];
                memcpy(to[k] + lane, &some, sizeof some);
            }
        }
    }
}
