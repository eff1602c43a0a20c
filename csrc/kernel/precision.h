/* A precision, described by its parts. Each back end lists the ones that it has. */
#pragma once

#include "runtime/base.h"

typedef struct {
    size_t bytes;
    double unit;     /* the most that one rounding changes a number, as a share of it */
    double smallest; /* normal number */
    double range;    /* sums and products of kernel values are safe within this and its inverse */
    double floor;    /* a kernel value below this may have underflowed */
    /* Stores values at their places, or with NULL side by side, and rounds them to match. */
    void (*put)(void *array, const int64_t *places, double *values, int64_t count);
    double (*get)(const void *array, int64_t at);
} NumberType;

extern const NumberType FLOAT32, FLOAT64;

typedef enum {
    FROM_PRODUCTS,    /* of centred and scaled rows: fast, but |x|^2 + |z|^2 - 2 x.z can cancel */
    FROM_DIFFERENCES, /* of the caller's own values */
} DistanceFormula;

typedef struct {
    const NumberType *storage;      /* of the rows */
    const NumberType *accumulation; /* of sums over columns, and of kernel values */
    DistanceFormula distances;
    bool compensated; /* sums over columns keep what each addition loses */
    /* The longest sums in one run: over dense columns, and over a product's terms. */
    int column_run, term_run;
    double cost;  /* of a kernel value, beside one in float32 */
    double reach; /* the share of its gap to which a solver can step without a fresh gradient */
    /* Of one run of columns on tensor cores, which sum in any order and cut off digits; else 0.
     * Each is off by two roundings of the sum of the terms' sizes, even where some terms are 0. */
    int truncations;
    bool rounds_rows; /* to 16-bit integers, for the steps whose frames have those */
} Precision;

enum { MOST_PRECISIONS = 8 };

/* The coarser of its two number types' roundings. */
static inline double precision_unit(const Precision *precision) {
    return max_real(precision->storage->unit, precision->accumulation->unit);
}

/* The narrower of their ranges. */
static inline double precision_range(const Precision *precision) {
    return min_real(precision->storage->range, precision->accumulation->range);
}

/* A reduced precision takes steps and screens rows. Only float64 throughout can certify. */
static inline bool is_reduced(const Precision *precision) {
    return precision_unit(precision) > FLOAT64.unit;
}
