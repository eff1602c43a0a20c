/* Carries bounds on values and on their rounding through a program's steps, a row at a time.
 *
 * A row has one number for each bound, and the bound on a pair is the root of the product of its
 * rows' numbers. By Cauchy and Schwarz, sums, products and positive power series keep that form. */
#pragma once

#include "kernel/precision.h"
#include "kernel/program.h"

typedef struct {
    double size;
    double error; /* in a reduced precision: proven, and so cautious */
    /* The usual error in units of rounding, with distances from products and from differences. */
    double by_products, by_differences;
} Bound;

/* The extremes of one step over all rows, from which float64's errors are derived. */
typedef struct {
    double entries, norm, centre_norm; /* of a step that reads an input */
    double size;
    double size_over_own, least_own; /* among the rows whose value with themselves is above 0 */
} Peak;

/* Fills in what a step that reads an input takes from its rows' extents, and clears the rest. */
Peak bounds_peak(const Step *step, const Extent *extents, int32_t count);

/* A sum over a row's columns is within this share of the sum of its terms' sizes. For a
 * product, it is the root of the product of both rows' values. */
double bounds_sum_error(const Step *step, const Precision *precision, Extent extent);
/* To first order, all of that but what rounding the rows to integers adds. */
double bounds_arithmetic_error(const Step *step, const Precision *precision, int64_t entries);
/* What a product adds to the error of each term, as a share of its size. */
double bounds_term_error(const Precision *precision);

/* The kernel's bounds, each step's peak, and the largest number that any step meets. */
bool bounds_find(Worker *worker, const Survey *survey, const Precision *precision, Bound *bounds,
                 Peak *peaks, double *largest);
