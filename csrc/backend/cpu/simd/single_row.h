/* One of the caller's rows at a time, in place, for coordinate descent. */
#if BITS == 64
#include "backend/cpu/simd/rows.h"

enum { ROW_SUMS = 4, MOST_FETCHED_ENTRIES = 512 };

INLINE double lanes_total(vec x) {
    double lanes[LANES];
    store(lanes, x);
    UNROLLED_FOR (int half = LANES / 2; half > 0; half /= 2)
        UNROLLED_FOR (int l = 0; l < half; l++)
            lanes[l] += lanes[l + half];
    return lanes[0];
}

INLINE void fetch_entries(Types types, const fsvm_rows *x, int64_t first, int64_t last) {
    const int64_t size = types.is_float32 ? 4 : 8, index = types.wide_columns ? 8 : 4;
    for (int64_t at = first * size & -CACHE_LINE; at < last * size; at += CACHE_LINE)
        __builtin_prefetch((const char *)x->values + at);
    for (int64_t at = first * index & -CACHE_LINE; x->starts && at < last * index; at += CACHE_LINE)
        __builtin_prefetch((const char *)x->columns + at);
}

/* With a vector that has a place for each of the entries, or with NULL for the entries' squares. */
INLINE double consecutive_dot(Types types, const fsvm_rows *x, EntryRange row, const double *w) {
    vec sum[ROW_SUMS] = {0};
    int64_t e = row.first;
    while (e + ROW_SUMS * LANES <= row.last)
        UNROLLED_FOR (int k = 0; k < ROW_SUMS; k++, e += LANES) {
            const vec some = entries_at(types, x, e);
            sum[k] = fuse(some, w ? load(w + (e - row.first)) : some, sum[k]);
        }
    for (; e + LANES <= row.last; e += LANES) {
        const vec some = entries_at(types, x, e);
        sum[0] = fuse(some, w ? load(w + (e - row.first)) : some, sum[0]);
    }
    double rest = 0;
    for (; e < row.last; e++)
        rest += entry_at(types, x, e) * (w ? w[e - row.first] : entry_at(types, x, e));
    return lanes_total((sum[0] + sum[1]) + (sum[2] + sum[3])) + rest;
}

INLINE double dot_of(Types types, const fsvm_rows *x, EntryRange row, EntryRange later,
                     const double *w) {
    fetch_entries(types, x, later.first, min_int(later.last, later.first + MOST_FETCHED_ENTRIES));
    if (!x->starts)
        return consecutive_dot(types, x, row, w);
    double sum[ROW_SUMS] = {0};
    int64_t e = row.first;
    while (e + ROW_SUMS <= row.last)
        UNROLLED_FOR (int k = 0; k < ROW_SUMS; k++, e++)
            sum[k] += entry_at(types, x, e) * w[column_at(types, x, e)];
    for (; e < row.last; e++)
        sum[0] += entry_at(types, x, e) * w[column_at(types, x, e)];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

INLINE void add_of(Types types, const fsvm_rows *rows, EntryRange row, double coefficient,
                   double *restrict w) {
    const fsvm_rows own = *rows, *x = &own;
    int64_t e = row.first;
    for (; !x->starts && e + LANES <= row.last; e += LANES)
        store(w + (e - row.first),
              fuse(entries_at(types, x, e), splat(coefficient), load(w + (e - row.first))));
    while (x->starts && e + ROW_SUMS <= row.last)
        UNROLLED_FOR (int k = 0; k < ROW_SUMS; k++, e++)
            w[column_at(types, x, e)] += coefficient * entry_at(types, x, e);
    for (; e < row.last; e++)
        w[x->starts ? column_at(types, x, e) : e - row.first] +=
            coefficient * entry_at(types, x, e);
}

static double single_dot(const fsvm_rows *x, EntryRange row, EntryRange later, const double *w) {
    return FOR_TYPES(x, dot_of, row, later, w);
}

static double single_square(const fsvm_rows *x, EntryRange row) {
    return FOR_TYPES(x, consecutive_dot, row, NULL);
}

static void single_add(const fsvm_rows *x, EntryRange row, double coefficient, double *w) {
    FOR_TYPES(x, add_of, row, coefficient, w);
}
#endif
