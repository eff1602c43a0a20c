/* The Gaussian kernel's Taylor series, as in the improved fast Gauss transform (Yang, Duraiswami
 * and Davis, 2004).
 *
 * The features exp(-|u|^2 / 2) u^n / sqrt(n!), over all lists of powers n, give the kernel as their
 * dot product, and their squares add up to 1. A point's remainder is the length of those that are
 * left out, so a truncated value is off by at most the product of its two points' remainders.
 *
 * The axes form two groups, and a feature is a monomial of the first times one of the second. Each
 * group lists its monomials from the heaviest down. The series keeps a staircase: each band of the
 * first group, with the second's up to some depth. Its sums are then matrix products. */
#pragma once

#include "kernel/axes.h"
#include "runtime/bands.h"

enum {
    SERIES_POINTS = 2 * BAND, /* that are expanded at once */
    SERIES_STEP = 8,          /* every depth is a multiple of this */
    SERIES_RUN = 64,          /* the longest sum over the second group, which bounds its rounding */
    MOST_MONOMIALS = 1024 * BAND, /* of a group */
};

/* The squared length beyond which a point is left out. Up to it, no monomial that is flushed to 0,
 * lest products be subnormal and slow, can be a factor of a feature above 2^-111. */
static const double MOST_REACH = 400, FLUSHED_MONOMIAL = 0x1p-400;

/* It is its parent times a coordinate and a factor. The first has no parent. */
typedef struct {
    int32_t parent, axis, power, degree;
    double factor;
    double rarity; /* minus the logarithm of its expected weight */
} Monomial;

typedef struct {
    int count, axes[WIDEST_SERIES];
    int32_t parents[WIDEST_SERIES]; /* of the next monomial whose last axis is each of those */
    int32_t listed, used;
    Monomial *monomials;
} AxisGroup;

typedef struct Series {
    Axes axes;
    double rarities[WIDEST_SERIES]; /* that each power of an axis adds */
    AxisGroup groups[2];
    int32_t capacity; /* of each group; a multiple of BAND */
    int32_t depths[MOST_MONOMIALS / BAND];
    int64_t features;
    double reach;     /* the greatest squared length of a point that has a finite remainder */
    double roundings; /* of a feature's product with another, and of a point's sum of those */
} Series;

/* Starts a series that has its axes, with room for `capacity` monomials in each group. */
void series_begin(Series *series, Monomial *monomials, int32_t capacity);

/* Keeps at least the features up to this rarity. False, and of no use, if they do not fit. */
bool series_truncate(Series *series, double rarity);

/* A bound on all but a sum's truncation, as a share of its coefficients' total magnitude, where
 * each feature's sum over the terms has so many roundings. */
double series_rounding(const Series *series, double term_roundings);

typedef double PointLine[SERIES_POINTS];

/* Some points, one a lane. */
typedef struct Expansion {
    PointLine *differences; /* from the centre, in each column */
    PointLine *coordinates, *monomials[2];
    PointLine *squares[2]; /* of each step's monomials; the second group's are running totals */
    double *remainders;    /* upper bounds */
} Expansion;

void expansion_lay_out(const Series *series, Expansion *expansion, Arena *arena);
