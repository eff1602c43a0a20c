/* The Gaussian kernel as a series of Hermite functions, by Mehler's formula.
 *
 * For any ratio r from 0 to below 1, exp(-(u - v)^2 / 2) is the sum of g_n(u) g_n(v), where
 *
 *     g_0 = (1 - r^2)^(1/4) exp(-(1 - r) u^2 / 2),
 *     g_n = (sqrt(1 - r^2) u g_(n-1) - r sqrt(n - 1) g_(n-2)) / sqrt(n).
 *
 * At r = 0 that is the Taylor series of the improved fast Gauss transform (Yang, Duraiswami and
 * Davis, 2004). At a ratio that suits the points' variance, these are the kernel's eigenfunctions
 * (Zhu, Williams, Rohwer and Morciniec, 1998), and a few times fewer will do.
 *
 * A feature is a product of one such function for each axis. The squares of a point's features add
 * up to 1, and its remainder is the length of those that are left out. So a truncated value is off
 * by at most the product of its two points' remainders.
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

/* Points beyond this squared length are left out. Then no monomial that is flushed to 0, lest
 * products be subnormal and slow, can move a feature by 2^-100. */
static const double SERIES_REACH = 176, FLUSHED_MONOMIAL = 0x1p-450;

/* It is rise * coordinate * parent - fall * grandparent. The first has no parent. */
typedef struct {
    int32_t parent, grandparent, axis;
    int16_t power, degree; /* of that axis, and of all */
    double rise, fall;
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
    double ratios[WIDEST_SERIES];
    double rarities[WIDEST_SERIES]; /* that each power of an axis adds */
    double height;                  /* of the first feature at the centre */
    AxisGroup groups[2];
    int32_t capacity; /* of each group; a multiple of BAND */
    int32_t depths[MOST_MONOMIALS / BAND];
    int64_t features;
    /* With s the sum of ratio * u^2 over the axes, a point's computed features are within
     * recurrence_error * exp(s) + length_error * (|u|^2 + 4) of the true ones, as a vector. A point
     * is left out if that is above most_error. */
    double recurrence_error, length_error, most_error;
    double roundings; /* of a point's sum over its features */
} Series;

/* Starts a series that has its axes, with room for `capacity` monomials in each group. */
void series_begin(Series *series, double most_error, Monomial *monomials, int32_t capacity);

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
    double *errors, *remainders; /* upper bounds, which are infinite for a point that is left out */
} Expansion;

void expansion_lay_out(const Series *series, Expansion *expansion, Arena *arena);

/* A row's sum is off by its remainder times the total of its terms' remainders, each times its
 * coefficient. So the terms are graded by those, a power of two each, and a row takes as many
 * grades as its slack allows. None takes the last. */
enum { GRADES = 32 };

typedef struct {
    int32_t starts[GRADES + 1]; /* of each grade, if the terms are sorted */
    double totals[GRADES + 1];  /* upper bounds, over the grades before each */
} Grades;

/* Gives each term's grade. Its coefficient is measured in units of `mean`. */
Grades grade_terms(const double *remainders, const double *coefficients, int32_t count, double mean,
                   uint8_t *grades);

static inline int grades_within(const Grades *grades, double remainder, double slack) {
    int count = 0;
    for (int step = GRADES / 2; step; step /= 2)
        count += remainder * grades->totals[count + step] <= slack ? step : 0;
    return count;
}
